// The second core under FreeRTOS: a task that is pinned to it, and sleeps until it is given work.
#pragma once

#include "edgedl/model.hpp"
#include "freertos/FreeRTOS.h"
#include "freertos/semphr.h"
#include "freertos/task.h"

namespace edgedl {
namespace detail {

class OtherCore final : public SecondCore {
 public:
  // The first call starts the task, at the caller's priority, on the core that the caller is not
  // on. Null if the chip has one core, or the heap is too short.
  SecondCore* begin() {
    if (portNUM_PROCESSORS < 2) return nullptr;
    if (!given_) given_ = xSemaphoreCreateBinary();
    if (!done_) done_ = xSemaphoreCreateBinary();
    if (given_ && done_ && !has_task_) {
      has_task_ =
          xTaskCreatePinnedToCore(serve, "edgedl", stack_bytes, this, uxTaskPriorityGet(nullptr),
                                  nullptr, 1 - xPortGetCoreID()) == pdPASS;
    }
    return has_task_ ? this : nullptr;
  }

  void start(void (*work)(void*), void* context) override {
    work_ = work;
    context_ = context;
    xSemaphoreGive(given_);
  }

  void wait() override { xSemaphoreTake(done_, portMAX_DELAY); }

 private:
  // The kernels' 2 KB, and what FreeRTOS saves there of the registers, vector ones included.
  static constexpr uint32_t stack_bytes = 4096;

  static void serve(void* core) {
    for (OtherCore* self = static_cast<OtherCore*>(core);;) {
      xSemaphoreTake(self->given_, portMAX_DELAY);
      self->work_(self->context_);
      xSemaphoreGive(self->done_);
    }
  }

  SemaphoreHandle_t given_ = nullptr;
  SemaphoreHandle_t done_ = nullptr;
  bool has_task_ = false;
  void (*work_)(void*) = nullptr;
  void* context_ = nullptr;
};

}  // namespace detail
}  // namespace edgedl
