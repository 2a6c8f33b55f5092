// Convolutions, dense layers and pools on the ESP32-S3. They go down the output in bands of rows.
// A band's inputs are staged in the scratch, between their padding, and a loop sweeps over them.
#include "pie_sweep.hpp"
#include "pie_trial.hpp"

namespace edgedl {
namespace detail {
namespace pie {

using Sweeper = void(const Sweep* sweep);
extern "C" Sweeper PIE_SYMBOL(narrow_run), PIE_SYMBOL(narrow_runs), PIE_SYMBOL(narrow_carried),
    PIE_SYMBOL(narrow_gather_4), PIE_SYMBOL(narrow_gather_10), PIE_SYMBOL(narrow_gather_16),
    PIE_SYMBOL(wide_runs), PIE_SYMBOL(wide_packed), PIE_SYMBOL(wide_gather_4),
    PIE_SYMBOL(wide_gather_8), PIE_SYMBOL(narrow_depthwise), PIE_SYMBOL(narrow_depthwise_3x3),
    PIE_SYMBOL(wide_depthwise), PIE_SYMBOL(wide_depthwise_3x3), PIE_SYMBOL(narrow_highest),
    PIE_SYMBOL(wide_highest);

namespace {

struct Params {
  int32_t loop;
  Shape shape;
  int32_t batch, height, out_height;
  int32_t band;           // output rows at a time
  int32_t skip, pad_top;  // in input rows, of which only one in `skip` is staged
  int32_t stride, reach;  // in staged rows: from one window to the next, and of one window
  int32_t input_row_bytes, row_bytes;
  int32_t row_runs;                // in which a row is copied: 1, or one for each pixel
  int32_t margin, origin;          // bytes before a staged row's first pixel, and its first window
  int32_t spilled_at, spilled;     // the padding that the copy of a row runs over
  int32_t pads_sides;              // the rows are blanked first
  int32_t pixel_bytes;             // of the output, which is staged if that is less than y_step
  int32_t residual_at, output_at;  // in the scratch
  Copy input, blank, residual;
};

// `blank` is a staged row of padding, or one vector of it.
enum Constant { records, runs, vectors, blank, constant_count };

struct Family {
  const Loop* loops;
  int loop_count;
  Trust trust;
};

Sweep sweep_of(const Layer& layer, const Params& p) {
  const View table = layer.constant(runs);
  uint8_t* scratch = static_cast<uint8_t*>(layer.scratch());
  return {p.shape,
          p.band,
          int32_t(table.bytes() / sizeof(Run)) - 1,
          bytes_of(layer.constant(records)),
          static_cast<const Run*>(table.data),
          static_cast<const Vectors*>(layer.constant(vectors).data),
          scratch + p.origin,
          scratch + p.output_at,
          scratch + p.residual_at};
}

int staged_rows(const Params& p, int rows) { return (rows - 1) * p.stride + p.reach; }

class Stage {
 public:
  Stage(const Layer& layer, const Params& p, Engine engine)
      : p_(p), engine_(engine), rows_(static_cast<uint8_t*>(layer.scratch())) {
    const View x = layer.input(), padding = layer.constant(blank);
    x_ = bytes_of(x), x_last_ = last_of(x);
    blank_ = bytes_of(padding), blank_last_ = last_of(padding);
    if (p.pads_sides) blank_rows(0, staged_rows(p, p.band));
  }

  // Stages `count` rows of an image, from the input row `top` on.
  void fill(int image, int top, int count) const {
    int first = 0, end = count;
    while (first < count && top + first * p_.skip < 0) ++first;
    while (end > first && top + (end - 1) * p_.skip >= p_.height) --end;
    if (first > 0) blank_rows(0, first);
    if (end < count) blank_rows(end, count);
    if (first == end) return;

    const uint8_t* source = x_ + (image * p_.height + top + first * p_.skip) * p_.input_row_bytes;
    uint8_t* row = rows_ + first * p_.row_bytes;
    if (p_.row_runs == 1) p_.input(engine_, row + p_.margin, source, end - first, x_last_);
    if (p_.row_runs == 1 && !p_.spilled) return;
    for (int index = 0; index < end - first; ++index, row += p_.row_bytes) {
      if (p_.row_runs > 1) {
        const uint8_t* pixels = source + index * p_.skip * p_.input_row_bytes;
        p_.input(engine_, row + p_.margin, pixels, p_.row_runs, x_last_);
      }
      for (int at = p_.spilled_at; at < p_.spilled_at + p_.spilled; ++at) row[at] = blank_[at];
    }
  }

