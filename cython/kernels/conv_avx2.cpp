// The host's convolution. The image is widened to int16 and padded, so that a window is a few runs
// in memory, and vpmaddwd multiplies pairs of inputs for eight output channels at once.
#include <algorithm>

#include "cpu.hpp"
#include "kernels/conv/conv.hpp"
#include "tensor/dispatch.hpp"

namespace edgedl::detail {

#ifdef EDGEDL_AVX2
namespace {

constexpr int lanes = 8;
constexpr int slack = 16;

struct Params {
  Geometry g;
  int32_t rows, columns;  // of the padded image
  int32_t run_pairs;
  int32_t depthwise;  // then a lane reads its own channel, and a pair's second weight is zero
};

// How a block of eight channels turns its sums into outputs.
struct Scaling {
  int32_t bias[lanes], residual_shift[lanes], to_even[lanes], offset[lanes], shift[lanes];
};

// weights int16 [groups][blocks][runs][run_pairs][lanes][2], scalings [groups][blocks],
// run_starts int32 [runs], counted in elements from the window's corner, fill int16 [channels].
enum Constant { weights, scalings, run_starts, fill, constant_count };

int groups_of(const Params& p) { return p.depthwise ? 1 : p.g.groups; }
int blocks_of(const Params& p) { return (p.g.out_channels / groups_of(p) + lanes - 1) / lanes; }

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(host::has_avx2());
  EDGEDL_REQUIRE(layer.takes(clamp(layer.input_count(), 1, 2), 1, constant_count, sizeof(Params)));
  const Params& p = layer.params<Params>();
  const Geometry& g = p.g;
  if (const char* problem = check_geometry(layer, g)) return problem;
  const View w = layer.constant(weights), s = layer.constant(scalings);
  const View starts = layer.constant(run_starts), padding = layer.constant(fill);
  EDGEDL_REQUIRE(w.type == Type::int16 && padding.type == Type::int16);
  EDGEDL_REQUIRE(s.type == Type::int32 && starts.type == Type::int32);
  EDGEDL_REQUIRE(
      is_product(w.size, groups_of(p), blocks_of(p), starts.size, p.run_pairs, lanes, 2));
  EDGEDL_REQUIRE(is_product(s.size, groups_of(p), blocks_of(p), 5, lanes));
  EDGEDL_REQUIRE(padding.size == g.channels && (!p.depthwise || g.out_channels == g.channels));
  EDGEDL_REQUIRE(p.rows >= g.pad_top + g.height && p.columns >= g.pad_left + g.width);
  const int room = static_cast<int>(layer.scratch_bytes() / sizeof(int16_t));
  EDGEDL_REQUIRE(is_product(room - slack, p.rows, p.columns, g.channels));
  const int top = (g.out_height - 1) * g.stride_y, left = (g.out_width - 1) * g.stride_x;
  EDGEDL_REQUIRE(top < p.rows && left < p.columns);
  const int last_group = g.channels - g.channels / groups_of(p);
  const int reach = p.depthwise ? blocks_of(p) * lanes : last_group + 2 * p.run_pairs;
  for (int run = 0; run < starts.size; ++run) {
    const int start = starts.as<int32_t>()[run];
    EDGEDL_REQUIRE(start >= 0 && start <= room - reach - (top * p.columns + left) * g.channels);
  }
  return nullptr;
}

EDGEDL_AVX2 inline __m256i vector_at(const void* data) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(data));
}

EDGEDL_AVX2 inline __m256i load_lanes(const void* data, Type type) {
  const auto* source = static_cast<const __m128i*>(data);
  if (type == Type::int16) return _mm256_cvtepi16_epi32(_mm_loadu_si128(source));
  const __m128i bytes = _mm_loadl_epi64(source);
  return type == Type::int8 ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes);
}

template <typename T>
EDGEDL_AVX2 int16_t* widen(const T* from, int count, int16_t* to) {
  int i = 0;
  for (; sizeof(T) == 1 && i + 16 <= count; i += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i));
    const __m256i wide =
        std::is_signed_v<T> ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepu8_epi16(bytes);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i), wide);
  }
  return std::copy(from + i, from + count, to + i);
}

template <typename T>
void widen_and_pad(const Params& p, const T* image, const int16_t* padding, int16_t* to) {
  const Geometry& g = p.g;
  const auto pad = [&](int pixels) {
    for (int i = 0; i < pixels; ++i) to = std::copy_n(padding, g.channels, to);
  };
  pad(g.pad_top * p.columns);
  for (int row = 0; row < g.height; ++row) {
    pad(g.pad_left);
    to = widen(image + row * g.width * g.channels, g.width * g.channels, to);
    pad(p.columns - g.pad_left - g.width);
  }
  pad((p.rows - g.pad_top - g.height) * p.columns);
}

