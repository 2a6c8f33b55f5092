// A dense layer whose sums need only a shift. It reads its input in place, and so has next to
// nothing to set up.
// Weights: [block, input, lane], in blocks of 8 lanes and then at most one of 4, 2 and 1.
#pragma once

#include "conv_tile.hpp"

namespace edgedl {
namespace detail {
namespace conv {

struct Dense {
  int32_t depth, outputs;
  int32_t low, high;
};

template <typename Sum>
const char* check_dense(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 2, sizeof(Dense)));
  const Dense& p = layer.params<Dense>();
  const View x = layer.input(), y = layer.output(), table = layer.constant(channels_constant);
  EDGEDL_REQUIRE(is_quantized(x.type) && is_quantized(y.type) && x.size == p.depth &&
                 y.size == p.outputs);
  EDGEDL_REQUIRE(is_product(layer.constant(weights_constant).size, p.depth, p.outputs));
  EDGEDL_REQUIRE(table.type == type_of<typename Sum::Total>() && table.size == 2 * p.outputs);
  return check_shifts(table);
}

template <typename In, typename Sum, typename Weight>
class DenseLoop {
 public:
  EDGEDL_INNER_LOOP static const char* run(const Layer& layer) {
    DenseLoop loop(layer);
    const int outputs = loop.p_.outputs;
    for (int blocks = outputs >> 3; blocks != 0; --blocks) {
      loop.multiply<8>();
      if (blocks % 8 == 0) layer.keep_alive();
    }
    if (outputs & 4) loop.multiply<4>();
    if (outputs & 2) loop.multiply<2>();
    if (outputs & 1) loop.multiply<1>();
    return nullptr;
  }

 private:
  using Channels = const Channel<typename Sum::Total>*;

  EDGEDL_INLINE explicit DenseLoop(const Layer& layer)
      : p_(layer.params<Dense>()),
        x_(static_cast<const In*>(layer.input().data)),
        y_(static_cast<uint8_t*>(layer.output().data)),
        wide_(layer.output().type == Type::int16),
        weights_(static_cast<const Weight*>(layer.constant(weights_constant).data)),
        channels_(static_cast<Channels>(layer.constant(channels_constant).data)) {}

  template <int Lanes>
  EDGEDL_INLINE void multiply() {
    Tile<Sum, Weight, 1, Lanes, In> tile;
    tile.inputs[0] = x_;
    tile.multiply(weights_, channels_, p_.depth);
    weights_ = tile.weights;
    wide_ ? write<int16_t>(tile.sums[0]) : write<uint8_t>(tile.sums[0]);
    channels_ += Lanes;
  }

  template <typename Y, int Lanes>
  EDGEDL_INLINE void write(const Sum (&sums)[Lanes]) {
    const int32_t low = p_.low, high = p_.high;
    repeat<Lanes>([&](int lane) EDGEDL_INLINE {
      const int32_t value = sums[lane].shifted(channels_[lane].shift);
      reinterpret_cast<Y*>(y_)[lane] = static_cast<Y>(bounded(value, low, high));
    });
    y_ += Lanes * sizeof(Y);
  }

  const Dense& p_;
  const In* const x_;
  uint8_t* y_;
  const bool wide_;
  const Weight* weights_;
  Channels channels_;
};

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
