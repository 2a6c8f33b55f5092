// The products of a recurrence's weights with h, four rows at a time.
#include "conv/conv_sums.hpp"
#include "recurrent.hpp"

namespace edgedl {
namespace detail {
namespace {

using conv::NarrowSum;
using conv::WideSum;

int64_t total_of(NarrowSum sum) { return static_cast<int32_t>(sum.value); }
int64_t total_of(WideSum sum) { return sum.products({0, 0, 0, 0, 0}); }

template <int Count, typename Sum, int Rows, typename Weight>
EDGEDL_INLINE inline void add_taps(Sum (&sums)[Rows], const Weight* (&rows)[Rows],
                                   const int16_t*& h) {
  constexpr int together = smaller(Count, Sum::products_at_once);
  int32_t held[Count];
  repeat<Count>([&](int tap) EDGEDL_INLINE { pin(held[tap] = h[tap]); });
  repeat<Rows>([&](int row) EDGEDL_INLINE {
    repeat<Count / together>([&](int term) EDGEDL_INLINE {
      sums[row].add(conv::sum_of<together>([&](int i) EDGEDL_INLINE {
        return held[term * together + i] * rows[row][term * together + i];
      }));
    });
    pin(rows[row] += Count);
  });
  pin(h += Count);
}

// Two products fit a term, since h is never -32768. Sums of int8 weights fit for `piece` of them.
template <typename Sum, int Rows, typename Weight>
EDGEDL_INLINE inline void multiply(const Weight* weights, const int16_t* h, int count,
                                   int64_t* totals) {
  constexpr int piece = sizeof(Weight) == 1 ? 256 : 1 << 16, unrolled = Rows == 1 ? 4 : 8;
  const Weight* rows[Rows];
  repeat<Rows>([&](int row) EDGEDL_INLINE { rows[row] = weights + row * count; });
  for (int left = count; left > 0; left -= piece) {
    Sum sums[Rows] = {};
    const int taps = smaller(left, piece);
    const int16_t* const end = h + taps;
    for (const int16_t* const whole = end - unsigned(taps) % unrolled; h != whole;)
      add_taps<unrolled>(sums, rows, h);
    while (h != end) add_taps<1>(sums, rows, h);
    if (left == count) {
      repeat<Rows>([&](int row) EDGEDL_INLINE { totals[row] = total_of(sums[row]); });
    } else {
      repeat<Rows>([&](int row) EDGEDL_INLINE { totals[row] += total_of(sums[row]); });
    }
  }
}

template <typename Sum, typename Weight>
EDGEDL_INNER_LOOP void dots(const void* first, int rows, const int16_t* h, int count,
                            int64_t* sums) {
  const Weight* weights = static_cast<const Weight*>(first);
  for (; rows >= 4; rows -= 4, weights += 4 * count, sums += 4)
    multiply<Sum, 4>(weights, h, count, sums);
  for (; rows != 0; --rows, weights += count) multiply<Sum, 1>(weights, h, count, sums++);
}

}  // namespace

Dots* portable_dots(Type weights) {
  return weights == Type::int8 ? dots<NarrowSum, int8_t> : dots<WideSum, int16_t>;
}

}  // namespace detail
}  // namespace edgedl
