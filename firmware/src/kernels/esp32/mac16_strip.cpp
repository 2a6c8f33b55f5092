#include "mac16_strip.hpp"

namespace edgedl {
namespace detail {
namespace mac16 {

MAC16_FIELD(Header, bias_low, RECORD_BIAS_LOW);
MAC16_FIELD(Header, bias_high, RECORD_BIAS_HIGH);
MAC16_FIELD(Header, shift, RECORD_SHIFT);
MAC16_FIELD(Header, residual_shift, RECORD_RESIDUAL_SHIFT);
MAC16_FIELD(Header, late_shift, RECORD_LATE_SHIFT);
static_assert(sizeof(Header) == RECORD_WEIGHTS, "as the assembly has it");
MAC16_FIELD(Strip, records, STRIP_RECORDS);
MAC16_FIELD(Strip, y, STRIP_Y);
MAC16_FIELD(Strip, residual, STRIP_RESIDUAL);
MAC16_FIELD(Strip, channels, STRIP_CHANNELS);
MAC16_FIELD(Strip, x, STRIP_X);
MAC16_FIELD(Strip, expanded, STRIP_EXPANDED);
MAC16_FIELD(Strip, record_bytes, STRIP_RECORD_BYTES);
MAC16_FIELD(Strip, pixels, STRIP_PIXELS);
MAC16_FIELD(Strip, depth, STRIP_DEPTH);
MAC16_FIELD(Strip, x_step, STRIP_X_STEP);
MAC16_FIELD(Strip, pitch, STRIP_PITCH);
MAC16_FIELD(Strip, low, STRIP_LOW);
MAC16_FIELD(Strip, high, STRIP_HIGH);

extern "C" Multiplier MAC16_SYMBOL(single_8), MAC16_SYMBOL(single_16), MAC16_SYMBOL(many_8),
    MAC16_SYMBOL(many_16), MAC16_SYMBOL(many_8_plus_u8), MAC16_SYMBOL(many_16_plus_u8),
    MAC16_SYMBOL(many_8_plus_s8), MAC16_SYMBOL(many_16_plus_s8), MAC16_SYMBOL(many_8_plus_s16),
    MAC16_SYMBOL(many_16_plus_s16);

namespace {

Multiplier* const routines[] = {MAC16_ROUTINE(single_8),        MAC16_ROUTINE(single_16),
                                MAC16_ROUTINE(many_8),          MAC16_ROUTINE(many_16),
                                MAC16_ROUTINE(many_8_plus_u8),  MAC16_ROUTINE(many_16_plus_u8),
                                MAC16_ROUTINE(many_8_plus_s8),  MAC16_ROUTINE(many_16_plus_s8),
                                MAC16_ROUTINE(many_8_plus_s16), MAC16_ROUTINE(many_16_plus_s16)};

int64_t dot_product(const int16_t* x, const void* weights, int depth, bool is_wide) {
  int64_t sum = 0;
  if (is_wide) {
    for (int at = 0; at < depth; ++at) sum += x[at] * static_cast<const int16_t*>(weights)[at];
    return sum;
  }
  for (const int8_t* w = static_cast<const int8_t*>(weights); depth; depth -= 4, x += 4, w += 4) {
    sum += x[0] * w[1] + x[1] * w[3] + x[2] * w[0] + x[3] * w[2];
  }
  return 256 * sum;
}

void twin(Strip* given) {
  const Strip& strip = *given;
  const int y_bytes = static_cast<int>(size_of(strip.y_type));
  const View residual = {
      const_cast<uint8_t*>(strip.residual), strip.residual_type, 0, 0, nullptr, 0};
  for (int channel = 0; channel < strip.channels; ++channel) {
    const auto* header =
        reinterpret_cast<const Header*>(strip.records + channel * strip.record_bytes);
    for (int pixel = 0; pixel < strip.pixels; ++pixel) {
      const int16_t* x = strip.x + pixel * strip.x_step;
      const int index = pixel * strip.pitch + channel;
      const uint64_t sum =
          bias_of(*header) + dot_product(x, header + 1, strip.depth, strip.loop == wide);
      int32_t value = shifted(sum, header->shift);
      if (strip.residual) {
        const uint32_t term = uint32_t(load(residual, index)) << (header->residual_shift & 31);
        value = static_cast<int32_t>(value + term) >> (header->late_shift & 31);
      }
      put(strip.y + index * y_bytes, y_bytes == 2, value, strip.low, strip.high);
    }
  }
}

}  // namespace

Multiplier* multiplier_for(const Strip& strip, bool in_assembly) {
  return in_assembly ? routines[routine_of(strip)] : twin;
}

}  // namespace mac16
}  // namespace detail
}  // namespace edgedl
