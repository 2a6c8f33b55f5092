// The host's convolution. A band of the image is copied and padded, so that a window is a few runs
// in memory. Each step multiplies four bytes of a run for sixteen output channels.
#include "avx2_bytes.hpp"
#include "cpu.hpp"
#include "kernels/conv/conv.hpp"

namespace edgedl::detail {

#ifdef EDGEDL_AVX2
namespace {

using namespace host;

enum class Method : int32_t {
  bytes,         // as avx2_bytes.hpp describes. The others widen the inputs to int16
  words,         // int16 weights
  byte_weights,  // widened as they are read, which saves memory where no pixels share them
  depthwise,     // a lane reads its own channel, and a step takes an input from each of two runs
};

struct Params {
  Geometry g;
  int32_t band;           // rows of output that are computed together
  int32_t rows, columns;  // of the padded image that they read
  int32_t run_steps;
  Method method;
  int32_t wide;  // the sums need 64 bits

  int blocks() const { return (g.out_channels / g.groups + lanes - 1) / lanes; }
  int input_bytes() const { return method == Method::bytes ? 1 : 2; }
  ptrdiff_t staged_bytes() const { return ptrdiff_t{rows} * columns * g.channels * input_bytes(); }
};

// weights  [groups][blocks][steps][lanes][a step's inputs]
// scalings Scaling or WideScaling [groups][blocks]
// corners  int32 [pixels of a band]: the byte at which each window starts in the padded image
// starts   int32 [runs]: the byte at which each run starts in a window
// fill     a row of padding, and a vector more
// largest  as `Runs` has it, for Method::bytes
enum Constant { weights, scalings, corners, starts, fill, largest, constant_count };

// The scratch has the padded band, this much for vectors that reach past it, and the suspects.
constexpr int slack = 64;
constexpr int tile_pixels = 4;

// The largest of some offsets. A negative one counts as huge.
int64_t furthest(const View& offsets) {
  const auto* first = static_cast<const uint32_t*>(offsets.data);
  return *std::max_element(first, first + offsets.size);
}

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(has_avx2());
  EDGEDL_REQUIRE(layer.takes(clamp(layer.input_count(), 1, 2), 1, constant_count, sizeof(Params)));
  const Params& p = layer.params<Params>();
  const Geometry& g = p.g;
  if (const char* problem = check_geometry(layer, g)) return problem;
  const auto bytes_of = [&](Constant which) { return int(layer.constant(which).bytes()); };
  const View windows = layer.constant(corners), runs = layer.constant(starts);
  const bool in_bytes = p.method == Method::bytes, depthwise = p.method == Method::depthwise;
  EDGEDL_REQUIRE(p.method >= Method::bytes && p.method <= Method::depthwise);
  EDGEDL_REQUIRE(!p.wide || p.method == Method::words || depthwise);
  EDGEDL_REQUIRE(!in_bytes || (layer.input().type != Type::int16 && g.groups == 1));
  EDGEDL_REQUIRE(!depthwise || (p.run_steps == 1 && runs.size % 2 == 0));
  EDGEDL_REQUIRE(windows.type == Type::int32 && runs.type == Type::int32);
  const int lane_bytes = depthwise || p.method == Method::byte_weights ? 2 : 4;
  EDGEDL_REQUIRE(is_product(bytes_of(weights), g.groups, p.blocks(), runs.size, p.run_steps,
                            lanes * lane_bytes));
  const int scaling_bytes = p.wide ? sizeof(WideScaling) : sizeof(Scaling);
  EDGEDL_REQUIRE(is_product(bytes_of(scalings), g.groups, p.blocks(), scaling_bytes));
  EDGEDL_REQUIRE(!in_bytes || is_product(bytes_of(largest), runs.size, (p.run_steps + 7) / 8, 32));
  EDGEDL_REQUIRE(is_product(windows.size, p.band, g.out_width) && p.band <= g.out_height);
  EDGEDL_REQUIRE(is_product(bytes_of(fill) - 32, p.columns, g.channels, p.input_bytes()));
  EDGEDL_REQUIRE(p.columns >= g.pad_left + g.width && p.rows > 0 && p.rows <= max_elements);
  const int64_t suspects = sizeof(Suspect) * in_bytes * tile_pixels * runs.size * p.run_steps;
  EDGEDL_REQUIRE(p.staged_bytes() + slack + suspects <= int64_t(layer.scratch_bytes()));
  const int last_group = (g.channels - g.channels / g.groups) * p.input_bytes();
  const int reach = last_group + (depthwise ? p.blocks() * 32 : p.run_steps * step_bytes);
  EDGEDL_REQUIRE(furthest(windows) + furthest(runs) + reach <= p.staged_bytes() + slack / 2);
  return nullptr;
}

template <typename From, typename To>
EDGEDL_AVX2 inline void copy_vector(const From* from, To* to) {
  const __m256i vector = sizeof(From) == sizeof(To) ? vector_at(from) : words_at(from);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), vector);
}

