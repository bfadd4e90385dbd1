// Carries memory along a function's CFG.
//
// Blocks are run in reverse post-order, and paths are merged where they meet, with a choice between
// the values that differ. A loop is first run pass by pass, which finds a move in one pass and a
// use in the next. Then it is run once for all passes, with whatever it changes unknown.

#include "Evaluator.h"

#include "clang/AST/StmtCXX.h"
#include "clang/Analysis/Analyses/PostOrderCFGView.h"
#include "clang/Analysis/CFG.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace kernelc::ownership {
namespace {

/// The steps that one function may take. Beyond them, it is left to the launch.
constexpr uint64_t maxWork = 1'000'000;
/// How often a loop is run pass by pass, if it is known to go on, and if not.
constexpr unsigned maxCertainPasses = 8, maxPossiblePasses = 2;
/// How often all the loops around a block may repeat it in that way.
constexpr unsigned maxRepeats = 16;

struct Loop {
  /// By position in reverse post-order. The header is first.
  SmallVector<unsigned> blocks;
  SmallVector<unsigned, 2> exits;
  bool usesTensors = false;
};

using Unknowns = llvm::SmallPtrSet<Value, 16>;
using Arrivals = SmallVector<std::optional<Memory>, 2>;

class Flow {
public:
  Flow(Checker &checker, Evaluator &evaluator, const CFG &cfg)
      : ast(checker.ast), terms(checker.terms), types(checker.types), evaluator(evaluator),
        cfg(cfg) {}
  std::optional<Summary> run();

private:
  bool findLoops();
  void describe(Loop &loop);
  void runBlocks(ArrayRef<unsigned> positions);
  void runBlock(unsigned position);
  void leave(const CFGBlock &block);
  void leaveSwitch(const CFGBlock &block, const SwitchStmt &stmt);
  void markIncidentalTests(const Expr *condition, bool leavesEarly);
  void send(const CFGBlock *to, Value condition);
  void arrive(unsigned position, Memory memory);

  void runLoop(const Loop &loop);
  /// Returns what comes back to the header.
  std::optional<Memory> runPass(const Loop &loop, const Memory &start);
  void runAllPasses(const Loop &loop, Memory start, Unknowns &varying, bool leaves);
  Value widen(Value before, Value after, Unknowns &varying);
  void findLateMoves(const Loop &loop, const Memory &start);
  Arrivals takeExits(const Loop &loop);

  const ASTContext &ast;
  Terms &terms;
  Types &types;
  Evaluator &evaluator;
  const CFG &cfg;
  std::vector<const CFGBlock *> blocks;
  /// By block id.
  std::vector<unsigned> positions;
  /// By position: the memory with which a block is yet to be run.
  std::vector<std::optional<Memory>> waiting;
  llvm::DenseMap<unsigned, Loop> loops;
  unsigned repeats = 1;
};

} // namespace

constexpr unsigned unreachable = ~0U;

static const Stmt *getLastStmt(const CFGBlock &block) {
  const std::optional<CFGStmt> last = block.empty() ? std::nullopt : block.back().getAs<CFGStmt>();
  return last ? last->getStmt() : nullptr;
}

static bool isDispatch(const CFGBlock *block) {
  return block && isa_and_nonnull<CXXTryStmt>(block->getTerminatorStmt());
}

static bool throws(const CFGBlock &block) {
  return block.hasNoReturnElement() || llvm::any_of(block, [](const CFGElement &element) {
           const std::optional<CFGStmt> stmt = element.getAs<CFGStmt>();
           return stmt && isa<CXXThrowExpr>(stmt->getStmt());
         });
}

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

void Flow::arrive(unsigned position, Memory memory) {
  if (waiting[position])
    waiting[position]->join(memory);
  else
    waiting[position] = std::move(memory);
}

void Flow::send(const CFGBlock *to, Value condition) {
  const Value reached = terms.both(evaluator.memory.reached, condition);
  if (!to || reached == terms.no)
    return;
  Memory memory = evaluator.memory;
  memory.reached = reached;
  arrive(positions[to->getBlockID()], std::move(memory));
}

