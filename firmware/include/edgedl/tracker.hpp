// Who is still alive: each tensor and buffer, with its size and age. C++11.
//
// It records only if EDGEDL_TRACKER is defined, which must then hold for the whole program.
// Otherwise the same calls compile to nothing and list nothing.
#pragma once

#include <vector>
#if defined(EDGEDL_TRACKER) && (defined(EDGEDL_HOST) || defined(ESP_PLATFORM))
#include <mutex>
#define EDGEDL_DETAIL_LOCK \
  std::lock_guard<std::recursive_mutex> lock(::edgedl::detail::tracker_mutex())
namespace edgedl {
namespace detail {
inline std::recursive_mutex& tracker_mutex() {
  static std::recursive_mutex mutex;
  return mutex;
}
}  // namespace detail
}  // namespace edgedl
#else
#define EDGEDL_DETAIL_LOCK
#endif

#include "handlers.hpp"

namespace edgedl {

// One living tensor or buffer, valid during the call that it is passed to.
struct Alive {
  const char* kind;
  Type type;
  const int* shape;
  int rank;
  size_t bytes;  // that it owns: 0 for a tensor over someone else's storage
  uint32_t age;  // the number of sweeps that it has survived
};

class Tracked;

class Tracker {
 public:
  // The tracker that new tensors and buffers join: the program's own, unless it is set to
  // another, which must outlive what joins it.
  static Tracker*& active() {
    static Tracker program;
    static Tracker* current = &program;
    return current;
  }

  // Makes everything that is alive one older.
  void sweep() {
    EDGEDL_DETAIL_LOCK;
    ++sweeps_;
  }

  // Calls `visit(const Alive&)` for all that is older than the given age, newest first. It must
  // not destroy any of them. -1 lists everything.
  template <typename Visit>
  void for_each(int older_than, Visit visit) const;

  // Prints one line for each of those, then the totals.
  void print(int older_than = -1) const {
    detail::Printer out;
    for_each(older_than, [&out](const Alive& alive) {
      (out << alive.kind << ' ' << name_of(alive.type) << " (").list(alive.shape, alive.rank);
      out << "), " << alive.bytes << " bytes, age " << alive.age << '\n';
    });
    out << current_bytes() << " bytes now, " << peak_bytes() << " at the peak\n";
  }

  size_t current_bytes() const { return current_bytes_; }
  size_t peak_bytes() const { return peak_bytes_; }
  void reset_peak() {
    EDGEDL_DETAIL_LOCK;
    peak_bytes_ = current_bytes_;
  }

 private:
  friend class Tracked;
  Tracked* newest_ = nullptr;
  size_t current_bytes_ = 0;
  size_t peak_bytes_ = 0;
  uint32_t sweeps_ = 0;
};

#ifdef EDGEDL_TRACKER

// Keeps a record for as long as it lives: make it a member of whatever owns a buffer. `kind` and
// `shape` must outlive it. Without a shape it is listed as flat.
class Tracked {
 public:
  explicit Tracked(const char* kind, Type type = Type::uint8, size_t bytes = 0,
                   const std::vector<int>* shape = nullptr)
      : tracker_(*Tracker::active()), kind_(kind), shape_(shape), type_(type) {
    {
      EDGEDL_DETAIL_LOCK;
      born_ = tracker_.sweeps_;
      older_ = tracker_.newest_;
      if (older_) older_->newer_ = this;
      tracker_.newest_ = this;
    }
    set_bytes(bytes);
  }

  Tracked(const Tracked&) = delete;
  Tracked& operator=(const Tracked&) = delete;

  ~Tracked() {
    EDGEDL_DETAIL_LOCK;
    tracker_.current_bytes_ -= bytes_;
    if (older_) older_->newer_ = newer_;
    (newer_ ? newer_->older_ : tracker_.newest_) = older_;
  }

  void set_bytes(size_t bytes) {
    EDGEDL_DETAIL_LOCK;
    tracker_.current_bytes_ += bytes - bytes_;
    bytes_ = bytes;
    if (tracker_.current_bytes_ > tracker_.peak_bytes_) tracker_.reset_peak();
  }

  // For an owner that has moved, and is no younger for it.
  void inherit_age(const Tracked& other) {
    EDGEDL_DETAIL_LOCK;
    born_ = tracker_.sweeps_ - other.age();
  }

 private:
  friend class Tracker;
  uint32_t age() const { return tracker_.sweeps_ - born_; }

  Tracker& tracker_;
  Tracked* older_ = nullptr;
  Tracked* newer_ = nullptr;
  const char* kind_;
  const std::vector<int>* shape_;
  size_t bytes_ = 0;
  uint32_t born_ = 0;
  Type type_;
};

template <typename Visit>
void Tracker::for_each(int older_than, Visit visit) const {
  EDGEDL_DETAIL_LOCK;
  for (const Tracked* at = newest_; at; at = at->older_) {
    if (static_cast<int64_t>(at->age()) <= older_than) continue;
    const int count = static_cast<int>(at->bytes_ / size_of(at->type_));
    visit(Alive{at->kind_, at->type_, at->shape_ ? at->shape_->data() : &count,
                at->shape_ ? static_cast<int>(at->shape_->size()) : 1, at->bytes_, at->age()});
  }
}

#else

class Tracked {
 public:
  explicit Tracked(const char*, Type = Type::uint8, size_t = 0, const std::vector<int>* = nullptr) {
  }
  Tracked(const Tracked&) = delete;
  Tracked& operator=(const Tracked&) = delete;
  void set_bytes(size_t) {}
  void inherit_age(const Tracked&) {}
};

template <typename Visit>
void Tracker::for_each(int, Visit) const {}

#endif

inline Tracker& tracker() { return *Tracker::active(); }

}  // namespace edgedl

#undef EDGEDL_DETAIL_LOCK