template <typename From, typename To>
EDGEDL_AVX2 inline To* copy_inputs(const From* from, ptrdiff_t count, To* to) {
  constexpr int size = 32 / sizeof(To);
  if (count < size) return std::copy_n(from, count, to);
  for (ptrdiff_t i = 0; i < count - size; i += size) copy_vector(from + i, to + i);
  copy_vector(from + count - size, to + count - size);
  return to + count;
}

// It may write a part of a vector too much.
template <typename T>
EDGEDL_AVX2 inline T* pad(const T* padding, ptrdiff_t count, T* to) {
  for (ptrdiff_t i = 0; i < count; i += 32 / sizeof(T)) copy_vector(padding + i, to + i);
  return to + count;
}

// Copies an image's rows from `top` on, which may lie outside it.
template <typename From, typename To>
EDGEDL_AVX2 void stage(const Params p, const void* input, int image, int top, const void* fill,
                       void* scratch) {
  const Geometry& g = p.g;
  const ptrdiff_t left = g.pad_left * g.channels, row_size = g.width * g.channels;
  const ptrdiff_t right = p.columns * g.channels - left - row_size;
  const From* const rows = static_cast<const From*>(input) + image * g.height * row_size;
  const To* const padding = static_cast<const To*>(fill);
  To* to = static_cast<To*>(scratch);
  for (int row = top, end = top + p.rows, count; row < end; row += count) {
    const bool is_inside = row >= 0 && row < g.height;
    count = is_inside && left + right == 0 ? std::min(end, g.height) - row : 1;
    if (is_inside) {
      to = copy_inputs(rows + row * row_size, count * row_size, pad(padding, left, to));
      to = pad(padding, right, to);
    } else {
      to = pad(padding, left + row_size + right, to);
    }
  }
}

// Without these two, GCC keeps two copies of each sum, and runs out of registers.
EDGEDL_AVX2_INLINE inline void accumulate(__m256i& sum, __m256i terms) {
  asm volatile("vpaddd %1, %0, %0" : "+x"(sum) : "x"(terms));
}

EDGEDL_AVX2_INLINE inline void settle(Block& sums) {
  asm volatile("" : "+x"(sums.halves[0]), "+x"(sums.halves[1]));
}

// Computes tiles of a few pixels by a block of channels, with all their sums in registers.
template <Method method, bool Wide = false, bool Signed = false>
class Convolver {
 public:
  EDGEDL_AVX2 explicit Convolver(const Layer& layer)
      : p_(layer.params<Params>()),
        outputs_(layer, p_.g.out_channels, p_.g.low, p_.g.high),
        staged_(static_cast<uint8_t*>(layer.scratch())),
        corners_(layer.constant(corners).as<int32_t>()),
        runs_{layer.constant(starts).as<int32_t>(), layer.constant(starts).size, p_.run_steps,
              static_cast<const uint8_t*>(layer.constant(largest).data)},
        weights_(static_cast<const uint8_t*>(layer.constant(weights).data)),
        scalings_(static_cast<const Scale*>(layer.constant(scalings).data)),
        repairs_(reinterpret_cast<Suspect*>(staged_ + (p_.staged_bytes() + slack) / 16 * 16)) {}

  // The staged band's first `count` pixels, which are the output's from `first` on.
  EDGEDL_AVX2 void convolve(ptrdiff_t first, int count) {
    int done = 0;
    for (; done + most_pixels <= count; done += most_pixels) blocks<most_pixels>(first, done);
    if constexpr (most_pixels == 6) {
      for (; done + 2 <= count; done += 2) blocks<2>(first, done);
    }
    for (; done < count; ++done) blocks<1>(first, done);
  }

