// What the C++ tests share: EXPECT, and the captured text and failures.
#pragma once

#include <cstdio>
#include <string>
#include <utility>

#include "edgedl/tensor.hpp"

inline int broken;
inline std::string printed, failure;

#define EXPECT(...) \
  ((__VA_ARGS__) ? 0 : (++broken, std::printf("%s:%d: %s\n", __FILE__, __LINE__, #__VA_ARGS__)))
// The call must fail with these words.
#define EXPECT_FAILURE(words, ...) \
  ((void)(__VA_ARGS__), EXPECT(std::exchange(failure, "").find(words) != std::string::npos))
#define EXPECT_PRINTED(text, ...) (printed.clear(), (void)(__VA_ARGS__), EXPECT(printed == text))

inline int run_tests(std::initializer_list<void (*)()> tests) {
  edgedl::set_failure_handler([](const char* message) { failure = message; });
  edgedl::set_text_sink([](const char* text, size_t size) { printed.append(text, size); });
  for (const auto test : tests) {
    test();
    if (!failure.empty()) ++broken, std::printf("unexpected: %s\n", failure.c_str());
    failure.clear();
    EXPECT(edgedl::tracker().current_bytes() == 0);
  }
  return broken != 0;
}
