// Each word of memory remembers a few accesses. A new one races with any of those that conflicts
// with it and is not ordered before it, however the threads happened to be interleaved.

#include "Sanitizer.h"

#include "../Text.h"
#include "Block.h"
#include "Order.h"

#include <algorithm>
#include <array>
#include <set>

namespace kc::detail {
namespace {

namespace touch = abi::touch;

constexpr std::uintptr_t word_bytes = 4;

struct Access {
  HappensBefore::Event event;
  std::uint32_t site;
  std::uint16_t flags;
  /// A bit for each byte of the word.
  std::uint8_t bytes;

  bool is(std::uint32_t flag) const { return (flags & flag) != 0; }
  std::uint32_t kind() const {
    return flags &
           (touch::writes | touch::atomic | touch::block_scope | touch::distinct | touch::pending);
  }
};

struct Word {
  std::vector<Access> accesses;
  std::uint8_t written = 0;
};

class Shadow {
public:
  Word &operator[](std::uintptr_t word) { return pages_[word / page_words][word % page_words]; }
  /// Keeps the memory, for the next block.
  void forget() {
    for (auto &page : pages_)
      for (Word &word : page.second) {
        word.accesses.clear();
        word.written = 0;
      }
  }

private:
  static constexpr std::uintptr_t page_words = 64;
  std::unordered_map<std::uintptr_t, std::array<Word, page_words>> pages_;
};

/// The element that an access names, for a message.
struct Element {
  const char *array;
  Index indices[abi::max_rank];

  std::string describe() const {
    const auto rank = std::ranges::count_if(indices, [](Index index) { return index >= 0; });
    const std::string name =
        std::string_view(array).starts_with("a ") ? array : text("'%s'", array);
    return rank == 0 ? name
                     : "element " + list_text(indices, static_cast<int>(rank)) + " of " + name;
  }
};

bool conflict(const Access &a, const Access &b) {
  if ((a.bytes & b.bytes) == 0 || !(a.is(touch::writes) || b.is(touch::writes)))
    return false;
  if (!a.is(touch::atomic) || !b.is(touch::atomic) ||
      (a.is(touch::distinct) && b.is(touch::distinct)))
    return true;
  return a.event.block != b.event.block && (a.is(touch::block_scope) || b.is(touch::block_scope));
}

/// 0 within a warp, 1 within a block, and 2 across blocks.
int distance(const HappensBefore::Event &a, const HappensBefore::Event &b) {
  if (a.block != b.block)
    return 2;
  return a.thread / abi::warp_size == b.thread / abi::warp_size ? 0 : 1;
}

class Sanitizer {
public:
  explicit Sanitizer(const KernelCall &call) : call_(call) {}

  void run();
  /// Turns to the thread's block, and gives its number in that.
  int enter(const abi::Thread &thread);
  /// Forgets that a copy of these bytes is under way.
  void land(std::uintptr_t address, std::uint32_t bytes, std::uint32_t site, bool is_shared);
  void access(Access access, std::uintptr_t address, std::uint32_t bytes, const Element &element);

  /// Shows the units all that is ordered before this thread.
  void proxy_fence(int thread);

  HappensBefore order;
  /// For each of the prover's claims, the value that each key has come with.
  std::unordered_map<std::uint32_t, std::unordered_map<std::int64_t, std::int64_t>> claims;

private:
  void remember(Word &word, const Access &access) const;
  void check_proxies(const Word &word, const Access &access);
  bool was_proved(const Access &access) const {
    return call_.kernel->module->sites[access.site].fault == abi::Fault::claim;
  }
  std::string place(const Access &access) const;
  std::string describe(const Access &access) const;

