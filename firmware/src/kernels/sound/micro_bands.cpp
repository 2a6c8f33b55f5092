// The root of each band's energy, by a 16-bit FFT. edgedl/ops/micro_frontend.py explains it.
#include "micro_bands.hpp"

#include "bands.hpp"
#include "kernels/unroll.hpp"

namespace edgedl {
namespace detail {
namespace micro {
namespace {

constexpr int weight_bits = 12, narrowing = 15;
constexpr int32_t one_quarter = 8191, one_half = 16383;  // of 2^15

// After those of the bank, the constants are the `turns` of each pass, and a Pair for each of the
// lower half of the bins. The scratch holds two sets of size / 2 points, and one energy more.
struct Params {
  int32_t hop;
  int32_t size;
};

// Where the FFT of the pairs of samples leaves a bin and its mirror image.
struct Pair {
  int16_t own;
  int16_t mirrored;
  Point turn;
};

struct Wide {
  int32_t real;
  int32_t imaginary;
};

inline int32_t narrowed(int32_t product) { return (product + (1 << (narrowing - 1))) >> narrowing; }

inline Wide turned(Wide x, Point turn) {
  return {narrowed(x.real * turn.real - x.imaginary * turn.imaginary),
          narrowed(x.real * turn.imaginary + x.imaginary * turn.real)};
}

inline Point wrapped(int32_t real, int32_t imaginary) {
  return {static_cast<int16_t>(real), static_cast<int16_t>(imaginary)};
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
EDGEDL_INNER_LOOP void pass(const Point* points, const Point* turns, Point* results, int quarter,
                            int shift) {
  const int32_t factor = one_quarter << (narrowing - shift);
  const auto term = [&](int index) -> Wide {
    const Point point = points[index * quarter];
    const Wide x{narrowed(point.real * factor), narrowed(point.imaginary * factor)};
    return Turns && index > 0 ? turned(x, turns[(index - 1) * quarter]) : x;
  };
  for (const Point* end = points + quarter; points != end; ++points, ++turns, results += 4) {
    const Wide a = term(0), c = term(2);
    const Wide sum{a.real + c.real, a.imaginary + c.imaginary};
    const Wide difference{a.real - c.real, a.imaginary - c.imaginary};
    const Wide b = term(1), d = term(3);
    const Wide along{b.real + d.real, b.imaginary + d.imaginary};
    const Wide across{b.imaginary - d.imaginary, d.real - b.real};
    results[0] = wrapped(sum.real + along.real, sum.imaginary + along.imaginary);
    results[2] = wrapped(sum.real - along.real, sum.imaginary - along.imaginary);
    results[1] = wrapped(difference.real + across.real, difference.imaginary + across.imaginary);
    results[3] = wrapped(difference.real - across.real, difference.imaginary - across.imaginary);
  }
}

inline uint32_t energy(uint32_t real, uint32_t imaginary) {
  return real * real + imaginary * imaginary;
}

EDGEDL_INNER_LOOP void find_energies(const Point* points, const Pair* pair, uint32_t* low,
                                     int half) {
  for (uint32_t* high = low + half; low <= high; ++pair) {
    const Point p = points[pair->own], q = points[pair->mirrored];
    const Wide own{narrowed(p.real * one_half), narrowed(p.imaginary * one_half)};
    const Wide mirrored{narrowed(q.real * one_half), narrowed(q.imaginary * -one_half)};
    const Wide even{own.real + mirrored.real, own.imaginary + mirrored.imaginary};
    const Wide odd =
        turned({own.real - mirrored.real, own.imaginary - mirrored.imaginary}, pair->turn);
    *low++ = energy((even.real + odd.real) >> 1, (even.imaginary + odd.imaginary) >> 1);
    *high-- = energy((even.real - odd.real) >> 1, (odd.imaginary - even.imaginary) >> 1);
  }
}

EDGEDL_INNER_LOOP void sum_bands(const uint32_t* energies, const Bins* span, const uint32_t* gain,
                                 int32_t* y, int bands, int headroom) {
  for (const Bins* last = span + bands; span != last; ++span) {
    uint64_t sum = 0;
    const uint32_t* bin = energies + span->first;
    for (const uint32_t* end = bin + span->count; bin != end;) sum += uint64_t{*bin++} * *gain++;
    const uint32_t root = square_root(sum);
    *y++ = (root + (static_cast<uint32_t>(sum) - root * root > root)) >> headroom;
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
  EDGEDL_REQUIRE(p.size == 32 || p.size == 128 || p.size == 512 || p.size == 2048);
  EDGEDL_TRY(check_bank(layer, p.size, weight_bits));
  const View y = layer.output(), window = layer.constant(0);
  const View turns = layer.constant(3), pairs = layer.constant(4);
  EDGEDL_REQUIRE(y.type == Type::int32 && window.type == Type::int16);
  EDGEDL_REQUIRE(p.hop > 0 &&
                 int64_t{p.hop} * (y.shape[0] - 1) + window.size <= layer.input().size);
  EDGEDL_REQUIRE(layer.scratch_bytes() >= (p.size + 1) * sizeof(Point));
  const int passes = bit_length(static_cast<uint32_t>(p.size)) / 2 - 1;
  EDGEDL_REQUIRE(turns.type == Type::int16 && turns.size == passes * 3 * p.size / 4);
  EDGEDL_REQUIRE(pairs.type == Type::int16 && pairs.size == p.size + 4);
  for (int i = 0; i <= p.size / 4; ++i) {
    const Pair pair = static_cast<const Pair*>(pairs.data)[i];
    EDGEDL_REQUIRE((pair.own | pair.mirrored) >= 0 && (pair.own | pair.mirrored) < p.size / 2);
  }
  for (int i = 0; i < window.size; ++i) {
    EDGEDL_REQUIRE(window.as<int16_t>()[i] >= 0 && window.as<int16_t>()[i] <= 1 << weight_bits);
  }
  return nullptr;
}

void run_bands(const Layer& layer, const Loops& loops, int frames) {
  const Params& p = layer.params<Params>();
  const View y = layer.output(), window = layer.constant(0), turns = layer.constant(3);
  const int16_t* samples = layer.input().as<int16_t>();
  const auto* spans = static_cast<const Bins*>(layer.constant(1).data);
  const auto* gains = static_cast<const uint32_t*>(layer.constant(2).data);
  const auto* pairs = static_cast<const Pair*>(layer.constant(4).data);
  const int half = p.size / 2, quarter = half / 4, passes = turns.size / (6 * quarter);
  Point* const spectrum = static_cast<Point*>(layer.scratch());
  for (int frame = 0; frame < frames; ++frame) {
    // The passes go to and fro, and start so that they end in `spectrum`.
    const auto points = [&](int pass) { return spectrum + (passes - pass) % 2 * half; };
    int16_t* weighted = reinterpret_cast<int16_t*>(points(0));
    const uint32_t peak =
        loops.weigh(samples + frame * p.hop, window.as<int16_t>(), weighted, window.size);
    std::memset(weighted + window.size, 0, (p.size - window.size) * sizeof *weighted);
    const int bits = clamp(bit_length(peak), 1, narrowing);
    const Point* turn = static_cast<const Point*>(turns.data);
    loops.first_pass(points(0), turn, points(1), quarter, bits);
    for (int pass = 1; pass < passes; ++pass) {
      loops.later_pass(points(pass), turn += 3 * quarter, points(pass + 1), quarter, narrowing);
    }
    uint32_t* energies = reinterpret_cast<uint32_t*>(spectrum + half);
    find_energies(spectrum, pairs, energies, half);
    sum_bands(energies, spans, gains, y.as<int32_t>() + frame * y.shape[1], y.shape[1],
              narrowing - bits);
    layer.keep_alive();
  }
}

}  // namespace micro

extern const Kernel micro_bands_kernel{micro::check_bands, micro::run};

}  // namespace detail
}  // namespace edgedl
