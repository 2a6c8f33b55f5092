// FreeRTOS's tasks and binary semaphores, as real threads.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#define portNUM_PROCESSORS 2
#define portMAX_DELAY 0xffffffffu
#define pdPASS 1

struct Semaphore {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_given = false;
};
using SemaphoreHandle_t = Semaphore*;

inline std::atomic<int>& semaphores_given() {
  static std::atomic<int> count{0};
  return count;
}

inline SemaphoreHandle_t xSemaphoreCreateBinary() { return new Semaphore; }

inline void xSemaphoreGive(SemaphoreHandle_t semaphore) {
  semaphores_given().fetch_add(1, std::memory_order_relaxed);
  std::lock_guard<std::mutex> lock(semaphore->mutex);
  semaphore->is_given = true;
  semaphore->changed.notify_one();
}

inline void xSemaphoreTake(SemaphoreHandle_t semaphore, uint32_t) {
  std::unique_lock<std::mutex> lock(semaphore->mutex);
  semaphore->changed.wait(lock, [&] { return semaphore->is_given; });
  semaphore->is_given = false;
}

inline int xPortGetCoreID() { return 0; }
inline unsigned uxTaskPriorityGet(void*) { return 1; }

inline int xTaskCreatePinnedToCore(void (*task)(void*), const char*, uint32_t, void* argument,
                                   unsigned, void**, int) {
  std::thread(task, argument).detach();
  return pdPASS;
}
