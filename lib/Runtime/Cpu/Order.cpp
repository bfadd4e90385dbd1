#include "Order.h"

#include <algorithm>
#include <span>
#include <utility>

namespace kc::detail {
namespace {

// A thread's group is its number.
constexpr int whole_block_group = -1;
int warp_group(int thread) { return abi::max_block_threads + thread / abi::warp_size; }

int scope_count(std::uint32_t flags) {
  return (flags & (abi::touch::block_scope | abi::touch::shared)) != 0 ? 1 : 2;
}

} // namespace

void HappensBefore::History::raise(Time when, Time value) {
  if (steps_.empty() || steps_.back().second < value)
    steps_.emplace_back(when, value);
}

HappensBefore::Time HappensBefore::History::at(Time when) const {
  const auto later = std::ranges::upper_bound(steps_, when, {}, &std::pair<Time, Time>::first);
  return later == steps_.begin() ? 0 : std::prev(later)->second;
}

void HappensBefore::merge(Acquired &into, const Acquired &from) {
  for (const auto &[channel, time] : from)
    into[channel] = std::max(into[channel], time);
}

void HappensBefore::begin_block(Index block, int threads) {
  block_number_ = block;
  block_ = {};
  warps_.assign((threads + abi::warp_size - 1) / abi::warp_size, {});
  threads_.assign(threads, {});
  open_[0].clear();
}

void HappensBefore::passed_barrier(int thread, bool whole_block) {
  Group &group = whole_block ? block_ : warps_[thread / abi::warp_size];
  int &passed = whole_block ? threads_[thread].block_barriers : threads_[thread].warp_barriers;
  // The first thread through finds all the others still waiting.
  if (++passed <= group.barriers)
    return;
  group.barriers = passed;
  group.last_barrier = ++now_;
  std::span<Thread> members(threads_);
  if (whole_block)
    for (Group &warp : warps_)
      merge(group.acquired, std::exchange(warp.acquired, {}));
  else
    members = members.subspan(thread - thread % abi::warp_size, abi::warp_size);
  for (Thread &member : members)
    merge(group.acquired, std::exchange(member.acquired, {}));
}

HappensBefore::Acquired HappensBefore::all_acquired(int thread) const {
  Acquired all = block_.acquired;
  merge(all, warps_[thread / abi::warp_size].acquired);
  merge(all, threads_[thread].acquired);
  return all;
}

HappensBefore::View HappensBefore::take_view(int thread) {
  return {++now_, warps_[thread / abi::warp_size].last_barrier, block_.last_barrier,
          all_acquired(thread)};
}

void HappensBefore::publish(Channel &channel, int thread, const View &view) {
  ++now_;
  channel.groups[{block_number_, thread}].raise(now_, view.thread);
  channel.groups[{block_number_, warp_group(thread)}].raise(now_, view.warp);
  channel.groups[{block_number_, whole_block_group}].raise(now_, view.block);
  for (const auto &[source, time] : view.acquired)
    if (source != &channel)
      channel.upstream[source].raise(now_, time);
}

void HappensBefore::fence(int thread, std::uint32_t flags) {
  Thread &self = threads_[thread];
  if ((flags & abi::touch::acquires) != 0)
    for (int scope = 0; scope < scope_count(flags); ++scope)
      merge(self.acquired, std::exchange(self.seen[scope], {}));
  if ((flags & abi::touch::releases) != 0)
    std::fill_n(self.fenced, scope_count(flags), take_view(thread));
}

void HappensBefore::atomic_access(int thread, const void *address, std::uint32_t flags) {
  Thread &self = threads_[thread];
  if ((flags & abi::touch::reads) == 0) {
    for (auto &channels : open_)
      channels.erase(address);
  } else {
    for (int scope = 0; scope < scope_count(flags); ++scope)
      if (const auto found = open_[scope].find(address); found != open_[scope].end())
        ((flags & abi::touch::acquires) != 0 ? self.acquired : self.seen[scope])[found->second] =
            now_;
  }
  if ((flags & abi::touch::writes) == 0)
    return;

  std::optional<View> own;
  if ((flags & abi::touch::releases) != 0)
    own = take_view(thread);
  for (int scope = 0; scope < scope_count(flags); ++scope) {
    const std::optional<View> &view = own ? own : self.fenced[scope];
    if (!view)
      continue;
    Channel *&channel = open_[scope][address];
    if (!channel)
      channel = &channels_.emplace_back();
    publish(*channel, thread, *view);
  }
}

bool HappensBefore::follows_in_block(const Event &event, int thread) const {
  return event.block == block_number_ &&
         (event.thread == thread || event.time < block_.last_barrier ||
          (warp_group(event.thread) == warp_group(thread) &&
           event.time < warps_[thread / abi::warp_size].last_barrier));
}

bool HappensBefore::follows(const Event &event, int thread) const {
  if (follows_in_block(event, thread))
    return true;
  Acquired reached = all_acquired(thread);
  std::vector<std::pair<const Channel *, Time>> work(reached.begin(), reached.end());
  for (std::size_t next = 0; next < work.size(); ++next) {
    const auto [channel, read_at] = work[next];
    if (read_at <= event.time)
      continue;
    for (const int group : {event.thread, warp_group(event.thread), whole_block_group})
      if (const auto found = channel->groups.find({event.block, group});
          found != channel->groups.end() && event.time < found->second.at(read_at))
        return true;
    for (const auto &[source, history] : channel->upstream)
      if (const Time time = history.at(read_at); time > reached[source])
        work.emplace_back(source, reached[source] = time);
  }
  return false;
}

} // namespace kc::detail
