// The markers that access memory. Each becomes the loads and stores that the prover is to see,
// which `simt-form-transfers` turns into the hardware's instructions.
#include "Raise.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"

#include "kc/device/markers.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kernelc::import {

Address::Address(OpBuilder &builder, Value pointer) {
  if (auto step = pointer.getDefiningOp<LLVM::GEPOp>()) {
    auto index = step.getIndices()[0];
    offset = isa<Value>(index) ? cast<Value>(index)
                               : arith::ConstantIntOp::create(
                                     builder, step.getLoc(), cast<IntegerAttr>(index).getInt(), 64);
    pointer = step.getBase();
  }
  auto start = pointer.getDefiningOp<simt::AddressOp>();
  buffer = start.getBuffer();
  llvm::append_range(indices, start.getIndices());
  offset = offset ? offset : start.getOffset();
}

simt::Scope Address::getScope() const {
  auto shared = buffer.getDefiningOp<simt::SharedOp>();
  return shared && !shared.getDistributed() ? simt::Scope::block : simt::Scope::device;
}

SmallVector<Value> splitWords(OpBuilder &builder, Value words, unsigned count) {
  return llvm::map_to_vector(llvm::seq(count), [&](unsigned number) {
    return builder.createOrFold<LLVM::ExtractElementOp>(
        words.getLoc(), words, arith::ConstantIntOp::create(builder, words.getLoc(), number, 32));
  });
}

Value joinWords(OpBuilder &builder, ValueRange words) {
  const Location loc = words.front().getLoc();
  Value joined = LLVM::ZeroOp::create(builder, loc, VectorType::get(4, builder.getI32Type()));
  for (const auto [number, word] : llvm::enumerate(words))
    joined = LLVM::InsertElementOp::create(
        builder, loc, joined,
        builder.createOrFold<arith::BitcastOp>(loc, builder.getI32Type(), word),
        arith::ConstantIntOp::create(builder, loc, static_cast<int64_t>(number), 32));
  return joined;
}

static LogicalResult raiseMBarrier(ImplicitLocOpBuilder &builder, OperandRange arguments) {
  using enum kc::detail::MbarrierAction;
  const int64_t number = getConstantIntValue(arguments[1]).value_or(-1);
  if (number < 0 || number > static_cast<int64_t>(wait))
    return failure();
  const auto action = static_cast<kc::detail::MbarrierAction>(number);
  const Address at(builder, arguments[0]);
  const Value offset = simt::createByteOffset(builder, at.buffer, at.indices, at.offset);
  const bool isUnsafe = isZeroInteger(arguments[3]);
  Operation *op = nullptr;
  if (action == init)
    op = simt::MBarrierInitOp::create(builder, at.buffer, offset, arguments[2], isUnsafe);
  else if (action == wait)
    op = simt::MBarrierWaitOp::create(builder, at.buffer, offset, arguments[2], isUnsafe);
  else
    op = simt::MBarrierArriveOp::create(builder, at.buffer, offset, /*rank=*/Value(),
                                        action == arrive ? Value() : arguments[2], isUnsafe);
  simt::setMark<simt::ApartMark>(op);
  return success();
}

static LogicalResult raiseStore(ImplicitLocOpBuilder &builder, OperandRange arguments) {
  using enum kc::detail::StoreKind;
  const int64_t bytes = getConstantIntValue(arguments[1]).value_or(0);
  if (!llvm::is_contained({1, 2, 4, 8, 16}, bytes))
    return failure();
  const std::optional<int64_t> number = getConstantIntValue(arguments[2]);
  // An order that is chosen at run time is taken for the stronger one.
  const auto kind = number ? static_cast<kc::detail::StoreKind>(*number) : once_releasing;
  const Type type = builder.getIntegerType(8 * bytes);
  Value value = arguments[3];
  if (bytes < 8) {
    value = arith::TruncIOp::create(builder, type, value);
  } else if (bytes > 8) {
    const Value high =
        arith::ShLIOp::create(builder, arith::ExtUIOp::create(builder, type, arguments[4]),
                              arith::ConstantIntOp::create(builder, type, 64));
    value = arith::OrIOp::create(builder, high, arith::ExtUIOp::create(builder, type, value));
  }
  const Address at(builder, arguments[0]);
  auto store = simt::AtomicStoreOp::create(
      builder, value, at.buffer, at.indices, at.offset, kind == distinct ? 1 : bytes,
      kind == once_releasing ? LLVM::AtomicOrdering::release : LLVM::AtomicOrdering::monotonic,
      at.getScope());
  kind == distinct ? simt::setMark<simt::DistinctMark>(store)
                   : simt::setMark<simt::OnceMark>(store);
  return success();
}

