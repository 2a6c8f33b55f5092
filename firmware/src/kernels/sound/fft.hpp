// A 32-bit FFT of any length. Nothing is scaled: the points' magnitudes must sum to 2^29 at most.
#pragma once

#include "kernel.hpp"
#include "kernels/unroll.hpp"

namespace edgedl {
namespace detail {
namespace fft {

struct Point {
  int32_t real;
  int32_t imaginary;

  Point operator+(Point other) const { return {real + other.real, imaginary + other.imaginary}; }
  Point operator-(Point other) const { return {real - other.real, imaginary - other.imaginary}; }
};

inline int32_t high_word(int32_t a, int32_t b) {
  return static_cast<int32_t>(int64_t{a} * b >> 32);
}

// A clockwise circle in `size` steps, with a radius of 2^31.
struct Circle {
  const Point* turns;
  int size;

  bool is_within_radius() const {
    for (int i = 0; i < size; ++i) {
      const Point p = turns[i];
      if (high_word(p.real, p.real) > (1 << 30) - high_word(p.imaginary, p.imaginary)) return false;
    }
    return true;
  }

  static Point turned(Point x, Point turn) {
    return {2 * (high_word(x.real, turn.real) - high_word(x.imaginary, turn.imaginary)),
            2 * (high_word(x.real, turn.imaginary) + high_word(x.imaginary, turn.real))};
  }

  Point turned(Point x, int steps) const { return steps == 0 ? x : turned(x, turns[steps]); }
};

// A pass reads `count` * radix interleaved transforms of `length` bins, as [length][radix][count],
// and writes `count` that are radix times as long, as [radix][length][count].
EDGEDL_INNER_LOOP inline void pass_of_4(const Point* x, Point* y, int length, int count,
                                        Circle circle) {
  const int quarter = length * count, stride = circle.size / (4 * length);
  const auto butterfly = [&](Point a, Point b, Point c, Point d) {
    const Point sum = a + c, difference = a - c, along = b + d;
    const Point across{b.imaginary - d.imaginary, d.real - b.real};
    y[0] = sum + along;
    y[quarter] = difference + across;
    y[2 * quarter] = sum - along;
    y[3 * quarter] = difference - across;
    ++x, ++y;
  };
  for (int i = 0; i < count; ++i) butterfly(x[0], x[count], x[2 * count], x[3 * count]);
  for (int steps = stride; steps < length * stride; steps += stride) {
    const Point* turns = circle.turns;
    const Point first = turns[steps], second = turns[2 * steps], third = turns[3 * steps];
    x += 3 * count;
    for (const Point* end = x + count; x != end;) {
      butterfly(x[0], Circle::turned(x[count], first), Circle::turned(x[2 * count], second),
                Circle::turned(x[3 * count], third));
    }
  }
}

EDGEDL_INNER_LOOP inline void pass_of(int radix, const Point* x, Point* y, int length, int count,
                                      Circle circle) {
  const int stride = circle.size / (radix * length);
  for (int steps = 0; steps < circle.size;) {
    for (int bin = 0; bin < length; ++bin, steps += stride) {
      for (const Point *first = x + bin * radix * count, *end = first + count; first != end;
           ++first) {
        Point sum = *first;
        for (int part = 1, angle = 0; part < radix; ++part) {
          if ((angle += steps) >= circle.size) angle -= circle.size;
          sum = sum + circle.turned(first[part * count], angle);
        }
        *y++ = sum;
      }
    }
  }
}

// The number of points divides the circle's size. Returns the one of the two with the result.
inline Point* transform(Point* x, Point* spare, int points, Circle circle) {
  int radices[12], passes = 0;  // the last pass's comes first
  for (int left = points; left > 1; left /= radices[passes++]) {
    int radix = left % 4 == 0 ? 4 : 2;
    while (left % radix != 0) ++radix;
    radices[passes] = radix;
  }
  for (int length = 1; passes > 0; length *= radices[passes]) {
    const int radix = radices[--passes], count = points / (length * radix);
    radix == 4 ? pass_of_4(x, spare, length, count, circle)
               : pass_of(radix, x, spare, length, count, circle);
    Point* const written = spare;
    spare = x;
    x = written;
  }
  return x;
}

}  // namespace fft
}  // namespace detail
}  // namespace edgedl
