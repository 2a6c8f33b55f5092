#include "edgedl/model.hpp"

#include "kernel.hpp"

namespace edgedl {
namespace {

constexpr Status fine = {nullptr, -1};
constexpr Status not_loaded = {"no model is loaded", -1};

bool in_range(int index, int count) { return unsigned(index) < unsigned(count); }

uint8_t* bytes_at(const void* address) { return static_cast<uint8_t*>(const_cast<void*>(address)); }

size_t size_in(const void* image, size_t image_bytes, uint32_t detail::ImageHeader::* size) {
  if (detail::check_header(image, image_bytes)) return 0;
  return static_cast<const detail::ImageHeader*>(image)->*size;
}

struct Half {
  detail::Layer layer;
  const char* problem;

  static void run(void* context) {
    Half& half = *static_cast<Half*>(context);
    half.problem = detail::find_kernel(half.layer.record.kernel)->run(half.layer);
  }
};

}  // namespace

size_t Model::arena_bytes(const void* image, size_t image_bytes) {
  return size_in(image, image_bytes, &detail::ImageHeader::arena_bytes);
}

size_t Model::psram_bytes(const void* image, size_t image_bytes) {
  return size_in(image, image_bytes, &detail::ImageHeader::psram_bytes);
}

size_t Model::frame_bytes(const void* image, size_t image_bytes) {
  return size_in(image, image_bytes, &detail::ImageHeader::frame_bytes);
}

Status Model::load(const void* image, size_t image_bytes, void* arena, size_t arena_bytes,
                   void* psram, size_t psram_bytes) {
  image_ = nullptr;
  if (const char* problem = detail::check_header(image, image_bytes)) return {problem, -1};
  const auto* header = static_cast<const detail::ImageHeader*>(image);
  if (const char* problem = detail::check_body(*header)) return {problem, -1};
  if (!arena || arena_bytes < header->arena_bytes) return {"the arena is too small", -1};
  if ((psram ? psram_bytes : 0) < header->psram_bytes) return {"the PSRAM block is too small", -1};
  if (!detail::is_aligned(arena) || !detail::is_aligned(psram))
    return {"the arena must start at a multiple of 16 bytes", -1};
  image_ = header;
  context_ = {{bytes_at(arena), bytes_at(psram), bytes_at(image) + header->constants, nullptr},
              0,
              context_.hook,
              context_.hook_context,
              context_.plugins};
  for (int index = 0; index < layer_count(); ++index) {
    const detail::Layer layer = layer_at(index);
    const detail::Kernel* kernel = detail::find_kernel(layer.record.kernel);
    if (const char* problem = kernel ? kernel->check(layer) : "this build lacks the kernel") {
      image_ = nullptr;
      return {problem, index};
    }
  }
  reset();
  return fine;
}

void Model::reset() {
  for (int index = 0; index < state_count(); ++index) {
    const View current = state(index);
    const View initial = image_->view(image_->states, 2 * index + 1, context_);
    std::memset(current.data, 0, current.bytes());
    std::memcpy(current.data, initial.data, initial.bytes());
  }
}

Status Model::run() {
  Status status = image_ ? fine : not_loaded;
  for (int index = 0; index < layer_count() && status.ok(); ++index) {
    const bool is_half =
        second_core_ && index + 1 < layer_count() && layer_at(index + 1).record.is_second;
    status = is_half ? run_with_next(index++) : run_layer(index);
  }
  return status;
}

// The hook is not called from the second core, and the step that it sees does not change.
Status Model::run_with_next(int index) {
  detail::Context context = context_;
  context.hook = nullptr;
  const detail::Layer next = layer_at(index + 1);
  Half second = {{*image_, next.record, context, next.operands}, nullptr};
  second_core_->start(Half::run, &second);
  const Status status = run_layer(index);
  second_core_->wait();
  return status.ok() && second.problem ? Status{second.problem, index + 1} : status;
}

Status Model::run_layer(int index) {
  if (!in_range(index, layer_count())) return image_ ? Status{"no such layer", index} : not_loaded;
  if (image_->frame_bytes && !context_.places[detail::in_frame])
    return {"the model has no frame: call set_frame()", -1};
  if (index == 0) ++context_.step;
  const detail::Layer layer = layer_at(index);
  layer.keep_alive();
  const char* problem = detail::find_kernel(layer.record.kernel)->run(layer);
  return problem ? Status{problem, index} : fine;
}

Status Model::set_frame(const void* frame, size_t bytes) {
  const bool fits = image_ && frame && bytes == image_->frame_bytes;
  context_.places[detail::in_frame] = fits ? bytes_at(frame) : nullptr;
  if (fits) return fine;
  return image_ ? Status{"the frame is missing, or not of the model's size and format", -1}
                : not_loaded;
}

void Model::set_hook(Hook hook, void* context) {
  context_.hook = hook;
  context_.hook_context = context;
}

int Model::input_count() const { return image_ ? image_->inputs.count : 0; }
int Model::output_count() const { return image_ ? image_->outputs.count : 0; }
int Model::state_count() const { return image_ ? image_->states.count / 2 : 0; }
int Model::layer_count() const { return image_ ? image_->layers.count : 0; }

View Model::input(int index) const {
  return in_range(index, input_count()) ? image_->view(image_->inputs, index, context_) : View{};
}

View Model::output(int index) const {
  return in_range(index, output_count()) ? image_->view(image_->outputs, index, context_) : View{};
}

View Model::state(int index) const {
  const bool exists = in_range(index, state_count());
  return exists ? image_->view(image_->states, 2 * index, context_) : View{};
}

View Model::layer_output(int layer, int index) const {
  const bool exists =
      in_range(layer, layer_count()) && in_range(index, layer_at(layer).output_count());
  return exists ? layer_at(layer).output(index) : View{};
}

detail::Layer Model::layer_at(int index) const {
  const auto& record = image_->items<detail::LayerRecord>(image_->layers)[index];
  return {*image_, record, context_, image_->items<uint32_t>(record.operands)};
}

}  // namespace edgedl
