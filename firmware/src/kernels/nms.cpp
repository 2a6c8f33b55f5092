// Non-maximum suppression. The scratch lists the boxes of one class that are still in the running.
#include "kernel.hpp"

namespace edgedl {
namespace detail {
namespace {

constexpr int32_t iou_one = 1 << 16;

struct Params {
  int32_t iou;
  int32_t above;  // a stored score
  int32_t per_class;
  int32_t by_score;  // else the rows go class by class
  int32_t centres;
};

struct Row {
  int32_t sample, kind, box;
};

// A box's extent along one axis.
struct Extent {
  int32_t low, high;

  // From a centre and a size, the ends are doubled, which keeps them whole.
  static Extent of(const View& boxes, int first, bool centres) {
    const int32_t a = load(boxes, first), b = load(boxes, first + 2);
    const int32_t one = centres ? 2 * a - b : a, other = centres ? 2 * a + b : b;
    return one < other ? Extent{one, other} : Extent{other, one};
  }

  int32_t shared_with(Extent other) const {
    return clamp(other.high, low, high) - clamp(other.low, low, high);
  }
};

struct Box {
  Extent x, y;

  Box(const View& boxes, int index, bool centres)
      : x(Extent::of(boxes, 4 * index, centres)), y(Extent::of(boxes, 4 * index + 1, centres)) {}

  int64_t area() const { return int64_t{x.high - x.low} * (y.high - y.low); }

  bool overlaps(const Box& other, int32_t iou) const {
    const int64_t common = int64_t{x.shared_with(other.x)} * y.shared_with(other.y);
    return common && common * iou_one > iou * (area() + other.area() - common);
  }
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(2, 1, 0, sizeof(Params)) || layer.takes(3, 1, 0, sizeof(Params)));
  const View boxes = layer.input(0), scores = layer.input(1), rows = layer.output();
  const int count = boxes.size / 4;
  EDGEDL_REQUIRE(is_quantized(boxes.type) && is_quantized(scores.type));
  EDGEDL_REQUIRE(count > 0 && count <= 1 << 16 && scores.size % count == 0);
  EDGEDL_REQUIRE(layer.scratch_bytes() >= count * sizeof(uint16_t));
  EDGEDL_REQUIRE(rows.type == Type::int32 && rows.size % 3 == 0);
  EDGEDL_REQUIRE(uint32_t(layer.params<Params>().iou) <= uint32_t(iou_one));
  const View groups = layer.input(layer.input_count() - 1);
  EDGEDL_REQUIRE(layer.input_count() == 2 || (groups.type == Type::int32 && groups.size == count));
  return nullptr;
}

const char* run(const Layer& layer) {
  const Params p = layer.params<Params>();
  const View boxes = layer.input(0), scores = layer.input(1);
  const int32_t* groups = layer.input_count() == 3 ? layer.input(2).as<int32_t>() : nullptr;
  const int count = boxes.size / 4, room = layer.output().size / 3;
  Row* rows = static_cast<Row*>(layer.output().data);
  uint16_t* live = static_cast<uint16_t*>(layer.scratch());
  const auto score = [&](int kind, int box) { return load(scores, kind * count + box); };
  int filled = 0;

  // False if it is too weak for a row, as all later ones of its class will be.
  const auto keep = [&](int kind, int box) -> bool {
    int place = filled;
    for (; p.by_score && place > 0; --place) {
      const Row before = rows[place - 1];
      if (score(before.kind, before.box) >= score(kind, box)) break;
      if (place < room) rows[place] = before;
    }
    if (place == room) return false;
    rows[place] = {0, kind, box};
    filled += filled < room;
    return true;
  };

  for (int kind = 0; kind < scores.size / count; ++kind) {
    int left = 0;
    for (int box = 0; box < count; ++box) {
      if (score(kind, box) > p.above) live[left++] = static_cast<uint16_t>(box);
    }
    for (int kept = 0; left > 0 && kept < p.per_class; ++kept) {
      int best = live[0];
      for (int i = 1; i < left; ++i) {
        if (score(kind, live[i]) > score(kind, best)) best = live[i];
      }
      if (!keep(kind, best)) break;
      const Box winner(boxes, best, p.centres);
      const int rivals = left;
      left = 0;
      for (int i = 0; i < rivals; ++i) {
        const uint16_t box = live[i];
        const bool meets = !groups || groups[box] == groups[best];
        const bool loses = meets && winner.overlaps(Box(boxes, box, p.centres), p.iou);
        if (box != best && !loses) live[left++] = box;
      }
      layer.keep_alive();
    }
    layer.keep_alive();
  }
  for (; filled < room; ++filled) rows[filled] = {-1, -1, -1};
  return nullptr;
}

}  // namespace

extern const Kernel nms_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
