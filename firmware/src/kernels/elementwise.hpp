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

// Calls body(index in a, index in b, index in the output) on each element.
template <typename Body>
EDGEDL_INLINE inline void for_each_pair(const Piece& piece, Body&& body) {
  const Walk::Axis rows = piece.rows, row = piece.row;
  for (int down = 0, y = piece.y; down < rows.size; ++down) {
    int a = piece.a + down * rows.strides[0], b = piece.b + down * rows.strides[1];
    for (const int end = y + row.size; y != end; ++y, a += row.strides[0], b += row.strides[1]) {
      body(a, b, y);
    }
  }
}

template <typename Body>
void for_each_pair(const Layer& layer, const Walk& walk, Body&& body) {
  for_each_piece(layer, walk, [&](const Piece& piece) { for_each_pair(piece, body); });
}

// The parameters of the 32-bit kernels.
struct Scaled {
  int32_t factor_a;
  int32_t factor_b;
  int32_t shift;
  Bounds bounds;
  Walk walk;
};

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
    static constexpr Loops by_a[] = {loops_from<uint8_t>(), loops_from<int8_t>(),
                                     loops_from<int16_t>()};
    const View a = layer.input(0), b = layer.input(1), y = layer.output();
    const Loops& loops = by_a[static_cast<int>(a.type)];
    const Loop typed_loop =
        (y.type == Type::int16 ? loops.to_int16 : loops.to_bytes)[static_cast<int>(b.type)];
    const Rounding rounding = layer.rounding();
    for_each_piece(layer, p.walk, [&](const Piece& piece) {
      typed_loop(p, rounding, piece, a.data, b.data, y.data);
    });
    return nullptr;
  }

 private:
  using Params = Scaled;

  template <typename A, typename B, typename Y>
  static void loop(const Params& p, Rounding rounding, const Piece& piece, const void* all_a,
                   const void* all_b, void* all_y) {
    // Copies, since the compiler must assume that a store of a byte changes the originals.
    const Narrowing narrow(p.shift, p.bounds, rounding);
    const int32_t factor_a = p.factor_a, factor_b = p.factor_b;
    const Walk::Axis rows = piece.rows, row = piece.row;
    const A* row_a = static_cast<const A*>(all_a) + piece.a;
    const B* row_b = static_cast<const B*>(all_b) + piece.b;
    Y* y = static_cast<Y*>(all_y) + piece.y;
    Y* const last = y + rows.size * row.size;
    do {
      const A* a = row_a;
      const B* b = row_b;
      Y* const end = y + row.size;
      do {
        *y = static_cast<Y>(narrow(Operation::apply(*a, *b, factor_a, factor_b)));
        a += row.strides[0];
        b += row.strides[1];
      } while (pin(++y), y != end);
      row_a += rows.strides[0];
      row_b += rows.strides[1];
    } while (y != last);
  }

  using Loop = void (*)(const Params&, Rounding, const Piece&, const void*, const void*, void*);

  struct Loops {
    Loop to_bytes[3], to_int16[3];  // by the type of b
  };

  template <typename A>
  static constexpr Loops loops_from() {
    return {{loop<A, uint8_t, uint8_t>, loop<A, int8_t, uint8_t>, loop<A, int16_t, uint8_t>},
            {loop<A, uint8_t, int16_t>, loop<A, int8_t, int16_t>, loop<A, int16_t, int16_t>}};
  }
};

}  // namespace detail
}  // namespace edgedl