/// Marks the tests that skip empty work, or that refuse sizes which do not fit together.
void Flow::markIncidentalTests(const Expr *condition, bool leavesEarly) {
  condition = condition->IgnoreParenImpCasts();
  if (const auto *unary = dyn_cast<UnaryOperator>(condition);
      unary && unary->getOpcode() == UO_LNot)
    return markIncidentalTests(unary->getSubExpr(), leavesEarly);
  auto isSize = [&](const Expr *expr) {
    return expr->getType()->isIntegerType() && ast.getIntWidth(expr->getType()) == 64;
  };
  bool isIncidental = false;
  if (const auto *binary = dyn_cast<BinaryOperator>(condition)) {
    const Expr *left = binary->getLHS(), *right = binary->getRHS();
    if (binary->isLogicalOp()) {
      markIncidentalTests(left, leavesEarly);
      return markIncidentalTests(right, leavesEarly);
    }
    const QualType type = left->IgnoreParenImpCasts()->getType();
    if (!binary->isComparisonOp() || !type->isIntegerType() || type->isBooleanType() ||
        type->isEnumeralType())
      return;
    const std::optional<int64_t> bound = evaluator.getValue(right)->getConstant();
    if (bound)
      isIncidental = binary->isRelationalOp() ? *bound == 0 || *bound == 1
                                              : *bound == 0 && (leavesEarly || isSize(left));
    else
      isIncidental = leavesEarly && isSize(left);
  } else if (const auto *call = dyn_cast<CXXMemberCallExpr>(condition)) {
    isIncidental =
        call->getMethodDecl() &&
        llvm::is_contained({"empty", "size", "has_storage"}, getPlainName(*call->getMethodDecl()));
  }
  if (isIncidental)
    markIncidental(terms.truth(evaluator.getValue(condition)));
}

void Flow::leaveSwitch(const CFGBlock &block, const SwitchStmt &stmt) {
  const Value value = evaluator.getValue(stmt.getCond());
  Value remaining = terms.yes;
  // The last successor is the default, or what follows the switch.
  for (const CFGBlock *next : llvm::drop_end(block.succs())) {
    const auto *label = next ? dyn_cast_or_null<CaseStmt>(next->getLabel()) : nullptr;
    if (!label)
      continue;
    const std::optional<int64_t> number = label->getLHS()->EvaluateKnownConstInt(ast).tryExtValue();
    Value matches = number && !label->getRHS() ? terms.equal(value, terms.constant(*number))
                                               : terms.truth(terms.unknown());
    send(next, terms.both(remaining, matches));
    remaining = terms.both(remaining, terms.negate(matches));
  }
  const CFGBlock *standard = *block.succ_rbegin();
  if (!standard)
    markIncidental(remaining);
  send(standard, remaining);
}

/// Whether `block` leads straight to a `throw`, an `abort` or the like.
static bool endsInFailure(const CFGBlock *block) {
  for (unsigned steps = 0; block && steps < 8; ++steps) {
    if (throws(*block))
      return true;
    block = block->succ_empty() || block->getTerminatorStmt() ? nullptr : *block->succ_begin();
  }
  return false;
}

void Flow::leave(const CFGBlock &block) {
  const Stmt *terminator = block.getTerminatorStmt();
  if (const auto *choice = dyn_cast_or_null<SwitchStmt>(terminator))
    return leaveSwitch(block, *choice);
  const auto *condition = dyn_cast_or_null<Expr>(block.getTerminatorCondition());
  if (condition && block.succ_size() == 2) {
    const CFGBlock *then = *block.succ_begin(), *otherwise = *block.succ_rbegin();
    // Clang has already dropped an edge that a constant rules out.
    if (!then || !otherwise)
      return send(then ? then : otherwise, terms.yes);
    const Value holds = terms.truth(evaluator.getValue(condition));
    const auto *branch = dyn_cast<IfStmt>(terminator);
    if (isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(terminator) || endsInFailure(then) ||
        endsInFailure(otherwise))
      markIncidental(holds);
    else if (branch && holds->is(Kind::Branch))
      markIncidentalTests(condition, isa<ReturnStmt>(branch->getThen()->IgnoreContainers()));
    send(then, holds);
    return send(otherwise, terms.negate(holds));
  }
  // Any of the successors may be taken. An exception that leaves the function is no return.
  const bool fails = throws(block);
  SmallVector<const CFGBlock *, 2> targets;
  for (const CFGBlock *next : block.succs())
    if (next && (fails ? isDispatch(next) : !(isDispatch(&block) && next == &cfg.getExit())))
      targets.push_back(next);
  Value remaining = terms.yes;
  for (const CFGBlock *next : targets) {
    const Value taken = next == targets.back() ? terms.yes : terms.truth(terms.unknown());
    send(next, terms.both(remaining, taken));
    remaining = terms.both(remaining, terms.negate(taken));
  }
}