 private:
  void blank_rows(int first, int end) const {
    p_.blank(engine_, rows_ + first * p_.row_bytes, blank_, end - first, blank_last_);
  }

  const Params& p_;
  const Engine engine_;
  uint8_t* const rows_;
  const uint8_t *x_, *x_last_, *blank_, *blank_last_;
};

void compute(const Layer& layer, const Params& p, const Loop& loop, Engine engine) {
  const Stage stage(layer, p, engine);
  Sweep sweep = sweep_of(layer, p);
  uint8_t *const scratch = static_cast<uint8_t*>(layer.scratch()), *y = bytes_of(layer.output());
  const uint8_t *residual = nullptr, *residual_last = nullptr;
  if (p.shape.terms) {
    const View view = layer.input(1);
    residual = bytes_of(view), residual_last = last_of(view);
  }
  const bool is_direct = p.pixel_bytes == p.shape.y_step, is_column = p.shape.columns == 1;
  if (is_column) sweep.rows = 1, sweep.shape.column_step = p.shape.row_step;

  for (int image = 0; image < p.batch; ++image) {
    for (int row = 0; row < p.out_height; row += p.band) {
      layer.keep_alive();
      const int rows = smaller(p.band, p.out_height - row), pixels = rows * p.shape.columns;
      stage.fill(image, row * p.stride * p.skip - p.pad_top, staged_rows(p, rows));
      if (residual) {
        p.residual(engine, scratch + p.residual_at, residual, pixels, residual_last);
        residual += pixels * p.residual.source_step;
      }
      (is_column ? sweep.shape.columns : sweep.rows) = rows;
      if (is_direct) sweep.y = y;
      engine == Engine::twins ? sweep_twin(loop, sweep) : loop.routine(&sweep);
      if (!is_direct) compact(y, sweep.y, pixels, p.pixel_bytes, p.shape.y_step);
      y += pixels * p.pixel_bytes;
    }
  }
}

// Whether three moderate factors multiply to no more than `limit`, which is below 2^32.
bool is_within(int64_t a, int64_t b, int64_t c, int64_t limit) {
  return a * b <= limit && a * b * c <= limit;
}

const char* check_stage(const Layer& layer, const Params& p) {
  const int64_t room = layer.scratch_bytes(), blank_bytes = layer.constant(blank).bytes();
  EDGEDL_REQUIRE(p.height > 0 && p.skip > 0 && p.stride > 0 && p.reach > 0 && p.row_bytes > 0);
  EDGEDL_REQUIRE(is_within(p.batch, p.height, p.input_row_bytes, layer.input().bytes()));
  EDGEDL_REQUIRE(is_within(p.out_height, p.stride, p.skip, 1 << 29));
  EDGEDL_REQUIRE(is_within(p.reach, p.skip, 1, 1 << 29));
  const int rows = staged_rows(p, p.band);
  EDGEDL_REQUIRE(is_within(rows, p.row_bytes, 1, room) && p.margin % vector_bytes == 0);
  EDGEDL_REQUIRE(p.input.fits(p.row_runs, p.input_row_bytes, p.row_bytes - p.margin));
  EDGEDL_REQUIRE(p.row_runs > 1 || (p.input.target_step == p.row_bytes &&
                                    p.input.source_step == int64_t{p.skip} * p.input_row_bytes));
  EDGEDL_REQUIRE(p.blank.fits(1, blank_bytes, p.row_bytes));
  EDGEDL_REQUIRE(p.blank.source_step == 0 && p.blank.target_step == p.row_bytes);
  const int spilled_end = p.spilled_at + p.spilled;
  EDGEDL_REQUIRE(!p.spilled || (spilled_end <= blank_bytes && spilled_end <= p.row_bytes));
  return nullptr;
}

const char* check_sweep(const Layer& layer, const Params& p, const Loop& loop) {
  const Shape& shape = p.shape;
  const int64_t room = layer.scratch_bytes(), out_bytes = layer.output().bytes();
  EDGEDL_REQUIRE(layer.constant(vectors).bytes() == sizeof(Vectors));
  const int64_t reach = reach_of(loop, sweep_of(layer, p), layer.constant(records).bytes());
  EDGEDL_REQUIRE(reach > 0 && p.origin + reach <= room - room % vector_bytes);
  EDGEDL_REQUIRE(p.origin % (loop.kind == Kind::gather ? loop.lane_bytes : vector_bytes) == 0);

  const int64_t lane_bytes = int64_t{shape.blocks} * vector_bytes;
  EDGEDL_REQUIRE(shape.y_step * loop.lane_bytes >> shape.wide_output == lane_bytes);
  EDGEDL_REQUIRE(shape.y_step % 8 == 0 && p.pixel_bytes > 0 && p.pixel_bytes <= shape.y_step);
  EDGEDL_REQUIRE(is_within(p.batch, p.out_height, shape.columns, out_bytes / p.pixel_bytes));
  EDGEDL_REQUIRE((p.output_at | p.residual_at) % vector_bytes == 0 && p.output_at <= room);
  const int pixels = p.band * shape.columns;
  EDGEDL_REQUIRE(p.pixel_bytes == shape.y_step ||
                 is_within(pixels, shape.y_step, 1, room - p.output_at));
  EDGEDL_REQUIRE(p.residual_at <= room);
  if (!shape.terms) return nullptr;
  const int all_pixels = p.batch * p.out_height * shape.columns;
  EDGEDL_REQUIRE(p.residual.fits(all_pixels, layer.input(1).bytes(), INT64_MAX));
  EDGEDL_REQUIRE(p.residual.advance && p.residual.target_step == lane_bytes);
  EDGEDL_REQUIRE(p.residual.vectors == shape.blocks && pixels * lane_bytes <= room - p.residual_at);
  return nullptr;
}

// Two rows, columns and blocks take every branch of a loop. The twin is slow, so a layer with many
// weights gets fewer, and leaves the whole trial to any smaller one.
void try_corner(const Layer& layer, const Params& whole, Family& family) {
  Params p = whole;
  p.batch = 1;
  const int block_bytes = layer.constant(records).bytes() / p.shape.blocks;
  p.shape.blocks = smaller(p.shape.blocks, block_bytes > 2048 ? 1 : 2);
  p.band = p.out_height = smaller(p.band, block_bytes > 4096 ? 1 : 2);
  p.shape.columns = smaller(p.shape.columns, block_bytes > 8192 ? 1 : 2);
  const int kept = p.shape.column_step / 4 + 4;  // vectors of a row: four windows' worth
  if (p.row_runs == 1 && p.shape.column_step && kept < p.input_row_bytes / vector_bytes) {
    p.input_row_bytes = kept * vector_bytes + p.input_row_bytes % vector_bytes;
    p.input.source_step = p.skip * p.input_row_bytes;
    p.input.vectors = smaller(p.input.vectors, kept);
  }
  const int pixels = p.band * p.shape.columns;
  const int variant =
      variant_of(p.loop, {p.shape.terms > 0, p.shape.wide_output > 0, p.input.widens > 0,
                          (p.input.source_step | p.input_row_bytes) % vector_bytes > 0,
                          pixels * p.shape.blocks == 8});
  const int rows = smaller(staged_rows(p, p.band) * p.skip, p.height);
  const Corner corner = {
      {size_t(rows * p.input_row_bytes), size_t(pixels * p.residual.source_step)},
      size_t(pixels * p.pixel_bytes)};
  try_against_twin(layer, family.trust, variant, corner,
                   [&](Engine engine) { compute(layer, p, family.loops[p.loop], engine); });
}

const char* check(const Layer& layer, Family& family) {
  const int inputs = clamp(layer.input_count(), 1, 2);
  EDGEDL_REQUIRE(layer.takes(inputs, 1, constant_count, sizeof(Params)));
  const Params& p = layer.params<Params>();
  EDGEDL_REQUIRE(are_moderate(p) && p.loop < family.loop_count);
  EDGEDL_REQUIRE(p.batch > 0 && p.band > 0 && p.band <= p.out_height);
  EDGEDL_REQUIRE(p.shape.blocks > 0 && p.shape.columns > 0 && (p.shape.terms > 0) == inputs - 1);
  EDGEDL_TRY(check_stage(layer, p));
  EDGEDL_TRY(check_sweep(layer, p, family.loops[p.loop]));
  try_corner(layer, p, family);
  return nullptr;
}

template <Family& family>
struct KernelOf {
  static const char* check(const Layer& layer) { return pie::check(layer, family); }

