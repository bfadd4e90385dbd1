#include "../SimtToLLVM/Lines.h"
#include "CPULowering.h"

#include "kc/abi.h"
#include "kernelc/Conversion/Passes.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using kc::abi::FaultRecord;
using kc::abi::Shape;
using kc::abi::Thread;

namespace kernelc {

#define GEN_PASS_DEF_SIMTTOCPUPASS
#include "kernelc/Conversion/Passes.h.inc"

static_assert(offsetof(Thread, shape) == 0);

LLVM::LLVMFuncOp CPULowering::createFunction() {
  const SmallVector<Type> params(isLaunchCheck ? 3 : 2, getPointerType());
  Type result = isLaunchCheck ? Type(builder.getI8Type()) : builder.getType<LLVM::LLVMVoidType>();
  auto entry = LLVM::LLVMFuncOp::create(builder, loc, kernel.getSymName(),
                                        LLVM::LLVMFunctionType::get(result, params));
  entry.setNoUnwind(true);
  entry.setUwtableKindAttr(
      builder.getAttr<LLVM::UWTableKindAttr>(LLVM::uwtable::UWTableKind::Async));
  if (isLaunchCheck)
    entry.setResultAttr(0, LLVM::LLVMDialect::getZExtAttrName(), builder.getUnitAttr());
  builder.setInsertionPointToStart(entry.addEntryBlock(builder));
  return entry;
}

Value CPULowering::getParamAddress(unsigned param) {
  return offsetBy(function.getArgument(0), kernel.getParamOffset(param));
}

Value CPULowering::getSharedMemory() {
  return load(getPointerType(), getThread(), offsetof(Thread, shared));
}

void CPULowering::createReturn() {
  LLVM::ReturnOp::create(builder, loc, isLaunchCheck ? ValueRange(constant(1, 8)) : ValueRange());
}

void CPULowering::createFailure(Value site, Value index, Value extent) {
  if (!isLaunchCheck) {
    call("kc_cpu_fail", nullptr, {getThread(), site, index, extent});
    LLVM::UnreachableOp::create(builder, loc);
    return;
  }
  auto report = [&](Value value, int64_t field) {
    LLVM::StoreOp::create(builder, loc, value, offsetBy(function.getArgument(2), field));
  };
  const Value wideSite = arith::ExtUIOp::create(builder, loc, builder.getI64Type(), site);
  report(arith::AddIOp::create(builder, loc, wideSite, constant(1)), offsetof(FaultRecord, site));
  report(index, offsetof(FaultRecord, index));
  report(extent, offsetof(FaultRecord, extent));
  LLVM::ReturnOp::create(builder, loc, constant(0, 8));
}

Value CPULowering::getInBlock(Value address, Value rank) {
  return call("kc_cpu_in_block", getPointerType(), {getThread(), address, rank}).getResult();
}

void CPULowering::createWideStore(simt::AtomicStoreOp store, Value address) {
  for (const auto [number, half] : llvm::enumerate(splitHalves(store.getValue())))
    LLVM::StoreOp::create(builder, loc, half, offsetBy(address, static_cast<int64_t>(8 * number)),
                          8, false, false, false, store.getOrdering());
}

Value CPULowering::getName(Value buffer) {
  return getString(buffer.getDefiningOp<simt::BufferOpInterface>().getSourceName());
}

Value CPULowering::getSite(Operation *op) { return constant(simt::getSiteNumber(op), 32); }

Value CPULowering::loadId(Type type, size_t array, simt::Axis axis) {
  return load(type, getThread(),
              static_cast<int64_t>(array) +
                  static_cast<int64_t>(axis) * simt::getStoredBytes(type));
}

Value CPULowering::getLane() {
  Type type = builder.getI32Type();
  Value linear = constant(0, 32);
  for (const simt::Axis axis : {simt::Axis::z, simt::Axis::y, simt::Axis::x}) {
    linear =
        arith::MulIOp::create(builder, loc, linear, loadId(type, offsetof(Shape, block), axis));
    linear = arith::AddIOp::create(builder, loc, linear,
                                   loadId(type, offsetof(Thread, thread_idx), axis));
  }
  return arith::AndIOp::create(builder, loc, linear, constant(kc::abi::warp_size - 1, 32));
}

Value CPULowering::gather(Operation *op, ValueRange values) {
  if (!gatherBuffer) {
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&function.getBody().front());
    constexpr int64_t maxGatherBytes = 256;
    gatherBuffer = LLVM::AllocaOp::create(builder, loc, getPointerType(), builder.getI8Type(),
                                          constant(maxGatherBytes), kc::abi::vector_bytes);
  }
  int64_t bytes = 0;
  for (const Value value : values) {
    LLVM::StoreOp::create(builder, loc, value, offsetBy(gatherBuffer, bytes), /*alignment=*/1);
    bytes +=
        isa<LLVM::LLVMPointerType>(value.getType()) ? 8 : simt::getStoredBytes(value.getType());
  }
  if (simt::hasMark<simt::LanesMark>(op))
    return call("kc_cpu_group_gather", getPointerType(),
                {getThread(), getSite(op), gatherBuffer, constant(bytes, 32),
                 constant(simt::getLanes(op), 32)})
        .getResult();
  return call("kc_cpu_warp_gather", getPointerType(),
              {getThread(), getSite(op), gatherBuffer, constant(bytes, 32)})
      .getResult();
}

