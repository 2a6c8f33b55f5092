#include "pie_copy.hpp"

#include "../trial.hpp"

namespace edgedl {
namespace detail {
namespace pie {

using Copier = void(const Copy* copy, uint8_t* target, const uint8_t* source, int runs, int vectors,
                    const uint8_t* last);
extern "C" Copier PIE_SYMBOL(copy), PIE_SYMBOL(copy_unaligned), PIE_SYMBOL(widen),
    PIE_SYMBOL(widen_unaligned), PIE_SYMBOL(lift), PIE_SYMBOL(lift_unaligned);

namespace {

void copy_twin(const Copy* copy, uint8_t* target, const uint8_t* source, int runs, int vectors,
               const uint8_t* last) {
  const int flip = copy->flip, wrap = copy->advance ? -1 : vector_bytes - 1;
  const int elements = vectors * vector_bytes >> copy->widens;
  for (int run = 0; run < runs; ++run) {
    const uint8_t* from = source + run * copy->source_step;
    uint8_t* to = target + run * copy->target_step;
    const int count = copy->advance ? smaller(elements, int(last - from) + 1) : elements;
    int16_t* wide = reinterpret_cast<int16_t*>(to);
    if (copy->lifts) {
      for (int i = 0; i < count; ++i) wide[i] = int16_t(int8_t(from[i] ^ flip) * 256);
    } else if (copy->widens) {
      for (int i = 0; i < count; ++i) wide[i] = int16_t(int8_t(from[i] ^ flip) + flip);
    } else {
      for (int i = 0; i < count; ++i) to[i] = uint8_t(from[i & wrap] ^ flip);
    }
  }
}

template <typename Unit>
void compact_by(uint8_t* target, const uint8_t* source, int pixels, int bytes, int step) {
  for (const uint8_t* end = source + pixels * step; source != end; source += step - bytes) {
    const uint8_t* pixel_end = source + bytes;
    do {
      *reinterpret_cast<Unit*>(target) = *reinterpret_cast<const Unit*>(source);
      target += sizeof(Unit);
    } while ((source += sizeof(Unit)) != pixel_end);
  }
}

bool try_copies() {
  alignas(vector_bytes) uint8_t source[6 * vector_bytes], targets[2][6 * vector_bytes];
  fill_with_noise(source, sizeof source, 0);
  for (int variant = 0; variant < 12; ++variant) {
    const int flip = variant & 1 ? 128 : 0, skew = variant & 2 ? 5 : 0, widens = variant >= 4,
              lifts = variant >= 8;
    const Copy copy = {flip,   vector_bytes, 2 * vector_bytes + skew, 3 * vector_bytes, 3,
                       widens, lifts};
    copy(Engine::vectors, targets[0], source + skew, 2, source + sizeof source - 1);
    copy(Engine::twins, targets[1], source + skew, 2, source + sizeof source - 1);
    if (std::memcmp(targets[0], targets[1], sizeof targets[0]) != 0) return false;
  }
  return true;
}

}  // namespace

bool copies_are_sound() {
  static bool are_sound = false;
  return are_sound = are_sound || try_copies();
}

bool Copy::fits(int64_t runs, int64_t source_bytes, int64_t target_bytes) const {
  const bool repeats = advance == 0 && !widens && source_step == 0 && source_bytes == vector_bytes;
  if (runs < 1 || vectors < 1 || widens > 1 || lifts > widens || target_step % vector_bytes)
    return false;
  if ((flip != 0 && flip != 128) || (advance != vector_bytes && !repeats)) return false;
  const int64_t last_read = (runs - 1) * source_step + int64_t{(vectors - 1) >> widens} * advance;
  const int64_t written = (runs - 1) * target_step + int64_t{vectors} * vector_bytes;
  return last_read < source_bytes && written <= target_bytes;
}

void Copy::operator()(Engine engine, uint8_t* target, const uint8_t* source, int runs,
                      const uint8_t* last) const {
  static Copier* const copiers[3][2] = {{PIE_ROUTINE(copy), PIE_ROUTINE(copy_unaligned)},
                                        {PIE_ROUTINE(widen), PIE_ROUTINE(widen_unaligned)},
                                        {PIE_ROUTINE(lift), PIE_ROUTINE(lift_unaligned)}};
  const bool is_one_run =
      target_step == vectors * vector_bytes && source_step == vectors * advance >> widens;
  const int count = is_one_run ? runs * vectors : vectors;
  if (is_one_run) runs = 1;
  const uintptr_t starts = reinterpret_cast<uintptr_t>(source) | (runs > 1 ? source_step : 0);
  Copier* copier =
      engine == Engine::twins ? copy_twin : copiers[widens + lifts][starts % vector_bytes > 0];
  copier(this, target, source, runs, count, last);
}

void compact(uint8_t* target, const uint8_t* source, int pixels, int bytes, int step) {
  const int odd = bytes | step;
  (odd & 1   ? compact_by<uint8_t>
   : odd & 2 ? compact_by<uint16_t>
             : compact_by<uint32_t>)(target, source, pixels, bytes, step);
}

}  // namespace pie
}  // namespace detail
}  // namespace edgedl
