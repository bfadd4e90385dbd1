#include "FastPath.h"

#include "Accesses.h"
#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Analysis/LinearForm.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::simt {

static std::optional<bool> getConstant(Value condition) {
  APInt bit;
  return matchPattern(condition, m_ConstantInt(&bit)) ? std::optional(bit.isOne()) : std::nullopt;
}

static arith::CmpIOp asInequality(Value condition) {
  auto compare = condition.getDefiningOp<arith::CmpIOp>();
  return compare && compare.getPredicate() > Predicate::ne ? compare : nullptr;
}

/// The outcome if the two sides differ by a constant and nothing wraps.
static std::optional<bool> predict(Predicate predicate, Value left, Value right) {
  const std::optional<int64_t> distance = LinearForm(left).getDistance(LinearForm(right));
  if (!distance)
    return std::nullopt;
  return arith::applyCmpPredicate(predicate, APInt(8, 1 + (*distance > 0) - (*distance < 0)),
                                  APInt(8, 1));
}

/// `value`, and what it chooses between if it may be a minimum.
static SmallVector<Value> getAlternatives(Value value) {
  SmallVector<Value> values{value};
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op))
    op = op->getOperand(0).getDefiningOp();
  if (isa_and_nonnull<arith::SelectOp, arith::MinSIOp, arith::MinUIOp>(op))
    llvm::append_range(values, op->getOperands().take_back(2));
  return values;
}

/// Whether `op` is a branch that only computes, like that of `a && b`.
static bool isChoice(Operation *op) {
  return isa<scf::IfOp>(op) && llvm::all_of(op->getRegions(), [](Region &region) {
           return llvm::all_of(region.getOps(), [](Operation &inner) {
             return canSpeculate(&inner) || isChoice(&inner);
           });
         });
}

Value FastPath::lookup(Value original) const {
  Value value = mapping.lookupOrDefault(original);
  while (auto select = value.getDefiningOp<arith::SelectOp>()) {
    const auto outcome = known.find(select.getCondition());
    if (outcome == known.end())
      break;
    value = outcome->second ? select.getTrueValue() : select.getFalseValue();
  }
  return value;
}

SmallVector<Value> FastPath::lookup(ValueRange originals) const {
  return llvm::map_to_vector(originals, [&](Value original) { return lookup(original); });
}

/// Takes over `op`, which is in no block yet, and returns its results, folded.
SmallVector<Value> FastPath::append(Operation *op) {
  const bool isMovable = canSpeculate(op);
  const bool goesEarly =
      isMovable && llvm::all_of(op->getOperands(), [&](Value value) { return isEarly(value); });
  if (goesEarly) { // Two guesses are seen to be alike only if they share their terms.
    Operation *&same = earlyOps[OperationEquivalence::computeHash(
        op, OperationEquivalence::directHashValue, OperationEquivalence::ignoreHashValue,
        OperationEquivalence::IgnoreLocations)];
    if (same &&
        OperationEquivalence::isEquivalentTo(same, op, OperationEquivalence::IgnoreLocations))
      std::exchange(op, same)->erase();
    else
      early.push_back(same = op);
  } else {
    body.push_back(op);
  }
  builder.setInsertionPointToEnd(&early);
  SmallVector<Value> results;
  if (!isMovable || failed(builder.tryFold(op, results)) || results.empty())
    results.assign(op->result_begin(), op->result_end());
  return results;
}

template <typename Op, typename... Args> Value FastPath::create(Location loc, Args... args) {
  builder.clearInsertionPoint();
  return append(Op::create(builder, loc, args...)).front();
}

/// Takes apart `a && b` that holds, and `a || b` that does not.
void FastPath::split(Literal literal, SmallVectorImpl<Literal> &literals) {
  Operation *op = literal.condition.getDefiningOp();
  auto part = [&](unsigned operand, bool holds) {
    split({op->getOperand(operand), holds}, literals);
  };
  auto isConstant = [&](unsigned operand, bool bit) {
    return getConstant(op->getOperand(operand)) == bit;
  };
  const bool isSelect = isa_and_nonnull<arith::SelectOp>(op);
  if (isa_and_nonnull<arith::XOrIOp>(op) && isConstant(1, true)) {
    part(0, !literal.holds);
  } else if (literal.holds ? isa_and_nonnull<arith::AndIOp>(op)
                           : isa_and_nonnull<arith::OrIOp>(op)) {
    part(0, literal.holds);
    part(1, literal.holds);
  } else if (isSelect && (isConstant(1, !literal.holds) || isConstant(2, !literal.holds))) {
    const bool takesFirst = isConstant(2, !literal.holds);
    part(0, takesFirst);
    part(takesFirst ? 1 : 2, literal.holds);
  } else if (getConstant(literal.condition) != literal.holds) {
    literals.push_back(literal);
  }
}

