// What the kernels on two broadcasting inputs share, and the typed loop of the 32-bit ones.
#pragma once

#include "scaling.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {

inline bool broadcasts(const Layer& layer, const Walk& walk) {
  const View a = layer.input(0), b = layer.input(1);
  return maps_quantized(layer) && is_quantized(b.type) && walk.size() == layer.output().size &&
         walk.stays_within(0, 0, a.size) && walk.stays_within(1, 0, b.size);
}

// Calls body(index in a, index in b, index in the output, count) on runs along the walk's rows.
template <typename Body>
void for_each_run(const Layer& layer, const Walk& walk, Body&& body) {
  const Walk::Axis row = walk.row();
  int y = 0;
  walk.for_each_row([&](int a, int b) {
    in_pieces(layer, row.size, [&](int first, int count) {
      body(a + first * row.strides[0], b + first * row.strides[1], y + first, count);
    });
    y += row.size;
  });
}

// A kernel for Operation::apply(a, b, factor_a, factor_b), whose results Operation::largest bounds
// from the magnitudes of the same four.
template <typename Operation>
class Elementwise {
 public:
  static const char* check(const Layer& layer) {
    EDGEDL_REQUIRE(layer.takes(2, 1, 0, sizeof(Params)));
    const Params& p = layer.params<Params>();
    EDGEDL_REQUIRE(broadcasts(layer, p.walk) && Narrowing::allows(p.shift));
    const auto size = [](int64_t factor) { return factor < 0 ? -factor : factor; };
    const int64_t largest = Operation::largest(Bounds::of(layer.input(0).type).magnitude(),
                                               Bounds::of(layer.input(1).type).magnitude(),
                                               size(p.factor_a), size(p.factor_b));
    EDGEDL_REQUIRE(largest <= 1 << Narrowing::bits);
    return nullptr;
  }

  static const char* run(const Layer& layer) {
    const Params& p = layer.params<Params>();
    const Job job{layer.input(0), layer.input(1), layer.output(), p,
                  Narrowing(p.shift, p.bounds, layer.rounding())};
    const Loop typed_loop =
        by_type(job.a.type, loop_for<uint8_t>, loop_for<int8_t>, loop_for<int16_t>)(job);
    for_each_run(layer, p.walk,
                 [&](int a, int b, int y, int count) { typed_loop(job, a, b, y, count); });
    return nullptr;
  }

 private:
  struct Params {
    int32_t factor_a;
    int32_t factor_b;
    int32_t shift;
    Bounds bounds;
    Walk walk;
  };

  struct Job {
    View a, b, y;
    const Params& params;
    Narrowing narrowing;
  };

  template <typename A, typename B, typename Y>
  static void loop(const Job& job, int first_a, int first_b, int first_y, int count) {
    // Copies, since the compiler must assume that a store of a byte changes the originals.
    const Narrowing narrow = job.narrowing;
    const int32_t factor_a = job.params.factor_a, factor_b = job.params.factor_b;
    const Walk::Axis row = job.params.walk.row();
    const A* a = static_cast<const A*>(job.a.data) + first_a;
    const B* b = static_cast<const B*>(job.b.data) + first_b;
    Y* y = static_cast<Y*>(job.y.data) + first_y;
    for (int i = 0; i < count; ++i) {
      const int32_t value =
          Operation::apply(a[i * row.strides[0]], b[i * row.strides[1]], factor_a, factor_b);
      y[i] = static_cast<Y>(narrow(value));
    }
  }

  using Loop = void (*)(const Job&, int, int, int, int);

  template <typename A, typename Y>
  static Loop loop_to(Type b) {
    return by_type(b, loop<A, uint8_t, Y>, loop<A, int8_t, Y>, loop<A, int16_t, Y>);
  }

  template <typename A>
  static Loop loop_for(const Job& job) {
    return by_width(job.y.type, loop_to<A, uint8_t>, loop_to<A, int16_t>)(job.b.type);
  }
};

}  // namespace detail
}  // namespace edgedl
