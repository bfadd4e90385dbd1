// The ops of LibraryOps.td, for a GPU.

#include "GPULowering.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc {

void GPULowering::lowerApproximation(simt::ApproximateOp op) {
  // In the order of simt::Approximation.
  constexpr StringLiteral intrinsics[] = {"llvm.nvvm.ex2.approx.ftz",
                                          "llvm.nvvm.lg2.approx.ftz.f",
                                          "llvm.nvvm.sin.approx.ftz.f",
                                          "llvm.nvvm.cos.approx.ftz.f",
                                          "llvm.tanh",
                                          "llvm.nvvm.sqrt.approx.ftz.f",
                                          "llvm.nvvm.rsqrt.approx.ftz.f",
                                          "llvm.nvvm.rcp.approx.ftz.f"};
  auto lowered = builder.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(
      op, op.getType(), builder.getStringAttr(intrinsics[static_cast<size_t>(op.getFunction())]),
      op.getArgument());
  lowered.setFastmathFlags(LLVM::FastmathFlags::afn);
}

/// `vprintf` reads the arguments from a buffer, each at its own alignment.
void GPULowering::lowerPrint(simt::PrintOp print) {
  constexpr int64_t slotBytes = 8;
  Value buffer;
  {
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&function.getBody().front());
    buffer = LLVM::AllocaOp::create(builder, loc, getPointerType(), builder.getI64Type(),
                                    constant(std::max(print.getNumOperands(), 1U)), slotBytes);
  }
  int64_t offset = 0;
  for (const Value argument : print.getArguments()) {
    const int64_t bytes = simt::getStoredBytes(argument.getType());
    offset = static_cast<int64_t>(llvm::alignTo(offset, bytes));
    LLVM::StoreOp::create(builder, loc, argument, offsetBy(buffer, offset), bytes);
    offset += bytes;
  }
  call("vprintf", builder.getI32Type(), {getString(print.getFormat()), buffer});
  builder.eraseOp(print);
}

static std::string getConstraint(Type type) {
  if (isa<FloatType>(type))
    return type.isF32() ? "f" : "d";
  if (type.isInteger(64) || isa<LLVM::LLVMPointerType>(type))
    return "l";
  return type.isInteger(32) ? "r" : "h";
}

void GPULowering::replaceWithAssembly(Operation *op, StringRef text, ValueRange operands,
                                      bool tied) {
  const SmallVector<Type> types(op->getResultTypes());
  SmallVector<std::string> constraints;
  for (Type type : types)
    constraints.push_back("=" + getConstraint(type));
  for (auto [position, type] : llvm::enumerate(operands.getTypes()))
    constraints.push_back(tied && position < types.size() ? std::to_string(position)
                                                          : getConstraint(type));
  constraints.emplace_back("~{memory}");

  Type all = types.empty() ? Type() : types.front();
  if (types.size() > 1)
    all = LLVM::LLVMStructType::getLiteral(builder.getContext(), types);
  const Value result = createAssembly(all, text, llvm::join(constraints, ","), operands);
  SmallVector<Value> results;
  for (const int64_t number : llvm::seq<int64_t>(op->getNumResults()))
    results.push_back(
        types.size() == 1 ? result : LLVM::ExtractValueOp::create(builder, loc, result, number));
  builder.replaceOp(op, results);
}

LogicalResult GPULowering::lowerLibraryOp(Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](simt::ApproximateOp approximate) { lowerApproximation(approximate); })
      .Case([&](simt::PrintOp print) { lowerPrint(print); })
      .Case([&](simt::PTXOp ptx) { replaceWithAssembly(op, ptx.getText(), ptx.getArguments()); })
      .Case([&](simt::LaunchSharedOp bytes) {
        const Value all =
            LLVM::CallIntrinsicOp::create(
                builder, loc, builder.getI32Type(),
                builder.getStringAttr("llvm.nvvm.read.ptx.sreg.dynamic_smem_size"), ValueRange())
                .getResult(0);
        builder.replaceOpWithNewOp<arith::ExtUIOp>(
            op, bytes.getType(),
            arith::SubIOp::create(builder, loc, all, constant(resources.sharedBytes, 32)));
      })
      .Default([&](Operation *) { known = false; });
  return success(known);
}

} // namespace kernelc
