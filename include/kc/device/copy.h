// Copies from slices to shared memory that run while their thread goes on.
#pragma once

#include <kc/device/shared.h>
#include <kc/device/sync.h>

namespace kc {
namespace detail {

template <class Which> KC_INLINE Index &counter(std::uint64_t ring, Which which) {
  return *__kc_counter(ring, static_cast<int>(which));
}

/// The size of the widest copies into which `bytes` divide.
constexpr int copy_piece(int bytes) { return static_cast<int>(vector_alignment(bytes)); }

} // namespace detail

/// Starts to copy `N` neighbours on the last axis of `slice` to those from `to` on, which is an
/// element of a shared array. The copy may land at any time until `wait_copies` has covered it. It
/// is fastest in multiples of 16 bytes that are aligned on both sides.
template <int N, class T, class Array, detail::Subscript... I>
  requires std::is_same_v<T, typename Array::value_type> && (N >= 1 && sizeof...(I) == Array::rank)
KC_INLINE void copy_async(T &to, const Array &slice, I... indices) {
  constexpr int bytes = N * sizeof(T), piece = detail::copy_piece(bytes);
  const T &from = slice(indices...);
  [&]<int... Piece>(std::integer_sequence<int, Piece...>) {
    (__kc_copy_async(reinterpret_cast<char *>(__builtin_addressof(to)) + Piece * piece,
                     reinterpret_cast<const char *>(__builtin_addressof(from)) + Piece * piece,
                     piece),
     ...);
  }(std::make_integer_sequence<int, bytes / piece>());
}

/// Makes a group of the copies that this thread has started since its last group.
KC_INLINE void commit_copies() {
  ++detail::counter(0, detail::CopyCounter::committed);
  __kc_commit_copies();
}

/// Waits until at most `Pending` of this thread's groups remain. Other threads may read what has
/// landed after a barrier.
template <int Pending = 0> KC_INLINE void wait_copies() {
  static_assert(Pending >= 0, "the number of groups cannot be negative");
  __kc_wait_copies(Pending);
  detail::counter(0, detail::CopyCounter::completed) =
      detail::counter(0, detail::CopyCounter::committed) - Pending;
}

/// Hands items from a block's producing threads to its consuming ones, with up to `Stages` under
/// way, by a pair of mbarriers for each stage. Each thread numbers the items from 0 by its own
/// calls. The checker knows what each call orders, and proves the accesses by that. It needs sm_90
/// or the CPU device.
template <int Stages> class Ring {
  static_assert(Stages >= 1, "a ring has at least one stage");
  using enum detail::RingCounter;
  using Action = detail::MbarrierAction;

public:
  static constexpr int stages = Stages;

  /// A barrier for the block. A thread may have either role, both or none.
  KC_INLINE Ring(bool is_producer, bool is_consumer) {
    const int producers = sync_threads_count(is_producer),
              consumers = sync_threads_count(is_consumer);
    detail::expect(producers > 0 && consumers > 0, "a ring has no producer or no consumer");
    count(produces) = is_producer;
    count(consumes) = is_consumer;
    if (const Dim3<int> thread = thread_idx(); thread.x == 0 && thread.y == 0 && thread.z == 0)
      for (int stage = 0; stage < Stages; ++stage) {
        act<Action::init>(full, stage, producers);
        act<Action::init>(empty, stage, consumers);
      }
    sync_threads();
  }
  KC_INLINE ~Ring() { drain(); }

  /// For a producer: waits until all consumers have released the item `Stages` before the next one.
  /// Gives the next one's stage.
  KC_INLINE int acquire() {
    detail::expect(count(produces) != 0, "a thread that is no producer acquired a stage");
    const Index item = count(acquired);
    act<Action::wait>(empty, item, parity(item) ^ 1);
    count(acquired) = item + 1;
    return stage_of(item);
  }

  /// Starts a bulk copy, as part of the item that this thread commits next. The rest is as for
  /// `copy_async`. It runs in the background if both ends and the size are multiples of 16 bytes.
  template <int N, class T, int Rank, detail::Subscript... I>
    requires(N >= 1 && sizeof...(I) == Rank)
  KC_INLINE void copy(T &to, const Slice<T, Rank> &slice, I... indices) {
    detail::expect(count(committed) < count(acquired),
                   "a copy was started before its stage was acquired");
    __kc_copy_bulk(__builtin_addressof(to), __builtin_addressof(slice(indices...)), N * sizeof(T),
                   handle(), stage_of(count(committed)));
  }

  /// Ends this producer's part of an item.
  KC_INLINE void commit() {
    detail::expect(count(committed) < count(acquired),
                   "a stage was committed before it was acquired");
    act<Action::arrive>(full, count(committed)++);
  }

  /// For a consumer: waits until all producers have committed the next item, and its copies have
  /// landed. Gives its stage.
  KC_INLINE int wait() {
    detail::expect(count(consumes) != 0, "a thread that is no consumer waited for a stage");
    const Index item = count(waited);
    act<Action::wait>(full, item, parity(item));
    count(waited) = item + 1;
    return stage_of(item);
  }

  /// Ends this consumer's use of the oldest item that it holds.
  KC_INLINE void release() {
    detail::expect(count(released) < count(waited),
                   "a stage was released before it was waited for");
    act<Action::arrive>(empty, count(released)++);
  }

  /// Waits until the items that this thread has committed are complete.
  KC_INLINE void drain() {
    const Index end = count(committed);
    detail::expect(end == count(acquired), "a stage was acquired and never committed");
    for (int back = 1; back <= Stages; ++back)
      if (back <= end)
        act<Action::wait>(full, end - back, parity(end - back));
    count(drained) = end;
  }

private:
  static constexpr int full = 0, empty = 1;

  KC_INLINE static int stage_of(Index item) {
    return static_cast<int>(static_cast<std::uint64_t>(item) % Stages);
  }
  KC_INLINE static int parity(Index item) {
    return static_cast<int>(static_cast<std::uint64_t>(item) / Stages % 2);
  }
  KC_INLINE std::uint64_t handle() const { return detail::SliceAccess::shared_handle(barriers_); }
  KC_INLINE Index &count(detail::RingCounter which) { return detail::counter(handle(), which); }
  template <Action A> KC_INLINE void act(int side, Index item, int operand = 0) {
    __kc_mbarrier(&barriers_(side, stage_of(item)), static_cast<int>(A), operand,
                  /*ring=*/true);
  }

  Shared<std::uint64_t, 2, Stages> barriers_;
};

} // namespace kc
