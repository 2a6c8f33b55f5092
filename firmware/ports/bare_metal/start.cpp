// Start-up, and the little that the C++ library's headers expect to link against.
#include <cstdlib>
#include <new>

#include "bare_metal.hpp"
#include "edgedl/detail/text.hpp"

using edgedl::bare_metal::panic;

extern "C" {

extern void (*constructors_start[])(), (*constructors_end[])();

// The machine's entry code sets the stack and jumps here. Its loader has filled and cleared RAM.
[[noreturn]] void start() {
  for (auto* next = constructors_start; next != constructors_end; ++next) (*next)();
  edgedl::bare_metal::run();
}

void abort() { panic("abort() was called"); }
void __cxa_pure_virtual() { panic("a pure virtual function was called"); }
int __cxa_atexit(void (*)(void*), void*, void*) { return 0; }
void* __dso_handle;

// A plugin's failed assert, as musl and picolibc report it.
void __assert_fail(const char* expression, const char*, int line, const char*) {
  panic(edgedl::detail::message("assert(%) failed on line %", {expression, line}));
}
void __assert_func(const char* file, int line, const char* function, const char* expression) {
  __assert_fail(expression, file, line, function);
}

}  // extern "C"

namespace {
std::new_handler on_full_heap = [] { panic("the heap is full"); };
}  // namespace

std::new_handler std::set_new_handler(std::new_handler handler) noexcept {
  const std::new_handler previous = on_full_heap;
  on_full_heap = handler;
  return previous;
}

void* operator new(size_t bytes) {
  void* memory;
  while (!(memory = std::malloc(bytes))) on_full_heap();
  return memory;
}
void* operator new[](size_t bytes) { return operator new(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, size_t) noexcept { std::free(memory); }

#ifdef _LIBCPP_VERSION
namespace std {
inline namespace __1 {
void __libcpp_verbose_abort(const char* format, ...) noexcept { panic(format); }
}  // namespace __1
}  // namespace std
#else
namespace std {
void __throw_length_error(const char* what) { panic(what); }
void __throw_bad_alloc() { panic("bad_alloc"); }
void __throw_bad_array_new_length() { panic("bad_array_new_length"); }
}  // namespace std
#endif
