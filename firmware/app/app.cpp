#include "app.hpp"

#include <new>
#include <utility>

#include "call.hpp"
#include "edgedl/checks.hpp"
#include "edgedl/detail/crc32.hpp"
#include "plugin_call.hpp"
#include "plugin_operator.hpp"
#include "runtime_id.hpp"

namespace edgedl::app {
namespace {

constexpr size_t spare_bytes = 8192;

}  // namespace

// For one command, points the library's handlers and its tracker, which are global, at one app.
class App::Redirection {
 public:
  static inline Redirection* current = nullptr;

  // Without a reply, printed text is dropped.
  Redirection(App& target, Writer* reply) : app(target), reply_(reply) {
    current = this;
    app.failure_[0] = '\0';
    Tracker::active() = &app.tracker_;
  }

  ~Redirection() {
    Tracker::active() = tracker_;
    set_text_sink(sink_);
    set_failure_handler(handler_);
    current = nullptr;
  }

  App& app;

 private:
  static void print(const char* text, size_t size) {
    if (current->reply_) current->reply_->bytes(text, size);
  }

  static void fail(const char* message) {
    auto& failure = current->app.failure_;
    if (!*failure) failure[(detail::Text(failure, sizeof failure - 1) << message).size()] = '\0';
  }

  Writer* const reply_;
  Tracker* const tracker_ = Tracker::active();
  const TextSink sink_ = set_text_sink(print);
  const FailureHandler handler_ = set_failure_handler(fail);
};

App::~App() {
  if (spare_) port_.release(spare_);
}

void App::give_up_spare() {
  if (!Redirection::current || !Redirection::current->app.spare_) std::abort();
  App& app = Redirection::current->app;
  app.port_.release(std::exchange(app.spare_, nullptr));
}

const char* App::secure_spare() {
  if (!spare_) spare_ = port_.allocate(spare_bytes);
  return spare_ ? nullptr : "out of memory: the heap is full, so drop a tensor first";
}

const char* App::handle(Command command, Reader& request, Writer& reply) {
  const Redirection redirection(*this, command == Command::call ? &reply : nullptr);
  if (command != Command::data) {
    destination_ = {};
    unpacker_.begin();
  }
  const char* problem = dispatch(command, request, reply);
  return *failure_ ? failure_ : request.ok() ? problem : malformed;
}

const char* App::dispatch(Command command, Reader& request, Writer& reply) {
  switch (command) {
    case Command::hello:
      reset();
      greet(reply.raw(request.raw<uint32_t>()));
      return nullptr;
    case Command::reset:
      reset();
      return nullptr;
    case Command::data:
      return unpacker_.unpack(request.rest(), destination_);

    case Command::put:
      EDGEDL_TRY(secure_spare());
      EDGEDL_TRY(put(request));
      return unpacker_.unpack(request.rest(), destination_);
    case Command::get:
    case Command::digest:
      return describe(request.text(), command == Command::digest, reply);
    case Command::list:
      tensors_.list(reply);
      return nullptr;
    case Command::drop:
      return tensors_.drop(request.text());
    case Command::operators:
      list_operators(reply);
      return nullptr;
    case Command::call:
      EDGEDL_TRY(secure_spare());
      return call(request, reply);
    case Command::sweep:
      tracker_.sweep();
      return nullptr;
    case Command::alive:
      list_alive(request.integer(), reply);
      return nullptr;

    case Command::upload: {
      const size_t image_bytes = request.count();
      EDGEDL_TRY(runner_.begin_upload(image_bytes, request.count(), &destination_));
      return unpacker_.unpack(request.rest(), destination_);
    }
    case Command::load:
      return runner_.load(request.byte(), reply);
    case Command::input:
      EDGEDL_TRY(runner_.open_input(request.integer(), &destination_));
      return unpacker_.unpack(request.rest(), destination_);
    case Command::run:
      return runner_.run(reply);
    case Command::step:
      return runner_.step(request.integer(), reply);
    case Command::output: {
      const int layer = request.integer();
      return runner_.fetch(layer, request.integer(), reply);
    }
    default:
      return "the command is unknown";
  }
}

void App::reset() {
  tensors_.clear();
  runner_.unload();
  tracker_.reset_peak();
  secure_spare();
}

void App::greet(Writer& reply) {
  const Identity identity = port_.identity();
  reply.byte(protocol_version).raw(detail::runtime_id).text(identity.chip).text(identity.target);
  reply.byte(identity.is_board).byte(static_cast<uint8_t>(identity.counter));
  reply.count(identity.counts_per_second).count(port_.free_bytes());
  if (identity.embedded_image && identity.embedded_image_bytes >= sizeof(detail::ImageHeader)) {
    reply.raw(reinterpret_cast<const detail::ImageHeader*>(identity.embedded_image)->crc);
  }
}

const char* App::put(Reader& request) {
  const char* name = request.text();
  const auto type = static_cast<Type>(request.byte());
  const int exponent = request.integer();
  const uint32_t rank = request.count();
  if (rank > max_axes) return detail::message("a tensor may have % axes, not %", {max_axes, rank});
  Ints shape(rank);
  for (int& size : shape) size = static_cast<int>(request.count());
  if (!request.ok() || type > Type::float32) return malformed;
  EDGEDL_TRY(TensorTable::check_name(name));

  AnyTensor tensor;
  EDGEDL_TRY(tensors_.create(type, shape, exponent, &tensor));
  const Layout stored(tensors_.store(name, std::move(tensor)));
  destination_ = {stored.data, stored.bytes};
  return nullptr;
}

const char* App::describe(const char* name, bool digest, Writer& reply) {
  AnyTensor* tensor = nullptr;
  EDGEDL_TRY(tensors_.find(name, &tensor));
  const Layout layout(*tensor);
  reply.byte(static_cast<uint8_t>(layout.type)).integer(layout.exponent);
  reply.shape(layout.shape->data(), layout.shape->size());
  if (!digest) reply.attach({layout.data, layout.bytes});
  if (digest && layout.data) reply.raw(detail::crc32(layout.data, layout.bytes));
  return nullptr;
}

void App::list_operators(Writer& reply) {
  for (const Operator* op = operators; op->name; ++op) reply.text(op->name);
  for (auto* plugin = port_.identity().plugins; plugin && *plugin; ++plugin) {
    for (int i = 0; i < (*plugin)->count; ++i) reply.text((*plugin)->operators[i].name);
  }
}

const char* App::call(Reader& request, Writer& reply) {
  const char* name = request.text();
  for (const Operator* op = operators; op->name; ++op) {
    if (std::strcmp(op->name, name) != 0) continue;
    return call_operator(*op, request, tensors_, failure_, reply);
  }
  const edgedl_operator* custom = detail::find_operator(port_.identity().plugins, name);
  return custom ? call_plugin(*custom, request, tensors_) : "there is no such operator";
}

void App::list_alive(int older_than, Writer& reply) const {
  reply.count(tracker_.current_bytes()).count(tracker_.peak_bytes());
  tracker_.for_each(older_than, [&reply](const Alive& alive) {
    reply.text(alive.kind).byte(static_cast<uint8_t>(alive.type)).shape(alive.shape, alive.rank);
    reply.count(alive.bytes).count(alive.age);
  });
}

void serve(Port& port) {
  static App app(port);
  std::set_new_handler(App::give_up_spare);
  for (;;) app.poll();
}

}  // namespace edgedl::app
