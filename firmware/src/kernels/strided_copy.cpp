// Transposes and slices: fills the output in order, from a walk through the input.
#include "bytes.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {
namespace {

struct Params {
  int32_t first;
  Walk walk;
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Params)) && keeps_type(layer));
  const Params& p = layer.params<Params>();
  EDGEDL_REQUIRE(p.walk.size() == layer.output().size);
  EDGEDL_REQUIRE(p.walk.stays_within(0, p.first, layer.input().size));
  EDGEDL_REQUIRE(p.walk.stays_within(1, 0, 1));
  return nullptr;
}

template <typename T>
void copy_rows(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const T* const x = static_cast<const T*>(layer.input().data) + p.first;
  T* const y = static_cast<T*>(layer.output().data);
  for_each_piece(layer, p.walk, [=](const Piece piece) {
    const int count = piece.row.size, stride = piece.row.strides[0];
    const T* from = x + piece.a;
    T* to = y + piece.y;
    for (int rows = piece.rows.size; rows != 0; --rows) {
      if (stride == 1) {
        copy_run(from, to, count);
      } else {
        for (int i = 0; i < count; ++i) to[i] = from[i * stride];
      }
      from += piece.rows.strides[0];
      to += count;
    }
  });
}

const char* run(const Layer& layer) {
  by_size(layer.output().type, copy_rows<uint8_t>, copy_rows<uint16_t>, copy_rows<uint32_t>)(layer);
  return nullptr;
}

}  // namespace

extern const Kernel strided_copy_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
