// The root of each band's energy, by a 16-bit FFT. edgedl/ops/micro_frontend.py explains it.
#include "micro_bands.hpp"

#include "bands.hpp"
#include "kernels/unroll.hpp"

namespace edgedl {
namespace detail {
namespace micro {
namespace {

constexpr int weight_bits = 12, narrowing = 15, turns_size = 2 * 3 * quarter;
constexpr int32_t one_quarter = 8191, one_half = 16383;  // of 2^15

// After those of the bank, the constants are the `turns` of each pass, and a Pair for each of the
// lower half of the bins. The scratch holds two sets of points, and one energy more.
struct Params {
  int32_t hop;
};

// Where the passes leave the real parts of a bin and of its mirror image.
struct Pair {
  int16_t own;
  int16_t mirrored;
  int16_t turn[2];
};

struct Point {
  int32_t real;
  int32_t imaginary;
};

inline int32_t narrowed(int32_t product) { return (product + (1 << (narrowing - 1))) >> narrowing; }

inline Point turned(Point x, const int16_t* turn) {
  return {narrowed(x.real * turn[0] - x.imaginary * turn[1]),
          narrowed(x.real * turn[1] + x.imaginary * turn[0])};
}

EDGEDL_INNER_LOOP int32_t weigh(const int16_t* samples, const int16_t* window, int16_t* results,
                                int count) {
  int32_t low = 0, high = 0;
  const auto one = [&](int i) {
    const int32_t value = samples[i] * window[i] >> weight_bits;
    results[i] = static_cast<int16_t>(value);
    if (EDGEDL_UNLIKELY(value < low)) low = value;
    if (EDGEDL_UNLIKELY(value > high)) high = value;
  };
  for (; count >= 8; count -= 8, samples += 8, window += 8, results += 8) repeat<8>(one);
  while (count > 0) one(--count);
  return high > -low ? high : -low;
}

template <bool Turns>
EDGEDL_INNER_LOOP void pass(const int16_t* points, const int16_t* turns, int16_t* results,
                            int shift) {
  const int32_t factor = one_quarter << (narrowing - shift);
  const auto term = [&](int index) -> Point {
    const int16_t* point = points + 2 * quarter * index;
    const Point x{narrowed(point[0] * factor), narrowed(point[1] * factor)};
    return Turns && index > 0 ? turned(x, turns + 2 * quarter * (index - 1)) : x;
  };
  for (const int16_t* end = points + 2 * quarter; points != end; points += 2, turns += 2) {
    const Point a = term(0), b = term(1), c = term(2), d = term(3);
    const Point sum{a.real + c.real, a.imaginary + c.imaginary};
    const Point difference{a.real - c.real, a.imaginary - c.imaginary};
    const Point along{b.real + d.real, b.imaginary + d.imaginary};
    const Point across{b.imaginary - d.imaginary, d.real - b.real};
    const auto write = [&](int32_t real, int32_t imaginary) {
      *results++ = static_cast<int16_t>(real);
      *results++ = static_cast<int16_t>(imaginary);
    };
    write(sum.real + along.real, sum.imaginary + along.imaginary);
    write(difference.real + across.real, difference.imaginary + across.imaginary);
    write(sum.real - along.real, sum.imaginary - along.imaginary);
    write(difference.real - across.real, difference.imaginary - across.imaginary);
  }
}

inline uint32_t energy(uint32_t real, uint32_t imaginary) {
  return real * real + imaginary * imaginary;
}

EDGEDL_INNER_LOOP void find_energies(const int16_t* points, const Pair* pair, uint32_t* low) {
  uint32_t* high = low + point_count;
  for (const Pair* last = pair + point_count / 2; pair <= last; ++pair) {
    const int16_t *p = points + pair->own, *q = points + pair->mirrored;
    const Point own{narrowed(p[0] * one_half), narrowed(p[1] * one_half)};
    const Point mirrored{narrowed(q[0] * one_half), narrowed(q[1] * -one_half)};
    const Point even{own.real + mirrored.real, own.imaginary + mirrored.imaginary};
    const Point odd =
        turned({own.real - mirrored.real, own.imaginary - mirrored.imaginary}, pair->turn);
    *low++ = energy((even.real + odd.real) >> 1, (even.imaginary + odd.imaginary) >> 1);
    *high-- = energy((even.real - odd.real) >> 1, (odd.imaginary - even.imaginary) >> 1);
  }
}

EDGEDL_INNER_LOOP void sum_bands(const uint32_t* energies, const Bins* span, const uint32_t* gain,
                                 int32_t* y, int bands, int headroom) {
  for (const Bins* last = span + bands; span != last; ++span) {
    // A band's gains sum to 2^16 at most. So the energies' high halves can be summed in 32 bits,
    // and what the low halves add to that follows from the whole sum's low word.
    uint32_t low = 0, high = 0;
    const uint32_t* bin = energies + span->first;
    for (const uint32_t* end = gain + span->count; gain != end; ++gain, ++bin) {
      low += *bin * *gain;
      high += (*bin >> 16) * *gain;
    }
    const uint64_t sum = (uint64_t{high} << 16) + (low - (high << 16));
    const uint32_t root = square_root(sum);
    *y++ = (root + (low - root * root > root)) >> headroom;
  }
}

const char* run(const Layer& layer) {
  run_bands(layer, portable_loops, layer.output().shape[0]);
  return nullptr;
}

}  // namespace

const Loops portable_loops = {weigh, pass<false>, pass<true>};

const char* check_bands(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 5, sizeof(Params)));
  const Params& p = layer.params<Params>();
  EDGEDL_TRY(check_bank(layer, fft_size, weight_bits));
  const View y = layer.output(), window = layer.constant(0);
  const View turns = layer.constant(3), pairs = layer.constant(4);
  EDGEDL_REQUIRE(y.type == Type::int32 && window.type == Type::int16);
  EDGEDL_REQUIRE(p.hop > 0 &&
                 int64_t{p.hop} * (y.shape[0] - 1) + window.size <= layer.input().size);
  EDGEDL_REQUIRE(layer.scratch_bytes() >= 2 * fft_size * sizeof(int16_t) + sizeof(uint32_t));
  EDGEDL_REQUIRE(turns.type == Type::int16 && turns.size == passes * turns_size);
  EDGEDL_REQUIRE(pairs.type == Type::int16 &&
                 pairs.bytes() == (point_count / 2 + 1) * sizeof(Pair));
  for (int i = 0; i <= point_count / 2; ++i) {
    const Pair pair = static_cast<const Pair*>(pairs.data)[i];
    EDGEDL_REQUIRE(((pair.own | pair.mirrored) & ~(fft_size - 2)) == 0);
  }
  for (int i = 0; i < window.size; ++i) {
    EDGEDL_REQUIRE(window.as<int16_t>()[i] >= 0 && window.as<int16_t>()[i] <= 1 << weight_bits);
  }
  return nullptr;
}

void run_bands(const Layer& layer, const Loops& loops, int frames) {
  const Params& p = layer.params<Params>();
  const View y = layer.output(), window = layer.constant(0);
  const int16_t* samples = layer.input().as<int16_t>();
  const auto* spans = static_cast<const Bins*>(layer.constant(1).data);
  const auto* gains = static_cast<const uint32_t*>(layer.constant(2).data);
  const auto* pairs = static_cast<const Pair*>(layer.constant(4).data);
  const int16_t* turns = layer.constant(3).as<int16_t>();
  int16_t *const points = static_cast<int16_t*>(layer.scratch()), *const spare = points + fft_size;
  uint32_t* const energies = reinterpret_cast<uint32_t*>(spare);
  for (int frame = 0; frame < frames; ++frame) {
    const uint32_t peak =
        loops.weigh(samples + frame * p.hop, window.as<int16_t>(), points, window.size);
    std::memset(points + window.size, 0, (fft_size - window.size) * sizeof *points);
    // The first pass also shifts the frame left until it fills 16 bits.
    const int bits = clamp(bit_length(peak), 1, narrowing);
    loops.first_pass(points, turns, spare, bits);
    loops.later_pass(spare, turns + turns_size, points, narrowing);
    loops.later_pass(points, turns + 2 * turns_size, spare, narrowing);
    loops.later_pass(spare, turns + 3 * turns_size, points, narrowing);
    find_energies(points, pairs, energies);
    sum_bands(energies, spans, gains, y.as<int32_t>() + frame * y.shape[1], y.shape[1],
              narrowing - bits);
    layer.keep_alive();
  }
}

}  // namespace micro

extern const Kernel micro_bands_kernel{micro::check_bands, micro::run};

}  // namespace detail
}  // namespace edgedl