void FastPath::assume(Literal literal, bool isGuess) {
  SmallVector<Literal> parts;
  split(literal, parts);
  for (const Literal part : parts) {
    known.try_emplace(part.condition, part.holds);
    assumptions.push_back(part);
    auto compare = part.condition.getDefiningOp<arith::CmpIOp>();
    if (isGuess &&
        !(compare && predict(compare.getPredicate(), compare.getLhs(), compare.getRhs())))
      guesses.push_back(part);
  }
  known.try_emplace(literal.condition, literal.holds);
}

/// A guard compares positions, and only one of its sides accesses a slice.
std::optional<bool> FastPath::decideGuard(scf::IfOp guard) {
  const Value condition = lookup(guard.getCondition());
  if (const std::optional<bool> constant = getConstant(condition))
    return constant;
  const bool holds = Contents(guard.thenBlock()).accessesSlice;
  if (!isEarly(condition) || holds == Contents(guard.elseBlock()).accessesSlice)
    return std::nullopt;
  SmallVector<Literal> parts;
  split({condition, holds}, parts);
  if (llvm::none_of(parts, [](Literal part) { return asInequality(part.condition); }))
    return std::nullopt;
  assume({condition, holds}, /*isGuess=*/true);
  return holds;
}

/// A loop goes on until its counter meets a bound at a fixed distance from its start.
std::optional<bool> FastPath::decideLoopTest(Value test) {
  if (const std::optional<bool> constant = getConstant(test))
    return constant;
  if (!isEarly(test))
    return std::nullopt;
  SmallVector<Literal> parts;
  split({test, true}, parts);
  for (const Literal part : parts) {
    auto compare = part.condition.getDefiningOp<arith::CmpIOp>();
    if (!compare)
      continue;
    for (const Value left : getAlternatives(compare.getLhs()))
      for (const Value right : getAlternatives(compare.getRhs()))
        if (predict(compare.getPredicate(), left, right) == !part.holds) {
          assume({part.condition, !part.holds}, /*isGuess=*/false);
          return false;
        }
  }
  assume({test, true}, /*isGuess=*/true);
  return true;
}

/// A copy gets no block arguments that `mapping` still has from an earlier iteration.
static Operation *cloneAgain(Operation *op, IRMapping &mapping) {
  op->walk([&](Block *inner) {
    for (const Value argument : inner->getArguments())
      mapping.erase(argument);
  });
  return op->clone(mapping);
}

bool FastPath::follow(Block &block) {
  return llvm::all_of(block.without_terminator(), [&](Operation &op) { return follow(&op); });
}

bool FastPath::followIf(scf::IfOp branch) {
  if (const std::optional<bool> holds = decideGuard(branch)) {
    Block *taken = *holds ? branch.thenBlock() : branch.elseBlock();
    if (taken && !follow(*taken))
      return false;
    if (taken)
      mapping.map(branch.getResults(), lookup(taken->getTerminator()->getOperands()));
    return true;
  }
  if (branch.getNumResults() == 0 || !isChoice(branch)) {
    copied += Contents(branch).ops;
    body.push_back(cloneAgain(branch, mapping));
    return true;
  }
  if (!follow(*branch.thenBlock()) || !follow(*branch.elseBlock()))
    return false;
  for (auto [result, a, b] : llvm::zip(branch.getResults(), branch.thenYield().getOperands(),
                                       branch.elseYield().getOperands()))
    mapping.map(result, create<arith::SelectOp>(branch.getLoc(), lookup(branch.getCondition()),
                                                lookup(a), lookup(b)));
  return true;
}

bool FastPath::followFor(scf::ForOp loop) {
  Value counter = lookup(loop.getLowerBound());
  SmallVector<Value> carried = lookup(loop.getInitArgs());
  for (uint64_t trips = 0; trips <= maxUnrolledTrips; ++trips) {
    const std::optional<bool> goesOn = decideLoopTest(create<arith::CmpIOp>(
        loop.getLoc(), loop.getUnsignedCmp() ? Predicate::ult : Predicate::slt, counter,
        lookup(loop.getUpperBound())));
    if (goesOn != true) {
      mapping.map(loop.getResults(), carried);
      return goesOn.has_value();
    }
    mapping.map(loop.getInductionVar(), counter);
    mapping.map(loop.getRegionIterArgs(), carried);
    if (!follow(*loop.getBody()))
      return false;
    carried = lookup(loop.getYieldedValues());
    counter = create<arith::AddIOp>(loop.getLoc(), counter, lookup(loop.getStep()));
  }
  return false;
}

