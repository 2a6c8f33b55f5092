// Converts runs of elements between quantized types and exponents.
#pragma once

#include "scaling.hpp"

namespace edgedl {
namespace detail {

class Requantizer {
 public:
  EDGEDL_INLINE Requantizer(const View& from, const View& to, Bounds bounds, Rounding rounding)
      : from_(from.data),
        to_(to.data),
        loop_(loop_for(from.type, to.type)),
        // Longer shifts give the same: 0 to the right, and the end of the range to the left.
        factor_(1 << clamp(from.exponent - to.exponent, 0, 15)),
        narrow_(clamp(to.exponent - from.exponent, 0, 17), bounds, rounding) {}

  // `count` is positive.
  void operator()(int first_from, int first_to, int count) const {
    loop_(*this, first_from, first_to, count);
  }

 private:
  using Loop = void (*)(const Requantizer&, int, int, int);

  template <typename X, typename Y>
  static void loop(const Requantizer& self, int first_from, int first_to, int count) {
    const int32_t factor = self.factor_;  // copies, which no store can change
    const Narrowing narrow = self.narrow_;
    const X* x = static_cast<const X*>(self.from_) + first_from;
    Y *y = static_cast<Y*>(self.to_) + first_to, *const end = y + count;
    do *y = static_cast<Y>(narrow(*x++ * factor));
    while (++y != end);
  }

  static Loop loop_for(Type from, Type to) {
    static constexpr Loop loops[][2] = {{loop<uint8_t, uint8_t>, loop<uint8_t, int16_t>},
                                        {loop<int8_t, uint8_t>, loop<int8_t, int16_t>},
                                        {loop<int16_t, uint8_t>, loop<int16_t, int16_t>}};
    return loops[static_cast<int>(from)][to == Type::int16];
  }

  const void* from_;
  void* to_;
  Loop loop_;
  int32_t factor_;
  Narrowing narrow_;
};

}  // namespace detail
}  // namespace edgedl