static std::array<Operation *, 2> raiseCopy(ImplicitLocOpBuilder &builder, OperandRange arguments,
                                            int64_t bytes) {
  const Address to(builder, arguments[0]), from(builder, arguments[1]);
  auto load = simt::LoadOp::create(builder, VectorType::get(bytes, builder.getI8Type()),
                                   from.buffer, from.indices, from.offset, 1);
  auto store = simt::StoreOp::create(builder, load, to.buffer, to.indices, to.offset, 1);
  simt::setMark<simt::DeferredMark>(load);
  simt::setMark<simt::DeferredMark>(store);
  return {load, store};
}

static Value raiseMatrixLoad(ImplicitLocOpBuilder &builder, OperandRange arguments, int64_t count) {
  const Address at(builder, arguments[0]);
  constexpr uint32_t bytes = kc::abi::vector_bytes;
  const Value offset = simt::createByteOffset(builder, at.buffer, at.indices, at.offset);
  const Value excess =
      arith::AndIOp::create(builder, offset, arith::ConstantIntOp::create(builder, bytes - 1, 64));
  simt::CheckOp::create(builder,
                        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, excess,
                                              arith::ConstantIntOp::create(builder, 0, 64)),
                        simt::Fault::trap, "a row of a matrix is not aligned to 16 bytes", {});
  const Value row = simt::LoadOp::create(builder, builder.getIntegerType(8 * bytes), at.buffer,
                                         at.indices, at.offset, bytes);
  auto spread = simt::SpreadRowsOp::create(builder, SmallVector<Type>(count, builder.getI32Type()),
                                           row, !isZeroInteger(arguments[3]));
  return joinWords(builder, spread.getWords());
}

LogicalResult raiseTransfer(RewriterBase &rewriter, LLVM::CallOp call, Marker marker,
                            function_ref<Value(unsigned)> getBuffer) {
  ImplicitLocOpBuilder builder(call.getLoc(), call);
  const OperandRange arguments = call.getArgOperands();
  const int64_t number = getConstantIntValue(arguments[2]).value_or(0);
  if (marker == Marker::mbarrier || marker == Marker::store) {
    if (failed(marker == Marker::store ? raiseStore(builder, arguments)
                                       : raiseMBarrier(builder, arguments)))
      return failure();
  } else if (number <= 0) {
    return failure();
  } else if (marker == Marker::load_matrix) {
    rewriter.replaceAllUsesWith(call.getResult(), raiseMatrixLoad(builder, arguments, number));
  } else if (marker == Marker::copy_async) {
    raiseCopy(builder, arguments, number);
  } else {
    const std::optional<int64_t> ring = getConstantIntValue(arguments[3]);
    if (!ring)
      return failure();
    const Value offset = arith::MulIOp::create(
        builder, arguments[4], arith::ConstantIntOp::create(builder, sizeof(uint64_t), 64));
    for (Operation *half : raiseCopy(builder, arguments, number))
      simt::setMark<simt::RingMark>(half, builder.getI64IntegerAttr(*ring));
    simt::SignalOp::create(builder, getBuffer(*ring), offset);
  }
  rewriter.eraseOp(call);
  return success();
}

} // namespace kernelc::import
