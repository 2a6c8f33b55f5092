// From sums to stored outputs, for a block of sixteen channels.
#pragma once

#include <algorithm>

#include "cpu.hpp"
#include "kernel.hpp"

#ifdef EDGEDL_AVX2
#define EDGEDL_AVX2_INLINE EDGEDL_AVX2 __attribute__((always_inline))

namespace edgedl::host {

constexpr int lanes = 16;

// A 32-bit value for each channel, in the order that unpacking gives and packing undoes: channels
// 0-3 and 8-11, then 4-7 and 12-15. The scalings and the weights have that order too.
struct Block {
  __m256i halves[2];
};

// The bias includes the half that rounds.
struct Scaling {
  int32_t bias[lanes], shift[lanes], residual_shift[lanes], to_even[lanes];
};

struct WideScaling {
  uint64_t bias[lanes], shift[lanes], residual_shift[lanes], to_even[lanes], product_shift[lanes];
};

EDGEDL_AVX2 inline __m256i vector_at(const void* data) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(data));
}

// Sixteen elements as int16.
template <typename T>
EDGEDL_AVX2 inline __m256i words_at(const T* data) {
  if (sizeof(T) == 2) return vector_at(data);
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(data));
  return std::is_signed_v<T> ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepu8_epi16(bytes);
}

// Where a tile goes: a block for each of some pixels that follow each other.
struct Spot {
  ptrdiff_t index;  // of the first output
  int channels;     // that the block really has
};

class Outputs {
 public:
  EDGEDL_AVX2 Outputs(const detail::Layer& layer, int pixel_step, int low, int high)
      : low_(_mm256_set1_epi16(low)),
        high_(_mm256_set1_epi16(high)),
        output_(layer.output()),
        residual_(layer.input_count() == 2 ? layer.input(1) : View{}),
        pixel_step_(pixel_step),
        to_even_(layer.rounding() == Rounding::half_even),
        is_plain_(!residual_.data && !to_even_) {}

  // Whether `write_plain` will do, which takes sums straight from the registers.
  bool is_plain(Spot spot) const { return is_plain_ && spot.channels == lanes; }

  template <typename... Blocks>
  EDGEDL_AVX2_INLINE void write_plain(const Scaling& scaling, Spot spot, Blocks... sums) const {
    const Block shifts = {{vector_at(scaling.shift), vector_at(scaling.shift + 8)}};
    const __m256i words[] = {clamped(shifted(sums, shifts))...};
    const ptrdiff_t step = pixel_step_;
    if (output_.type == Type::int16) {
      int16_t* const first = static_cast<int16_t*>(output_.data) + spot.index;
      for (size_t i = 0; i < sizeof...(sums); ++i) copy(first + i * step, words[i], lanes);
    } else {
      uint8_t* const first = static_cast<uint8_t*>(output_.data) + spot.index;
      for (size_t i = 0; i < sizeof...(sums); ++i)
        copy(first + i * step, low_bytes(words[i]), lanes);
    }
  }

  EDGEDL_AVX2 __attribute__((noinline)) void write(const Block* sums, int pixels,
                                                   const Scaling& scaling, Spot spot) const {
    for (int i = 0; i < pixels; ++i, spot.index += pixel_step_) {
      Block y = sums[i];
      if (residual_.data) {
        const Block residual = residual_at(spot);
        for (int h = 0; h < 2; ++h) {
          const __m256i shift = vector_at(scaling.residual_shift + 8 * h);
          y.halves[h] = _mm256_add_epi32(y.halves[h], _mm256_sllv_epi32(residual.halves[h], shift));
        }
      }
      for (int h = 0; h < 2; ++h) {
        const __m256i sum = y.halves[h], shift = vector_at(scaling.shift + 8 * h);
        y.halves[h] = _mm256_srav_epi32(sum, shift);
        if (!to_even_) continue;
        const __m256i is_tie = _mm256_cmpeq_epi32(_mm256_sllv_epi32(y.halves[h], shift), sum);
        y.halves[h] &= ~(is_tie & vector_at(scaling.to_even + 8 * h));
      }
      store(y, spot);
    }
  }

