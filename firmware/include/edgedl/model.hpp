// Runs a compiled image in place, in an arena that the caller owns. C++11.
#pragma once

#include "view.hpp"

#if defined(__GNUC__)
#define EDGEDL_NODISCARD __attribute__((warn_unused_result))
#else
#define EDGEDL_NODISCARD
#endif

struct edgedl_plugin;

namespace edgedl {

namespace detail {
struct ImageHeader;
struct Layer;

// What a model's layers run with.
struct Context {
  uint8_t* places[4];  // by an image's Place
  uint32_t step;       // counts runs, and may wrap
  void (*hook)(void*);
  void* hook_context;
  const edgedl_plugin* const* plugins;
};
}  // namespace detail

// An image and an arena both start at a multiple of this many bytes.
constexpr size_t alignment = 16;

struct Status {
  const char* message;  // null if all is well
  int layer;            // where it went wrong, or -1

  bool ok() const { return message == nullptr; }
};

// Does the other half of the layers that were compiled for two cores.
class SecondCore {
 public:
  virtual void start(void (*work)(void* context), void* context) = 0;  // returns at once
  virtual void wait() = 0;                                             // until that work is done

 protected:
  ~SecondCore() = default;
};

// One Model serves one task at a time. Several may share an image, each with its own arena.
class Model {
 public:
  using Hook = void (*)(void* context);

  // The arena that an image asks for, or 0 if this is no image.
  static size_t arena_bytes(const void* image, size_t image_bytes);
  // The same for the second block that an image for --psram needs, aligned like the arena.
  static size_t psram_bytes(const void* image, size_t image_bytes);

  // Checks the whole image. It and the arena must outlive the model's use.
  EDGEDL_NODISCARD Status load(const void* image, size_t image_bytes, void* arena,
                               size_t arena_bytes, void* psram = nullptr, size_t psram_bytes = 0);

  // A camera's model reads its frame where it lies, at any alignment, and never writes to it.
  // After load(), give it before run(). Other models have a frame of 0 bytes, and need none.
  static size_t frame_bytes(const void* image, size_t image_bytes);
  EDGEDL_NODISCARD Status set_frame(const void* frame, size_t bytes);

  // Allocates nothing. It overwrites the inputs, and filling the inputs overwrites the outputs.
  EDGEDL_NODISCARD Status run();

  // A model with state carries it from one run to the next, in the arena. This starts it afresh.
  void reset();

  // One part of run(), which starts with layer 0. The layer's outputs are whole until the next.
  EDGEDL_NODISCARD Status run_layer(int layer);

  // `hook` is called before each layer, and row by row in long ones: feed a watchdog from it.
  void set_hook(Hook hook, void* context = nullptr);

  // Without one, run() does both halves itself. The results are the same.
  void set_second_core(SecondCore* core) { second_core_ = core; }

  // Custom operators for the next load: a list that ends with a null pointer.
  void set_plugins(const edgedl_plugin* const* plugins) { context_.plugins = plugins; }

  // Counts are 0 until a load succeeds. An index out of range gives a View without data.
  int input_count() const;
  int output_count() const;
  int state_count() const;
  int layer_count() const;
  View input(int index = 0) const;
  View output(int index = 0) const;
  View state(int index) const;  // as the next run will find it: a run may move it
  View layer_output(int layer, int index = 0) const;

 private:
  detail::Layer layer_at(int index) const;
  Status run_with_next(int index);

  const detail::ImageHeader* image_ = nullptr;
  detail::Context context_ = {};
  SecondCore* second_core_ = nullptr;
};

}  // namespace edgedl
