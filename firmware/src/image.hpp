// The layout of an image, which edgedl/compiler/image.py writes. Little-endian throughout.
#pragma once

#include "edgedl/model.hpp"

namespace edgedl {
namespace detail {

constexpr uint32_t image_magic = 0x494c4445;  // "EDLI"
constexpr uint32_t image_version = 1;
constexpr int max_rank = 8;
constexpr int max_elements = 1 << 26;

// Offsets count bytes from the image's start.
struct Span {
  uint32_t offset;
  uint32_t count;
};

// Constants lie at the image's end, and a camera's frame wherever the caller has it.
enum Place : uint8_t { in_arena, in_psram, in_image, in_frame };

constexpr bool is_writable(Place place) { return place <= in_psram; }

struct TensorRecord {
  uint32_t offset;  // in its place
  int32_t size;
  Type type;
  uint8_t rank;
  Place place;
  int8_t exponent;
  // A window of state slides: at step n, it lies ((n - lag) & step_mask) * stride bytes further.
  uint16_t stride;
  uint8_t step_mask;
  uint8_t lag;
  int32_t shape[max_rank];

  View view(const Context& context) const {
    uint8_t* data = context.places[place] + offset;
    if (stride) data += ((context.step - lag) & step_mask) * stride;
    return view_at(data);
  }
  View view_at(void* data) const {
    return {data, type, exponent, rank, shape, static_cast<int>(size)};
  }
};

struct LayerRecord {
  uint32_t kernel;  // a KernelNumber
  Span operands;    // a list of tensors: the inputs, the outputs, then the constants
  uint16_t input_count;
  uint16_t output_count;
  uint32_t is_second;  // the second core may run it during the layer before
  Span params;         // int32
  Span scratch;        // bytes in the arena
};

struct ImageHeader {
  uint32_t magic;
  uint32_t crc;  // of all that follows it
  uint32_t version;
  uint32_t runtime;
  uint32_t image_bytes;
  uint32_t arena_bytes;
  uint32_t psram_bytes;
  uint32_t frame_bytes;
  uint32_t rounding;
  uint32_t constants;  // where they start. All the rest comes first, close together
  Span layers;         // LayerRecord
  Span inputs;   // a list of tensors, which holds the uint32 offset of each one's TensorRecord
  Span outputs;  // likewise
  Span states;   // likewise, two each: the state, and its initial value up to the last nonzero

  template <typename T>
  const T* items(Span span) const {
    return reinterpret_cast<const T*>(reinterpret_cast<const uint8_t*>(this) + span.offset);
  }

  const TensorRecord& tensor_at(uint32_t offset) const { return *items<TensorRecord>({offset, 1}); }
  const TensorRecord& tensor(Span list, uint32_t index) const {
    return tensor_at(items<uint32_t>(list)[index]);
  }
  View view(Span list, uint32_t index, const Context& context) const {
    return tensor(list, index).view(context);
  }
};

static_assert(sizeof(TensorRecord) == 48 && sizeof(LayerRecord) == 36 && sizeof(ImageHeader) == 72,
              "image.py writes records of these sizes");

inline bool is_aligned(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % alignment == 0;
}

// Each returns null or a message. The body may be checked once the header has passed.
const char* check_header(const void* data, size_t bytes);
const char* check_body(const ImageHeader& image);

}  // namespace detail
}  // namespace edgedl
