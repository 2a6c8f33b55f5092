// Turns a camera's frame into a picture. The two constants hold where each result's pixels start,
// and where the last one's end: in bytes along a row, and in rows. A result has at least one pixel.
#include <cstring>
#include <type_traits>

#include "kernel.hpp"
#include "unroll.hpp"

namespace edgedl {
namespace detail {
namespace {

struct Params {
  uint32_t format;
  uint32_t colours;
  int32_t left, top;  // of the results in the picture
  int32_t fill;
};

enum Colours { rgb, bgr, gray };

// Three bytes, or sums of them.
struct Pixel {
  uint32_t first, second, third;
};

// BT.601's factors, in 14 fraction bits.
constexpr int weight_bits = 14;
constexpr int32_t one_half = 1 << (weight_bits - 1);

// A format reads the pixel at an offset in a row, adds up such pixels, and finds their colours.
struct InColour {
  static Pixel to_rgb(Pixel pixel) { return pixel; }
  static uint32_t to_gray(Pixel pixel) {
    return (4899 * pixel.first + 9617 * pixel.second + 1868 * pixel.third + one_half) >>
           weight_bits;
  }
};

template <typename Format>
struct PlainSums {
  Pixel sums;

  explicit PlainSums(uint32_t start) : sums{start, start, start} {}
  void add(const uint8_t* row, int at) {
    const Pixel pixel = Format::read(row, at);
    sums.first += pixel.first, sums.second += pixel.second, sums.third += pixel.third;
  }
  Pixel total(uint32_t) const { return sums; }
};

// RRRRRGGG GGGBBBBB. Whole bytes are added up, and green is what red and blue leave of them.
struct Rgb565 : InColour {
  enum { bytes = 2 };

  static Pixel read(const uint8_t* row, int at) {
    const uint32_t high = row[at], low = row[at + 1];
    return {high & 0xf8, (high << 5 | low >> 3) & 0xfc, low << 3 & 0xff};
  }

  struct Sums {
    uint32_t high, low, red, blue;

    explicit Sums(uint32_t) : high(0), low(0), red(0), blue(0) {}
    void add(const uint8_t* row, int at) {
      high += row[at], red += row[at] & 0xf8;
      low += row[at + 1], blue += row[at + 1] & 0x1f;
    }
    Pixel total(uint32_t start) const {
      return {start + red, start + ((high - red) << 5) + ((low - blue) >> 3), start + (blue << 3)};
    }
  };
};

// Y U Y V, where Y goes from 16 to 235.
struct Yuv422 {
  enum { bytes = 2 };
  typedef PlainSums<Yuv422> Sums;

  static Pixel read(const uint8_t* row, int at) {
    const uint8_t* pair = row + (at & ~3);
    return {row[at], pair[1], pair[3]};
  }

  // What does not depend on Y comes first, so that a pair computes it once.
  static Pixel to_rgb(Pixel yuv) {
    const int32_t y = 19077 * yuv.first, black = one_half - 19077 * 16;
    const int32_t u = yuv.second, v = yuv.third;
    const int32_t red = (26149 * v + (black - 26149 * 128) + y) >> weight_bits;
    const int32_t green = (black + (6419 + 13320) * 128 - 6419 * u - 13320 * v + y) >> weight_bits;
    const int32_t blue = (33050 * u + (black - 33050 * 128) + y) >> weight_bits;
    if (EDGEDL_UNLIKELY(uint32_t(red | green | blue) > 255)) {
      return {saturate<uint8_t>(red), saturate<uint8_t>(green), saturate<uint8_t>(blue)};
    }
    return {uint32_t(red), uint32_t(green), uint32_t(blue)};
  }
  static uint32_t to_gray(Pixel yuv) {
    return saturate<uint8_t>((19077 * (int32_t(yuv.first) - 16) + one_half) >> weight_bits);
  }
};

// Blue comes first.
struct Rgb888 : InColour {
  enum { bytes = 3 };
  typedef PlainSums<Rgb888> Sums;

  static Pixel read(const uint8_t* row, int at) { return {row[at + 2], row[at + 1], row[at]}; }
};

struct Grayscale {
  enum { bytes = 1 };
  typedef PlainSums<Grayscale> Sums;

  static Pixel read(const uint8_t* row, int at) { return {row[at], 0, 0}; }
  static Pixel to_rgb(Pixel pixel) { return {pixel.first, pixel.first, pixel.first}; }
  static uint32_t to_gray(Pixel pixel) { return pixel.first; }
};

// Divides by a count of 2 or more, and rounds if the sum started at `half`.
struct Divisor {
  uint32_t half, reciprocal;

