// Holds every offset in an image to its bounds, since an image may have come over a wire.
#include "edgedl/detail/crc32.hpp"
#include "kernel.hpp"
#include "kernel_numbers.hpp"
#include "runtime_id.hpp"

namespace edgedl {
namespace detail {
namespace {

bool fits(uint32_t offset, uint64_t bytes, uint32_t room) { return offset + bytes <= room; }

template <typename T>
bool holds(const ImageHeader& image, Span span) {
  return span.offset % alignof(T) == 0 &&
         fits(span.offset, uint64_t{span.count} * sizeof(T), image.image_bytes);
}

// With the room that it slides in.
uint32_t bytes_of(const TensorRecord& tensor) {
  return tensor.size * size_of(tensor.type) + tensor.step_mask * tensor.stride;
}

bool is_sound(const ImageHeader& image, const TensorRecord& tensor) {
  if (tensor.type > Type::int64 || tensor.rank < 1 || tensor.rank > max_rank) return false;
  int64_t size = 1;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] < 1 || (size *= tensor.shape[axis]) > max_elements) return false;
  }
  if (tensor.stride % size_of(tensor.type) != 0 || tensor.place > in_frame) return false;
  if (!is_writable(tensor.place) && tensor.stride) return false;
  if (tensor.place == in_frame && tensor.offset) return false;
  const uint32_t rooms[] = {image.arena_bytes, image.psram_bytes,
                            image.image_bytes - image.constants, image.frame_bytes};
  return size == tensor.size && tensor.offset % size_of(tensor.type) == 0 &&
         fits(tensor.offset, bytes_of(tensor), rooms[tensor.place]);
}

bool lists_tensors(const ImageHeader& image, Span list) {
  if (!holds<uint32_t>(image, list)) return false;
  for (uint32_t i = 0; i < list.count; ++i) {
    const uint32_t offset = image.items<uint32_t>(list)[i];
    if (!holds<TensorRecord>(image, {offset, 1}) || !is_sound(image, image.tensor_at(offset))) {
      return false;
    }
  }
  return true;
}

bool is_sound(const ImageHeader& image, const LayerRecord& layer) {
  const uint32_t first_constant = layer.input_count + layer.output_count;
  const Span scratch = layer.scratch;
  if (!lists_tensors(image, layer.operands) || first_constant > layer.operands.count ||
      !holds<int32_t>(image, layer.params) || scratch.offset % alignment != 0 ||
      !fits(scratch.offset, scratch.count, image.arena_bytes)) {
    return false;
  }
  for (uint32_t i = 0; i < layer.operands.count; ++i) {
    const TensorRecord& tensor = image.tensor(layer.operands, i);
    const bool is_placed =
        i < first_constant ? is_writable(tensor.place) : tensor.place == in_image;
    if (i >= layer.input_count && !(is_placed && tensor.offset % alignment == 0)) return false;
    // A frame has no alignment, and no data until the caller gives it.
    if (tensor.place == in_frame && layer.kernel != frame_number) return false;
    const bool meets_scratch = scratch.count && tensor.offset < scratch.offset + scratch.count &&
                               scratch.offset < tensor.offset + bytes_of(tensor);
    if (tensor.place == in_arena && meets_scratch) return false;
  }
  return true;
}

bool has_sound_states(const ImageHeader& image) {
  if (!lists_tensors(image, image.states) || image.states.count % 2 != 0) return false;
  for (uint32_t i = 0; i < image.states.count; i += 2) {
    const TensorRecord& state = image.tensor(image.states, i);
    const TensorRecord& initial = image.tensor(image.states, i + 1);
    if (!is_writable(state.place) || initial.place != in_image) return false;
    if (initial.type != state.type || initial.size > state.size) return false;
  }
  return true;
}

bool is_sound(const ImageHeader& image) {
  if (image.constants > image.image_bytes || image.constants % alignment != 0) return false;
  if (image.rounding > 1 || !holds<LayerRecord>(image, image.layers) ||
      !lists_tensors(image, image.inputs) || !lists_tensors(image, image.outputs)) {
    return false;
  }
  for (uint32_t i = 0; i < image.inputs.count; ++i) {
    if (image.tensor(image.inputs, i).place == in_image) return false;
  }
  for (uint32_t i = 0; i < image.outputs.count; ++i) {
    if (image.tensor(image.outputs, i).place == in_frame) return false;
  }
  for (uint32_t i = 0; i < image.layers.count; ++i) {
    if (!is_sound(image, image.items<LayerRecord>(image.layers)[i])) return false;
  }
  return has_sound_states(image);
}

}  // namespace

const char* check_header(const void* data, size_t bytes) {
  if (!is_aligned(data)) return "the image must start at a multiple of 16 bytes";
  const auto* image = static_cast<const ImageHeader*>(data);
  if (!image || bytes < sizeof *image || image->magic != image_magic) return "this is no image";
  if (runtime_id == 0)
    return "this copy of the runtime has no id: take it from an installed edgedl";
  if (image->version != image_version || image->runtime != runtime_id) {
    return "the image was compiled for another runtime: export or flash again";
  }
  const bool whole = image->image_bytes >= sizeof *image && image->image_bytes <= bytes;
  return whole ? nullptr : "the image is cut short";
}

const char* check_body(const ImageHeader& image) {
  const size_t start = offsetof(ImageHeader, version);
  const uint8_t* bytes = reinterpret_cast<const uint8_t*>(&image);
  if (crc32(bytes + start, image.image_bytes - start) != image.crc) return "the image is damaged";
  return is_sound(image) ? nullptr : "the image is malformed";
}

}  // namespace detail
}  // namespace edgedl