void Flow::runBlock(unsigned position) {
  const CFGBlock &block = *blocks[position];
  evaluator.memory = *std::exchange(waiting[position], std::nullopt);
  const bool endsInCall = !block.getTerminatorStmt() && block.succ_size() == 2 &&
                          isa_and_nonnull<CallExpr>(getLastStmt(block)) && !throws(block);
  const CFGBlock *handlers = endsInCall && isDispatch(*block.succ_rbegin())
                                 ? block.succ_rbegin()->getReachableBlock()
                                 : nullptr;
  std::optional<Memory> beforeCall;
  terms.work += block.size();
  for (auto [index, element] : llvm::enumerate(block)) {
    if (handlers && index + 1 == block.size())
      beforeCall = evaluator.memory;
    if (const std::optional<CFGStmt> stmt = element.getAs<CFGStmt>())
      evaluator.run(*stmt->getStmt());
    else if (const std::optional<CFGInitializer> member = element.getAs<CFGInitializer>())
      evaluator.initialise(*member->getInitializer());
    else if (const auto destruction = element.getAs<CFGAutomaticObjDtor>())
      evaluator.destroy(*destruction->getVarDecl());
  }
  if (!endsInCall)
    return leave(block);
  Value returns = terms.yes;
  if (handlers) {
    // A call that throws may have had any part of its effect.
    Unknowns varying;
    beforeCall->mergeDifferences(
        evaluator.memory, [&](Value before, Value after) { return widen(before, after, varying); });
    returns = terms.truth(terms.unknown());
    markIncidental(returns);
    beforeCall->reached = terms.both(beforeCall->reached,
                                     terms.negate(terms.both(evaluator.memory.reached, returns)));
    if (beforeCall->reached != terms.no)
      arrive(positions[handlers->getBlockID()], std::move(*beforeCall));
  }
  send(*block.succ_begin(), returns);
}

void Flow::runBlocks(ArrayRef<unsigned> range) {
  for (const unsigned position : range) {
    if (!waiting[position] || terms.work > maxWork)
      continue;
    if (auto loop = loops.find(position); loop != loops.end())
      runLoop(loop->second);
    else if (blocks[position] != &cfg.getExit())
      runBlock(position);
  }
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

void Flow::runAllPasses(const Loop &loop, Memory start, Unknowns &varying, bool leaves) {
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
      start.mergeDifferences(
          *next, [&](Value before, Value after) { return widen(before, after, varying); });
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
  Unknowns varying;
  if (!loop.usesTensors)
    return runAllPasses(loop, std::move(general), varying, /*leaves=*/true);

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
      general.mergeDifferences(
          *current, [&](Value before, Value after) { return widen(before, after, varying); });
    }
  }
  // Even if the loop has ended by now, this finds an overlap that is in every pass but has a guard.
  const llvm::SaveAndRestore inside(repeats, repeats * maxPossiblePasses);
  if (passes > 0)
    runAllPasses(loop, std::move(general), varying, /*leaves=*/current.has_value());
}

std::optional<Summary> Flow::run() {
  positions.assign(cfg.getNumBlockIDs(), unreachable);
  for (const CFGBlock *block : PostOrderCFGView(&cfg)) {
    positions[block->getBlockID()] = blocks.size();
    blocks.push_back(block);
    for (const CFGElement &element : *block) {
      const std::optional<CFGStmt> stmt = element.getAs<CFGStmt>();
      if (const auto *group = stmt ? dyn_cast<DeclStmt>(stmt->getStmt()) : nullptr) {
        if (const auto *variable = dyn_cast<VarDecl>(*group->decl_begin()))
          evaluator.placeVariable(*variable);
      } else if (const std::optional<CFGInitializer> member = element.getAs<CFGInitializer>()) {
        evaluator.placeMember(*member->getInitializer());
      }
    }
  }
  if (!findLoops())
    return std::nullopt;
  waiting.resize(blocks.size());
  waiting.front() = evaluator.memory;
  runBlocks(llvm::to_vector(llvm::seq<unsigned>(blocks.size())));
  if (terms.work > maxWork)
    return std::nullopt;
  const unsigned exit = positions[cfg.getExit().getBlockID()];
  const bool returns = exit != unreachable && waiting[exit];
  if (returns)
    evaluator.memory = std::move(*waiting[exit]);
  return evaluator.finish(returns);
}

std::optional<Summary> analyse(Checker &checker, const FunctionDecl &function,
                               const Outline &outline) {
  CFG::BuildOptions options;
  options.setAllAlwaysAdd();
  options.AddInitializers = true;
  options.AddImplicitDtors = outline.hasDestructors;
  options.AddEHEdges = !outline.tries.empty();
  Stmt *body = function.getBody();
  if (auto *coroutine = dyn_cast<CoroutineBodyStmt>(body))
    body = coroutine->getBody();
  const std::unique_ptr<CFG> cfg = CFG::buildCFG(&function, body, &checker.ast, options);
  if (!cfg)
    return std::nullopt;
  Evaluator evaluator(checker, function, outline);
  return Flow(checker, evaluator, *cfg).run();
}

} // namespace kernelc::ownership
