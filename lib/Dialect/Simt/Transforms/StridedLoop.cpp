#include "StridedLoop.h"

#include "kernelc/Analysis/Dependence.h"

using namespace mlir;

namespace kernelc::simt {

static StridedLoop matchFor(scf::ForOp op) {
  StridedLoop loop;
  loop.op = op;
  loop.body = op.getBody();
  loop.start = {op.getLowerBound()};
  loop.next = {Value()};
  loop.end = op.getUpperBound();
  loop.step = op.getStep();
  loop.predicate = op.getUnsignedCmp() ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt;
  llvm::append_range(loop.start, op.getInitArgs());
  llvm::append_range(loop.next, op.getYieldedValues());
  llvm::append_range(loop.arguments, llvm::seq<unsigned>(loop.start.size()));
  return loop;
}

static std::optional<StridedLoop> matchWhile(scf::WhileOp op) {
  auto test = op.getConditionOp().getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test || test.getPredicate() <= arith::CmpIPredicate::ne ||
      !llvm::all_of(op.getBeforeBody()->without_terminator(),
                    [](Operation &inner) { return canSpeculate(&inner) || isDebugOp(&inner); }))
    return std::nullopt;
  StridedLoop loop;
  loop.op = op;
  loop.body = op.getAfterBody();
  loop.start = op.getInits();
  loop.next = op.getYieldOp().getOperands();
  loop.end = test.getRhs();
  loop.predicate = test.getPredicate();
  Value tested = test.getLhs();
  if (auto widened = tested.getDefiningOp<arith::ExtSIOp>(); widened && !loop.isUnsigned())
    tested = widened.getIn();
  auto counter = dyn_cast<BlockArgument>(tested);
  if (!counter || counter.getOwner() != op.getBeforeBody() || !loop.isInvariant(loop.end))
    return std::nullopt;
  loop.counter = counter.getArgNumber();
  for (const Value forwarded : op.getConditionOp().getArgs()) {
    auto argument = dyn_cast<BlockArgument>(forwarded);
    if (!argument || argument.getOwner() != op.getBeforeBody())
      return std::nullopt;
    loop.arguments.push_back(argument.getArgNumber());
  }
  Operation *move = loop.next[loop.counter].getDefiningOp();
  if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp>(move) ||
      !loop.isCounter(move->getOperand(0)) || !loop.isInvariant(move->getOperand(1)))
    return std::nullopt;
  loop.step = move->getOperand(1);
  loop.subtracts = isa<arith::SubIOp>(move);
  return loop;
}

std::optional<StridedLoop> StridedLoop::match(Operation *op) {
  if (auto counted = dyn_cast<scf::ForOp>(op))
    return matchFor(counted);
  auto general = dyn_cast<scf::WhileOp>(op);
  return general ? matchWhile(general) : std::nullopt;
}

} // namespace kernelc::simt
