// Quantizing in floating point, which a host does faster than rounding.hpp's integer arithmetic.
// Scaling by a power of two is exact, so the results are the same.
#include "edgedl/detail/convert.hpp"

#include <cmath>

#include "dispatch.hpp"
#include "host.hpp"
#include "output.hpp"

namespace edgedl::host {
namespace {

template <typename To>
constexpr double kLowest = std::numeric_limits<To>::min();
template <typename To>
constexpr double kHighest = std::numeric_limits<To>::max();

template <typename To, typename From>
bool quantize_plain(const From* from, size_t count, double scale, Rounding rounding, To* to) {
  bool any_nan = false;
  for (size_t i = 0; i < count; ++i) {
    const double scaled = from[i] * scale;
    any_nan |= std::isnan(scaled);
    const double bounded =
        std::isnan(scaled) ? 0 : detail::clamp(scaled, kLowest<To>, kHighest<To>);
    const double even = std::rint(bounded);
    to[i] = static_cast<To>(even + (rounding == Rounding::half_up && bounded - even == 0.5));
  }
  return any_nan;
}

#ifdef EDGEDL_AVX2

// quantize_plain's steps on eight values at a time, but a NaN is only noted. What is too low is
// left for the packing to saturate.
template <typename To, Rounding rounding>
struct Rounder {
  double scale;
  __m256 nans;

  EDGEDL_AVX2 __m256i operator()(const float* from) {
    __m256 x = _mm256_loadu_ps(from) * static_cast<float>(scale);
    nans = _mm256_or_ps(nans, _mm256_cmp_ps(x, x, _CMP_UNORD_Q));
    x = _mm256_min_ps(x, _mm256_set1_ps(kHighest<To>));
    const __m256 even = _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    if (rounding == Rounding::half_even) return _mm256_cvttps_epi32(even);
    const __m256 up = _mm256_cmp_ps(x - even, _mm256_set1_ps(0.5), _CMP_EQ_OQ);
    return _mm256_sub_epi32(_mm256_cvttps_epi32(even), _mm256_castps_si256(up));
  }

  EDGEDL_AVX2 __m128i four(const double* from) {
    __m256d x = _mm256_loadu_pd(from) * scale;
    nans = _mm256_or_ps(nans, _mm256_castpd_ps(_mm256_cmp_pd(x, x, _CMP_UNORD_Q)));
    x = _mm256_min_pd(x, _mm256_set1_pd(kHighest<To>));
    const __m256d even = _mm256_round_pd(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    if (rounding == Rounding::half_even) return _mm256_cvttpd_epi32(even);
    const __m256d up = _mm256_cmp_pd(x - even, _mm256_set1_pd(0.5), _CMP_EQ_OQ);
    return _mm256_cvttpd_epi32(even + _mm256_and_pd(up, _mm256_set1_pd(1)));
  }

  EDGEDL_AVX2 __m256i operator()(const double* from) {
    return _mm256_set_m128i(four(from + 4), four(from));
  }

  template <typename Integer>
  EDGEDL_AVX2 __m256i operator()(const Integer* from) {
    std::conditional_t<sizeof(Integer) == 4, double, float> exact[8];
    for (int i = 0; i < 8; ++i) exact[i] = from[i];
    return (*this)(exact);
  }
};

template <Rounding rounding, typename To, typename From>
EDGEDL_AVX2 bool quantize_avx2(const From* from, size_t count, double scale, To* to) {
  Rounder<To, rounding> round{scale, _mm256_setzero_ps()};
  size_t i = 0;
  for (; i + 16 <= count; i += 16) {
    prefetch(from + i, 4096);
    const __m256i words =
        _mm256_permute4x64_epi64(_mm256_packs_epi32(round(from + i), round(from + i + 8)), 0xd8);
    if constexpr (sizeof(To) == 2) {
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i), words);
    } else {
      const __m128i low = _mm256_castsi256_si128(words), high = _mm256_extracti128_si256(words, 1);
      _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i), std::is_signed_v<To>
                                                               ? _mm_packs_epi16(low, high)
                                                               : _mm_packus_epi16(low, high));
    }
  }
  if (_mm256_movemask_ps(round.nans)) i = 0;
  return quantize_plain(from + i, count - i, scale, rounding, to + i);
}

#endif

template <typename To, typename From>
bool quantize_as(const From* from, size_t count, int shift, Rounding rounding, To* to) {
  const double scale = std::ldexp(1.0, -shift);
#ifdef EDGEDL_AVX2
  const bool scale_fits_float = std::abs(shift) <= detail::kMaxExponent;
  if (has_avx2() && scale_fits_float) {
    return rounding == Rounding::half_up
               ? quantize_avx2<Rounding::half_up>(from, count, scale, to)
               : quantize_avx2<Rounding::half_even>(from, count, scale, to);
  }
#endif
  return quantize_plain(from, count, scale, rounding, to);
}

}  // namespace

bool quantize(Numbers from, int shift, Rounding rounding, Type type, void* to) {
  const auto read = [&](auto source) {
    return with_quantized_type(type, [&](auto target) {
      return quantize_as(static_cast<const decltype(source)*>(from.data), from.count, shift,
                         rounding, static_cast<decltype(target)*>(to));
    });
  };
  return from.is_float64 ? read(double{}) : with_type(from.type, read);
}

void dequantize(Type type, const void* from, size_t count, int exponent, float* to) {
  with_type(type, [=](auto zero) {
    const auto* stored = static_cast<const decltype(zero)*>(from);
    vectorised([=, scale = detail::power_of_two(exponent)] {
      Output(count * (sizeof zero + sizeof(float)))
          .write(to, count, [=](float* out, size_t first, size_t size) {
            for (size_t i = 0; i < size; ++i)
              out[i] = static_cast<float>(stored[first + i]) * scale;
          });
    });
  });
}

int spanning_exponent(Type type, double low, double high) {
  return with_quantized_type(
      type, [=](auto zero) { return detail::spanning_exponent<decltype(zero)>(low, high); });
}

}  // namespace edgedl::host