Value CPULowering::lowerShuffle(simt::ShuffleOp shuffle) {
  const int lanes = simt::getLanes(shuffle);
  const Value lane = arith::AndIOp::create(builder, loc, getLane(), constant(lanes - 1, 32));
  Value source = arith::AndIOp::create(builder, loc, shuffle.getDistance(),
                                       constant(kc::abi::warp_size - 1, 32));
  if (shuffle.getMode() == simt::ShuffleMode::up)
    source = arith::SubIOp::create(builder, loc, lane, source);
  else if (shuffle.getMode() == simt::ShuffleMode::down)
    source = arith::AddIOp::create(builder, loc, lane, source);
  else if (shuffle.getMode() == simt::ShuffleMode::butterfly)
    source = arith::XOrIOp::create(builder, loc, lane, source);
  const Value inside =
      arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::ult, source, constant(lanes, 32));
  source = arith::AddIOp::create(builder, loc,
                                 arith::SelectOp::create(builder, loc, inside, source, lane),
                                 arith::SubIOp::create(builder, loc, getLane(), lane));
  const Value offset = arith::MulIOp::create(builder, loc, source, constant(4, 32));
  return load(shuffle.getType(), offsetBy(gather(shuffle, shuffle.getValue()), offset), 0);
}

Value CPULowering::gatherRun(Operation *op, Value value) {
  const int lanes = simt::getLanes(op);
  const Value first = arith::MulIOp::create(
      builder, loc, arith::AndIOp::create(builder, loc, getLane(), constant(-lanes, 32)),
      constant(simt::getStoredBytes(value.getType()), 32));
  return LLVM::LoadOp::create(builder, loc, VectorType::get(lanes, value.getType()),
                              offsetBy(gather(op, value), first),
                              /*alignment=*/1);
}

/// A vector of booleans as the low bits of an i32.
static Value packBits(OpBuilder &builder, Location loc, Value booleans) {
  const auto count = static_cast<unsigned>(cast<VectorType>(booleans.getType()).getNumElements());
  const Value bits = LLVM::BitcastOp::create(builder, loc, builder.getIntegerType(count), booleans);
  return count == 32 ? bits : arith::ExtUIOp::create(builder, loc, builder.getI32Type(), bits);
}

Value CPULowering::lowerBallot(simt::BallotOp ballot) {
  const Value votes = gatherRun(
      ballot, arith::ExtUIOp::create(builder, loc, builder.getI8Type(), ballot.getPredicate()));
  return packBits(
      builder, loc,
      arith::TruncIOp::create(builder, loc,
                              VectorType::get(simt::getLanes(ballot), builder.getI1Type()), votes));
}

Value CPULowering::lowerMatch(simt::MatchOp match) {
  const Value keys = gatherRun(match, match.getKey());
  const Value own =
      LLVM::InsertElementOp::create(builder, loc, keys, match.getKey(), constant(0, 32));
  const Value repeated = LLVM::ShuffleVectorOp::create(
      builder, loc, own, own, SmallVector<int32_t>(simt::getLanes(match), 0));
  return packBits(builder, loc,
                  arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, keys, repeated));
}

