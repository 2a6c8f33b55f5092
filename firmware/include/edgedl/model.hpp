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
}  // namespace detail

// An image and an arena both start at a multiple of this many bytes.
constexpr size_t alignment = 16;

struct Status {
  const char* message;  // null if all is well
  int layer;            // where it went wrong, or -1

  bool ok() const { return message == nullptr; }
};

// One Model serves one task at a time. Several may share an image, each with its own arena.
class Model {
 public:
  using Hook = void (*)(void* context);

  // The arena that an image asks for, or 0 if this is no image.
  static size_t arena_bytes(const void* image, size_t image_bytes);

  // Checks the whole image. It and the arena must outlive the model's use.
  EDGEDL_NODISCARD Status load(const void* image, size_t image_bytes, void* arena,
                               size_t arena_bytes);

  // A camera's model reads its frame where it lies, at any alignment, and never writes to it.
  // After load(), give it before run(). Other models have a frame of 0 bytes, and need none.
  size_t frame_bytes() const;
  EDGEDL_NODISCARD Status set_frame(const void* frame, size_t bytes);

  // Allocates nothing. It overwrites the inputs, and filling the inputs overwrites the outputs.
  EDGEDL_NODISCARD Status run();

  // A model with state carries it from one run to the next, in the arena. This starts it afresh.
  void reset();

  // One part of run(), which starts with layer 0. The layer's outputs are whole until the next.
  EDGEDL_NODISCARD Status run_layer(int layer);

  // `hook` is called before each layer, and row by row in long ones: feed a watchdog from it.
  void set_hook(Hook hook, void* context = nullptr);

  // Custom operators for the next load: a list that ends with a null pointer.
  void set_plugins(const edgedl_plugin* const* plugins) { plugins_ = plugins; }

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

  const detail::ImageHeader* image_ = nullptr;
  uint8_t* arena_ = nullptr;
  const void* frame_ = nullptr;
  uint32_t step_ = 0;  // counts runs, and may wrap
  Hook hook_ = nullptr;
  void* hook_context_ = nullptr;
  const edgedl_plugin* const* plugins_ = nullptr;
};

}  // namespace edgedl
