// What a kernel sees of its layer, and what it offers to the runtime.
#pragma once

#include "edgedl/checks.hpp"
#include "edgedl/detail/rounding.hpp"
#include "edgedl/model.hpp"
#include "image.hpp"

namespace edgedl {
namespace detail {

// Before a kernel's check, the loader has seen to it that each operand lies within its memory, has
// dimensions of 1 or more, and is clear of the scratch. Outputs are writable, and constants are in
// the image. Those and the scratch are aligned to 16 bytes. An input may start at any element: it
// may be a window of state, or some rows of a value.
struct Layer {
  const ImageHeader& image;
  const LayerRecord& record;
  const Context& context;
  const uint32_t* operands;  // the record's list

  int input_count() const { return record.input_count; }
  int output_count() const { return record.output_count; }
  int constant_count() const { return record.operands.count - input_count() - output_count(); }
  View input(int index = 0) const { return operand(index); }
  View output(int index = 0) const { return operand(input_count() + index); }
  View constant(int index) const {
    const TensorRecord& tensor = image.tensor_at(operands[input_count() + output_count() + index]);
    return tensor.view_at(context.places[in_image] + tensor.offset);
  }
  View operand(int index) const { return image.tensor_at(operands[index]).view(context); }

  template <typename Params>
  const Params& params() const {
    return *image.items<Params>(record.params);
  }

  // The first thing to check: this many operands, and parameters of this size.
  bool takes(int inputs, int outputs, int constants, size_t param_bytes) const {
    return input_count() == inputs && output_count() == outputs && constant_count() == constants &&
           record.params.count * sizeof(int32_t) == param_bytes;
  }

  Rounding rounding() const { return static_cast<Rounding>(image.rounding); }
  void* scratch() const { return context.places[in_arena] + record.scratch.offset; }
  size_t scratch_bytes() const { return record.scratch.count; }

  // Long kernels call this about once a row.
  void keep_alive() const {
    if (context.hook) context.hook(context.hook_context);
  }
};

// Both return null, or a message. Whatever image passes `check`, `run` stays within the layer's
// operands and scratch. Only custom operators fail while running.
struct Kernel {
  const char* (*check)(const Layer& layer);
  const char* (*run)(const Layer& layer);
};

// The kernel in kernels.def that has this number, or null.
const Kernel* find_kernel(uint32_t number);

constexpr bool is_quantized(Type type) { return type <= Type::int16; }

// Arduino makes macros of min and max.
constexpr int smaller(int a, int b) { return b < a ? b : a; }
constexpr int larger(int a, int b) { return b > a ? b : a; }

// Whether the positive `factors` multiply to `size`.
template <typename... Factors>
bool is_product(int size, Factors... factors) {
  const int64_t all[] = {factors...};
  int64_t product = 1;
  for (const int64_t factor : all) {
    if (factor <= 0 || factor > size || (product *= factor) > size) return false;
  }
  return product == size;
}

// The choice for a quantized `type`. Usually these are one function template's three instances.
template <typename Choice>
constexpr Choice by_type(Type type, Choice for_uint8, Choice for_int8, Choice for_int16) {
  return type == Type::uint8 ? for_uint8 : type == Type::int8 ? for_int8 : for_int16;
}

// The same where the sign does not matter, as when storing.
template <typename Choice>
constexpr Choice by_width(Type type, Choice for_byte, Choice for_int16) {
  return type == Type::int16 ? for_int16 : for_byte;
}

// One element of any quantized type, for paths where small code matters more than speed.
inline int32_t load(const View& view, int index) {
  if (view.type == Type::uint8) return static_cast<const uint8_t*>(view.data)[index];
  if (view.type == Type::int8) return static_cast<const int8_t*>(view.data)[index];
  return static_cast<const int16_t*>(view.data)[index];
}

// `value` is within the type's range.
inline void store(const View& view, int index, int32_t value) {
  if (view.type == Type::int16) {
    static_cast<int16_t*>(view.data)[index] = static_cast<int16_t>(value);
  } else {
    static_cast<uint8_t*>(view.data)[index] = static_cast<uint8_t>(value);
  }
}

}  // namespace detail
}  // namespace edgedl

// For what checks.hpp has no check for. Only a forged image or a fault in the compiler fails one,
// so the condition is message enough, and on a chip not worth its flash.
#ifdef EDGEDL_HOST
#define EDGEDL_BAD_LAYER(text) "bad layer: needs " text
#else
#define EDGEDL_BAD_LAYER(text) "bad layer"
#endif
#define EDGEDL_REQUIRE(condition)                          \
  do {                                                     \
    if (!(condition)) return EDGEDL_BAD_LAYER(#condition); \
  } while (false)
