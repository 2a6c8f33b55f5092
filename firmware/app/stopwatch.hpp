// Measures runs, and shows signs of life during long ones.
#pragma once

#include "link.hpp"

namespace edgedl::app {

class Stopwatch {
 public:
  Stopwatch(Port& port, Link& link)
      : port_(port), link_(link), interval_(port.identity().counts_per_second / 10) {}

  bool shows_life() const { return interval_ != 0; }

  // What `work` costs, without reading the counter and without the signs of life.
  template <typename Work>
  uint64_t measure(Work work) {
    left_out_ = 0;
    const uint64_t before = port_.counter();
    const uint64_t start = port_.counter();
    work();
    const uint64_t elapsed = port_.counter() - start;
    left_out_ += start - before;
    return elapsed > left_out_ ? elapsed - left_out_ : 0;
  }

  void begin_command() {
    if (shows_life()) last_sign_ = port_.counter();
  }

  // A Model::Hook.
  static void show_life(void* context) {
    Stopwatch& self = *static_cast<Stopwatch*>(context);
    const uint64_t now = self.port_.counter();
    if (now - self.last_sign_ < self.interval_) return;
    self.link_.send_sign_of_life();
    self.last_sign_ = self.port_.counter();
    self.left_out_ += self.last_sign_ - now;
  }

 private:
  Port& port_;
  Link& link_;
  const uint32_t interval_;
  uint64_t last_sign_ = 0;
  uint64_t left_out_ = 0;
};

}  // namespace edgedl::app
