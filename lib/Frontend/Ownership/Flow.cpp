// Blocks and branches.

#include "Flow.h"

#include "clang/AST/StmtCXX.h"
#include "clang/Analysis/Analyses/PostOrderCFGView.h"

using namespace clang;

namespace kernelc::ownership {

static const Stmt *getLastStmt(const CFGBlock &block) {
  const std::optional<CFGStmt> last = block.empty() ? std::nullopt : block.back().getAs<CFGStmt>();
  return last ? last->getStmt() : nullptr;
}

bool Flow::isDispatch(const CFGBlock *block) {
  return block && isa_and_nonnull<CXXTryStmt>(block->getTerminatorStmt());
}

static bool throws(const CFGBlock &block) {
  return block.hasNoReturnElement() || llvm::any_of(block, [](const CFGElement &element) {
           const std::optional<CFGStmt> stmt = element.getAs<CFGStmt>();
           return stmt && isa<CXXThrowExpr>(stmt->getStmt());
         });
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
void Flow::markIncidentalTests(const Expr *test, bool leavesEarly) {
  const Expr *condition = test->IgnoreParenImpCasts();
  if (const auto *unary = dyn_cast<UnaryOperator>(condition);
      unary && unary->getOpcode() == UO_LNot)
    return markIncidentalTests(unary->getSubExpr(), leavesEarly);
  auto isSize = [&](const Expr *expr) {
    return expr->getType()->isIntegerType() && ast.getIntWidth(expr->getType()) == 64;
  };
  bool isIncidental = leavesEarly && condition->getType()->isPointerType();
  if (const auto *binary = dyn_cast<BinaryOperator>(condition)) {
    const Expr *left = binary->getLHS(), *right = binary->getRHS();
    if (binary->isLogicalOp()) {
      markIncidentalTests(left, leavesEarly);
      return markIncidentalTests(right, leavesEarly);
    }
    const QualType type = left->IgnoreParenImpCasts()->getType();
    if (leavesEarly && binary->isEqualityOp() &&
        right->IgnoreParenImpCasts()->getType()->isNullPtrType())
      return markIncidentalTests(left, leavesEarly);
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
    markIncidental(terms.truth(evaluator.getValue(test)));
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

bool Flow::endsInFailure(const CFGBlock *block) {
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
