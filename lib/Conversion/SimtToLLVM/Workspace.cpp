// Partial sums in the launch's workspace. A record starts with a flag, which holds the launch's key
// from the end of the send to the receipt. So the workspace needs no clearing.

#include "kernelc/Conversion/SimtToLLVM.h"

#include "kc/abi.h"

using namespace mlir;

namespace kernelc {

std::pair<Value, Value> KernelLowering::getRecord(Value number) {
  const Value workspace = getWorkspace();
  const Value start =
      load(getPointerType(getGlobalAddressSpace()), workspace, offsetof(kc::abi::Workspace, data));
  const Value offset = arith::MulIOp::create(
      builder, loc, arith::ExtUIOp::create(builder, loc, builder.getI64Type(), number),
      constant(resources.record.bytes));
  return {offsetBy(start, offset),
          load(builder.getI64Type(), workspace, offsetof(kc::abi::Workspace, key))};
}

Value KernelLowering::getLanesPart(Value record) {
  return offsetBy(
      record, arith::MulIOp::create(builder, loc, getLane(), constant(kc::abi::vector_bytes, 32)));
}

void KernelLowering::lowerSend(simt::SendSumsOp send) {
  const auto [record, key] = getRecord(send.getRecord());
  const Value own = getLanesPart(record);
  for (const RecordLayout::Run &run : resources.record.runs) {
    const ValueRange sums = send.getSums().slice(run.first, run.count);
    Value vector =
        LLVM::PoisonOp::create(builder, loc, VectorType::get(run.count, sums[0].getType()));
    for (auto [position, sum] : llvm::enumerate(sums))
      vector = LLVM::InsertElementOp::create(builder, loc, vector, sum,
                                             constant(static_cast<int64_t>(position), 32));
    LLVM::StoreOp::create(builder, loc, vector, offsetBy(own, run.offset), kc::abi::vector_bytes);
  }
  raiseFlag(send, record, key);
  builder.eraseOp(send);
}

void KernelLowering::lowerReceive(simt::ReceiveSumsOp receive) {
  const auto [record, key] = getRecord(receive.getRecord());
  takeFlag(receive, record, key);
  const Value own = getLanesPart(record);
  SmallVector<Value> totals(receive.getSums());
  for (const RecordLayout::Run &run : resources.record.runs) {
    const Type type = totals[run.first].getType();
    const Value vector = LLVM::LoadOp::create(builder, loc, VectorType::get(run.count, type),
                                              offsetBy(own, run.offset), kc::abi::vector_bytes);
    for (const int64_t position : llvm::seq(run.count)) {
      const Value part =
          LLVM::ExtractElementOp::create(builder, loc, vector, constant(position, 32));
      Value &total = totals[run.first + position];
      total = type.isInteger() ? Value(arith::AddIOp::create(builder, loc, total, part))
                               : Value(arith::AddFOp::create(builder, loc, total, part));
    }
  }

  builder.replaceOp(receive, totals);
}

} // namespace kernelc
