// Where text and failures go. C++11.
//
// Define EDGEDL_NO_STDIO where there is no stdio: text is then dropped until a sink is set.
#pragma once

#include <cstdlib>
#ifndef EDGEDL_NO_STDIO
#include <cstdio>
#endif

#include "detail/text.hpp"

namespace edgedl {

// Takes text in pieces, which are not terminated.
using TextSink = void (*)(const char* text, size_t size);
// If it returns, so does the failed call, having changed nothing.
using FailureHandler = void (*)(const char* message);

namespace detail {

#ifdef EDGEDL_NO_STDIO
inline void default_sink(const char*, size_t) {}
inline void default_handler(const char*) { __builtin_trap(); }
#else
inline void default_sink(const char* text, size_t size) { std::fwrite(text, 1, size, stdout); }
inline void default_handler(const char* message) {
  std::fflush(stdout);
  std::fprintf(stderr, "edgedl: %s\n", message);
  std::abort();
}
#endif

struct Handlers {
  TextSink sink;
  FailureHandler failure;
};

inline Handlers& handlers() {
  static Handlers current = {default_sink, default_handler};
  return current;
}

// Reports the problem, if there is one, under the name of the call that has it.
inline bool failed(const char* call, const char* problem) {
  if (!problem) return false;
  char buffer[192];
  Text out(buffer, sizeof buffer - 1);
  buffer[(out << call << ": " << problem).size()] = '\0';
  handlers().failure(buffer);
  return true;
}

// Text on its way to the sink.
class Printer : public Text {
 public:
  Printer() : Text(pending_, sizeof pending_, handlers().sink) {}
  Printer(const Printer&) = delete;
  ~Printer() { flush(); }

 private:
  char pending_[96];
};

}  // namespace detail

// Both return the one that they replace. Null restores the default: standard output, and a
// message on standard error followed by abort().
inline TextSink set_text_sink(TextSink sink) {
  const TextSink previous = detail::handlers().sink;
  detail::handlers().sink = sink ? sink : detail::default_sink;
  return previous;
}

inline FailureHandler set_failure_handler(FailureHandler handler) {
  const FailureHandler previous = detail::handlers().failure;
  detail::handlers().failure = handler ? handler : detail::default_handler;
  return previous;
}

}  // namespace edgedl