  static const char* run(const Layer& layer) {
    const Params& p = layer.params<Params>();
    compute(layer, p, family.loops[p.loop], engine_for(family.trust));
    return nullptr;
  }
};

// In the order of LOOPS in edgedl/compiler/kernels/esp32s3/loops.py.
const Loop conv_loops[] = {{Kind::run, 1, 16, PIE_ROUTINE(narrow_run)},
                           {Kind::runs, 1, 16, PIE_ROUTINE(narrow_runs)},
                           {Kind::carried, 1, 16, PIE_ROUTINE(narrow_carried)},
                           {Kind::gather, 1, 4, PIE_ROUTINE(narrow_gather_4)},
                           {Kind::gather, 1, 10, PIE_ROUTINE(narrow_gather_10)},
                           {Kind::gather, 1, 16, PIE_ROUTINE(narrow_gather_16)},
                           {Kind::runs, 2, 8, PIE_ROUTINE(wide_runs)},
                           {Kind::packed, 2, 8, PIE_ROUTINE(wide_packed)},
                           {Kind::gather, 2, 4, PIE_ROUTINE(wide_gather_4)},
                           {Kind::gather, 2, 8, PIE_ROUTINE(wide_gather_8)}};
const Loop depthwise_loops[] = {{Kind::depthwise, 1, 0, PIE_ROUTINE(narrow_depthwise)},
                                {Kind::depthwise_3x3, 1, 0, PIE_ROUTINE(narrow_depthwise_3x3)},
                                {Kind::depthwise, 2, 0, PIE_ROUTINE(wide_depthwise)},
                                {Kind::depthwise_3x3, 2, 0, PIE_ROUTINE(wide_depthwise_3x3)}};
const Loop max_pool_loops[] = {{Kind::highest, 1, 0, PIE_ROUTINE(narrow_highest)},
                               {Kind::highest, 2, 0, PIE_ROUTINE(wide_highest)}};

template <int count>
constexpr Family family_of(const char* kernel, const Loop (&loops)[count]) {
  static_assert(count << 5 <= Trust::variants, "each loop has five traits in try_corner");
  return {loops, count, Trust(kernel)};
}

Family conv = family_of("pie_conv", conv_loops);
Family depthwise = family_of("pie_depthwise", depthwise_loops);
Family max_pool = family_of("pie_max_pool", max_pool_loops);

template <Family& family>
constexpr Kernel kernel_of() {
  return {KernelOf<family>::check, KernelOf<family>::run};
}

}  // namespace
}  // namespace pie

extern const Kernel pie_conv_kernel = pie::kernel_of<pie::conv>();
extern const Kernel pie_depthwise_kernel = pie::kernel_of<pie::depthwise>();
extern const Kernel pie_max_pool_kernel = pie::kernel_of<pie::max_pool>();

}  // namespace detail
}  // namespace edgedl
