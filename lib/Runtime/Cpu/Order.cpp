#include "Order.h"

#include <algorithm>
#include <span>
#include <utility>

namespace kc::detail {
namespace {

// A thread's group is its number.
constexpr int whole_block_group = -1, whole_cluster_group = -2;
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

void HappensBefore::begin_cluster(Index first_block, int blocks, int threads) {
  cluster_ = {};
  search_.reset();
  blocks_.assign(blocks, {});
  for (Block &block : blocks_) {
    block.number = first_block++;
    block.warps.resize((threads + abi::warp_size - 1) / abi::warp_size);
    block.threads.resize(threads);
  }
}

void HappensBefore::enter_block(int rank) {
  if (std::exchange(block_, &blocks_[rank]) != &blocks_[rank])
    search_.reset();
}

void HappensBefore::passed_barrier(int thread, int lanes) {
  search_.reset();
  const int first = lanes > 0 ? thread - thread % lanes : 0;
  Group &group = lanes < 0                 ? cluster_
                 : lanes == 0              ? *block_
                 : lanes == abi::warp_size ? block_->warps[thread / abi::warp_size]
                                           : block_->runs[{lanes, first}];
  // The first thread through finds all the others still waiting.
  const int passed = ++block_->threads[thread].barriers[lanes];
  if (passed <= group.barriers)
    return;
  group.barriers = passed;
  group.last_barrier = ++now_;
  if (lanes > 0) {
    const std::span members = std::span(block_->threads).subspan(first, lanes);
    Acquired all;
    for (const Thread &member : members)
      merge(all, member.acquired);
    for (Thread &member : members)
      member.acquired = lanes == abi::warp_size ? Acquired() : all;
    return merge(group.acquired, all);
  }
  for (Block &block : lanes < 0 ? std::span(blocks_) : std::span(block_, 1)) {
    for (Group &warp : block.warps)
      merge(group.acquired, std::exchange(warp.acquired, {}));
    for (Thread &member : block.threads)
      merge(group.acquired, std::exchange(member.acquired, {}));
    if (lanes < 0)
      merge(group.acquired, std::exchange(block.acquired, {}));
  }
}

HappensBefore::Acquired HappensBefore::all_acquired(int thread) const {
  Acquired all = block_->acquired;
  merge(all, cluster_.acquired);
  merge(all, block_->warps[thread / abi::warp_size].acquired);
  merge(all, block_->threads[thread].acquired);
  return all;
}

HappensBefore::View HappensBefore::take_view(int thread) {
  return {++now_, block_->warps[thread / abi::warp_size].last_barrier, block_->last_barrier,
          cluster_.last_barrier, all_acquired(thread)};
}

void HappensBefore::publish(Channel &channel, int thread, const View &view) {
  ++now_;
  channel.groups[{block_->number, thread}].raise(now_, view.thread);
  channel.groups[{block_->number, warp_group(thread)}].raise(now_, view.warp);
  channel.groups[{block_->number, whole_block_group}].raise(now_, view.block);
  channel.groups[{blocks_.front().number, whole_cluster_group}].raise(now_, view.cluster);
  for (const auto &[source, time] : view.acquired)
    if (source != &channel)
      channel.upstream[source].raise(now_, time);
}

void HappensBefore::fence(int thread, std::uint32_t flags) {
  search_.reset();
  Thread &self = block_->threads[thread];
  if ((flags & abi::touch::acquires) != 0)
    for (int scope = 0; scope < scope_count(flags); ++scope)
      merge(self.acquired, std::exchange(self.seen[scope], {}));
  if ((flags & abi::touch::releases) != 0)
    std::fill_n(self.fenced, scope_count(flags), take_view(thread));
}

void HappensBefore::atomic_access(int thread, const void *address, std::uint32_t flags) {
  search_.reset();
  Thread &self = block_->threads[thread];
  if ((flags & abi::touch::reads) == 0) {
    for (const int scope : {0, 1})
      open(scope).erase(address);
  } else {
    for (int scope = 0; scope < scope_count(flags); ++scope)
      if (const auto found = open(scope).find(address); found != open(scope).end())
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
    Channel *&channel = open(scope)[address];
    if (!channel)
      channel = &channels_.emplace_back();
    publish(*channel, thread, *view);
  }
}

bool HappensBefore::follows_in_block(const Event &event, int thread) const {
  if (event.block >= blocks_.front().number && event.time < cluster_.last_barrier)
    return true;
  if (event.block != block_->number)
    return false;
  if (event.thread == thread || event.time < block_->last_barrier)
    return true;
  if (warp_group(event.thread) != warp_group(thread))
    return false;
  for (int lanes = 2; lanes < abi::warp_size && !block_->runs.empty(); lanes *= 2)
    if (const auto run = block_->runs.find({lanes, thread - thread % lanes});
        run != block_->runs.end() && event.thread / lanes == thread / lanes &&
        event.time < run->second.last_barrier)
      return true;
  return event.time < block_->warps[thread / abi::warp_size].last_barrier;
}

/// A channel was acquired before it was passed on, so each is first met at its latest time.
bool HappensBefore::Search::advance() {
  while (!open.empty() && !seen.insert(open.top().second).second)
    open.pop();
  if (open.empty())
    return false;
  const auto [read_at, channel] = found.emplace_back(open.top());
  open.pop();
  for (const auto &[source, history] : channel->upstream)
    if (!seen.contains(source))
      open.emplace(history.at(read_at), source);
  return true;
}

bool HappensBefore::follows(const Event &event, int thread) {
  if (follows_in_block(event, thread))
    return true;
  if (!search_ || search_->thread != thread) {
    search_ = Search{thread};
    for (const auto &[channel, time] : all_acquired(thread))
      search_->open.emplace(time, channel);
  }
  Search &search = *search_;
  if (event.block == search.known.block && event.thread == search.known.thread &&
      event.time < search.known.time)
    return true;
  for (std::size_t next = 0; next < search.found.size() || search.advance(); ++next) {
    const auto [read_at, channel] = search.found[next];
    if (read_at <= event.time)
      break;
    for (const int group :
         {event.thread, warp_group(event.thread), whole_block_group, whole_cluster_group})
      if (const auto found = channel->groups.find(
              {event.block - (group == whole_cluster_group ? event.block % std::ssize(blocks_) : 0),
               group});
          found != channel->groups.end() && event.time < found->second.at(read_at)) {
        search.known = {event.block, found->second.at(read_at), event.thread};
        return true;
      }
  }
  return false;
}

} // namespace kc::detail
