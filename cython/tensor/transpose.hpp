// Transposing one plane: to[column * to_step + row] = from[row * from_step + column].
#pragma once

#include <algorithm>
#include <cstddef>

#include "dispatch.hpp"
#include "output.hpp"

namespace edgedl::host {

template <typename T>
struct Plane {
  T* to;
  const T* from;
  ptrdiff_t rows, columns, to_step, from_step;

  Plane part(ptrdiff_t row, ptrdiff_t column, ptrdiff_t height, ptrdiff_t width) const {
    return {to + column * to_step + row,
            from + row * from_step + column,
            std::min(height, rows - row),
            std::min(width, columns - column),
            to_step,
            from_step};
  }
};

template <typename T>
void transpose_plain(const Plane<T> p) {
  if (p.rows >= p.columns) {
    for (ptrdiff_t c = 0; c < p.columns; ++c) {
      for (ptrdiff_t r = 0; r < p.rows; ++r) p.to[c * p.to_step + r] = p.from[r * p.from_step + c];
    }
  } else {
    for (ptrdiff_t r = 0; r < p.rows; ++r) {
      for (ptrdiff_t c = 0; c < p.columns; ++c)
        p.to[c * p.to_step + r] = p.from[r * p.from_step + c];
    }
  }
}

// Pixels to planes or back, if there are just `kChannels` of them.
template <int kChannels, typename T>
bool transpose_channels(const Plane<T> p) {
  if (p.columns == kChannels && p.from_step == kChannels) {
    vectorised([p] {
      for (ptrdiff_t r = 0; r < p.rows; ++r) {
        for (int c = 0; c < kChannels; ++c) p.to[c * p.to_step + r] = p.from[r * kChannels + c];
      }
    });
    return true;
  }
  if (p.rows == kChannels && p.to_step == kChannels) {
    vectorised([p] {
      for (ptrdiff_t c = 0; c < p.columns; ++c) {
        for (int r = 0; r < kChannels; ++r) p.to[c * kChannels + r] = p.from[r * p.from_step + c];
      }
    });
    return true;
  }
  return false;
}

#ifdef EDGEDL_AVX2

template <typename T>
constexpr int kTileColumns = 16 / sizeof(T);
template <typename T>
constexpr int kTileRows = 32 / sizeof(T);

// Each half of a register holds a square. Interleaving row i with row i + n / 2, log2(n) times
// over, transposes both.
template <typename T>
EDGEDL_AVX2 inline void transpose_tile(const Plane<T> p) {
  constexpr int n = kTileColumns<T>;
  __m256i rows[n], mixed[n];
  for (int i = 0; i < n; ++i) {
    rows[i] = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(p.from + (i + n) * p.from_step),
                                  reinterpret_cast<const __m128i*>(p.from + i * p.from_step));
  }
#pragma GCC unroll 4
  for (int round = 1; round < n; round *= 2) {
    for (int i = 0; i < n / 2; ++i) {
      const __m256i a = rows[i], b = rows[i + n / 2];
      mixed[2 * i] = sizeof(T) == 1   ? _mm256_unpacklo_epi8(a, b)
                     : sizeof(T) == 2 ? _mm256_unpacklo_epi16(a, b)
                                      : _mm256_unpacklo_epi32(a, b);
      mixed[2 * i + 1] = sizeof(T) == 1   ? _mm256_unpackhi_epi8(a, b)
                         : sizeof(T) == 2 ? _mm256_unpackhi_epi16(a, b)
                                          : _mm256_unpackhi_epi32(a, b);
    }
    for (int i = 0; i < n; ++i) rows[i] = mixed[i];
  }
  for (int i = 0; i < n; ++i) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(p.to + i * p.to_step), rows[i]);
  }
}

// For a plane of at least one tile. The last tiles overlap their neighbours.
template <typename T>
EDGEDL_AVX2 void transpose_tiles(const Plane<T> p) {
  constexpr int height = kTileRows<T>, width = kTileColumns<T>;
  for (ptrdiff_t c = 0; c < p.columns; c += width) {
    for (ptrdiff_t r = 0; r < p.rows; r += height) {
      transpose_tile(
          p.part(std::min(r, p.rows - height), std::min(c, p.columns - width), height, width));
    }
  }
}

#endif

template <typename T>
void transpose_block(const Plane<T> p) {
#ifdef EDGEDL_AVX2
  if (has_avx2() && p.rows >= kTileRows<T> && p.columns >= kTileColumns<T>) {
    return transpose_tiles(p);
  }
#endif
  transpose_plain(p);
}

template <typename T>
void prefetch_rows(const Plane<T> p, ptrdiff_t first, ptrdiff_t end) {
  const ptrdiff_t adjoining = p.columns == p.from_step ? end - first : 1;
  for (ptrdiff_t r = first; r < end; r += adjoining) {
    const ptrdiff_t bytes = adjoining * p.columns * sizeof(T);
    for (ptrdiff_t at = 0; at < bytes; at += 64) prefetch(p.from + r * p.from_step, at);
  }
}

// In blocks of whole cache lines, few enough to stay in the cache. Each is gathered in one place
// and then written out, because lines that lie a power of two apart would evict each other.
template <typename T>
void transpose(const Output& output, const Plane<T> p) {
  // A few planes are each read or written in order, and need no blocks.
  if (transpose_channels<2>(p) || transpose_channels<3>(p) || transpose_channels<4>(p)) return;
  constexpr ptrdiff_t room = 16384 / sizeof(T), line = 64 / sizeof(T), grain = 64;
  alignas(64) T gathered[room];
  const ptrdiff_t width = std::min(p.columns, std::max(line, room / p.rows / grain * grain));
  const ptrdiff_t tallest = std::min(room / width, 16 * line);
  const ptrdiff_t height = p.rows <= tallest ? p.rows : tallest / grain * grain;
  for (ptrdiff_t r = 0; r < p.rows; r += height) {
    for (ptrdiff_t c = 0; c < p.columns; c += width) {
      const Plane<T> block = p.part(r, c, height, width);
      const ptrdiff_t runs = block.rows == p.to_step ? 1 : block.columns;
      const ptrdiff_t length = block.rows * block.columns / runs;
      for (ptrdiff_t i = 0; i < runs; ++i)
        output.prepare(block.to + i * p.to_step, length * sizeof(T));
      transpose_block(
          Plane<T>{gathered, block.from, block.rows, block.columns, block.rows, p.from_step});
      const Plane<T> next = c + width < p.columns ? p.part(r, c + width, height, width)
                            : r + height < p.rows ? p.part(r + height, 0, height, width)
                                                  : block;
      for (ptrdiff_t i = 0; i < runs; ++i) {
        if (output.streams(length * sizeof(T))) {  // memory can be read and written at once
          prefetch_rows(next, next.rows * i / runs, next.rows * (i + 1) / runs);
        }
        output.copy(block.to + i * p.to_step, gathered + i * length, length * sizeof(T));
      }
    }
  }
}

}  // namespace edgedl::host
