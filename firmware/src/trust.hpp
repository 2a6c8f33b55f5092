// Whether a kernel's assembly has equalled its twin so far. That is a fact about the chip and
// the code, so all models share it.
#pragma once

#include <cstdint>

namespace edgedl {
namespace detail {

class Trust {
 public:
  static constexpr int variants = 512;

  constexpr explicit Trust(const char* kernel) : kernel_(kernel), lost_(false), tried_() {}

  bool is_lost() const { return lost_; }
  bool has_tried(int variant) const { return tried_[variant / 8] >> variant % 8 & 1; }
  void record(int variant, bool agreed);

 private:
  const char* kernel_;
  bool lost_;
  uint8_t tried_[variants / 8];
};

}  // namespace detail
}  // namespace edgedl
