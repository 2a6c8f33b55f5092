#include "trust.hpp"

#include "edgedl/twins.hpp"

namespace edgedl {
namespace {

constexpr int most_replaced = 16;  // more than there are kernels in assembly
const char* replaced[most_replaced];
int replaced_count = 0;

}  // namespace

void detail::Trust::record(int variant, bool agreed) {
  if (!agreed && !lost_ && replaced_count < most_replaced) replaced[replaced_count++] = kernel_;
  if (!agreed) lost_ = true;
  tried_[variant / 8] |= 1 << variant % 8;
}

const char* replaced_kernel(int index) {
  return index >= 0 && index < replaced_count ? replaced[index] : nullptr;
}

}  // namespace edgedl
