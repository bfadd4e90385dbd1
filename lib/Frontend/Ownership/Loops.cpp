// Loops: first pass by pass, then once for all passes.

#include "Flow.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace kernelc::ownership {

/// How often a loop is run pass by pass, if it is known to go on, and if not.
constexpr unsigned maxCertainPasses = 8, maxPossiblePasses = 2;
/// How often all the loops around a block may repeat it in that way.
constexpr unsigned maxRepeats = 16;

void Flow::describe(Loop &loop) {
  llvm::sort(loop.blocks);
  for (const unsigned position : loop.blocks) {
    for (const CFGBlock *next : blocks[position]->succs())
      if (next && !llvm::binary_search(loop.blocks, positions[next->getBlockID()]) &&
          !llvm::is_contained(loop.exits, positions[next->getBlockID()]))
        loop.exits.push_back(positions[next->getBlockID()]);
    loop.usesTensors = loop.usesTensors || llvm::any_of(*blocks[position], [&](CFGElement element) {
                         const std::optional<CFGStmt> stmt = element.getAs<CFGStmt>();
                         const auto *expr = stmt ? dyn_cast<Expr>(stmt->getStmt()) : nullptr;
                         return expr && types.reachesHost(expr->getType());
                       });
  }
}

/// False if a `goto` leads into the middle of a loop.
bool Flow::findLoops() {
  for (auto [header, block] : llvm::enumerate(blocks)) {
    SmallVector<unsigned> pending;
    auto addPredecessors = [&](const CFGBlock *of, unsigned least) {
      for (const CFGBlock *previous : of->preds())
        if (const unsigned position = previous ? positions[previous->getBlockID()] : unreachable;
            position != unreachable && position >= least)
          pending.push_back(position);
    };
    addPredecessors(block, header);
    if (pending.empty())
      continue;
    llvm::SmallSetVector<unsigned, 16> body;
    body.insert(header);
    while (!pending.empty()) {
      const unsigned position = pending.pop_back_val();
      if (position < header)
        return false;
      if (body.insert(position))
        addPredecessors(blocks[position], 0);
    }
    Loop &loop = loops[header];
    loop.blocks.assign(body.begin(), body.end());
    describe(loop);
  }
  return true;
}

std::optional<Memory> Flow::runPass(const Loop &loop, const Memory &start) {
  const unsigned header = loop.blocks.front();
  waiting[header] = start;
  runBlock(header);
  runBlocks(ArrayRef(loop.blocks).drop_front());
  return std::exchange(waiting[header], std::nullopt);
}

/// `before`, with an unknown in place of each part that `after` has changed. `varying` collects
/// these unknowns, and so grows until `before` covers `after`.
Value Flow::widen(Value before, Value after, Unknowns &varying) {
  Value whole = before;
  while (whole->is(Kind::Part))
    whole = whole->operand(0);
  if (before == after)
    return before;
  if (varying.contains(whole)) {
    evaluator.loseTrack(after);
    return before;
  }
  if (after->is(Kind::With) && isFixedKey(after->operand(1))) {
    const Value key = after->operand(1);
    return terms.with(widen(terms.without(before, key), after->operand(0), varying), key,
                      widen(terms.part(before, key), after->operand(2), varying));
  }
  // A pointer that is no longer followed may still be written through.
  evaluator.loseTrack(before);
  evaluator.loseTrack(after);
  return *varying.insert(terms.unknown()).first;
}

void Flow::generalise(Memory &start, Memory next, Variation &variation) {
  // Such a place means another object in each pass.
  next.eraseNewerThan(variation.mark);
  start.mergeDifferences(
      next, [&](Value before, Value after) { return widen(before, after, variation.unknowns); });
}

Arrivals Flow::takeExits(const Loop &loop) {
  Arrivals arrivals;
  for (const unsigned exit : loop.exits)
    arrivals.push_back(std::exchange(waiting[exit], std::nullopt));
  return arrivals;
}

static bool isLinear(Value term, Unknowns &seen) {
  return !seen.insert(term).second ||
         (!term->is(Kind::Arithmetic) &&
          llvm::all_of(term->operands, [&](Value operand) { return isLinear(operand, seen); }));
}