// A few pixels by one or two blocks of channels.
struct Tile {
  const int16_t* windows[4];
  const int16_t* weights;
  const Scaling* scaling;
  int index;     // of its first output
  int channels;  // that the group has from here on
};

template <typename Out>
class Convolver {
 public:
  explicit Convolver(const Layer& layer)
      : p_(layer.params<Params>()),
        starts_(layer.constant(run_starts).as<int32_t>()),
        runs_(layer.constant(run_starts).size),
        weights_(layer.constant(weights).as<int16_t>()),
        scalings_(static_cast<const Scaling*>(layer.constant(scalings).data)),
        output_(layer.output().as<Out>()),
        residual_(layer.input_count() == 2 ? layer.input(1) : View{}),
        to_even_(layer.rounding() == Rounding::half_even) {}

  EDGEDL_AVX2 void convolve(const int16_t* padded, int image) const {
    const Geometry& g = p_.g;
    const int pixels = g.out_height * g.out_width;
    int row = 0, column = 0;
    for (int pixel = 0; pixel < pixels;) {
      const int count = pixels - pixel >= 4 ? 4 : 1;
      Tile tile;
      for (int i = 0; i < count; ++i) {
        tile.windows[i] =
            padded + (row * g.stride_y * p_.columns + column * g.stride_x) * g.channels;
        if (++column == g.out_width) column = 0, ++row;
      }
      tile.index = (image * pixels + pixel) * g.out_channels;
      count == 4 ? all_channels<4>(tile) : all_channels<1>(tile);
      pixel += count;
    }
  }

 private:
  int block_weights() const { return runs_ * p_.run_pairs * lanes * 2; }

  template <int Pixels>
  EDGEDL_AVX2 void all_channels(Tile& tile) const {
    const int groups = groups_of(p_);
    tile.weights = weights_;
    tile.scaling = scalings_;
    for (int group = 0; group < groups; ++group) {
      for (tile.channels = p_.g.out_channels / groups; tile.channels > 0;) {
        const int blocks = tile.channels > lanes ? 2 : 1;
        if (p_.depthwise) {
          blocks == 2 ? compute<Pixels, 2, true>(tile) : compute<Pixels, 1, true>(tile);
          for (int i = 0; i < Pixels; ++i) tile.windows[i] += blocks * lanes;
        } else {
          blocks == 2 ? compute<Pixels, 2, false>(tile) : compute<Pixels, 1, false>(tile);
        }
        tile.weights += blocks * block_weights();
        tile.scaling += blocks;
        tile.index += std::min(blocks * lanes, tile.channels);
        tile.channels -= blocks * lanes;
      }
      for (int i = 0; i < Pixels; ++i) tile.windows[i] += p_.g.channels / groups;
    }
  }

  template <int Pixels, int Blocks, bool Depthwise>
  EDGEDL_AVX2 void compute(const Tile& tile) const {
    __m256i sums[Pixels * Blocks];
#pragma GCC unroll 8
    for (int i = 0; i < Pixels * Blocks; ++i) sums[i] = vector_at(tile.scaling[i % Blocks].bias);
    const int16_t* w = tile.weights;
    const ptrdiff_t next_block = block_weights(), length = Depthwise ? 2 : 2 * p_.run_pairs;
    for (int run = 0; run < runs_; ++run) {
      ptrdiff_t at = starts_[run];
      const ptrdiff_t end = at + length;
      do {
#pragma GCC unroll 8
        for (int i = 0; i < Pixels * Blocks; ++i) {
          const int16_t* x = tile.windows[i / Blocks] + at;
          int32_t pair;
          std::memcpy(&pair, x, sizeof pair);
          const __m256i inputs =
              Depthwise ? load_lanes(x + i % Blocks * lanes, Type::int16) : _mm256_set1_epi32(pair);
          const __m256i products =
              _mm256_madd_epi16(inputs, vector_at(w + i % Blocks * next_block));
          sums[i] = _mm256_add_epi32(sums[i], products);
          asm("" : "+x"(sums[i]));  // or GCC copies every sum to another register on each pass
        }
        w += 2 * lanes;
      } while ((at += 2) != end);
    }
    finish<Pixels * Blocks, Blocks>(sums, tile);
  }

