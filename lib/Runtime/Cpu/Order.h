// Which accesses of a launch are ordered before which, for the sanitizer.
#pragma once

#include <kc/device/markers.h>

#include <deque>
#include <map>
#include <optional>
#include <queue>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace kc::detail {

/// Follows one launch, whose clusters run one after another. The clock ticks at each barrier and
/// release, so a barrier costs the same however many threads there are.
class HappensBefore {
public:
  using Time = std::uint64_t;

  /// Who did something, and when. Threads are counted along x first.
  struct Event {
    Index block;
    Time time;
    int thread;
  };

  void begin_cluster(Index first_block, int blocks, int threads);
  /// All the threads below are of this block of the cluster.
  void enter_block(int rank);
  Event now(int thread) const { return {block_->number, now_, thread}; }

  /// Tells what happens from now on apart from what has happened.
  void tick() { ++now_; }

  /// As for `kc_cpu_sanitize_barrier`.
  void passed_barrier(int thread, int lanes);
  /// Here and below, `flags` are from `abi::touch`.
  void fence(int thread, std::uint32_t flags);
  void atomic_access(int thread, const void *address, std::uint32_t flags);

  /// Whether program order or a barrier puts `event` before what `thread` does now.
  bool follows_in_block(const Event &event, int thread) const;
  /// The same, with releases and acquires too.
  bool follows(const Event &event, int thread);

private:
  /// A value that only grows, as it was at each time.
  class History {
  public:
    void raise(Time when, Time value);
    Time at(Time when) const;

  private:
    std::vector<std::pair<Time, Time>> steps_;
  };

  /// All that was released through one atomic since it was last overwritten.
  struct Channel {
    /// For a block, and a thread, a warp or all of it: the time before which it has published.
    std::map<std::pair<Index, int>, History> groups;
    /// What those had acquired.
    std::map<const Channel *, History> upstream;
  };

  /// When each channel was last read. Nothing is copied out of it, which keeps an acquire cheap.
  using Acquired = std::map<const Channel *, Time>;

  /// What a thread knew at a release.
  struct View {
    Time thread, warp, block, cluster;
    Acquired acquired;
  };

  /// A run of lanes, a warp, a block or a cluster.
  struct Group {
    int barriers = 0;
    Time last_barrier = 0;
    Acquired acquired;
  };

  /// The arrays have an element for block scope and one for wider scopes.
  struct Thread {
    /// How many it has passed, by `lanes`.
    std::map<int, int> barriers;
    Acquired acquired;
    /// Read by relaxed atomics, for a later fence to acquire.
    Acquired seen[2];
    /// Released by a fence, for later atomics to publish.
    std::optional<View> fenced[2];
  };

  struct Block : Group {
    Index number = 0;
    std::vector<Group> warps;
    /// By their size and their first thread.
    std::map<std::pair<int, int>, Group> runs;
    std::vector<Thread> threads;
    /// By address, the channels within this block.
    std::unordered_map<const void *, Channel *> open;
  };

  /// A search through all that a thread has acquired, directly or not, from the latest back. Each
  /// query takes it only as far as it must, and the next one goes on from there.
  struct Search {
    int thread;
    std::priority_queue<std::pair<Time, const Channel *>> open = {};
    std::unordered_set<const Channel *> seen = {};
    std::vector<std::pair<Time, const Channel *>> found = {};
    /// The last query's thread has published all that it did before this time.
    Event known = {};

    /// Adds a channel to `found`. False if there is none.
    bool advance();
  };

  std::unordered_map<const void *, Channel *> &open(int scope) {
    return scope == 0 ? block_->open : open_;
  }
  static void merge(Acquired &into, const Acquired &from);
  Acquired all_acquired(int thread) const;
  View take_view(int thread);
  void publish(Channel &channel, int thread, const View &view);

  Time now_ = 1;
  /// Dropped whenever a thread acquires anything.
  std::optional<Search> search_;
  Group cluster_;
  std::vector<Block> blocks_;
  Block *block_ = nullptr;
  std::deque<Channel> channels_;
  /// By address, the channels within the device.
  std::unordered_map<const void *, Channel *> open_;
};

} // namespace kc::detail
