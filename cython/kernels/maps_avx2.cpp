// The portable add and mul on eight elements at a time. They take the same calls, and
// leave to the portable kernel what has short rows or ties to even.
#include "cpu.hpp"
#include "kernels/elementwise.hpp"

namespace edgedl::detail {

extern const Kernel add_kernel, mul_kernel;

#ifdef EDGEDL_AVX2
namespace {

constexpr int lanes = 8;
using Lanes = int32_t __attribute__((vector_size(32)));

// `count` elements from `index` on, and then zeros.
EDGEDL_AVX2 inline Lanes load_lanes(const View& view, int index, int count) {
  if (count < lanes) {
    Lanes some = {};
    for (int i = 0; i < count; ++i) some[i] = load(view, index + i);
    return some;
  }
  const void* const first = static_cast<const char*>(view.data) + index * size_of(view.type);
  const auto* const vector = static_cast<const __m128i*>(first);
  if (view.type == Type::int16) return Lanes(_mm256_cvtepi16_epi32(_mm_loadu_si128(vector)));
  const __m128i bytes = _mm_loadl_epi64(vector);
  return Lanes(view.type == Type::int8 ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
}

EDGEDL_AVX2 inline void store_lanes(const View& view, int index, int count, Lanes values,
                                    Bounds bounds) {
  const __m256i raised = _mm256_max_epi32(__m256i(values), _mm256_set1_epi32(bounds.low));
  const __m256i y = _mm256_min_epi32(raised, _mm256_set1_epi32(bounds.high));
  const __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(y), _mm256_extracti128_si256(y, 1));
  if (count < lanes) {
    for (int i = 0; i < count; ++i) store(view, index + i, Lanes(y)[i]);
  } else if (view.type == Type::int16) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(static_cast<int16_t*>(view.data) + index), words);
  } else {
    const __m128i bytes = _mm_packus_epi16(words & _mm_set1_epi16(0xff), words);
    _mm_storel_epi64(reinterpret_cast<__m128i*>(static_cast<char*>(view.data) + index), bytes);
  }
}

EDGEDL_AVX2 inline Lanes operand(const View& view, int first, int stride, int at, int count) {
  return stride ? load_lanes(view, first + at, count) : Lanes{} + load(view, first);
}

template <bool Multiplies>
EDGEDL_AVX2 void combine(const Layer& layer, const Piece piece) {
  const Scaled p = layer.params<Scaled>();
  const View a = layer.input(0), b = layer.input(1), y = layer.output();
  const Walk::Axis rows = piece.rows, row = piece.row;
  const int32_t half = 1 << p.shift >> 1;
  for (int down = 0; down < rows.size; ++down) {
    for (int at = 0; at < row.size; at += lanes) {
      const int count = row.size - at;
      const Lanes u = operand(a, piece.a + down * rows.strides[0], row.strides[0], at, count);
      const Lanes v = operand(b, piece.b + down * rows.strides[1], row.strides[1], at, count);
      const Lanes exact = Multiplies ? u * v : u * p.factor_a + v * p.factor_b;
      store_lanes(y, piece.y + down * row.size + at, count, (exact + half) >> p.shift, p.bounds);
    }
  }
}

template <bool Multiplies>
const char* run_combine(const Layer& layer) {
  const Walk& walk = layer.params<Scaled>().walk;
  const bool is_dense = ((walk.row().strides[0] | walk.row().strides[1]) & ~1) == 0;
  if (!is_dense || walk.row().size < lanes || layer.rounding() != Rounding::half_up) {
    return (Multiplies ? mul_kernel : add_kernel).run(layer);
  }
  for_each_piece(layer, walk, [&](const Piece& piece) { combine<Multiplies>(layer, piece); });
  return nullptr;
}

template <const Kernel& portable>
const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(host::has_avx2());
  return portable.check(layer);
}

}  // namespace

extern const Kernel add_avx2_kernel = {check<add_kernel>, run_combine<false>};
extern const Kernel mul_avx2_kernel = {check<mul_kernel>, run_combine<true>};
#else
constexpr Kernel missing = {[](const Layer&) { return "this host has no AVX2"; }, nullptr};
extern const Kernel add_avx2_kernel = missing;
extern const Kernel mul_avx2_kernel = missing;
#endif

}  // namespace edgedl::detail
