#include "State.h"

#include <kc/host/autotune.h>
#include <kc/host/bench.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <optional>

namespace kc::detail {
namespace {

/// The device's index, then the problem.
using Key = std::vector<Index>;

class Winners {
public:
  std::optional<int> find(const Key &key) {
    const std::scoped_lock lock(mutex_);
    const auto found = by_key_.find(key);
    return found == by_key_.end() ? std::nullopt : std::optional(found->second);
  }
  /// Of threads that tuned at once, the first decides.
  int add(Key key, int winner) {
    const std::scoped_lock lock(mutex_);
    return by_key_.try_emplace(std::move(key), winner).first->second;
  }

private:
  std::mutex mutex_;
  std::map<Key, int> by_key_;
};

bool can_time(StreamState &stream) {
  const char *setting = std::getenv("KC_AUTOTUNE");
  if (setting && std::string_view(setting) == "0")
    return false;
  const std::scoped_lock lock(stream.device.mutex);
  return !stream.recording && !stream.owners_capture();
}

/// The candidates take turns, since a GPU slows down as it warms up.
int find_fastest(Stream &stream, Contest &contest, Action launch,
                 const std::vector<int> &suitable) {
  const int turns = stream.device().is_gpu() ? 3 : 1;
  std::vector<double> seconds(suitable.size());
  for (int turn = 0; turn < turns; ++turn) {
    for (std::size_t position = 0; position < suitable.size(); ++position) {
      contest.current = suitable[position];
      seconds[position] += bench(stream, launch, {.rounds = turns, .warm_up = 0}).median;
    }
  }
  // The list's order decides where noise would.
  constexpr double margin = 1.01;
  const double enough = std::ranges::min(seconds) * margin;
  return suitable[std::ranges::find_if(seconds, [&](double each) { return each <= enough; }) -
                  seconds.begin()];
}

} // namespace

int autotune(Stream &stream, std::initializer_list<Index> problem, Contest &contest,
             Action launch) {
  const auto run = [&](int candidate) {
    contest.current = candidate;
    contest.applies = true;
    launch();
    return contest.applies;
  };
  Key key{stream.state()->device.index};
  key.insert(key.end(), problem);
  auto &winners = descriptor_state<Winners>(contest.state);
  if (const std::optional<int> known = winners.find(key); known && run(*known))
    return *known;

  const bool times = can_time(*stream.state());
  std::vector<int> suitable;
  for (int candidate = 0; candidate < contest.count && (times || suitable.empty()); ++candidate)
    if (run(candidate))
      suitable.push_back(candidate);
  if (suitable.empty())
    fail(Errc::contract, "autotune: none of the %d candidates suits the problem", contest.count);
  if (!times)
    return suitable.front();
  const int fastest =
      suitable.size() > 1 ? find_fastest(stream, contest, launch, suitable) : suitable.front();
  int winner = winners.add(std::move(key), fastest);
  if (std::ranges::find(suitable, winner) == suitable.end())
    winner = fastest;
  // So that this call's result is, to the bit, that of later ones.
  if (suitable.size() > 1)
    run(winner);
  return winner;
}

} // namespace kc::detail
