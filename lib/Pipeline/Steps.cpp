#include "Steps.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::arith;
using kc::abi::Step;

namespace kernelc {

static Step::Kind getKind(Operation *op) {
  using enum Step::Kind;
  return llvm::TypeSwitch<Operation *, Step::Kind>(op)
      .Case<AddIOp>([](auto) { return add; })
      .Case<SubIOp>([](auto) { return subtract; })
      .Case<MulIOp>([](auto) { return multiply; })
      .Case<DivUIOp, DivSIOp>([](auto) { return divide; })
      .Case<RemUIOp, RemSIOp>([](auto) { return remainder; })
      .Case<AndIOp>([](auto) { return bit_and; })
      .Case<OrIOp>([](auto) { return bit_or; })
      .Case<XOrIOp>([](auto) { return bit_xor; })
      .Case<ShLIOp>([](auto) { return shift_left; })
      .Case<ShRUIOp, ShRSIOp>([](auto) { return shift_right; })
      .Case<MinUIOp, MinSIOp>([](auto) { return least; })
      .Case<MaxUIOp, MaxSIOp>([](auto) { return greatest; })
      .Case<ExtUIOp, ExtSIOp, TruncIOp, LLVM::FreezeOp>([](auto) { return resize; })
      .DefaultUnreachable("simt.precompute accepts an op that has no step");
}

static uint64_t getConstant(Value value) {
  APInt number;
  matchPattern(value, m_ConstantInt(&number));
  return number.getZExtValue();
}

void describeSteps(simt::PrecomputeOp precomputation, EntryInfo &entry) {
  using enum Step::Kind;
  DenseMap<Value, uint32_t> steps;
  auto append = [&](Value result, Step::Kind kind, uint32_t a = 0, uint32_t b = 0,
                    uint64_t number = 0, bool isSigned = false) {
    steps[result] = entry.steps.size();
    entry.steps.push_back({kind, result.getType().getIntOrFloatBitWidth(), isSigned, a, b, number});
    return steps[result];
  };
  auto compare = [&](CmpIOp op) {
    using enum CmpIPredicate;
    auto isAmong = [&](std::initializer_list<CmpIPredicate> predicates) {
      return llvm::is_contained(predicates, op.getPredicate());
    };
    uint32_t a = steps[op.getLhs()], b = steps[op.getRhs()];
    if (isAmong({sgt, ugt, sle, ule}))
      std::swap(a, b);
    const uint32_t truth =
        append(op, isAmong({eq, ne}) ? equal : less, a, b, 0, isAmong({slt, sle, sgt, sge}));
    if (isAmong({ne, sle, ule, sge, uge}))
      append(op, bit_xor, truth, append(op, constant, 0, 0, 1));
  };
  for (Operation &any : *precomputation.getBody())
    llvm::TypeSwitch<Operation *>(&any)
        .Case([&](ConstantOp op) { append(op, constant, 0, 0, getConstant(op)); })
        .Case([&](simt::ExtentOp op) {
          auto slice = op.getBuffer().getDefiningOp<simt::SliceOp>();
          append(op, argument, slice.getParam(), 0,
                 slice.getOffset() + SliceLayout::extent(op.getAxis()));
        })
        .Case([&](simt::LoadOp op) {
          append(op, argument, op.getBuffer().getDefiningOp<simt::ParamOp>().getParam(), 0,
                 getConstant(op.getOffset()));
        })
        .Case(
            [&](simt::GridDimOp op) { append(op, grid, 0, 0, llvm::to_underlying(op.getAxis())); })
        .Case(
            [&](simt::WorkDimOp op) { append(op, work, 0, 0, llvm::to_underlying(op.getAxis())); })
        .Case([&](simt::ClusterSizeOp op) { append(op, cluster_blocks); })
        .Case([&](simt::ReciprocalOp op) {
          append(op.getMultiplier(), reciprocal, steps[op.getDivisor()]);
          append(op.getMagnitude(), magnitude, steps[op.getDivisor()]);
        })
        .Case<CmpIOp>(compare)
        .Case([&](SelectOp op) {
          append(op, select, steps[op.getTrueValue()], steps[op.getFalseValue()],
                 steps[op.getCondition()]);
        })
        .Case([&](simt::PrecomputedOp op) {
          for (const Value value : op.getValues())
            entry.precomputed.push_back(steps[value]);
        })
        .Default([&](Operation *op) {
          append(op->getResult(0), getKind(op), steps[op->getOperands().front()],
                 steps[op->getOperands().back()], 0,
                 isa<DivSIOp, RemSIOp, ShRSIOp, MinSIOp, MaxSIOp, ExtSIOp>(op));
        });
}

} // namespace kernelc