/// Runs the pass after an arbitrary one, for a move that the first few passes do not reach. A test
/// such as `i % 2 == 0` may rule it out in a way that cannot be seen.
void Flow::findLateMoves(const Loop &loop, const Memory &start) {
  if (llvm::all_of(start.getEntries(), [&](Memory::Entry entry) {
        return !terms.isMoved(entry.second)->is(Kind::Branch);
      }))
    return;
  std::vector<Obligation> &obligations = evaluator.obligations;
  const auto earlier = static_cast<ptrdiff_t>(obligations.size());
  runPass(loop, start);
  takeExits(loop);
  auto isDoubtful = [&](const Obligation &obligation) {
    Unknowns seen;
    return obligation.rule != Obligation::Rule::Owned || !isLinear(obligation.context, seen) ||
           !isLinear(obligation.guard, seen) ||
           !isLinear(terms.isMoved(obligation.first.value), seen);
  };
  obligations.erase(std::remove_if(obligations.begin() + earlier, obligations.end(), isDoubtful),
                    obligations.end());
}

void Flow::runAllPasses(const Loop &loop, Memory start, Variation &variation, bool leaves) {
  const Unknowns &varying = variation.unknowns;
  Arrivals earlier = takeExits(loop), exits;
  const size_t obligations = evaluator.obligations.size();
  std::optional<Memory> next;
  size_t known = 0;
  do {
    evaluator.obligations.resize(obligations);
    known = varying.size();
    next = runPass(loop, start);
    exits = takeExits(loop);
    if (next)
      generalise(start, *next, variation);
  } while (varying.size() > known && terms.work <= maxWork);
  if (next && leaves && loop.usesTensors)
    findLateMoves(loop, *next);

  for (auto [position, before, now] : llvm::zip(loop.exits, earlier, exits)) {
    waiting[position] = std::move(before);
    if (!now || !leaves)
      continue;
    // What each pass ends by giving away is gone after the last.
    if (next && loop.usesTensors && blocks[position]->pred_size() == 1 &&
        *blocks[position]->pred_begin() == blocks[loop.blocks.front()] &&
        isa_and_nonnull<ForStmt>(blocks[loop.blocks.front()]->getTerminatorStmt()))
      now->mergeDifferences(*next, [&](Value ours, Value theirs) {
        return theirs->is(Kind::Moved) && varying.contains(ours) ? theirs : ours;
      });
    // The runs that go round again leave some time too.
    if (next && !isDispatch(blocks[position]) && !endsInFailure(blocks[position]))
      now->reached = terms.either(now->reached, std::exchange(next, std::nullopt)->reached);
    arrive(position, std::move(*now));
  }
}

void Flow::runLoop(const Loop &loop) {
  Memory general = *std::exchange(waiting[loop.blocks.front()], std::nullopt);
  Variation variation{terms.unknown(), {}};
  if (!loop.usesTensors)
    return runAllPasses(loop, std::move(general), variation, /*leaves=*/true);

  std::optional<Memory> current = general;
  unsigned passes = 0;
  {
    const llvm::SaveAndRestore context(
        evaluator.loopContext, evaluator.loopContext ? evaluator.loopContext : general.reached);
    const Value entered = general.reached;
    for (; current; ++passes) {
      const unsigned limit = current->reached == entered ? maxCertainPasses : maxPossiblePasses;
      if (passes >= limit || (passes > 0 && repeats * (passes + 1) > maxRepeats))
        break;
      const llvm::SaveAndRestore inside(repeats, repeats * std::max(passes + 1, maxPossiblePasses));
      current = runPass(loop, *current);
      if (!current)
        break;
      general.reached = current->reached;
      generalise(general, *current, variation);
    }
  }
  // Even if the loop has ended by now, this finds an overlap that is in every pass but has a guard.
  const llvm::SaveAndRestore inside(repeats, repeats * maxPossiblePasses);
  if (passes > 0)
    runAllPasses(loop, std::move(general), variation, /*leaves=*/current.has_value());
}

} // namespace kernelc::ownership
