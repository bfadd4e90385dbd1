// Chooses among several ways of doing the same work, by timing them.
#pragma once

#include <kc/host/stream.h>

#include <initializer_list>

namespace kc {
namespace detail {

/// `launch` enqueues the work with candidate number `current`, and sets `applies`.
struct Contest {
  /// A word, null at first, behind which the runtime keeps the winners.
  void **state;
  int count;
  int current = 0;
  bool applies = true;
};
int autotune(Stream &stream, std::initializer_list<Index> problem, Contest &contest, Action launch);

} // namespace detail

/// Enqueues `launch.operator()<C>()` with the fastest `C` of `Candidates`, and gives its position.
///
/// The first call for a device and a `problem` runs each candidate several times and waits for the
/// device, so `launch` must give the same result when it is repeated. It may return false, without
/// enqueueing, for a candidate that does not suit the problem.
template <auto... Candidates, class Launch>
  requires(sizeof...(Candidates) > 0)
int autotune(Stream &stream, std::initializer_list<Index> problem, Launch &&launch) {
  static void *state = nullptr;
  detail::Contest contest{&state, sizeof...(Candidates)};
  auto run = [&]<auto Candidate> {
    if constexpr (std::is_void_v<decltype(launch.template operator()<Candidate>())>)
      launch.template operator()<Candidate>();
    else
      contest.applies = launch.template operator()<Candidate>();
  };
  auto run_current = [&] {
    int position = 0;
    ((position++ == contest.current ? run.template operator()<Candidates>() : void()), ...);
  };
  return detail::autotune(stream, problem, contest, detail::Action(run_current));
}

} // namespace kc