  // `sums` have wrapped around. `tops` are the sums of the terms' upper sixteen bits.
  EDGEDL_AVX2 __attribute__((noinline)) void write_wide(const Block* sums, const Block* tops,
                                                        int pixels, const WideScaling& scaling,
                                                        Spot spot) const {
    constexpr uint64_t offset = uint64_t{1} << 62;  // AVX2 shifts only unsigned 64-bit values
    for (int i = 0; i < pixels; ++i, spot.index += pixel_step_) {
      Block y = residual_.data ? residual_at(spot) : Block{};
      int32_t sum[lanes], top[lanes], values[lanes];
      std::memcpy(sum, sums + i, sizeof sum);
      std::memcpy(top, tops + i, sizeof top);
      std::memcpy(values, &y, sizeof values);
#pragma GCC unroll 1  // so that it becomes vectors
      for (int c = 0; c < lanes; ++c) {
        const uint64_t rest = uint32_t(sum[c]) - (uint32_t(top[c]) << 16);
        const uint64_t products = (uint64_t(top[c]) << 16) + rest, shift = scaling.shift[c] & 63;
        const uint64_t total = (products << (scaling.product_shift[c] & 63)) + scaling.bias[c] +
                               (uint64_t(values[c]) << (scaling.residual_shift[c] & 63)) + offset;
        const uint64_t floor = total >> shift,
                       tie = floor << shift == total ? scaling.to_even[c] : 0;
        const auto rounded = static_cast<int64_t>((floor - (offset >> shift)) & ~tie);
        values[c] = static_cast<int32_t>(detail::clamp<int64_t>(rounded, INT16_MIN, INT16_MAX));
      }
      std::memcpy(&y, values, sizeof y);
      store(y, spot);
    }
  }

 private:
  EDGEDL_AVX2 static Block shifted(Block sums, Block shifts) {
    return {{_mm256_srav_epi32(sums.halves[0], shifts.halves[0]),
             _mm256_srav_epi32(sums.halves[1], shifts.halves[1])}};
  }

  EDGEDL_AVX2 __m256i clamped(const Block& y) const {
    const __m256i words = _mm256_packs_epi32(y.halves[0], y.halves[1]);
    return _mm256_min_epi16(_mm256_max_epi16(words, low_), high_);
  }

  EDGEDL_AVX2 static __m128i low_bytes(__m256i words) {
    const __m256i bytes = words & _mm256_set1_epi16(0xff);
    return _mm_packus_epi16(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1));
  }

  // A call of memcpy is slow, so the usual sizes are known to the compiler.
  template <typename Vector>
  EDGEDL_AVX2 static void copy(void* to, Vector from, int channels) {
    if (channels == lanes) return void(std::memcpy(to, &from, sizeof from));
    if (channels == lanes / 2) return void(std::memcpy(to, &from, sizeof from / 2));
    const Vector stored = from;
    std::memcpy(to, &stored, channels * sizeof from / lanes);
  }

  EDGEDL_AVX2 void store(const Block& y, Spot spot) const {
    const __m256i words = clamped(y);
    if (output_.type == Type::int16) {
      return copy(static_cast<int16_t*>(output_.data) + spot.index, words, spot.channels);
    }
    copy(static_cast<uint8_t*>(output_.data) + spot.index, low_bytes(words), spot.channels);
  }

  template <typename T>
  EDGEDL_AVX2 __m256i residual_words(Spot spot) const {
    const T* const first = static_cast<const T*>(residual_.data) + spot.index;
    if (spot.index + lanes <= residual_.size) return words_at(first);
    T last[lanes] = {};
    std::copy_n(first, spot.channels, last);
    return words_at(last);
  }

  EDGEDL_AVX2 Block residual_at(Spot spot) const {
    const __m256i words = residual_.type == Type::uint8  ? residual_words<uint8_t>(spot)
                          : residual_.type == Type::int8 ? residual_words<int8_t>(spot)
                                                         : residual_words<int16_t>(spot);
    const __m256i signs = _mm256_srai_epi16(words, 15);
    return {{_mm256_unpacklo_epi16(words, signs), _mm256_unpackhi_epi16(words, signs)}};
  }

  const __m256i low_, high_;
  const View output_, residual_;
  const ptrdiff_t pixel_step_;
  const bool to_even_, is_plain_;
};

}  // namespace edgedl::host
#endif
