#include "kernelc/Analysis/Dependence.h"

#include "kernelc/Dialect/Simt/IR/Simt.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;

namespace kernelc {

void DependenceClosure::add(Operation *op) {
  ops.insert(op);
  propagate();
}

void DependenceClosure::add(Value value) {
  values.insert(value);
  propagate();
}

void DependenceClosure::propagate() {
  while (visitedOps < ops.size() || visitedValues < values.size()) {
    if (visitedOps < ops.size())
      visit(ops[visitedOps++]);
    else
      visit(values[visitedValues++]);
  }
}

void DependenceClosure::visit(Operation *op) {
  if (isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op->getParentOp()))
    ops.insert(op->getParentOp());
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    values.insert(loop.getConditionOp().getCondition());
  else if (auto loop = dyn_cast<scf::ForOp>(op))
    values.insert_range(op->getOperands().take_front(loop.getNumControlOperands()));
  else if (auto sum = dyn_cast<simt::PrefixSumOp>(op))
    values.insert(sum.getValue());
  else
    values.insert_range(op->getOperands());
}

void DependenceClosure::visit(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *owner = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  const unsigned number =
      argument ? argument.getArgNumber() : cast<OpResult>(value).getResultNumber();
  ops.insert(owner);

  if (auto branch = dyn_cast<scf::IfOp>(owner)) {
    values.insert(branch.thenYield().getOperand(number));
    values.insert(branch.elseYield().getOperand(number));
  } else if (auto loop = dyn_cast<scf::ForOp>(owner); loop && value != loop.getInductionVar()) {
    const unsigned carried = argument ? number - 1 : number;
    values.insert(loop.getInitArgs()[carried]);
    values.insert(loop.getYieldedValues()[carried]);
  } else if (auto loop = dyn_cast<scf::WhileOp>(owner)) {
    if (argument && argument.getOwner() == loop.getBeforeBody()) {
      values.insert(loop.getInits()[number]);
      values.insert(loop.getYieldOp().getOperand(number));
    } else {
      values.insert(loop.getConditionOp().getArgs()[number]);
    }
  }
}

SmallVector<Value, 2> getIncoming(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *owner = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  const unsigned number =
      argument ? argument.getArgNumber() : cast<OpResult>(value).getResultNumber();
  if (auto branch = dyn_cast<scf::IfOp>(owner))
    return {branch.thenYield().getOperand(number), branch.elseYield().getOperand(number)};
  if (auto loop = dyn_cast<scf::ForOp>(owner)) {
    if (value == loop.getInductionVar())
      return {loop.getLowerBound()};
    const unsigned carried = argument ? number - 1 : number;
    return {loop.getInitArgs()[carried], loop.getYieldedValues()[carried]};
  }
  if (auto loop = dyn_cast<scf::WhileOp>(owner)) {
    if (argument && argument.getOwner() == loop.getBeforeBody())
      return {loop.getInits()[number], loop.getYieldOp().getOperand(number)};
    return {loop.getConditionOp().getArgs()[number]};
  }
  if (auto select = dyn_cast<arith::SelectOp>(owner))
    return {select.getTrueValue(), select.getFalseValue()};
  return isa<LLVM::FreezeOp>(owner) ? SmallVector<Value, 2>{owner->getOperand(0)}
                                    : SmallVector<Value, 2>();
}

SmallVector<Value, 2> getSources(Value value) {
  SmallVector<Value, 2> sources = getIncoming(value);
  Operation *op = value.getDefiningOp();
  if (sources.empty() && op && isMemoryEffectFree(op))
    llvm::append_range(sources, op->getOperands());
  return sources;
}

SmallVector<Value> getAllValues(Operation *root) {
  SmallVector<Value> values;
  root->walk<WalkOrder::PreOrder>([&](Block *block) {
    llvm::append_range(values, block->getArguments());
    for (Operation &op : *block)
      llvm::append_range(values, op.getResults());
  });
  return values;
}

DenseSet<Value> spreadForwards(ArrayRef<Value> values, function_ref<bool(Operation *)> isSeed) {
  DenseSet<Value> found;
  DenseMap<Value, SmallVector<Value, 2>> users;
  SmallVector<Value> worklist;
  for (const Value value : values) {
    for (const Value source : getSources(value))
      users[source].push_back(value);
    if (value.getDefiningOp() && isSeed(value.getDefiningOp()))
      worklist.push_back(value);
  }
  while (!worklist.empty())
    if (const Value value = worklist.pop_back_val(); found.insert(value).second)
      llvm::append_range(worklist, users.lookup(value));
  return found;
}

void eraseAllBut(const DependenceClosure &needs, Region &region) {
  region.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (needs.contains(op) || op->hasTrait<OpTrait::IsTerminator>())
      return WalkResult::advance();
    OpBuilder builder(op);
    for (Value result : op->getResults())
      if (!result.use_empty())
        result.replaceAllUsesWith(ub::PoisonOp::create(builder, op->getLoc(), result.getType()));
    op->erase();
    return WalkResult::skip();
  });
}

bool canSpeculate(Operation *op) {
  if (!isa<arith::RemSIOp, arith::RemUIOp>(op))
    return op->getNumRegions() == 0 && isPure(op);
  APInt divisor;
  return matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) && !divisor.isZero() &&
         !divisor.isAllOnes();
}

bool readsFixedParam(Operation *op) {
  auto load = dyn_cast<simt::LoadOp>(op);
  return load && load.getBuffer().getType().getMemory() == simt::Memory::param &&
         matchPattern(load.getOffset(), m_Constant());
}

FailureOr<SmallVector<Operation *>> getOpsToHoist(ValueRange values, Operation *anchor) {
  SetVector<Operation *> needed;
  auto need = [&](ValueRange operands) {
    for (const Value operand : operands)
      if (Operation *op = operand.getDefiningOp())
        if (op->getBlock() == anchor->getBlock() && !op->isBeforeInBlock(anchor))
          needed.insert(op);
  };
  need(values);
  for (size_t next = 0; next < needed.size(); ++next) {
    Operation *op = needed[next];
    if (op == anchor || !canSpeculate(op))
      return failure();
    need(op->getOperands());
  }
  SmallVector<Operation *> ordered(needed.getArrayRef());
  llvm::sort(ordered, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ordered;
}

} // namespace kernelc