  explicit Divisor(uint32_t count) : half(count / 2), reciprocal(UINT32_MAX / count + 1) {}
  uint32_t operator()(uint32_t sum) const { return uint64_t{sum} * reciprocal >> 32; }
};

// The rows of the frame that one row of results comes from.
struct Band {
  const uint8_t* start;
  int rows, row_bytes;
  const int32_t* edges;
  int results;
  int narrow;  // a result has this many columns, or one more
  int run;     // so many results of one column lie between two wider ones, at the least
};

template <typename Format, Colours colours>
uint8_t* write(Pixel pixel, uint8_t* out) {
  if (colours == gray) {
    *out = static_cast<uint8_t>(Format::to_gray(pixel));
    return out + 1;
  }
  const Pixel colour = Format::to_rgb(pixel);
  out[colours == rgb ? 0 : 2] = static_cast<uint8_t>(colour.first);
  out[1] = static_cast<uint8_t>(colour.second);
  out[colours == rgb ? 2 : 0] = static_cast<uint8_t>(colour.third);
  return out + 3;
}

// The mean of 1, 2 or 4 pixels.
template <typename Format, int rows, int columns>
Pixel small_mean(const uint8_t* first_row, const uint8_t* last_row, int at) {
  constexpr uint32_t count = rows * columns;
  if (count == 1) return Format::read(first_row, at);
  typename Format::Sums sums(count / 2);
  sums.add(first_row, at);
  if (columns == 2) sums.add(first_row, at + Format::bytes);
  if (rows == 2) sums.add(last_row, at);
  if (count == 4) sums.add(last_row, at + Format::bytes);
  const Pixel total = sums.total(count / 2);
  return {total.first / count, total.second / count, total.third / count};
}

// Pixels that are each a result.
template <typename Format, Colours colours>
uint8_t* convert_run(const uint8_t* row, int at, int end, uint8_t* out) {
  if (std::is_same<Format, Yuv422>::value) {
    if (at % 4) out = write<Format, colours>({row[at], row[at - 1], row[at + 1]}, out), at += 2;
    const uint8_t *pair = row + at, *const last = row + (end & ~3);
    for (; pair < last; pair += 4) {
      const Pixel one{pair[0], pair[1], pair[3]}, other{pair[2], pair[1], pair[3]};
      out = write<Format, colours>(other, write<Format, colours>(one, out));
    }
    return end % 4 ? write<Format, colours>({pair[0], pair[1], pair[3]}, out) : out;
  }
  for (const uint8_t* pixel = row + at; pixel != row + end; pixel += Format::bytes) {
    out = write<Format, colours>(Format::read(pixel, 0), out);
  }
  return out;
}

// For results of at most two rows and two columns, where loops would cost more than the pixels.
template <typename Format, Colours colours, int rows>
EDGEDL_INNER_LOOP void convert_small(const Band& band, uint8_t* out) {
  const uint8_t *const first_row = band.start, *const last_row =
                                                   first_row + (rows - 1) * band.row_bytes;
  const int32_t *edge = band.edges, *const last = edge + band.results;
  const int run = band.run, run_bytes = run * Format::bytes;
  const int32_t* const last_run = run ? last - run : edge;
  int left = *edge;
  do {
    if (rows == 1 && edge < last_run && edge[run] - left == run_bytes) {
      out = convert_run<Format, colours>(first_row, left, left + run_bytes, out);
      edge += run, left += run_bytes;
    }
    const int right = *++edge;
    if (right - left <= Format::bytes) {
      out = write<Format, colours>(small_mean<Format, rows, 1>(first_row, last_row, left), out);
    } else {
      out = write<Format, colours>(small_mean<Format, rows, 2>(first_row, last_row, left), out);
    }
    left = right;
  } while (edge != last);
}

template <typename Format, Colours colours>
EDGEDL_INNER_LOOP void convert_large(const Band& band, uint8_t* out) {
  const uint8_t *const start = band.start, *const end = start + band.rows * band.row_bytes;
  const int row_bytes = band.row_bytes, narrow_bytes = band.narrow * Format::bytes;
  const Divisor narrow(band.rows * band.narrow), wide(band.rows * (band.narrow + 1));
  const int32_t *edge = band.edges, *const last = edge + band.results;
  int left = *edge;
  do {
    const int right = *++edge;
    const Divisor mean = right - left > narrow_bytes ? wide : narrow;
    typename Format::Sums sums(mean.half);
    const uint8_t* row = start;
    do {
      int at = left;
      do sums.add(row, at);
      while ((at += Format::bytes) < right);
    } while ((row += row_bytes) != end);
    const Pixel total = sums.total(mean.half);
    out = write<Format, colours>({mean(total.first), mean(total.second), mean(total.third)}, out);
    left = right;
  } while (edge != last);
}

template <typename Format, Colours colours>
void convert(const Band& band, uint8_t* out) {
  if (band.narrow > 1 || band.rows > 2) return convert_large<Format, colours>(band, out);
  if (band.rows == 2) return convert_small<Format, colours, 2>(band, out);
  convert_small<Format, colours, 1>(band, out);
}

struct Converters {
  int pixel_bytes;
  void (*by_colours[3])(const Band&, uint8_t*);
};

template <typename Format>
constexpr Converters converters_of() {
  return {Format::bytes, {convert<Format, rgb>, convert<Format, bgr>, convert<Format, gray>}};
}

const Converters formats[] = {converters_of<Rgb565>(), converters_of<Yuv422>(),
                              converters_of<Rgb888>(), converters_of<Grayscale>()};

// Whether the edges ascend in whole steps, and each result's pixels lie before `end`.
bool are_edges(const View& edges, int step, int end) {
  const int32_t* at = edges.as<int32_t>();
  if (!at || edges.size < 2 || at[0] < 0) return false;
  for (int i = 0; i + 1 < edges.size; ++i) {
    if (at[i] % step != 0 || at[i] >= end || at[i] > at[i + 1]) return false;
  }
  return at[edges.size - 1] <= end;
}

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 2, sizeof(Params)));
  const Params& p = layer.params<Params>();
  const View x = layer.input(), y = layer.output();
  const View columns = layer.constant(0), rows = layer.constant(1);
  EDGEDL_REQUIRE(p.format < 4 && p.colours <= gray);
  EDGEDL_REQUIRE(x.type == Type::uint8 && x.rank == 3 && y.type == Type::uint8 && y.rank == 4);
  EDGEDL_REQUIRE(x.shape[2] == formats[p.format].pixel_bytes);
  EDGEDL_REQUIRE(p.format != 1 || x.shape[1] % 2 == 0);
  EDGEDL_REQUIRE(y.shape[3] == (p.colours == gray ? 1 : 3));
  EDGEDL_REQUIRE(are_edges(columns, x.shape[2], x.shape[1] * x.shape[2]));
  EDGEDL_REQUIRE(are_edges(rows, 1, x.shape[0]));
  EDGEDL_REQUIRE(p.left >= 0 && p.left <= y.shape[2] - (columns.size - 1));
  EDGEDL_REQUIRE(p.top >= 0 && p.top <= y.shape[1] - (rows.size - 1));
  return nullptr;
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View x = layer.input(), y = layer.output();
  const int32_t *columns = layer.constant(0).as<int32_t>(), *rows = layer.constant(1).as<int32_t>();
  const int width = layer.constant(0).size - 1, height = layer.constant(1).size - 1;
  const int row_bytes = x.shape[1] * x.shape[2], channels = y.shape[3];
  const int length = (columns[width] - columns[0]) / x.shape[2], narrow = length / width;
  const int run = narrow == 1 ? width / (length > width ? length - width : 1) - 1 : 0;
  const auto convert_band = formats[p.format].by_colours[p.colours];
  const int picture_row = y.shape[2] * channels;
  uint8_t *written = y.as<uint8_t>(), *const first =
                                          written + p.top * picture_row + p.left * channels;
  for (int line = 0; line < height; ++line) {
    uint8_t* out = first + line * picture_row;
    if (out != written) std::memset(written, p.fill, out - written);
    const uint8_t* start = x.as<uint8_t>() + rows[line] * row_bytes;
    const int count = rows[line + 1] - rows[line];
    const Band band = {start, count ? count : 1,   row_bytes, columns,
                       width, narrow ? narrow : 1, run};
    convert_band(band, out);
    written = out + width * channels;
    layer.keep_alive();
  }
  std::memset(written, p.fill, y.as<uint8_t>() + y.size - written);
  return nullptr;
}

}  // namespace

extern const Kernel frame_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
