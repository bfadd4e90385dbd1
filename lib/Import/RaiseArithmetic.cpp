// Arithmetic and branches. Of the flags that make results poison only `nsw` survives, as the record
// that an operation is signed; `simt-drop-assumptions` removes it before any optimiser sees it.

#include "Raise.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc::import {

template <typename From, typename To> static bool raiseAs(RewriterBase &rewriter, Operation *op) {
  if (!isa<From>(op))
    return false;
  OperationState state(op->getLoc(), To::getOperationName(), op->getOperands(),
                       op->getResultTypes());
  Operation *raised = rewriter.create(state);
  if constexpr (llvm::is_one_of<To, arith::AddIOp, arith::SubIOp, arith::MulIOp>::value)
    if (cast<From>(op).hasNoSignedWrap())
      cast<To>(raised).setOverflowFlags(arith::IntegerOverflowFlags::nsw);
  rewriter.replaceOp(op, raised);
  return true;
}

static bool raiseOneToOne(RewriterBase &rewriter, Operation *op) {
  return raiseAs<LLVM::AddOp, arith::AddIOp>(rewriter, op) ||
         raiseAs<LLVM::SubOp, arith::SubIOp>(rewriter, op) ||
         raiseAs<LLVM::MulOp, arith::MulIOp>(rewriter, op) ||
         raiseAs<LLVM::SDivOp, arith::DivSIOp>(rewriter, op) ||
         raiseAs<LLVM::UDivOp, arith::DivUIOp>(rewriter, op) ||
         raiseAs<LLVM::SRemOp, arith::RemSIOp>(rewriter, op) ||
         raiseAs<LLVM::URemOp, arith::RemUIOp>(rewriter, op) ||
         raiseAs<LLVM::AndOp, arith::AndIOp>(rewriter, op) ||
         raiseAs<LLVM::OrOp, arith::OrIOp>(rewriter, op) ||
         raiseAs<LLVM::XOrOp, arith::XOrIOp>(rewriter, op) ||
         raiseAs<LLVM::ShlOp, arith::ShLIOp>(rewriter, op) ||
         raiseAs<LLVM::AShrOp, arith::ShRSIOp>(rewriter, op) ||
         raiseAs<LLVM::LShrOp, arith::ShRUIOp>(rewriter, op) ||
         raiseAs<LLVM::SMinOp, arith::MinSIOp>(rewriter, op) ||
         raiseAs<LLVM::SMaxOp, arith::MaxSIOp>(rewriter, op) ||
         raiseAs<LLVM::UMinOp, arith::MinUIOp>(rewriter, op) ||
         raiseAs<LLVM::UMaxOp, arith::MaxUIOp>(rewriter, op) ||
         raiseAs<LLVM::FAddOp, arith::AddFOp>(rewriter, op) ||
         raiseAs<LLVM::FSubOp, arith::SubFOp>(rewriter, op) ||
         raiseAs<LLVM::FMulOp, arith::MulFOp>(rewriter, op) ||
         raiseAs<LLVM::FDivOp, arith::DivFOp>(rewriter, op) ||
         raiseAs<LLVM::FNegOp, arith::NegFOp>(rewriter, op) ||
         raiseAs<LLVM::SExtOp, arith::ExtSIOp>(rewriter, op) ||
         raiseAs<LLVM::ZExtOp, arith::ExtUIOp>(rewriter, op) ||
         raiseAs<LLVM::TruncOp, arith::TruncIOp>(rewriter, op) ||
         raiseAs<LLVM::FPExtOp, arith::ExtFOp>(rewriter, op) ||
         raiseAs<LLVM::FPTruncOp, arith::TruncFOp>(rewriter, op) ||
         raiseAs<LLVM::SIToFPOp, arith::SIToFPOp>(rewriter, op) ||
         raiseAs<LLVM::UIToFPOp, arith::UIToFPOp>(rewriter, op) ||
         raiseAs<LLVM::FPToSIOp, arith::FPToSIOp>(rewriter, op) ||
         raiseAs<LLVM::FPToUIOp, arith::FPToUIOp>(rewriter, op) ||
         raiseAs<LLVM::SelectOp, arith::SelectOp>(rewriter, op);
}

void raiseArithmetic(RewriterBase &rewriter, Operation *op) {
  if (raiseOneToOne(rewriter, op))
    return;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](LLVM::ConstantOp constant) {
        if (arith::ConstantOp::isBuildableWith(constant.getValue(), constant.getType()))
          rewriter.replaceOpWithNewOp<arith::ConstantOp>(op, cast<TypedAttr>(constant.getValue()));
      })
      .Case([&](LLVM::BitcastOp cast) {
        if (cast.getType().isIntOrFloat() && cast.getArg().getType().isIntOrFloat())
          rewriter.replaceOpWithNewOp<arith::BitcastOp>(op, cast.getType(), cast.getArg());
      })
      // The two dialects number their predicates alike.
      .Case([&](LLVM::ICmpOp compare) {
        rewriter.replaceOpWithNewOp<arith::CmpIOp>(
            op, static_cast<arith::CmpIPredicate>(compare.getPredicate()), compare.getLhs(),
            compare.getRhs());
      })
      .Case([&](LLVM::FCmpOp compare) {
        rewriter.replaceOpWithNewOp<arith::CmpFOp>(
            op, static_cast<arith::CmpFPredicate>(compare.getPredicate()), compare.getLhs(),
            compare.getRhs());
      })
      .Case([&](LLVM::BrOp branch) {
        rewriter.replaceOpWithNewOp<cf::BranchOp>(op, branch.getDest(), branch.getDestOperands());
      })
      .Case([&](LLVM::CondBrOp branch) {
        rewriter.replaceOpWithNewOp<cf::CondBranchOp>(
            op, branch.getCondition(), branch.getTrueDest(), branch.getTrueDestOperands(),
            branch.getFalseDest(), branch.getFalseDestOperands());
      });
}

} // namespace kernelc::import
