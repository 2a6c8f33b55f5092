// The bands of the micro front end, with loops that a chip may have quicker ones for.
#pragma once

#include "kernel.hpp"

namespace edgedl {
namespace detail {
namespace micro {

struct Point {
  int16_t real;
  int16_t imaginary;
};

// Multiplies `count` samples by the window, and returns the largest magnitude among the results.
using Weigh = int32_t(const int16_t* samples, const int16_t* window, int16_t* results, int count);

// One pass of the FFT. Butterfly j reads point j of each of four quarters, and writes points 4j to
// 4j + 3. Points are first multiplied by 8191 / 2^shift, and then, but for the first quarter, by
// their entry of `turns` [3][quarter].
using Pass = void(const Point* points, const Point* turns, Point* results, int quarter, int shift);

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
