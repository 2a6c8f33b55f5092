// Turns frames into commands that run exactly once, and messages of any length into frames.
#pragma once

#include "framing.hpp"
#include "protocol.hpp"

namespace edgedl::app {

class Handler {
 public:
  // Returns null, or why it refuses.
  virtual const char* handle(Command command, Reader& request, Writer& reply) = 0;

 protected:
  ~Handler() = default;
};

class Link {
 public:
  Link(Port& port, Handler& handler) : port_(port), handler_(handler), parts_(port), reply_(port) {}

  // Reads from the port once, and answers the requests that this completes.
  void poll();

  // Tells the host that the present command is still running.
  void send_sign_of_life() { send_bare(sequence_, Answer::busy); }

 private:
  void receive(const Frame& frame);
  const char* obey(Command command, Reader request);
  void prepare_answer(const char* problem);
  void send_bare(uint8_t sequence, Answer answer);

  Port& port_;
  Handler& handler_;
  FrameDecoder decoder_;

  bool greeted_ = false;
  uint32_t session_ = 0;
  uint8_t sequence_ = 0;

  Writer parts_;
  Writer reply_;
  size_t reply_sent_ = 0;

  // The last answer as it was sent, in case the host asks again.
  uint8_t answer_[max_frame_bytes];
  size_t answer_size_ = 0;
};

}  // namespace edgedl::app