  // Each step takes the whole tile, so that its branch is decided once.
  template <int Count, int Blocks>
  EDGEDL_AVX2 __attribute__((always_inline)) void finish(__m256i* sums, const Tile& tile) const {
    const Scaling* const scaling = tile.scaling;
    const int first = tile.index, stride = p_.g.out_channels, channels = tile.channels;
    const auto index_of = [=](int i) { return first + i / Blocks * stride + i % Blocks * lanes; };
    const auto count_of = [=](int i) { return std::min(channels - i % Blocks * lanes, lanes); };
    if (residual_.data) {
#pragma GCC unroll 8
      for (int i = 0; i < Count; ++i) {
        const __m256i raise = vector_at(scaling[i % Blocks].residual_shift);
        const __m256i raised = _mm256_sllv_epi32(residual_lanes(index_of(i), count_of(i)), raise);
        sums[i] = _mm256_add_epi32(sums[i], raised);
      }
    }
    if (to_even_) {
#pragma GCC unroll 8
      for (int i = 0; i < Count; ++i) {
        const __m256i floor = _mm256_srav_epi32(sums[i], vector_at(scaling[i % Blocks].shift));
        sums[i] = _mm256_add_epi32(sums[i], floor & vector_at(scaling[i % Blocks].to_even));
      }
    }
    alignas(32) Out results[Count + 1][lanes];
#pragma GCC unroll 4
    for (int i = 0; i < Count; i += 2) {
      const int j = i + 1 < Count ? i + 1 : i;
      pack(shifted(sums[i], scaling[i % Blocks]), shifted(sums[j], scaling[j % Blocks]),
           results[i]);
    }
    Out* const output = output_;
    if (channels >= Blocks * lanes) {
#pragma GCC unroll 4
      for (int i = 0; i < Count; i += Blocks) {
        std::memcpy(output + index_of(i), results[i], Blocks * sizeof results[i]);
      }
    } else {
      for (int i = 0; i < Count; ++i) std::copy_n(results[i], count_of(i), output + index_of(i));
    }
  }

  EDGEDL_AVX2 static __m256i shifted(__m256i sum, const Scaling& scaling) {
    const __m256i rounded = _mm256_add_epi32(sum, vector_at(scaling.offset));
    return _mm256_srav_epi32(rounded, vector_at(scaling.shift));
  }

  // Clamps and stores the sixteen values of `a` and `b`.
  EDGEDL_AVX2 void pack(__m256i a, __m256i b, void* to) const {
    const __m256i words = _mm256_permute4x64_epi64(_mm256_packs_epi32(a, b), 0xd8);
    const __m256i y = _mm256_min_epi16(_mm256_max_epi16(words, _mm256_broadcastsi128_si256(low_)),
                                       _mm256_broadcastsi128_si256(high_));
    if (sizeof(Out) == 2) return _mm256_storeu_si256(static_cast<__m256i*>(to), y);
    const __m128i low = _mm256_castsi256_si128(y), high = _mm256_extracti128_si256(y, 1);
    _mm_storeu_si128(static_cast<__m128i*>(to), std::is_signed_v<Out>
                                                    ? _mm_packs_epi16(low, high)
                                                    : _mm_packus_epi16(low, high));
  }

  EDGEDL_AVX2 __m256i residual_lanes(int index, int count) const {
    const size_t width = size_of(residual_.type);
    const void* source = static_cast<const char*>(residual_.data) + index * width;
    int16_t tail[lanes] = {};
    if (count < lanes) source = std::memcpy(tail, source, count * width);
    return load_lanes(source, residual_.type);
  }

  const Params p_;
  const int32_t* const starts_;
  const int runs_;
  const int16_t* const weights_;
  const Scaling* const scalings_;
  Out* const output_;
  const View residual_;
  const bool to_even_;
  const __m128i low_ = _mm_set1_epi16(p_.g.low), high_ = _mm_set1_epi16(p_.g.high);
};

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View x = layer.input();
  auto* padded = static_cast<int16_t*>(layer.scratch());
  for (int image = 0; image < p.g.batch; ++image) {
    host::with_quantized_type(x.type, [&](auto zero) {
      const auto* pixels = x.as<decltype(zero)>() + image * (x.size / p.g.batch);
      widen_and_pad(p, pixels, layer.constant(fill).as<int16_t>(), padded);
    });
    host::with_quantized_type(layer.output().type, [&](auto zero) {
      Convolver<decltype(zero)>(layer).convolve(padded, image);
    });
  }
  return nullptr;
}

}  // namespace

extern const Kernel conv_avx2_kernel = {check, run};
#else
extern const Kernel conv_avx2_kernel = {[](const Layer&) { return "this host has no AVX2"; },
                                        nullptr};
#endif

}  // namespace edgedl::detail
