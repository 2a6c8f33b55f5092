#include "link.hpp"

namespace edgedl::app {

void Link::poll() {
  uint8_t bytes[max_frame_bytes];
  const size_t count = port_.read(bytes, sizeof bytes);
  Frame frame;
  for (size_t i = 0; i < count; ++i) {
    if (decoder_.push(bytes[i], &frame)) receive(frame);
  }
}

void Link::receive(const Frame& frame) {
  if (frame.kind >= static_cast<uint8_t>(Answer::done)) return;  // an echo of our own
  const auto command = static_cast<Command>(frame.kind);
  const uint32_t session = Reader(frame.payload).raw<uint32_t>();
  const bool opens_session = command == Command::hello && (!greeted_ || session != session_);
  if (opens_session) {
    greeted_ = true;
    session_ = session;
  }
  if (!greeted_) return send_bare(frame.sequence, Answer::no_session);

  const uint8_t ahead = static_cast<uint8_t>(frame.sequence - sequence_);
  if (opens_session || (ahead > 0 && ahead < 128 && command != Command::hello)) {
    sequence_ = frame.sequence;
    prepare_answer(obey(command, Reader(frame.payload)));
  }
  if (frame.sequence == sequence_) port_.write(answer_, answer_size_);
}

const char* Link::obey(Command command, Reader request) {
  if (command == Command::next) return nullptr;
  reply_.clear();
  reply_sent_ = 0;
  if (command == Command::part) {
    if (request.byte()) parts_.clear();
    const Bytes part = request.rest();
    return parts_.bytes(part.data, part.size).ok() ? nullptr : "out of memory for the request";
  }
  if (command == Command::joined) {
    request = Reader(parts_.written());
    command = static_cast<Command>(request.byte());
  }
  const char* problem = handler_.handle(command, request, reply_);
  parts_.clear();
  return problem || reply_.ok() ? problem : "out of memory for the reply";
}

void Link::prepare_answer(const char* problem) {
  uint8_t payload[max_payload];
  size_t size = 0;
  if (problem) {
    while (size < max_payload && *problem) payload[size++] = static_cast<uint8_t>(*problem++);
    reply_sent_ = reply_.size();
  }
  while (size < max_payload && reply_sent_ < reply_.size()) {
    payload[size++] = reply_.at(reply_sent_++);
  }
  const bool more = reply_sent_ < reply_.size();
  const Answer answer = problem ? Answer::refused : more ? Answer::more : Answer::done;
  answer_size_ = encode({sequence_, static_cast<uint8_t>(answer), {payload, size}}, answer_);
}

void Link::send_bare(uint8_t sequence, Answer answer) {
  uint8_t wire[max_frame_bytes - max_payload];
  port_.write(wire, encode({sequence, static_cast<uint8_t>(answer), {}}, wire));
}

}  // namespace edgedl::app
