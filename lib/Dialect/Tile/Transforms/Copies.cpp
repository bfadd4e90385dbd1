#include "Copies.h"

#include "kc/abi.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::tile {

SmallVector<Counter> findCounters(Operation *loop) {
  SmallVector<Counter> counters;
  auto addIfCounter = [&](Value argument, Value start, Value next) {
    auto sum = next.getDefiningOp<arith::AddIOp>();
    if (sum && sum.getLhs() == argument &&
        !loop->isAncestor(sum.getRhs().getParentRegion()->getParentOp()))
      counters.push_back({argument, start, sum.getRhs()});
  };
  if (auto counted = dyn_cast<scf::ForOp>(loop)) {
    counters.push_back({counted.getInductionVar(), counted.getLowerBound(), counted.getStep()});
    for (auto [argument, start, next] :
         llvm::zip(counted.getRegionIterArgs(), counted.getInitArgs(), counted.getYieldedValues()))
      addIfCounter(argument, start, next);
  } else if (auto general = dyn_cast<scf::WhileOp>(loop)) {
    for (auto [argument, passed] :
         llvm::zip(general.getAfterArguments(), general.getConditionOp().getArgs()))
      if (auto tested = dyn_cast<BlockArgument>(passed);
          tested && tested.getOwner() == general.getBeforeBody())
        addIfCounter(argument, general.getInits()[tested.getArgNumber()],
                     general.getYieldOp().getOperand(tested.getArgNumber()));
  }
  return counters;
}

/// For a `factor` that is a power of two, so that wrapping changes nothing.
static bool isMultipleOf(Value value, uint64_t factor) {
  APInt constant;
  if (matchPattern(value, m_ConstantInt(&constant)))
    return constant.urem(factor) == 0;
  auto isMultiple = [&](Value operand) { return isMultipleOf(operand, factor); };
  Operation *op = value.getDefiningOp();
  if (!op)
    return llvm::any_of(
        findCounters(value.getParentRegion()->getParentOp()), [&](const Counter &counter) {
          return counter.argument == value && isMultiple(counter.start) && isMultiple(counter.step);
        });
  if (isa<arith::MulIOp>(op))
    return llvm::any_of(op->getOperands(), isMultiple);
  return isa<arith::AddIOp, arith::SubIOp, arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op) &&
         llvm::all_of(op->getOperands(), isMultiple);
}

StringRef whyNotCopied(LoadOp load) {
  auto slice = load.getBuffer().getDefiningOp<simt::SliceOp>();
  const int64_t perCopy = kc::abi::vector_bytes / load.getType().getElementBytes();
  if (!slice.getType().isReadOnly())
    return "it is an output";
  if (!slice.getAligned() || load.getType().getShape().back() < perCopy)
    return "its tile's rows are under 16 bytes";
  if (!matchPattern(load.getPad(), m_Zero()) && !matchPattern(load.getPad(), m_PosZeroFloat()))
    return "its pad is not zero";
  if (load.getByElement() && !isMultipleOf(load.getIndices().back(), perCopy))
    return "its last offset is not known to be a multiple of 16 bytes";
  return "";
}

} // namespace kernelc::tile
