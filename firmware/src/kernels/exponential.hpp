// What softmax and log_softmax share. edgedl/ops/softmax.py explains the table of powers.
#pragma once

#include "scaling.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {

constexpr int weight_bits = 30;

inline const char* check_exponential(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 1, sizeof(Lines)) && maps_quantized(layer));
  const Lines& lines = layer.params<Lines>();
  EDGEDL_REQUIRE(lines.cover(layer.input()) && lines.cover(layer.output()));
  const int32_t* powers = layer.constant(0).as<int32_t>();
  EDGEDL_REQUIRE(powers != nullptr && layer.constant(0).size == 4 * 16);
  for (int i = 0; i < 4 * 16; ++i) EDGEDL_REQUIRE(powers[i] >= 0 && powers[i] <= 1 << weight_bits);
  return nullptr;
}

// One line of the input, with the weight exp(x - highest x) of each element.
class Exponentials {
 public:
  Exponentials(const View& x, int first, const Lines& lines, const int32_t* powers)
      : x_(x), powers_(powers), highest_(load(x, first)) {
    const int end = first + lines.length * lines.inner;
    for (int index = first; index < end; index += lines.inner) {
      if (load(x, index) > highest_) highest_ = load(x, index);
    }
    for (int index = first; index < end; index += lines.inner) total_ += weight(index);
  }

  // At least 2^30, the weight of the highest element.
  int64_t total() const { return total_; }

  // The cast holds even if a forged image has made the output overwrite the input.
  uint32_t distance(int index) const { return static_cast<uint16_t>(highest_ - load(x_, index)); }

  uint32_t weight(int index) const {
    uint32_t product = 1 << weight_bits;
    const int32_t* place = powers_;
    for (uint32_t digits = distance(index); digits != 0; digits >>= 4, place += 16) {
      const auto power = static_cast<uint32_t>(place[digits & 15]);
      product = static_cast<uint32_t>(uint64_t{product} * power >> weight_bits);
    }
    return product;
  }

 private:
  View x_;
  const int32_t* powers_;
  int32_t highest_;
  int64_t total_ = 0;
};

// Stores result(line, summary, index) for every element, where summary is summarise(line's total).
template <typename Summarise, typename Result>
void map_exponentials(const Layer& layer, Summarise summarise, Result result) {
  const Lines lines = layer.params<Lines>();
  const View x = layer.input(), y = layer.output();
  const int32_t* powers = layer.constant(0).as<int32_t>();
  const Bounds bounds = Bounds::of(y.type);
  lines.for_each(layer, [&](int first) {
    const Exponentials line(x, first, lines, powers);
    const auto summary = summarise(line.total());
    for (int i = 0, index = first; i < lines.length; ++i, index += lines.inner) {
      store(y, index, bounds(result(line, summary, index)));
    }
  });
}

}  // namespace detail
}  // namespace edgedl