 private:
  using Scale = std::conditional_t<Wide, WideScaling, Scaling>;
  static constexpr bool in_bytes = method == Method::bytes, depthwise = method == Method::depthwise;
  static constexpr int weight_bytes = method == Method::byte_weights ? 32 : 64;  // of a step
  static constexpr int most_pixels = weight_bytes == 32        ? 1
                                     : Wide                    ? 2
                                     : method == Method::words ? 6
                                                               : tile_pixels;

  template <int Pixels>
  struct Tile {
    const uint8_t* windows[Pixels];
    int32_t surplus[Pixels];
    const uint8_t* weights;
    const Scale* scaling;
    Spot spot;
  };

  template <int Pixels>
  EDGEDL_AVX2 __attribute__((noinline)) void blocks(ptrdiff_t first, int pixel) {
    const ptrdiff_t block_bytes = runs_.count * runs_.steps * weight_bytes / (1 + depthwise);
    constexpr bool has_halves = Pixels > 1 && !depthwise && !Wide;
    constexpr std::make_index_sequence<Pixels> pixels;
    Tile<Pixels> tile = {{}, {}, weights_, scalings_, {(first + pixel) * p_.g.out_channels, 0}};
    for (int i = 0; i < Pixels; ++i) tile.windows[i] = staged_ + corners_[pixel + i];
    if (in_bytes) repairs_.template find<Pixels>(tile.windows, runs_, tile.surplus);
    for (int group = 0; group < (in_bytes || depthwise ? 1 : p_.g.groups); ++group) {
      for (int done = 0; done < group_outputs_; done += lanes) {
        const int channels = tile.spot.channels = std::min(group_outputs_ - done, lanes);
        const ptrdiff_t start = 2 * (depthwise ? done : group * group_inputs_);
        has_halves&& channels <= lanes / 2 ? compute<2 - has_halves>(tile, start, pixels)
                                           : compute<2>(tile, start, pixels);
        tile.weights += block_bytes;
        tile.spot.index += channels;
        ++tile.scaling;
      }
    }
  }

  // With one half, just the first eight channels are computed, in their own order.
  template <int Halves>
  EDGEDL_AVX2 static __m256i half_at(const void* block, int half) {
    const auto* parts = static_cast<const __m128i*>(block);
    return Halves == 2 ? vector_at(parts + 2 * half) : _mm256_loadu2_m128i(parts + 2, parts);
  }

  template <int Halves>
  EDGEDL_AVX2 static __m256i weights_at(const uint8_t* step, int half) {
    if (weight_bytes == 64) return half_at<Halves>(step, half);
    return words_at(reinterpret_cast<const int8_t*>(step) + half * lanes);
  }

  template <int Halves>
  EDGEDL_AVX2 static Block first_sums(const Scale& scaling, int32_t surplus) {
    if constexpr (Wide) return {};
    const __m256i less = _mm256_set1_epi32(Signed ? surplus : 0);
    return {{_mm256_sub_epi32(half_at<Halves>(scaling.bias, 0), less),
             _mm256_sub_epi32(half_at<Halves>(scaling.bias, 1), less)}};
  }

  template <int Halves>
  EDGEDL_AVX2 static Block last_sums(Block sums) {
    const __m256i first = sums.halves[0];
    return {{first, Halves == 2 ? sums.halves[1] : _mm256_permute2x128_si256(first, first, 1)}};
  }

  EDGEDL_AVX2_INLINE static void add(__m256i inputs, __m256i w, __m256i& sum, __m256i& top) {
    const __m256i products = in_bytes ? fours_of<Signed>(inputs, w) : _mm256_madd_epi16(inputs, w);
    accumulate(sum, products);
    if (Wide) accumulate(top, _mm256_srai_epi32(products, 16));
  }

  template <int Halves>
  EDGEDL_AVX2_INLINE static void step(const uint8_t* inputs, const uint8_t* others, Block w,
                                      Block& sums, Block& tops) {
    const __m256i x = depthwise ? vector_at(inputs) : step_at(inputs);
    const __m256i y = depthwise ? vector_at(others) : x;
    add(depthwise ? _mm256_unpacklo_epi16(x, y) : x, w.halves[0], sums.halves[0], tops.halves[0]);
    if (Halves == 1) return;
    add(depthwise ? _mm256_unpackhi_epi16(x, y) : x, w.halves[1], sums.halves[1], tops.halves[1]);
  }

