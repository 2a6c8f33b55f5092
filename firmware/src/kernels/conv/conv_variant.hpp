// What the fast convolution kernels have in common. Each is a loop over the layer, and a table of
// variants of its inner loop, from which the compiler has picked one.
//
// Constants: the weights in the kernel's own order, a Channel for each output channel, and perhaps
// one more. In most kernels that is what the padding holds in each input channel.
#pragma once

#include "conv.hpp"
#include "conv_sums.hpp"

namespace edgedl {
namespace detail {
namespace conv {

struct Axis {
  int inputs, outputs, taps, stride, dilation, pad;

  int start(int output) const { return output * stride - pad; }
  bool holds(int input) const { return unsigned(input) < unsigned(inputs); }
  bool holds_window(int start) const {
    return start >= 0 && start + (taps - 1) * dilation < inputs;
  }

  // The outputs before this one have windows clear of the far padding.
  int inner_end() const {
    return smaller(outputs, (inputs + pad - (taps - 1) * dilation - 1 + stride) / stride);
  }
};

// The taps of a window, along one axis, that are not in the padding.
struct Taps {
  int first, count;
  int input;  // under the first

  Taps(const Axis& axis, int output) : first(0), count(axis.taps), input(axis.start(output)) {
    for (; count > 0 && input < 0; input += axis.dilation) ++first, --count;
    while (count > 0 && input + (count - 1) * axis.dilation >= axis.inputs) --count;
  }
};

struct Params : Geometry {
  int32_t pixels, lanes;  // how many output pixels and channels are computed together
  int32_t lifted;         // some channel has a product_shift
  int32_t direct;         // sums can be finished in their registers, and ties go up
  int32_t strip_pixels;   // of tiles: how many pixels' inputs are staged at a time

  Axis y() const { return {height, out_height, taps_y, stride_y, dilation_y, pad_top}; }
  Axis x() const { return {width, out_width, taps_x, stride_x, dilation_x, pad_left}; }
  int depth() const { return taps_y * taps_x * (channels / groups); }
};

enum Constant { weights_constant, channels_constant, extra_constant };

inline bool has_extra(const Layer& layer) { return layer.constant_count() > extra_constant; }

inline const char* check_fill(const Layer& layer) {
  if (!has_extra(layer)) return nullptr;
  const View fill = layer.constant(extra_constant);
  EDGEDL_REQUIRE(fill.type == layer.input().type && fill.size == layer.params<Params>().channels);
  return nullptr;
}

// Of a table of Channels.
inline const char* check_shifts(const View& table) {
  const size_t total = size_of(table.type);
  for (size_t at = total; at < table.bytes(); at += 2 * total) {
    const uint8_t* shifts = static_cast<const uint8_t*>(table.data) + at;
    EDGEDL_REQUIRE(size_t(shifts[0] | shifts[1] | shifts[2]) < 8 * total);
  }
  return nullptr;
}

// What all these kernels need. With `whole_blocks`, each group's output channels are padded to a
// multiple of the lanes.
inline const char* check_operands(const Layer& layer, bool whole_blocks) {
  const int inputs = clamp(layer.input_count(), 1, 2);
  EDGEDL_REQUIRE(layer.takes(inputs, 1, 2 + has_extra(layer), sizeof(Params)));
  const Params& p = layer.params<Params>();
  if (const char* problem = check_geometry(layer, p)) return problem;
  EDGEDL_REQUIRE(p.lanes > 0);
  const int block = whole_blocks ? p.lanes : 1;
  const int blocks = (p.out_channels / p.groups - 1) / block + 1;
  const View weights = layer.constant(weights_constant), table = layer.constant(channels_constant);
  EDGEDL_REQUIRE(is_product(table.size, 2 * p.groups, blocks, block));
  EDGEDL_REQUIRE(
      is_product(weights.size, table.size / 2, p.taps_y, p.taps_x, p.channels / p.groups));
  EDGEDL_REQUIRE(table.type == Type::int32 || table.type == Type::int64);
  return check_shifts(table);
}

// Some neighbouring output channels, for an inner loop to compute.
struct Block {
  const uint8_t* weights;
  const uint8_t* channels;
  int lanes;  // how many of them exist, or more if all do
  int index;  // of the first output

  EDGEDL_INLINE void skip(int count, size_t channel_bytes) {
    channels += count * channel_bytes;
    lanes -= count;
    index += count;
  }
};

template <typename Sum>
EDGEDL_INLINE inline const Channel<typename Sum::Total>* channels_of(const Block& block) {
  return reinterpret_cast<const Channel<typename Sum::Total>*>(block.channels);
}

// Calls body(block) from `first` on, for weights that are `depth` deep. So each block serves all
// the pixels in the scratch while it is in the flash cache.
template <typename Sum, typename Weight, int Lanes, typename Body>
EDGEDL_INLINE inline void for_each_block(const Block& first, int depth, Body body) {
  for (Block block = first; block.lanes > 0; block.weights += depth * Lanes * sizeof(Weight)) {
    body(block);
    block.skip(Lanes, sizeof(Channel<typename Sum::Total>));
  }
}

template <typename Loop>
struct Variant {
  int pixels, lanes;
  Type weight, total;
  Loop* loop;
};

EDGEDL_OUT_OF_LINE inline Block first_block(const Layer& layer) {
  return {static_cast<const uint8_t*>(layer.constant(weights_constant).data),
          static_cast<const uint8_t*>(layer.constant(channels_constant).data), 0, 0};
}

// The row of a table that a layer with checked operands asks for, or null.
template <typename Row, size_t Count>
const Row* find_variant(const Layer& layer, const Row (&variants)[Count]) {
  const Params& p = layer.params<Params>();
  const Type weight = layer.constant(weights_constant).type;
  const Type total = layer.constant(channels_constant).type;
  for (const Row& row : variants) {
    const bool same_shape = row.pixels == p.pixels && row.lanes == p.lanes;
    if (same_shape && row.weight == weight && row.total == total) return &row;
  }
  return nullptr;
}

template <typename Family, typename Table, Table& Variants>
const char* check_variant(const Layer& layer) {
  if (const char* problem = check_operands(layer, Family::whole_blocks)) return problem;
  const auto* variant = find_variant(layer, Variants);
  EDGEDL_REQUIRE(variant);
  return Family::check(layer, *variant);
}

template <typename Family, typename Table, Table& Variants>
const char* run_variant(const Layer& layer) {
  Family::run(layer, *find_variant(layer, Variants));
  return nullptr;
}

// The kernel that runs a `Family`'s loop over the layer with one of these variants.
template <typename Family, typename Table, Table& Variants>
constexpr Kernel kernel_of() {
  return {check_variant<Family, Table, Variants>, run_variant<Family, Table, Variants>};
}

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
