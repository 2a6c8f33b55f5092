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
  EDGEDL_INLINE int64_t value() const { return int64_t{high_} << 32 | low_; }

 private:
  uint32_t low_ = 0, high_ = 0;
};

// One line of the input, with the weight exp(x - highest x) of each element.
template <typename X>
class Exponentials {
 public:
  // The powers are doubled, so that the upper word of a product is the next weight.
  EDGEDL_INLINE Exponentials(const X* x, const Lines& lines, const void* powers)
      : x_(x), stride_(lines.inner), powers_(static_cast<const uint32_t*>(powers)), highest_(*x) {
    for (const X* const end = x + lines.length * stride_; pin(x += stride_), x != end;) {
      if (EDGEDL_UNLIKELY(*x > highest_)) pin(highest_ = *x);
    }
  }

  // Calls body(distance below the highest) on `count` elements, which is positive.
  template <typename Body>
  EDGEDL_INLINE void for_each(int first, int count, Body body) const {
    const X *x = x_ + first * stride_, *const end = x + count * stride_;
    do body(static_cast<uint32_t>(highest_ - *x));
    while (pin(x += stride_), x != end);
  }

  // That of the highest element is 2^30.
  EDGEDL_INLINE uint32_t weight(uint32_t distance) const {
    uint32_t doubled = powers_[distance & 15], product = 0;
    repeat<2 * sizeof(X) - 1>([&](int i) EDGEDL_INLINE {
      const uint32_t power = powers_[16 * (i + 1) + (distance >> 4 * (i + 1) & 15)];
      pin(product = static_cast<uint32_t>(uint64_t{doubled} * power >> 32));
      doubled = 2 * product;
    });
    return product;
  }

 private:
  const X* const x_;
  const int stride_;
  const uint32_t* const powers_;
  int32_t highest_;
};

}  // namespace detail
}  // namespace edgedl
