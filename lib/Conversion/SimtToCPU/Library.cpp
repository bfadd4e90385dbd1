// The ops of LibraryOps.td, for the host.

#include "CPULowering.h"

#include "kc/abi.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc {

Value CPULowering::lowerApproximation(simt::ApproximateOp op) {
  using enum simt::Approximation;
  const simt::Approximation function = op.getFunction();
  Value result = op.getArgument();
  if (function == sqrt || function == rsqrt)
    result = LLVM::SqrtOp::create(builder, loc, result);
  else if (function != reciprocal)
    result = call((stringifyApproximation(function) + "f").str(), op.getType(), result).getResult();
  if (function != rsqrt && function != reciprocal)
    return result;
  const Value one = arith::ConstantOp::create(builder, loc, builder.getF32FloatAttr(1));
  return arith::DivFOp::create(builder, loc, one, result);
}

void CPULowering::lowerPrint(simt::PrintOp print) {
  constexpr StringLiteral name = "printf";
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    auto top = OpBuilder::atBlockBegin(module.getBody());
    callee = LLVM::LLVMFuncOp::create(
        top, top.getUnknownLoc(), name,
        LLVM::LLVMFunctionType::get(top.getI32Type(), {getPointerType()}, /*isVarArg=*/true));
  }
  SmallVector<Value> arguments{getString(print.getFormat())};
  llvm::append_range(arguments, print.getArguments());
  LLVM::CallOp::create(builder, loc, callee, arguments);
  builder.eraseOp(print);
}

LogicalResult CPULowering::lowerLibraryOp(Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](simt::ApproximateOp approximate) {
        builder.replaceOp(op, lowerApproximation(approximate));
      })
      .Case([&](simt::OpaqueOp opaque) { builder.replaceOp(op, opaque.getValue()); })
      .Case([&](simt::PrintOp print) { lowerPrint(print); })
      .Case([&](simt::ClaimFunctionOp claim) {
        call("kc_cpu_sanitize_claim", nullptr,
             {getThread(), getSite(op), constant(claim.getNumber(), 32), claim.getKey(),
              claim.getValue()});
        builder.eraseOp(op);
      })
      .Case([&](simt::ForgetClaimOp forget) {
        builder.replaceOp(op,
                          call("kc_cpu_sanitize_forget", nullptr,
                               {getThread(), constant(forget.getNumber(), 32), forget.getKey()}));
      })
      .Case([&](simt::LaunchSharedOp bytes) {
        builder.replaceOpWithNewOp<arith::ExtUIOp>(
            op, bytes.getType(),
            load(builder.getI32Type(), getThread(), offsetof(kc::abi::Shape, shared_bytes)));
      })
      .Default([&](Operation *) { known = false; });
  return success(known);
}

} // namespace kernelc
