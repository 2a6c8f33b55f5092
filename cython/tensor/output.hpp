// Writing results. An ordinary store first reads its cache line from memory, which is wasted on a
// result too large to stay in the cache: such results are streamed past it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "cpu.hpp"

#ifdef EDGEDL_AVX2
#include <cpuid.h>
#endif

namespace edgedl::host {

// Starts to load the cache line `ahead` bytes on, which need not exist.
inline void prefetch([[maybe_unused]] const void* at, [[maybe_unused]] ptrdiff_t ahead = 0) {
#ifdef __GNUC__
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(at) + ahead));
#endif
}

// Of the last level, or a guess.
inline size_t cache_bytes() {
  static const size_t size = [] {
#ifdef EDGEDL_AVX2
    for (const unsigned leaf : {4u, 0x8000001du}) {  // Intel's and AMD's, whose entry 3 is level 3
      unsigned kind, shape, sets, rest;
      if (__get_cpuid_count(leaf, 3, &kind, &shape, &sets, &rest) && (kind & 31)) {
        const size_t ways = (shape >> 22) + 1, partitions = (shape >> 12 & 1023) + 1;
        return ways * partitions * ((shape & 4095) + 1) * (sets + 1);
      }
    }
#endif
    return size_t{8} << 20;
  }();
  return size;
}

// Read and written together. Other cores use the cache too, and a very large one has many cores.
inline size_t large_bytes = std::min<size_t>(cache_bytes(), 32 << 20) / 2;

class Output {
 public:
  explicit Output(size_t touched_bytes) : is_large_(touched_bytes >= large_bytes && has_avx2()) {}
  Output(const Output&) = delete;
  ~Output() {
#ifdef EDGEDL_AVX2
    if (is_large_) _mm_sfence();  // so that other threads see what was streamed
#endif
  }

  // Whether runs of this length are streamed.
  bool streams(size_t bytes) const { return is_large_ && bytes >= kShortestRun; }

  void copy(void* to, const void* from, size_t bytes) const {
#ifdef EDGEDL_AVX2
    if (streams(bytes))
      return stream(static_cast<char*>(to), static_cast<const char*>(from), bytes);
    if (bytes >= kLine && bytes <= kLongestLooped && has_avx2())
      return loop(static_cast<char*>(to), static_cast<const char*>(from), bytes);
#endif
    std::memcpy(to, from, bytes);
  }

  // Call it some time before copy(): lines that a run fills only in part have to be read after all.
  void prepare(const void* to, size_t bytes) const {
    const uintptr_t start = reinterpret_cast<uintptr_t>(to);
    if (streams(bytes) && start % kLine) prefetch(to);
    if (streams(bytes) && (start + bytes) % kLine) prefetch(to, bytes);
  }

  // Has `produce(out, first, count)` write that part of the run to `out`, piece by piece.
  template <typename T, typename Produce>
  void write(T* to, size_t count, Produce produce) const {
    if (!streams(count * sizeof(T))) return produce(to, 0, count);
    prepare(to, count * sizeof(T));
    alignas(kLine) T piece[kPieceBytes / sizeof(T)];
    for (size_t first = 0, size; first < count; first += size) {
      const size_t misaligned = reinterpret_cast<uintptr_t>(to + first) % kLine;
      size = std::min(count - first, (kPieceBytes - misaligned) / sizeof(T));
      produce(piece, first, size);
      copy(to + first, piece, size * sizeof(T));
    }
  }

 private:
  static constexpr size_t kLine = 64;
  static constexpr size_t kShortestRun = 8 * kLine;
  static constexpr size_t kPieceBytes = 16 * kLine;
  // Up to here, a plain loop beats memcpy, most of all if the two sides are aligned differently.
  static constexpr size_t kLongestLooped = 512 * kLine;

#ifdef EDGEDL_AVX2
  // It loads in halves, which straddle two lines less often than whole registers do.
  EDGEDL_AVX2 static void copy_line(char* to, const char* from) {
    const auto* in = reinterpret_cast<const __m128i*>(from);
    const __m256i low = _mm256_loadu2_m128i(in + 1, in), high = _mm256_loadu2_m128i(in + 3, in + 2);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), low);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to) + 1, high);
  }

  // For a line or more. The first and the last may overlap those between, which are aligned.
  EDGEDL_AVX2 static void loop(char* to, const char* from, size_t bytes) {
    copy_line(to, from);
    size_t done = kLine - reinterpret_cast<uintptr_t>(to) % kLine;
    for (; done + kLine < bytes; done += kLine) copy_line(to + done, from + done);
    copy_line(to + bytes - kLine, from + bytes - kLine);
  }

  EDGEDL_AVX2 static void stream(char* to, const char* from, size_t bytes) {
    size_t done = -reinterpret_cast<uintptr_t>(to) % kLine;
    if (done) std::memcpy(to, from, done);
    for (; done + kLine <= bytes; done += kLine) {
      const auto* in = reinterpret_cast<const __m256i*>(from + done);
      auto* out = reinterpret_cast<__m256i*>(to + done);
      _mm256_stream_si256(out, _mm256_loadu_si256(in));
      _mm256_stream_si256(out + 1, _mm256_loadu_si256(in + 1));
    }
    if (done < bytes) std::memcpy(to + done, from + done, bytes - done);
  }
#endif

  const bool is_large_;
};

}  // namespace edgedl::host