  const KernelCall &call_;
  Shadow global_, shared_;
  /// By which thread, and when, shared memory was written that no proxy fence has followed.
  std::set<std::pair<int, HappensBefore::Time>> unfenced_;
  /// The first of each. A race goes first, since a read that comes too early is both.
  std::string race_, unwritten_;
};

thread_local Sanitizer *active = nullptr;

void Sanitizer::land(std::uintptr_t address, std::uint32_t bytes, std::uint32_t site,
                     bool is_shared) {
  for (std::uintptr_t word = address / word_bytes; word * word_bytes < address + bytes; ++word) {
    std::vector<Access> &accesses = (is_shared ? shared_ : global_)[word].accesses;
    const auto own = std::ranges::find_if(
        accesses, [&](const Access &old) { return old.is(touch::pending) && old.site == site; });
    if (own != accesses.end())
      accesses.erase(own);
  }
}

int Sanitizer::enter(const abi::Thread &thread) {
  order.enter_block(static_cast<const BlockRunner::Thread &>(thread).rank);
  const std::int32_t *at = thread.thread_idx;
  return (at[2] * call_.shape.block[1] + at[1]) * call_.shape.block[0] + at[0];
}

std::string Sanitizer::place(const Access &access) const {
  const abi::Site &site = call_.kernel->module->sites[access.site];
  return text("%s:%u", site.file, site.line);
}

std::string Sanitizer::describe(const Access &access) const {
  const auto position = [](Index number, const auto &extents) {
    const Index at[] = {number % extents[0], number / extents[0] % extents[1],
                        number / extents[0] / extents[1]};
    return list_text(at, 3);
  };
  const char *manner = "";
  if (access.is(touch::pending))
    manner = " asynchronously";
  else if (access.is(touch::distinct))
    manner = " as a distinct place";
  else if (access.is(touch::atomic))
    manner = access.is(touch::block_scope) ? " atomically, at block scope," : " atomically";
  return text("%s%s by thread %s of block %s", access.is(touch::writes) ? "written" : "read",
              manner, position(access.event.thread, call_.shape.block).c_str(),
              position(access.event.block, call_.shape.grid).c_str());
}

/// Of like accesses that are still unordered, one at each distance from the newest is enough:
/// whichever barrier comes next, one of those stays unordered if any does.
void Sanitizer::remember(Word &word, const Access &access) const {
  bool kept[3] = {};
  std::erase_if(word.accesses, [&](const Access &old) {
    if ((old.bytes & ~access.bytes) != 0 || old.is(touch::pending))
      return false;
    // Having found no race, a plain write follows all that it covers.
    if (access.kind() == touch::writes)
      return true;
    return old.kind() == access.kind() &&
           (order.follows_in_block(old.event, access.event.thread) ||
            (old.bytes == access.bytes &&
             std::exchange(kept[distance(old.event, access.event)], true)));
  });
  word.accesses.push_back(access);
}

void Sanitizer::proxy_fence(int thread) {
  const Index block = order.now(thread).block;
  // If a write is not ordered before the fence, nor are its thread's later ones.
  for (auto write = unfenced_.begin(); write != unfenced_.end();)
    write = order.follows({block, write->second, write->first}, thread)
                ? unfenced_.erase(write)
                : unfenced_.lower_bound({write->first + 1, 0});
  order.tick();
}

void Sanitizer::check_proxies(const Word &word, const Access &access) {
  if (!access.is(touch::by_unit)) {
    if (access.is(touch::writes))
      unfenced_.emplace(access.event.thread, access.event.time);
    return;
  }
  for (const Access &old : word.accesses)
    if (race_.empty() && old.is(touch::writes) && !old.is(touch::by_unit) &&
        access.is(touch::reads) && unfenced_.contains({old.event.thread, old.event.time}))
      race_ =
          text("%s: kernel '%s': the TMA unit or the tensor cores read shared memory that was %s "
               "at %s, with no proxy fence between%s",
               place(access).c_str(), call_.kernel->name, describe(old).c_str(), place(old).c_str(),
               our_fault);
}

void Sanitizer::access(Access access, std::uintptr_t address, std::uint32_t bytes,
                       const Element &element) {
  const std::uintptr_t end = address + bytes;
  bool any_written = false;
  for (std::uintptr_t at = address; at < end && race_.empty();) {
    const std::uintptr_t count = std::min(word_bytes - at % word_bytes, end - at);
    Word &word = (access.is(touch::shared) ? shared_ : global_)[at / word_bytes];
    access.bytes = static_cast<std::uint8_t>(((1U << count) - 1) << at % word_bytes);
    at += count;
    for (const Access &old : word.accesses)
      if (race_.empty() && conflict(old, access) &&
          (old.is(touch::pending) || !order.follows(old.event, access.event.thread)))
        race_ = text("%s: kernel '%s': a race on %s: it is %s here, and %s at %s%s",
                     place(access).c_str(), call_.kernel->name, element.describe().c_str(),
                     describe(access).c_str(), describe(old).c_str(), place(old).c_str(),
                     was_proved(access) && !(old.is(touch::distinct) && access.is(touch::distinct))
                         ? our_fault
                         : "");
    if (access.is(touch::shared) && call_.form->entry->form == abi::Form::tma)
      check_proxies(word, access);
    remember(word, access);
    any_written |= (word.written & access.bytes) != 0;
    if (access.is(touch::writes))
      word.written |= access.bytes;
  }
  if (access.is(touch::shared) && access.is(touch::reads) && !any_written && unwritten_.empty())
    unwritten_ = text("%s: kernel '%s': %s is %s, but nothing has written to it",
                      place(access).c_str(), call_.kernel->name, element.describe().c_str(),
                      describe({access.event, access.site, 0, 0}).c_str());
}

void Sanitizer::run() {
  const abi::Shape &shape = call_.shape;
  thread_local BlockRunner runner;
  const Index blocks = shape.grid[0] * shape.grid[1] * shape.grid[2];
  for (Index cluster = 0; cluster < blocks / call_.cluster_blocks && race_.empty(); ++cluster) {
    order.begin_cluster(cluster * call_.cluster_blocks, call_.cluster_blocks,
                        shape.block[0] * shape.block[1] * shape.block[2]);
    shared_.forget();
    unfenced_.clear();
    try {
      runner.run(call_, cluster, cluster + 1);
    } catch (const Error &error) {
      // A wild index may well have come from an earlier finding.
      if (race_.empty() && (unwritten_.empty() || error.code() != Errc::bounds))
        throw;
      break;
    }
  }
  if (!race_.empty())
    throw Error(Errc::race, race_.c_str());
  if (!unwritten_.empty())
    throw Error(Errc::unwritten, unwritten_.c_str());
}

} // namespace

void run_sanitized(const KernelCall &call) {
  Sanitizer sanitizer(call);
  active = &sanitizer;
  sanitizer.run();
}

static bool is_sanitized(abi::Thread &thread) {
  return static_cast<BlockRunner::Thread &>(thread).runner->call().form->entry->sanitized != 0;
}

void sanitize_unit_access(abi::Thread &thread, std::uint32_t site, const void *address,
                          std::size_t bytes, std::uint32_t flags) {
  if (is_sanitized(thread))
    kc_cpu_sanitize_access(&thread, site, "a tile in shared memory", address,
                           static_cast<std::uint32_t>(bytes),
                           flags | touch::shared | touch::by_unit, -1, -1, -1, -1, -1, -1);
}

void sanitize_copy(abi::Thread &thread, std::uint32_t site, const char *array, const void *address,
                   std::size_t bytes, std::uint32_t flags) {
  if (!is_sanitized(thread))
    return;
  const auto size = static_cast<std::uint32_t>(bytes);
  if ((flags & touch::pending) == 0)
    active->land(reinterpret_cast<std::uintptr_t>(address), size, site,
                 (flags & touch::shared) != 0);
  kc_cpu_sanitize_access(&thread, site, array, address, size, flags, -1, -1, -1, -1, -1, -1);
}

void sanitize_release(abi::Thread &thread, const void *barrier) {
  if (is_sanitized(thread))
    active->order.atomic_access(active->enter(thread), barrier,
                                touch::shared | touch::reads | touch::writes | touch::releases);
}

void sanitize_acquire(abi::Thread &thread, const void *barrier) {
  if (is_sanitized(thread))
    active->order.atomic_access(active->enter(thread), barrier,
                                touch::shared | touch::reads | touch::acquires);
}

} // namespace kc::detail