bool FastPath::followWhile(scf::WhileOp loop) {
  SmallVector<Value> carried = lookup(loop.getInits());
  for (uint64_t trips = 0; trips <= maxUnrolledTrips; ++trips) {
    mapping.map(loop.getBeforeArguments(), carried);
    if (!follow(*loop.getBeforeBody()))
      return false;
    const std::optional<bool> goesOn = decideLoopTest(lookup(loop.getConditionOp().getCondition()));
    carried = lookup(loop.getConditionOp().getArgs());
    if (goesOn != true) {
      mapping.map(loop.getResults(), carried);
      return goesOn.has_value();
    }
    mapping.map(loop.getAfterArguments(), carried);
    if (!follow(*loop.getAfterBody()))
      return false;
    carried = lookup(loop.getYieldOp().getOperands());
  }
  return false;
}

bool FastPath::follow(Operation *op) {
  if (++copied > maxCopiedOps)
    return false;
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return followIf(branch);
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return followFor(loop);
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return followWhile(loop);
  const SmallVector<Value> operands = lookup(op->getOperands());
  Operation *copy = cloneAgain(op, mapping);
  copy->setOperands(operands);
  mapping.map(op->getResults(), append(copy));
  return true;
}

bool FastPath::guessesAreAlike(size_t first) const {
  auto margin = [](arith::CmpIOp compare) {
    LinearForm form(compare.getLhs());
    form.add(compare.getRhs(), -1);
    return form;
  };
  auto areAlike = [&](const Literal &a, const Literal &b) {
    auto x = asInequality(a.condition);
    auto y = asInequality(b.condition);
    return &a != &b && a.holds == b.holds &&
           (a.condition == b.condition ||
            (x && y && x.getPredicate() == y.getPredicate() && margin(x).getDistance(margin(y))));
  };
  return llvm::all_of(ArrayRef(guesses).drop_front(first), [&](const Literal &guess) {
    return llvm::any_of(guesses, [&](const Literal &other) { return areAlike(guess, other); });
  });
}

Operation *FastPath::replace(ArrayRef<Operation *> followed) {
  Operation *last = followed.back();
  Block *block = last->getBlock();
  block->getOperations().splice(followed.front()->getIterator(), early.getOperations());
  // What needs neither path stays out of both, where later guards can still look into it.
  SmallVector<Operation *> ops{followed.front()};
  for (Operation *op : followed.drop_front()) {
    const auto needed = getOpsToHoist(op->getOperands(), ops.front());
    if (canSpeculate(op) && succeeded(needed) && needed->empty())
      op->moveBefore(ops.front());
    else
      ops.push_back(op);
  }
  auto isAfter = [&](OpOperand &use) {
    Operation *user = block->findAncestorOpInBlock(*use.getOwner());
    return user && last->isBeforeInBlock(user);
  };
  SmallVector<Value> escaping;
  for (Operation *op : ops)
    for (const Value result : op->getResults())
      if (llvm::any_of(result.getUses(), isAfter))
        escaping.push_back(result);
  const SmallVector<Value> results = lookup(escaping);

  const Location loc = ops.front()->getLoc();
  builder.setInsertionPoint(ops.front());
  const Value yes = arith::ConstantIntOp::create(builder, loc, 1, 1);
  Value all = yes;
  for (auto [condition, holds] : assumptions)
    all = builder.createOrFold<arith::AndIOp>(
        loc, holds ? condition : builder.createOrFold<arith::XOrIOp>(loc, condition, yes), all);
  auto merged = scf::IfOp::create(builder, loc, ValueRange(escaping).getTypes(), all,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  for (auto [value, result] : llvm::zip(escaping, merged.getResults()))
    value.replaceUsesWithIf(result, isAfter);

  merged.thenBlock()->getOperations().splice(merged.thenBlock()->end(), body.getOperations());
  builder.setInsertionPointToEnd(merged.thenBlock());
  scf::YieldOp::create(builder, loc, results);
  for (Operation *op : ops)
    op->moveBefore(merged.elseBlock(), merged.elseBlock()->end());
  builder.setInsertionPointToEnd(merged.elseBlock());
  scf::YieldOp::create(builder, loc, escaping);
  return merged;
}

} // namespace kernelc::simt
