// The bands of the micro front end, with loops that a chip may have quicker ones for.
#pragma once

#include "kernel.hpp"

namespace edgedl {
namespace detail {
namespace micro {

// The FFT takes its samples in pairs, as points with a real and an imaginary part.
constexpr int fft_size = 512, point_count = fft_size / 2, quarter = point_count / 4, passes = 4;

// Multiplies `count` samples by the window, and returns the largest magnitude among the results.
using Weigh = int32_t(const int16_t* samples, const int16_t* window, int16_t* results, int count);

// One pass of the FFT. Butterfly j reads point j of each of four quarters, and writes points 4j to
// 4j + 3. Points are first multiplied by 8191 / 2^shift, and then, but for the first quarter, by
// their entry of `turns` [3][quarter].
using Pass = void(const int16_t* points, const int16_t* turns, int16_t* results, int shift);

struct Loops {
  Weigh* weigh;
  Pass* first_pass;  // whose turns are all 1
  Pass* later_pass;
};

extern const Loops portable_loops;

const char* check_bands(const Layer& layer);
// Computes the first `frames`.
void run_bands(const Layer& layer, const Loops& loops, int frames);

}  // namespace micro
}  // namespace detail
}  // namespace edgedl