  // With loops over the pixels instead, GCC keeps the sums in memory.
  template <int Halves, int Pixels, size_t... I>
  EDGEDL_AVX2_INLINE void compute(const Tile<Pixels>& tile, ptrdiff_t first,
                                  std::index_sequence<I...>) const {
    Block sums[] = {first_sums<Halves>(*tile.scaling, tile.surplus[I])...}, tops[Pixels] = {};
    const uint8_t *const windows[] = {tile.windows[I]...}, *next = tile.weights;
    const int32_t* start = runs_.starts;
    do {
      ptrdiff_t at = first + *start++;
      const ptrdiff_t end = depthwise ? first + *start++ : at + runs_.steps * step_bytes;
      do {
        const Block w = {{weights_at<Halves>(next, 0), weights_at<Halves>(next, 1)}};
        (step<Halves>(windows[I] + at, windows[I] + end, w, sums[I], tops[I]), ...);
        next += weight_bytes;
      } while (!depthwise && (at += step_bytes) != end);
    } while (start != runs_.starts + runs_.count);
    (settle(sums[I]), ...);
    if (Wide) (settle(tops[I]), ...);

    const bool needs_repair = in_bytes && repairs_.any();
    if constexpr (!Wide && Halves == 2) {
      if (outputs_.is_plain(tile.spot) && !needs_repair) {
        return outputs_.write_plain(*tile.scaling, tile.spot, sums[I]...);
      }
    }
    Block stored[] = {last_sums<Halves>(sums[I])...};
    if (needs_repair) repairs_.repair(stored, tile.weights);
    if constexpr (Wide) {
      const Block stored_tops[] = {tops[I]...};
      outputs_.write_wide(stored, stored_tops, Pixels, *tile.scaling, tile.spot);
    } else {
      outputs_.write(stored, Pixels, *tile.scaling, tile.spot);
    }
  }

  const Params p_;
  const Outputs outputs_;
  uint8_t* const staged_;
  const int32_t* const corners_;
  const Runs runs_;
  const uint8_t* const weights_;
  const Scale* const scalings_;
  Repairs<Signed> repairs_;
  const int group_inputs_ = p_.g.channels / p_.g.groups;
  const int group_outputs_ = p_.g.out_channels / p_.g.groups;
};

template <typename Convolver>
const char* run_bands(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const Geometry& g = p.g;
  const View x = layer.input(), padding = layer.constant(fill);
  const auto widen =
      by_type(x.type, stage<uint8_t, int16_t>, stage<int8_t, int16_t>, stage<int16_t, int16_t>);
  const auto stage_rows = p.method == Method::bytes ? stage<uint8_t, uint8_t> : widen;
  Convolver convolver(layer);
  for (int image = 0; image < g.batch; ++image) {
    for (int row = 0; row < g.out_height; row += p.band) {
      stage_rows(p, x.data, image, row * g.stride_y - g.pad_top, padding.data, layer.scratch());
      const int rows = std::min(p.band, g.out_height - row);
      convolver.convolve((image * g.out_height + row) * g.out_width, rows * g.out_width);
    }
  }
  return nullptr;
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  switch (p.method) {
    case Method::bytes:
      return layer.input().type == Type::int8
                 ? run_bands<Convolver<Method::bytes, false, true>>(layer)
                 : run_bands<Convolver<Method::bytes>>(layer);
    case Method::words:
      return p.wide ? run_bands<Convolver<Method::words, true>>(layer)
                    : run_bands<Convolver<Method::words>>(layer);
    case Method::byte_weights:
      return run_bands<Convolver<Method::byte_weights>>(layer);
    default:
      return p.wide ? run_bands<Convolver<Method::depthwise, true>>(layer)
                    : run_bands<Convolver<Method::depthwise>>(layer);
  }
}

}  // namespace

extern const Kernel conv_avx2_kernel = {check, run};
#else
extern const Kernel conv_avx2_kernel = {[](const Layer&) { return "this host has no AVX2"; },
                                        nullptr};
#endif

}  // namespace edgedl::detail
