#include "runner.hpp"

#include "edgedl/checks.hpp"
#include "edgedl/detail/crc32.hpp"
#include "edgedl/twins.hpp"

namespace edgedl::app {
namespace {

using detail::message;

// The arena starts out as this, so that a kernel that counts on zeros is found out. The guard
// behind it must stay so.
constexpr uint8_t filler = 0xa5;
constexpr size_t guard_bytes = 16;
constexpr size_t max_bytes = size_t{1} << 30;
constexpr const char* not_loaded = "no model is loaded";

void describe(const View& view, Writer& reply) {
  reply.byte(static_cast<uint8_t>(view.type)).integer(view.exponent).shape(view.shape, view.rank);
}

}  // namespace

Runner::Block::Block(Port& owner, const char* kind, size_t bytes, bool outside)
    : port(owner),
      data(static_cast<uint8_t*>(outside ? owner.allocate_outside(bytes) : owner.allocate(bytes))),
      tracked(kind, Type::uint8, data ? bytes : 0) {}

Runner::Block::~Block() {
  if (data) port.release(data);
}

void Runner::unload() {
  model_.reset();
  outside_.reset();
  arena_.reset();
  image_copy_.reset();
  image_ = {};
}

const char* Runner::allocate(std::optional<Block>& block, const char* kind, size_t bytes,
                             bool outside) {
  if (block.emplace(port_, kind, bytes, outside).data) {
    std::memset(block->data, filler, bytes);
    return nullptr;
  }
  const size_t available = port_.free_bytes();
  unload();
  return message("out of memory: the % needs % bytes, and % are free", {kind, bytes, available});
}

const char* Runner::allocate_arena(size_t bytes) {
  if (bytes > max_bytes) return malformed;
  arena_bytes_ = bytes;
  return allocate(arena_, "arena", bytes + guard_bytes);
}

const char* Runner::begin_upload(size_t image_bytes, size_t arena_bytes, Destination* destination) {
  unload();
  if (image_bytes == 0 || image_bytes > max_bytes) return malformed;
  EDGEDL_TRY(allocate_arena(arena_bytes));
  const uint8_t* flash = port_.erase_flash(image_bytes);
  if (!flash) EDGEDL_TRY(allocate(image_copy_, "image", image_bytes));
  image_ = {flash ? flash : image_copy_->data, image_bytes};
  *destination =
      flash ? Destination(port_, image_bytes) : Destination(image_copy_->data, image_bytes);
  return nullptr;
}

const char* Runner::load(bool embedded, Writer& reply) {
  const Identity identity = port_.identity();
  if (embedded) {
    unload();
    if (!identity.embedded_image) return "this firmware has no embedded model";
    const Bytes image{identity.embedded_image, identity.embedded_image_bytes};
    EDGEDL_TRY(allocate_arena(Model::arena_bytes(image.data, image.size)));
    image_ = image;
  }
  if (!image_.data) return "no image was uploaded";
  const size_t psram_bytes = Model::psram_bytes(image_.data, image_.size);
  const size_t frame_bytes = Model::frame_bytes(image_.data, image_.size);
  if (psram_bytes > max_bytes || frame_bytes > max_bytes) return malformed;
  if (psram_bytes + frame_bytes) {
    EDGEDL_TRY(
        allocate(outside_, psram_bytes ? "PSRAM block" : "frame", psram_bytes + frame_bytes, true));
  }
  uint8_t* const outside = outside_ ? outside_->data : nullptr;
  model_.emplace().set_plugins(identity.plugins);
  model_->set_second_core(port_.second_core());
  const Status status =
      model_->load(image_.data, image_.size, arena_->data, arena_bytes_, outside, psram_bytes);
  if (stopwatch_.shows_life()) model_->set_hook(Stopwatch::show_life, &stopwatch_);
  if (const char* problem = explain(status)) {
    unload();
    return problem;
  }
  if (frame_bytes) EDGEDL_TRY(model_->set_frame(outside + psram_bytes, frame_bytes).message);
  reply.byte(image_copy_.has_value()).count(model_->output_count());
  for (int index = 0; replaced_kernel(index); ++index) reply.text(replaced_kernel(index));
  reply.text("");
  for (int index = 0; index < model_->input_count(); ++index) describe(model_->input(index), reply);
  return nullptr;
}

const char* Runner::explain(Status status) const {
  if (!status.ok()) {
    char cause[160] = {};  // the original may lie in the arena, or in message()'s own buffer
    detail::Text(cause, sizeof cause - 1) << status.message;
    return status.layer < 0 ? message("%", {cause}) : message("layer %: %", {status.layer, cause});
  }
  for (size_t i = 0; i < guard_bytes; ++i) {
    if (arena_->data[arena_bytes_ + i] != filler) return "a kernel wrote past the arena's end";
  }
  return nullptr;
}

const char* Runner::open_input(int index, Destination* destination) {
  if (!model_) return not_loaded;
  const int inputs = model_->input_count();
  const View input = index < inputs ? model_->input(index) : model_->state(index - inputs);
  if (!input.data) return message("the model has no input %", {index});
  *destination = {static_cast<uint8_t*>(input.data), input.bytes()};
  return nullptr;
}

template <typename Work>
uint64_t Runner::measure(Work work) {
  port_.watch(arena_->data, arena_bytes_);
  const uint64_t cost = stopwatch_.measure(work);
  port_.watch(nullptr, 0);
  return cost;
}

const char* Runner::run(Writer& reply) {
  if (!model_) return not_loaded;
  Status status{};
  stopwatch_.begin_command();
  reply.count(measure([&] { status = model_->run(); }));
  return explain(status);
}

const char* Runner::step(int count, Writer& reply) {
  if (!model_) return not_loaded;
  if (count > model_->layer_count()) return message("the model has no layer %", {count - 1});
  stopwatch_.begin_command();
  for (int layer = 0; layer < count; ++layer) {
    Status status{};
    reply.count(measure([&] { status = model_->run_layer(layer); }));
    EDGEDL_TRY(explain(status));
    int outputs = 0;
    while (model_->layer_output(layer, outputs).data) ++outputs;
    reply.count(outputs);
    for (int index = 0; index < outputs; ++index) {
      const View output = model_->layer_output(layer, index);
      reply.raw(detail::crc32(output.data, output.bytes()));
    }
  }
  return nullptr;
}

const char* Runner::fetch(int layer, int index, Writer& reply) {
  if (!model_) return not_loaded;
  const int outputs = model_->output_count();
  const View view = layer >= 0        ? model_->layer_output(layer, index)
                    : index < outputs ? model_->output(index)
                                      : model_->state(index - outputs);
  if (!view.data) return message("there is no output %", {index});
  describe(view, reply);
  reply.attach({static_cast<const uint8_t*>(view.data), view.bytes()});
  return nullptr;
}

}  // namespace edgedl::app
