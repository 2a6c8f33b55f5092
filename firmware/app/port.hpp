// What the verifier app needs from the machine that it runs on.
#pragma once

#include <cstddef>
#include <cstdint>

struct edgedl_plugin;

namespace edgedl {
class SecondCore;
}

namespace edgedl::app {

enum class Counter : uint8_t { instructions, cycles, nanoseconds };

struct Identity {
  const char* chip;    // such as "esp32c3"
  const char* target;  // what the host packs weights for: a chip in edgedl/core/targets.py
  bool is_board;       // false for anything emulated
  Counter counter;
  // Paces the signs of life during a long run. With 0 there are none, and a run is not disturbed.
  uint32_t counts_per_second;
  const uint8_t* embedded_image;  // aligned to 16 bytes, or null
  size_t embedded_image_bytes;
  const edgedl_plugin* const* plugins = nullptr;  // ends with a null pointer, or is one
};

class Port {
 public:
  virtual Identity identity() = 0;

  // Takes the bytes that have arrived, up to `capacity`. It may wait for the first, and return 0.
  // The host has at most 256 bytes under way.
  virtual size_t read(uint8_t* bytes, size_t capacity) = 0;

  // Sends all of the bytes (256 at most) unchanged, or gives up if nobody is listening.
  virtual void write(const uint8_t* bytes, size_t count) = 0;

  // Only differences within one run are used. Unless counts_per_second is 0, a run calls this about
  // once a row, and `write` ten times a second: often enough to widen a 32-bit counter here, and to
  // feed a watchdog there. The time spent in `write` is left out of a run's cost.
  virtual uint64_t counter() = 0;

  // Memory from the heap that malloc uses, aligned to 16 bytes, or null.
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* block) = 0;
  virtual size_t free_bytes() = 0;

  // Optional: as allocate(), but from PSRAM where there is some. One block at a time.
  virtual void* allocate_outside(size_t bytes) { return allocate(bytes); }

  // Optional.
  virtual SecondCore* second_core() { return nullptr; }

  // Optional: erases room in flash for one uploaded image, and returns where it can be read,
  // aligned to 16 bytes. With null, the image goes to RAM. `write_flash` then fills it from start
  // to end.
  virtual const uint8_t* erase_flash(size_t /*bytes*/) { return nullptr; }
  virtual void write_flash(size_t /*offset*/, const uint8_t* /*bytes*/, size_t /*count*/) {}

  // Optional: called with the arena before each measured run, and with null after it. An emulator
  // can then check that the run stays within it.
  virtual void watch(const void* /*arena*/, size_t /*bytes*/) {}

 protected:
  ~Port() = default;
};

// Runs the app for good, within 8 KB of stack. A firmware is the port, and every .cpp file under
// firmware/app and firmware/src compiled with -DEDGEDL_TRACKER=1.
[[noreturn]] void serve(Port& port);

}  // namespace edgedl::app
