// The verifier app: named tensors, operators and one model, at the host's command.
#pragma once

#include "runner.hpp"
#include "tensors.hpp"
#include "unpacker.hpp"

namespace edgedl::app {

// Any number of apps may live at once, but only one may poll at a time.
class App final : private Handler {
 public:
  explicit App(Port& port)
      : port_(port), link_(port, *this), tensors_(port), runner_(port, link_) {}
  ~App();

  // Reads from the port once, and answers the requests that this completes.
  void poll() { link_.poll(); }

  size_t bytes_in_use() const { return tracker_.current_bytes(); }

  // A new-handler. std::vector cannot report a full heap, so the app keeps some memory aside that
  // lets the present command finish, and refuses to allocate more until it has that back.
  static void give_up_spare();

 private:
  class Redirection;

  const char* handle(Command command, Reader& request, Writer& reply) override;
  const char* dispatch(Command command, Reader& request, Writer& reply);
  void reset();
  void greet(Writer& reply);
  const char* secure_spare();
  const char* put(Reader& request);
  const char* describe(const char* name, bool digest, Writer& reply);
  void list_operators(Writer& reply);
  const char* call(Reader& request, Writer& reply);
  void list_alive(int older_than, Writer& reply) const;

  Port& port_;
  Tracker tracker_;
  Link link_;
  TensorTable tensors_;
  Runner runner_;
  Destination destination_;
  Unpacker unpacker_;
  void* spare_ = nullptr;
  char failure_[192] = {};  // the first that a Tensor reported during this command
};

}  // namespace edgedl::app
