// An ESP32's or ESP32-S3's processor, with flash and RAM and nothing else. It counts instructions.
#pragma once

#include <array>
#include <cstring>

#include "isa.hpp"

namespace edgedl::xtensa {

struct Range {
  uint32_t start, bytes;

  bool has(uint32_t address) const { return address - start < bytes; }
};

class Cpu {
 public:
  // The code is at the start of flash, and the stack at the start of RAM.
  Cpu(Core core, Range flash, uint32_t code_bytes, Range ram);

  // True if it stopped behind a simcall, before `limit` more instructions. A fault throws
  // std::runtime_error, and leaves `pc` at the instruction.
  bool run(uint64_t limit);

  // For the host, which may write to flash. Throws unless all of the bytes exist.
  uint8_t* memory(uint32_t address, uint32_t bytes);
  uint32_t& address_register(int index) { return a_[index]; }

  uint32_t pc = 0;
  uint64_t instructions = 0;
  uint64_t stalls = 0;           // cycles lost to late operands and to taken branches
  std::vector<Range> forbidden;  // memory that exists, but that the program has no business with
  bool strict = true;            // without it, carry on as a chip would after a hazard

 private:
  using Vector = std::array<uint8_t, 16>;

  // One for each live register window. None is ever spilled, which a program cannot tell.
  struct Frame {
    int rotation;
    bool called_by_call0;
    Range spill_area;  // where a chip may save registers at any time
  };

  [[noreturn]] static void fault(const char* what);
  [[noreturn]] static void fault(const char* what, uint32_t address);

  // Something that a chip lets pass, but that no correct program does.
  template <typename... Address>
  void hazard(const char* what, Address... address) const {
    if (strict) fault(what, address...);
  }

  const Op& fetch(uint32_t address) {
    const uint32_t offset = address - flash_range_.start;
    return offset < ops_.size() && ops_[offset].size ? ops_[offset] : decode(address);
  }
  const Op& decode(uint32_t address);

  // A misaligned access may run past the end, into the slack that both memories have.
  uint8_t* access(uint32_t address, uint32_t bytes, bool writes) {
    if (address & (bytes - 1)) hazard("misaligned access to", address);
    for (const Range& range : forbidden) {
      if (range.has(address)) hazard("access outside the arena and the image, to", address);
    }
    if (ram_range_.has(address)) {
      if (address < a_[1]) hazard("access below the stack pointer, to", address);
      if (spill_area_.has(address)) hazard("access to the frame's spill area, at", address);
      return &ram_[address - ram_range_.start];
    }
    if (writes || !flash_range_.has(address)) refuse(address, writes);
    return &flash_[address - flash_range_.start];
  }
  [[noreturn]] void refuse(uint32_t address, bool writes) const;

  template <typename T>
  T load(uint32_t address) {
    T value;
    std::memcpy(&value, access(address, sizeof value, false), sizeof value);
    return value;
  }

  template <typename T>
  void store(uint32_t address, T value) {
    std::memcpy(access(address, sizeof value, true), &value, sizeof value);
  }

  // windows.cpp
  void call(const Op& op, uint32_t target);
  void enter(const Op& op);
  void push_frame(Frame frame);
  uint32_t leave();

  // scalar.cpp
  void start_loop(const Op& op);

  // options.cpp
  void run_option(const Op& op);

  // vector.cpp
  void run_vector(const Op& op);
  void move_vectors(const Op& op);
  template <typename Lane>
  void compute(const Op& op);
  template <typename Lane>
  void accumulate(const Op& op);
  uint8_t* vector_access(uint32_t address, uint32_t bytes, bool writes);
  Vector load_vector(uint32_t address);
  int64_t saturate_sum(int64_t sum, int bits, bool is_unsigned) const;

  const Core core_;
  const Range flash_range_, ram_range_;
  std::vector<uint8_t> flash_, ram_;
  std::vector<Op> ops_;  // by address, decoded when first reached

  std::vector<uint32_t> registers_;
  uint32_t* a_;  // the current window
  std::vector<Frame> frames_;
  Range spill_area_{};
  int call_rotation_ = 0;
  uint32_t sar_ = 0, loop_start_ = 0, loop_end_ = 0, loop_count_ = 0;
  uint32_t pending_ = 0;  // the registers that the last instruction writes late

  uint64_t mac16_ = 0;
  std::array<uint32_t, 4> m_{};
  std::array<bool, 16> b_{};
  std::array<uint32_t, 16> f_{};

  std::array<Vector, 8> q_{};
  std::array<uint64_t, 8> qacc_{};  // 40 bits each, which may be two lanes of 20
  uint64_t accx_ = 0;
  uint32_t sar_byte_ = 0;
};

inline uint64_t low_bits(uint64_t value, int bits) { return value & ((uint64_t{1} << bits) - 1); }

inline int64_t sign_extended(uint64_t value, int bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

inline int64_t saturated(int64_t value, int bits) {
  const int64_t limit = int64_t{1} << (bits - 1);
  return value < -limit ? -limit : value >= limit ? limit - 1 : value;
}

}  // namespace edgedl::xtensa
