// What softmax and log_softmax share. edgedl/ops/softmax.py explains the table of powers.
#pragma once

#include "scaling.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {

constexpr int weight_bits = 30;

inline const char* check_exponential(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 1, sizeof(Lines)) && maps_quantized(layer));
  const Lines& lines = layer.params<Lines>();
  EDGEDL_REQUIRE(lines.cover(layer.input()) && lines.cover(layer.output()));
  const int32_t* powers = layer.constant(0).as<int32_t>();
  EDGEDL_REQUIRE(powers != nullptr && layer.constant(0).size == 4 * 16);
  for (int i = 0; i < 4 * 16; ++i) {
    const uint32_t power = powers[i], one = 2u << weight_bits;
    EDGEDL_REQUIRE(i % 16 ? power <= one : power == one);
  }
  return nullptr;
}

// A sum of weights. Most of a line's are small, so a branch is the shortest way to carry.
class Total {
 public:
  EDGEDL_INLINE void add(uint32_t weight) {
    pin(low_ += weight);
    if (EDGEDL_UNLIKELY(low_ < weight)) pin(++high_);
  }
  EDGEDL_INLINE uint64_t value() const { return uint64_t{high_} << 32 | low_; }

 private:
  uint32_t low_ = 0, high_ = 0;
};

// One line of the input, with the weight exp(x - highest x) of each element.
template <typename X>
class Exponentials {
 public:
  // The powers are doubled, so that the upper word of a product is the next weight.
  EDGEDL_INLINE Exponentials(const X* x, const Lines& lines, const void* powers)
      : x_(x),
        end_(x + lines.length * lines.inner),
        stride_(lines.inner),
        powers_(static_cast<const uint32_t*>(powers)),
        highest_(*x) {
    pin(highest_);
    while (pin(x += stride_), x != end_) {
      int32_t element = *x;
      pin(element);
      replace_if(element > highest_, highest_, element);
    }
  }

  int32_t highest() const { return highest_; }

  // Calls body(element) on each.
  template <typename Body>
  EDGEDL_INLINE void for_each(Body body) const {
    const X* x = x_;
    do body(*x);
    while (pin(x += stride_), x != end_);
  }

  // That of the highest element is 2^30.
  EDGEDL_INLINE uint32_t weight(int32_t element) const {
    const uint32_t distance = highest_ - element;
    uint32_t doubled = powers_[distance & 15], product = 0;
    repeat<2 * sizeof(X) - 1>([&](int i) EDGEDL_INLINE {
      pin(product = multiply_high(doubled, powers_[16 * (i + 1) + (distance >> 4 * (i + 1) & 15)]));
      doubled = 2 * product;
    });
    return product;
  }

 private:
  const X *const x_, *const end_;
  const int stride_;
  const uint32_t* const powers_;
  int32_t highest_;
};

}  // namespace detail
}  // namespace edgedl
