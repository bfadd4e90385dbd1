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
  // The values are settled from the operands up, each once.
  DenseMap<Value, bool> known;
  for (SmallVector<Value> stack{value}; !stack.empty();) {
    Value top = stack.back();
    Operation *op = top.getDefiningOp();
    SmallVector<Value, 2> parts;
    if (isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ExtSIOp, arith::ExtUIOp,
                        arith::TruncIOp>(op))
      parts = op->getOperands();
    else if (!op)
      for (const Counter &counter : findCounters(top.getParentRegion()->getParentOp()))
        if (counter.argument == top)
          parts = {counter.start, counter.step};
    const auto *open = llvm::find_if(parts, [&](Value part) { return !known.contains(part); });
    if (open != parts.end()) {
      stack.push_back(*open);
      continue;
    }
    const size_t multiples = llvm::count_if(parts, [&](Value part) { return known.lookup(part); });
    APInt constant;
    known[stack.pop_back_val()] =
        matchPattern(top, m_ConstantInt(&constant))
            ? constant.urem(factor) == 0
            : multiples > 0 && (multiples == parts.size() || isa_and_nonnull<arith::MulIOp>(op));
  }
  return known.lookup(value);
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
