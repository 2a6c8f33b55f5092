// Multiplies a strip of int16 windows by the weights of some output channels. Each channel has a
// record, which is a Header and its weights.
#pragma once

#include "mac16.hpp"

namespace edgedl {
namespace detail {
namespace mac16 {

// An output is ((sum >> shift) + (residual << residual_shift)) >> late_shift.
struct Header {
  uint32_t bias_low;
  uint8_t bias_high, shift, residual_shift, late_shift;
};

// Int8 weights stand for 256 times as much, and each four are stored as the third, first, fourth
// and second: two masks then make int16 of them.
enum Loop {
  single,    // int8 weights, for one pixel and no residual
  expanded,  // int8 weights, which become int16 once for each strip
  wide,      // int16 weights
};

// A routine uses up the first four fields.
struct Strip {
  const uint8_t* records;
  uint8_t* y;
  const uint8_t* residual;  // or null
  int32_t channels;
  int16_t* x;
  int16_t* expanded;  // room for one channel's weights, or null if they are int16 already
  int32_t record_bytes, pixels, depth;
  int32_t x_step, pitch;  // elements from one pixel to the next, in the strip and in the output
  int32_t low, high;
  Loop loop;
  Type y_type, residual_type;
};

constexpr int read_ahead = 4;  // inputs past the last window, and bytes past the last record

// Which of the ten routines it takes.
inline int routine_of(const Strip& strip) {
  const int many = strip.residual ? 2 + index_of(strip.residual_type) : 1;
  return 2 * (strip.loop == single ? 0 : many) + (strip.y_type == Type::int16);
}

using Multiplier = void(Strip* strip);
Multiplier* multiplier_for(const Strip& strip, bool in_assembly);

}  // namespace mac16
}  // namespace detail
}  // namespace edgedl
