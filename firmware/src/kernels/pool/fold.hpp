// Sums and extremes of several neighbouring elements at once.
#pragma once

#include <limits>
#include <type_traits>

#include "../unroll.hpp"

namespace edgedl {
namespace detail {

// As many totals as stay in a chip's registers, or as fill a PC's vectors.
#ifdef __XTENSA__
constexpr int chip_lanes = 4;
#else
constexpr int chip_lanes = 8;
#endif
constexpr int lanes = sizeof(void*) > 4 ? 16 : chip_lanes;

template <typename T>
struct Sum {  // of up to 2^16 elements
  using Element = T;
  using Total = int32_t;
  static constexpr Total start = 0;
  static void fold(Total& total, Total value) { pin(total += value); }
};

// A PC's vectors hold more narrow elements, but a chip would have to extend them at each step.
template <typename T>
using Extreme = typename std::conditional<(lanes > chip_lanes), T, int32_t>::type;

template <typename T>
struct Highest {
  using Element = T;
  using Total = Extreme<T>;
  static constexpr Total start = (std::numeric_limits<T>::min)();
  static void fold(Total& total, Total value) { replace_if(value > total, total, value); }
};

template <typename T>
struct Lowest {
  using Element = T;
  using Total = Extreme<T>;
  static constexpr Total start = (std::numeric_limits<T>::max)();
  static void fold(Total& total, Total value) { replace_if(value < total, total, value); }
};

template <typename Fold, int Lanes>
class Totals {
 public:
  using Element = typename Fold::Element;

  EDGEDL_INLINE Totals() {
    repeat<Lanes>([&](int lane) EDGEDL_INLINE { totals_[lane] = Fold::start; });
  }
  EDGEDL_INLINE explicit Totals(const Element* x) {
    repeat<Lanes>([&](int lane) EDGEDL_INLINE { totals_[lane] = loaded(x[lane]); });
  }

  EDGEDL_INLINE void add(const Element* x) {
    repeat<Lanes>([&](int lane) EDGEDL_INLINE { Fold::fold(totals_[lane], loaded(x[lane])); });
  }

  template <typename Y, typename Finish>
  EDGEDL_INLINE void write(Y* y, const Finish& finish) const {
    repeat<Lanes>([&](int lane) EDGEDL_INLINE { y[lane] = static_cast<Y>(finish(totals_[lane])); });
  }

  // As if `x` had been added.
  template <typename Y, typename Finish>
  EDGEDL_INLINE void write_with(const Element* x, Y* y, const Finish& finish) const {
    repeat<Lanes>([&](int lane) EDGEDL_INLINE {
      typename Fold::Total total = loaded(x[lane]);
      Fold::fold(total, totals_[lane]);
      y[lane] = static_cast<Y>(finish(total));
    });
  }

 private:
  EDGEDL_INLINE static typename Fold::Total loaded(typename Fold::Total value) {
    pin(value);
    return value;
  }

  typename Fold::Total totals_[Lanes];
};

}  // namespace detail
}  // namespace edgedl