Value CPULowering::lowerReduction(simt::ReduceOp reduce) {
  // In the order of simt::Reduction.
  constexpr StringLiteral names[] = {"add", "smin", "umin", "smax", "umax"};
  const StringAttr name =
      builder.getStringAttr("llvm.vector.reduce." + names[static_cast<size_t>(reduce.getKind())]);
  return LLVM::CallIntrinsicOp::create(builder, loc, reduce.getType(), name,
                                       gatherRun(reduce, reduce.getValue()))
      .getResult(0);
}

LogicalResult CPULowering::lowerTargetOp(Operation *op) {
  if (auto collective = dyn_cast<simt::CollectiveOpInterface>(op);
      collective && collective.getMask())
    return failure();
  auto barrier = [&](Value predicate) -> Value {
    return call("kc_cpu_barrier", builder.getI32Type(), {getThread(), getSite(op), predicate})
        .getResult();
  };
  const Value result =
      llvm::TypeSwitch<Operation *, Value>(op)
          .Case([&](simt::ThreadIdOp id) {
            return loadId(id.getType(), offsetof(Thread, thread_idx), id.getAxis());
          })
          .Case([&](simt::BlockDimOp id) {
            return loadId(id.getType(), offsetof(Shape, block), id.getAxis());
          })
          .Case([&](simt::BlockIdOp id) {
            return loadId(id.getType(), offsetof(Thread, block_idx), id.getAxis());
          })
          .Case([&](simt::GridDimOp id) {
            return loadId(id.getType(), offsetof(Shape, grid), id.getAxis());
          })
          .Case([&](simt::BarrierOp own) {
            if (own.getScope() == simt::CollectiveScope::warp)
              return gather(op, {});
            return own.getScope() == simt::CollectiveScope::block ? barrier(constant(0, 32))
                                                                  : Value();
          })
          .Case([&](simt::BarrierCountOp count) {
            return barrier(
                arith::ExtUIOp::create(builder, loc, count.getType(), count.getPredicate()));
          })
          .Case([&](simt::ShuffleOp shuffle) { return lowerShuffle(shuffle); })
          .Case([&](simt::BallotOp ballot) { return lowerBallot(ballot); })
          .Case([&](simt::MatchOp match) { return lowerMatch(match); })
          .Case([&](simt::ReduceOp reduce) { return lowerReduction(reduce); })
          .Default([](Operation *) { return Value(); });
  if (!result)
    return lowerMatrixOp(op);
  builder.replaceOp(op, ValueRange(result).take_front(op->getNumResults()));
  return success();
}

namespace {

struct SimtToCPUPass : impl::SimtToCPUPassBase<SimtToCPUPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    expandVectorOps(module);
    DenseSet<Operation *> polls;
    for (const simt::KernelOp kernel : module.getOps<simt::KernelOp>())
      polls.insert_range(findPolls(kernel));
    // The host's optimiser would obey any count, whatever the size of the result.
    module.walk([](LoopLikeOpInterface loop) {
      if (simt::getUnrollHint(loop) != 1U)
        simt::dropUnrollHint(loop);
    });
    // The CPU device never fuses.
    module.walk([](Operation *op) { simt::removeMark<simt::UnfusedMark>(op); });
    saturateConversions(module, /*forGPU=*/false);
    if (failed(lowerToBranches(module)))
      return signalPassFailure();
    LineTable table(LLVM::DIEmissionKind::Full);
    for (simt::KernelOp kernel : llvm::to_vector(module.getOps<simt::KernelOp>())) {
      const bool keepsDebugInfo = debugInfo && !kernel.getLaunchCheck();
      const bool isCopy = kernel.getFormOf().has_value();
      const FailureOr<LLVM::LLVMFuncOp> function = CPULowering(kernel, polls).run();
      if (failed(function))
        return signalPassFailure();
      if (!keepsDebugInfo)
        dropDebugInfo(*function);
      else if (isCopy) // It shares its kernel's scope, which only one function may have.
        table.keepOnlyLines(*function);
    }
    if (failed(finishLowering(module)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kernelc
