// Picks a loop for the two innermost axes of a copy, and walks the others.
#include "host.hpp"
#include "transpose.hpp"

namespace edgedl::host {
namespace {

using Axis = detail::CopyPlan::Axis;

constexpr size_t kShortRowBytes = 64;  // below this, a call of memcpy costs more than its work

template <typename T, typename Row>
void each_row(Axis rows, T* to, const T* from, Row row) {
  vectorised([=] {
    for (ptrdiff_t i = 0; i < rows.count; ++i)
      row(to + i * rows.to_step, from + i * rows.from_step);
  });
}

// Rows of `kBytes` to twice that, as two moves that may overlap.
template <size_t kBytes, typename T>
void copy_short_rows(Axis rows, size_t count, T* to, const T* from) {
  constexpr size_t piece = kBytes / sizeof(T);
  if constexpr (piece > 1) {
    if (count < piece) return copy_short_rows<kBytes / 2>(rows, count, to, from);
  }
  each_row(rows, to, from, [rest = count - piece](T* out, const T* in) {
    std::memcpy(out, in, kBytes);
    std::memcpy(out + rest, in + rest, kBytes);
  });
}

// One row over and over: what is written doubles, up to a piece that stays in the cache.
template <typename T>
void repeat_row(const Output& output, size_t total, size_t count, T* to, const T* from) {
  std::memcpy(to, from, count * sizeof(T));
  for (size_t done = count, piece = count; done < total;) {
    const size_t step = std::min(piece, total - done);
    const bool is_growing = piece * sizeof(T) < 8192;
    if (is_growing) {
      std::memcpy(to + done, to, step * sizeof(T));
      piece *= 2;
    } else {
      output.copy(to + done, to, step * sizeof(T));
    }
    done += step;
  }
}

// Rows of a length that the compiler knows, such as the channels of a pixel.
template <int kCount, typename T>
bool copy_pixels(Axis rows, Axis row, T* to, const T* from) {
  if (row.count != kCount) return false;
  each_row(rows, to, from, [row](T* out, const T* in) {
    for (ptrdiff_t i = 0; i < kCount; ++i) out[i * row.to_step] = in[i * row.from_step];
  });
  return true;
}

template <typename T>
void copy_plane(const Output& output, Axis rows, Axis row, T* to, const T* from) {
  const ptrdiff_t count = row.count;
  const bool dense = row.to_step == 1;
  if (dense && row.from_step == 1) {
    if (rows.from_step == 0 && rows.to_step == count) {
      return repeat_row(output, rows.count * count, count, to, from);
    }
    if (count * sizeof(T) <= kShortRowBytes) {
      return copy_short_rows<kShortRowBytes / 2>(rows, count, to, from);
    }
    return each_row(rows, to, from,
                    [&](T* out, const T* in) { output.copy(out, in, count * sizeof(T)); });
  }
  if (dense && row.from_step > 1 && rows.from_step == 1) {
    return transpose(output, Plane<T>{to, from, count, rows.count, rows.to_step, row.from_step});
  }
  if (copy_pixels<2>(rows, row, to, from) || copy_pixels<3>(rows, row, to, from) ||
      copy_pixels<4>(rows, row, to, from)) {
    return;
  }
  if (dense && row.from_step == 0) {
    return each_row(rows, to, from, [&output, count](T* run, const T* in) {
      output.write(run, count,
                   [value = *in](T* out, size_t, size_t size) { std::fill_n(out, size, value); });
    });
  }
  if (dense && row.from_step == -1) {
    return each_row(rows, to, from, [=, &output](T* run, const T* in) {
      output.write(run, count, [=](T* __restrict out, ptrdiff_t first, ptrdiff_t size) {
        // The processor does not foresee the jump from the start of one row to the end of the next.
        for (ptrdiff_t i = 0; i < size; i += 64 / sizeof(T)) {
          prefetch(in - first - i, rows.from_step * sizeof(T));
        }
        for (ptrdiff_t i = 0; i < size; ++i) out[i] = in[-first - i];
      });
    });
  }
  each_row(rows, to, from, [row](T* out, const T* in) { detail::copy_row(row, out, in); });
}

template <typename T>
void walk(const Output& output, const Axis* axes, int rank, T* to, const T* from) {
  if (rank <= 1) return copy_plane(output, Axis{1, 0, 0}, rank ? axes[0] : Axis{1, 1, 1}, to, from);
  if (rank == 2) return copy_plane(output, axes[0], axes[1], to, from);
  for (ptrdiff_t i = 0; i < axes->count; ++i) {
    walk(output, axes + 1, rank - 1, to + i * axes->to_step, from + i * axes->from_step);
  }
}

template <typename T>
void copy_as(detail::CopyPlan plan, void* to, const void* from) {
  // In a transposition, the axis that is dense in the source must be one of the innermost two.
  Axis* const last = plan.axes + std::max(plan.rank - 1, 0);
  Axis* const dense = std::find_if(plan.axes, last, [](Axis axis) { return axis.from_step == 1; });
  const bool transposes = dense != last && last->from_step > 1;
  if (transposes) std::rotate(dense, dense + 1, last);
  size_t written = sizeof(T), read = sizeof(T);
  for (int i = 0; i < plan.rank; ++i) {
    written *= plan.axes[i].count;
    read *= plan.axes[i].from_step ? plan.axes[i].count : 1;
  }
  // Scattered lines keep their place in the cache less well.
  const size_t touched = transposes ? (read + written) * 3 / 2 : read + written;
  walk(Output(touched), plan.axes, plan.rank, static_cast<T*>(to) + plan.to_offset,
       static_cast<const T*>(from) + plan.from_offset);
}

}  // namespace

void copy(const detail::CopyPlan& plan, Type type, void* to, const void* from) {
  if (plan.empty) return;
  if (size_of(type) == 1) return copy_as<uint8_t>(plan, to, from);
  if (size_of(type) == 2) return copy_as<uint16_t>(plan, to, from);
  copy_as<uint32_t>(plan, to, from);
}

}  // namespace edgedl::host
