// Multiplies stacks of matrices on the ESP32, as a dense layer whose weights are computed. The
// scratch holds some of b's columns as records, and after them some of a's rows as a strip.
#include "../matrices.hpp"
#include "mac16_strip.hpp"

namespace edgedl {
namespace detail {
namespace mac16 {
namespace {

Trust trust("mac16_matmul");

constexpr int longest_shift = 32;

struct Product {
  int32_t rows, depth, columns;
  int32_t block_rows, block_columns;  // in the scratch at a time
  int32_t shift, low, high;

  int padded_depth() const { return (depth + 3) & ~3; }
  int record_bytes() const { return int(sizeof(Header)) + 2 * padded_depth(); }
};

struct Params : Product {
  Walk stack;  // it leads to each pair of matrices
};

// Copies `count` rows of a, or columns of b, from the element `first` on.
template <typename In, bool are_rows>
EDGEDL_INNER_LOOP void stage(const Product& p, const void* matrix, int first, int count,
                             int16_t* to) {
  const int depth = p.depth, step = are_rows ? 1 : p.columns;
  const int to_pitch = are_rows ? p.padded_depth() : p.record_bytes() / 2;
  for (; count > 0; --count, first += are_rows ? depth : 1, to += to_pitch) {
    const In* from = static_cast<const In*>(matrix) + first;
    int16_t* at = to;
    for (const int16_t* end = to + (depth & ~3); at != end; at += 4) {
      int values[4];
      repeat<4>([&](int i) EDGEDL_INLINE {
        values[i] = *from;
        from += step;
        if (!are_rows) pin(from);
      });
      repeat<4>([&](int i) EDGEDL_INLINE { at[i] = static_cast<int16_t>(values[i]); });
    }
    for (; at != to + depth; ++at, from += step) *at = *from;
  }
}

// Does what all of a layer's pairs of matrices have in common, and then multiplies one at a time.
class Blocks {
 public:
  Blocks(const Layer& layer, const Product& p, bool in_assembly) : layer_(layer), p_(p) {
    const View a = layer.input(0), b = layer.input(1), y = layer.output();
    a_ = a.data;
    b_ = b.data;
    y_ = bytes_of(y);
    stage_rows_ = by_type(a.type, stage<uint8_t, true>, stage<int8_t, true>, stage<int16_t, true>);
    stage_columns_ =
        by_type(b.type, stage<uint8_t, false>, stage<int8_t, false>, stage<int16_t, false>);

    // No column changes a record's header, or the zeros at its end.
    const Header header = {p.shift ? uint32_t{1} << (p.shift - 1) : 0, 0, uint8_t(p.shift), 0, 0};
    int16_t* end = records_ = static_cast<int16_t*>(layer.scratch());
    for (int left = p.block_columns; left > 0; --left) {
      *reinterpret_cast<Header*>(end) = header;
      end += p.record_bytes() / 2;
      end[-1] = end[-2] = end[-3] = 0;
    }
    strip_.residual = nullptr;
    strip_.x = end;
    strip_.expanded = nullptr;
    strip_.record_bytes = p.record_bytes();
    strip_.depth = strip_.x_step = p.padded_depth();
    strip_.pitch = p.columns;
    strip_.low = p.low;
    strip_.high = p.high;
    strip_.loop = wide;
    strip_.y_type = strip_.residual_type = y.type;
    multiply_ = multiplier_for(strip_, in_assembly);
  }

  // The two start at these elements. Their product follows the last one.
  void multiply(int first_a, int first_b) {
    const Product& p = p_;
    const int y_bytes = by_width(strip_.y_type, 1, 2);
    for (int column = 0; column < p.columns; column += p.block_columns) {
      const int columns = smaller(p.block_columns, p.columns - column);
      stage_columns_(p, b_, first_b + column, columns, records_ + sizeof(Header) / 2);
      for (int row = 0; row < p.rows; row += p.block_rows) {
        layer_.keep_alive();
        strip_.pixels = smaller(p.block_rows, p.rows - row);
        if (column == 0 || p.block_rows < p.rows) {  // or else they are all still there
          stage_rows_(p, a_, first_a + row * p.depth, strip_.pixels, strip_.x);
        }
        strip_.records = reinterpret_cast<const uint8_t*>(records_);
        strip_.y = y_ + (row * p.columns + column) * y_bytes;
        strip_.channels = columns;
        multiply_(&strip_);
      }
    }
    y_ += p.rows * p.columns * y_bytes;
  }

 private:
  using Stager = void(const Product& p, const void* matrix, int first, int count, int16_t* to);

  const Layer& layer_;
  const Product& p_;
  const void *a_, *b_;
  uint8_t* y_;
  int16_t* records_;
  Stager *stage_rows_, *stage_columns_;
  Multiplier* multiply_;
  Strip strip_;
};

// Two rows and columns of three rounds take every branch of a routine.
void try_corner(const Layer& layer, Product p) {
  p.rows = p.block_rows = smaller(p.block_rows, 2);
  p.columns = p.block_columns = smaller(p.block_columns, 2);
  p.depth = smaller(p.depth, 12);
  const int variant =
      variant_of(0, {layer.output().type == Type::int16, p.depth > 8, p.rows > 1, p.columns > 1});
  if (!may_use_assembly(layer, trust) || trust.has_tried(variant)) return;

  const Corner corner = {{p.rows * p.depth * size_of(layer.input(0).type),
                          p.depth * p.columns * size_of(layer.input(1).type)},
                         p.rows * p.columns * size_of(layer.output().type)};
  const auto both_ways = [&](bool in_assembly) { Blocks(layer, p, in_assembly).multiply(0, 0); };
  trust.record(variant, equals_twin(layer, corner, both_ways));
}

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(2, 1, 0, sizeof(Params)));
  const Params& p = layer.params<Params>();
  EDGEDL_TRY(check_pairs(layer, p.stack, p.rows, p.depth, p.columns));
  EDGEDL_REQUIRE(p.block_rows > 0 && p.block_rows <= p.rows);
  EDGEDL_REQUIRE(p.block_columns > 0 && p.block_columns <= p.columns);
  EDGEDL_REQUIRE(p.shift >= 0 && p.shift <= longest_shift);
  const uint64_t staged = uint64_t(p.block_rows) * p.padded_depth() + read_ahead;
  EDGEDL_REQUIRE(layer.scratch_bytes() >=
                 uint64_t(p.block_columns) * p.record_bytes() + staged * sizeof(int16_t));
  try_corner(layer, p);
  return nullptr;
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const Walk::Axis& pairs = p.stack.row();
  Blocks blocks(layer, p, may_use_assembly(layer, trust));
  p.stack.for_each_row([&](int first_a, int first_b) {
    for (int pair = 0; pair < pairs.size; ++pair) {
      blocks.multiply(first_a + pair * pairs.strides[0], first_b + pair * pairs.strides[1]);
    }
  });
  return nullptr;
}

}  // namespace
}  // namespace mac16

extern const Kernel mac16_matmul_kernel = {mac16::check, mac16::run};

}  // namespace detail
}  // namespace edgedl
