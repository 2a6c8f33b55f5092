// Products of bytes. vpmaddubsw does twice as many as vpmaddwd, but it adds them in pairs and
// saturates at 16 bits. That takes two large inputs and two large weights, which is rare. So each
// tile's inputs first meet the largest weights, and the few steps that could saturate are repaired.
//
// One factor has to be unsigned. With signed inputs it is the weight, which is stored plus 128.
#pragma once

#include "avx2_outputs.hpp"

#ifdef EDGEDL_AVX2
namespace edgedl::host {

constexpr int step_bytes = 4;  // of input, for one pixel

EDGEDL_AVX2 inline __m256i step_at(const uint8_t* inputs) {
  int32_t step;
  std::memcpy(&step, inputs, sizeof step);
  return _mm256_set1_epi32(step);
}

template <bool Signed>
EDGEDL_AVX2 inline __m256i pairs_of(__m256i inputs, __m256i weights) {
  return Signed ? _mm256_maddubs_epi16(weights, inputs) : _mm256_maddubs_epi16(inputs, weights);
}

template <bool Signed>
EDGEDL_AVX2 inline __m256i fours_of(__m256i inputs, __m256i weights) {
  return _mm256_madd_epi16(pairs_of<Signed>(inputs, weights), _mm256_set1_epi16(1));
}

// A window's runs. `largest` has the worst weight for each input, with each run filled up with
// zeros to whole vectors.
struct Runs {
  const int32_t* starts;
  int count, steps;
  const uint8_t* largest;
};

struct Suspect {
  const uint8_t* inputs;
  int pixel, step;
};

template <bool Signed>
class Repairs {
 public:
  // With room for every step of a tile.
  explicit Repairs(Suspect* room) : suspects_(room) {}

  bool any() const { return count_ > 0; }

  // Also gives what the weights' offset adds to each pixel's sums.
  template <int Pixels>
  EDGEDL_AVX2 void find(const uint8_t* const* windows, const Runs& runs, int32_t* surplus) {
    count_ = 0;
    __m256i totals[Pixels] = {};
    const uint8_t* largest = runs.largest;
    for (int run = 0; run < runs.count; ++run) {
      for (int step = 0; step < runs.steps; step += 8, largest += 32) {
        const ptrdiff_t at = runs.starts[run] + step * step_bytes;
        const __m256i worst = vector_at(largest),
                      ones = _mm256_min_epu8(worst, _mm256_set1_epi8(1));
        __m256i most = _mm256_setzero_si256();
#pragma GCC unroll 4
        for (int i = 0; i < Pixels; ++i) {
          const __m256i inputs = vector_at(windows[i] + at);
          most = _mm256_max_epu16(most, _mm256_abs_epi16(pairs_of<Signed>(inputs, worst)));
          if (Signed) totals[i] = _mm256_add_epi32(totals[i], fours_of<true>(inputs, ones));
        }
        if (!saturated_steps(most)) continue;
        for (int i = 0; i < Pixels; ++i) {
          note({windows[i] + at, i, run * runs.steps + step}, largest, runs.steps - step);
        }
      }
    }
#pragma GCC unroll 4
    for (int i = 0; Signed && i < Pixels; ++i)
      surplus[i] = total_of(_mm256_slli_epi32(totals[i], 7));
  }

  // The two products of a pair cannot saturate apart.
  EDGEDL_AVX2 __attribute__((noinline)) void repair(Block* sums, const uint8_t* weights) const {
    for (const Suspect* suspect = suspects_; suspect != suspects_ + count_; ++suspect) {
      const __m256i both = step_at(suspect->inputs), first = both & _mm256_set1_epi16(0xff);
      for (int h = 0; h < 2; ++h) {
        const __m256i w = vector_at(weights + suspect->step * sizeof(Block) + 32 * h);
        const __m256i exact =
            _mm256_add_epi32(fours_of<Signed>(first, w), fours_of<Signed>(both ^ first, w));
        __m256i& sum = sums[suspect->pixel].halves[h];
        sum = _mm256_add_epi32(sum, _mm256_sub_epi32(exact, fours_of<Signed>(both, w)));
      }
    }
  }

 private:
  // A bit for each of eight steps.
  EDGEDL_AVX2 static int saturated_steps(__m256i magnitudes) {
    const __m256i signs = _mm256_add_epi16(magnitudes, _mm256_set1_epi16(1));
    return _mm256_movemask_ps(_mm256_castsi256_ps(signs | _mm256_slli_epi32(signs, 16)));
  }

  EDGEDL_AVX2 static int32_t total_of(__m256i parts) {
    __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(parts), _mm256_extracti128_si256(parts, 1));
    sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4e));
    return _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xb1)));
  }

  // The suspects among eight steps from `first` on, of which the run has `steps`.
  EDGEDL_AVX2 void note(Suspect first, const uint8_t* largest, int steps) {
    const __m256i pairs = pairs_of<Signed>(vector_at(first.inputs), vector_at(largest));
    for (int bits = saturated_steps(_mm256_abs_epi16(pairs)); bits; bits &= bits - 1) {
      if (const int i = __builtin_ctz(bits); i < steps) {
        suspects_[count_++] = {first.inputs + i * step_bytes, first.pixel, first.step + i};
      }
    }
  }

  Suspect* const suspects_;
  int count_ = 0;
};

}  // namespace edgedl::host
#endif
