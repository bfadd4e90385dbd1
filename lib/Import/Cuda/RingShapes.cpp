#include "RingShapes.h"

#include "Sampler.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/PostOrderIterator.h"

#include <set>

using namespace llvm;

namespace kernelc::cuda {
namespace {

using enum MbarrierStep;

using Cell = std::pair<GlobalVariable *, int64_t>;

class RingGuesser {
public:
  RingGuesser(Subject &subject, ArrayRef<MbarrierCall> calls);
  std::optional<std::vector<RingShape>> run();

private:
  bool fail(const MbarrierCall &call, const Twine &what) const {
    subject.giveUp(*call.call, what);
    return false;
  }
  SmallVector<int64_t> sample(const MbarrierCall &call, Value *value);
  std::set<Cell> findInitialisedCells();
  bool groupSteps();
  BitVector findThreads(const RingShape &ring, bool (*accepts)(const MbarrierCall &)) const;
  void describeUse(RingShape &ring);
  void link(RingShape &ring);

  Subject &subject;
  Sampler sampler;
  /// In the order of the program, with the threads that may make each.
  MapVector<const MbarrierCall *, BitVector> threads;
  std::vector<RingShape> rings;
};

} // namespace

static bool isArrival(const MbarrierCall &call) { return call.step == Arrive; }
static bool isWait(const MbarrierCall &call) { return call.isWait(); }

RingGuesser::RingGuesser(Subject &subject, ArrayRef<MbarrierCall> calls)
    : subject(subject), sampler(subject) {
  DenseMap<const Instruction *, const MbarrierCall *> byInstruction;
  for (const MbarrierCall &call : calls)
    byInstruction[call.call] = &call;
  for (BasicBlock *block : ReversePostOrderTraversal(&subject.entry))
    for (Instruction &instruction : *block)
      if (const MbarrierCall *call = byInstruction.lookup(&instruction))
        threads[call] = sampler.findThreads(instruction);
}

SmallVector<int64_t> RingGuesser::sample(const MbarrierCall &call, Value *value) {
  return sampler.sample(value, *call.call, std::max(threads[&call].find_first(), 0));
}

std::set<Cell> RingGuesser::findInitialisedCells() {
  std::set<Cell> cells;
  for (const auto &[call, ranks] : threads)
    if (call->step == Init)
      for (const unsigned rank : ranks.set_bits())
        for (const int64_t offset :
             sampler.sample(call->offset, *call->call, rank, /*onlyReached=*/true))
          cells.insert({call->variable, offset});
  return cells;
}

/// The mbarriers that one step may use belong to one ring.
bool RingGuesser::groupSteps() {
  const std::set<Cell> initialised = findInitialisedCells();
  EquivalenceClasses<Cell> classes;
  SmallVector<std::pair<const MbarrierCall *, Cell>> uses;
  for (const MbarrierCall *call : threads.keys()) {
    if (call->step == Init || call->step == Invalidate)
      continue;
    // A short loop has fewer iterations than are sampled.
    const auto offsets = filter_to_vector(sample(*call, call->offset), [&](int64_t offset) {
      return initialised.contains({call->variable, offset});
    });
    if (offsets.empty())
      return fail(*call, "an mbarrier that is not plainly set up");
    uses.emplace_back(call, Cell(call->variable, offsets.front()));
    for (const int64_t offset : offsets)
      classes.unionSets(uses.back().second, {call->variable, offset});
  }
  MapVector<Cell, RingShape> byLeader;
  for (const auto &[call, cell] : uses)
    byLeader[classes.getLeaderValue(cell)].steps.push_back(call);
  for (auto &[leader, ring] : byLeader) {
    std::set<int64_t> offsets;
    for (const Cell &cell : classes.members(leader))
      offsets.insert(cell.second);
    ring.firstByte = *offsets.begin();
    ring.stages = std::ssize(offsets);
    ring.stride = ring.stages > 1 ? *std::next(offsets.begin()) - ring.firstByte : 1;
    for (const int64_t stage : seq(ring.stages))
      if (!offsets.contains(ring.getOffset(stage)))
        return fail(*ring.steps.front(), "a ring of mbarriers at uneven distances");
    rings.push_back(std::move(ring));
  }
  return true;
}

BitVector RingGuesser::findThreads(const RingShape &ring,
                                   bool (*accepts)(const MbarrierCall &)) const {
  BitVector found(threads.front().second.size());
  for (const MbarrierCall *call : ring.steps)
    if (accepts(*call))
      found |= threads.find(call)->second;
  return found;
}

void RingGuesser::describeUse(RingShape &ring) {
  const BitVector arrivers = findThreads(ring, isArrival);
  ring.firstArriver = std::max(arrivers.find_first(), 0);
  ring.lastArriver = arrivers.find_last();
  const auto *wait = find_if(ring.steps, std::mem_fn(&MbarrierCall::isWait));
  if (wait == ring.steps.end() || (*wait)->step != WaitParity)
    return;
  // Waits that skip the first round have the same parities in it.
  const SmallVector<int64_t> parities =
      sampler.sample((*wait)->getOperand(), *(*wait)->call,
                     std::max(threads[*wait].find_first(), 0), /*onlyReached=*/true);
  ring.startsEarly = !parities.empty() && parities.front() == 1;
}

/// A thread that arrives but never waits here must learn elsewhere that a phase is over. It is
/// taken to do so in its last wait ahead of its last arrival.
void RingGuesser::link(RingShape &ring) {
  const BitVector waiters = findThreads(ring, isWait);
  const int stranger = findThreads(ring, isArrival).reset(waiters).find_first();
  if (stranger < 0)
    return;
  const RingShape *awaited = nullptr, *through = nullptr;
  for (const auto &[call, ranks] : threads) {
    for (const RingShape &other : rings)
      if (ranks.test(stranger) && call->isWait() && is_contained(other.steps, call) &&
          other.stages == ring.stages && findThreads(other, isArrival).anyCommon(waiters))
        awaited = &other;
    if (ranks.test(stranger) && isArrival(*call) && is_contained(ring.steps, call))
      through = awaited;
  }
  through = through ? through : awaited;
  if (!through)
    return;
  const int messenger = (findThreads(*through, isArrival) &= waiters).find_first();
  const bool alwaysWaitsFirst = all_of(through->steps, [&](const MbarrierCall *arrival) {
    return !isArrival(*arrival) || !threads[arrival].test(messenger) ||
           any_of(ring.steps, [&](const MbarrierCall *wait) {
             return wait->isWait() && sampler.dominators.dominates(wait->call, arrival->call);
           });
  });
  ring.link = {static_cast<size_t>(through - rings.data()), messenger,
               alwaysWaitsFirst && !ring.startsEarly ? 0 : ring.stages};
}

std::optional<std::vector<RingShape>> RingGuesser::run() {
  if (!groupSteps())
    return std::nullopt;
  for (RingShape &ring : rings)
    describeUse(ring);
  for (RingShape &ring : rings)
    link(ring);
  return std::move(rings);
}

std::optional<std::vector<RingShape>> guessRings(Subject &subject, ArrayRef<MbarrierCall> calls) {
  return RingGuesser(subject, calls).run();
}

} // namespace kernelc::cuda