using kc::detail::active;

void kc_cpu_sanitize_access(kc::abi::Thread *thread, std::uint32_t site, const char *array,
                            const void *address, std::uint32_t bytes, std::uint32_t flags,
                            std::int64_t index0, std::int64_t index1, std::int64_t index2,
                            std::int64_t index3, std::int64_t index4, std::int64_t index5) {
  const int number = active->enter(*thread);
  // An acquire orders the access itself too, after a plain write that the releasing thread made.
  if ((flags & kc::abi::touch::atomic) != 0 && (flags & kc::abi::touch::reads) != 0)
    active->order.atomic_access(number, address, flags & ~kc::abi::touch::writes);
  active->access({active->order.now(number), site, static_cast<std::uint16_t>(flags), 0},
                 reinterpret_cast<std::uintptr_t>(address), bytes,
                 {array, {index0, index1, index2, index3, index4, index5}});
  if ((flags & kc::abi::touch::atomic) != 0 && (flags & kc::abi::touch::writes) != 0)
    active->order.atomic_access(number, address, flags);
}

void kc_cpu_proxy_fence(kc::abi::Thread *thread) {
  if (kc::detail::is_sanitized(*thread))
    active->proxy_fence(active->enter(*thread));
}

void kc_cpu_sanitize_barrier(kc::abi::Thread *thread, std::int32_t lanes) {
  active->order.passed_barrier(active->enter(*thread), lanes);
}

void kc_cpu_sanitize_claim(kc::abi::Thread *thread, std::uint32_t site, std::uint32_t claim,
                           std::int64_t key, std::int64_t value) {
  if (active->claims[claim].try_emplace(key, value).first->second != value)
    kc_cpu_fail(thread, site, 0, 0);
}

void kc_cpu_sanitize_forget(kc::abi::Thread *, std::uint32_t claim, std::int64_t key) {
  active->claims[claim].erase(key);
}

void kc_cpu_sanitize_fence(kc::abi::Thread *thread, std::uint32_t flags) {
  active->order.fence(active->enter(*thread), flags);
}
