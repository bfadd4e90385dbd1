// The walk over a kernel, and its checks.

#include "kernelc/Conversion/SimtToLLVM.h"

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc {

KernelLowering::KernelLowering(simt::KernelOp kernel)
    : kernel(kernel), module(kernel->getParentOfType<ModuleOp>()), resources(kernel),
      builder(kernel), loc(kernel.getLoc()) {}

Value KernelLowering::constant(int64_t value, unsigned width) {
  return arith::ConstantIntOp::create(builder, loc, value, width);
}

LLVM::CallOp KernelLowering::call(StringRef name, Type result, ValueRange arguments) {
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    auto top = OpBuilder::atBlockBegin(module.getBody());
    callee = LLVM::LLVMFuncOp::create(
        top, top.getUnknownLoc(), name,
        LLVM::LLVMFunctionType::get(result ? result : top.getType<LLVM::LLVMVoidType>(),
                                    llvm::to_vector(arguments.getTypes())));
    callee.setNoUnwind(true);
  }
  return LLVM::CallOp::create(builder, loc, callee, arguments);
}

Value KernelLowering::getGlobal(StringRef name, int64_t bytes, unsigned alignment,
                                unsigned addressSpace, function_ref<void(LLVM::GlobalOp)> define) {
  auto global = module.lookupSymbol<LLVM::GlobalOp>(name);
  if (!global) {
    auto top = OpBuilder::atBlockBegin(module.getBody());
    global = LLVM::GlobalOp::create(
        top, top.getUnknownLoc(), LLVM::LLVMArrayType::get(top.getI8Type(), bytes),
        /*isConstant=*/false, LLVM::Linkage::Internal, name, Attribute(), alignment, addressSpace);
    define(global);
  }
  return LLVM::AddressOfOp::create(builder, loc, global);
}

/// One branch serves the whole group. Only on the way to failure is the first culprit picked out.
void KernelLowering::lowerChecks(ArrayRef<simt::CheckOp> checks, bool failsInPlace) {
  simt::CheckOp last = checks.back();
  loc = last.getLoc();
  if (!failureBlock && !failsInPlace) {
    const SmallVector<Type> types{builder.getI32Type(), builder.getI64Type(), builder.getI64Type()};
    failureBlock =
        builder.createBlock(&function.getBody(), function.getBody().end(), types, {loc, loc, loc});
    createFailure(failureBlock->getArgument(0), failureBlock->getArgument(1),
                  failureBlock->getArgument(2));
  }
  Block *before = last->getBlock();
  Block *after = builder.splitBlock(before, last->getIterator());

  Block *diagnosis = builder.createBlock(failsInPlace ? after : failureBlock);
  SmallVector<Value> report;
  for (simt::CheckOp check : llvm::reverse(checks)) {
    SmallVector<Value> own{constant(simt::getSiteNumber(check), 32)};
    llvm::append_range(own, check.getReport());
    own.resize(3, constant(0));
    for (auto [mine, later] : llvm::zip(own, report))
      mine = arith::SelectOp::create(builder, loc, check.getCondition(), later, mine);
    report = own;
  }
  if (failsInPlace) {
    createFailureInPlace(report[0], report[1], report[2]);
    cf::BranchOp::create(builder, loc, after);
  } else {
    cf::BranchOp::create(builder, loc, failureBlock, report);
  }

  builder.setInsertionPointToEnd(before);
  Value all = last.getCondition();
  for (simt::CheckOp check : checks.drop_back())
    all = arith::AndIOp::create(builder, loc, all, check.getCondition());
  constexpr int32_t likely = 1 << 20;
  cf::CondBranchOp::create(builder, loc, all, after, {}, diagnosis, {},
                           ArrayRef<int32_t>{likely, 1});
  for (simt::CheckOp check : checks)
    check.erase();
}

void KernelLowering::lowerAllChecks() {
  SmallVector<SmallVector<simt::CheckOp>> groups;
  for (Block &block : function.getBody()) {
    bool isOpen = false;
    for (Operation &op : block) {
      auto check = dyn_cast<simt::CheckOp>(op);
      if (check)
        (isOpen ? groups.back() : groups.emplace_back()).push_back(check);
      isOpen = check || (isOpen && canSpeculate(&op));
    }
  }
  const DenseSet<Operation *> inPlace = findChecksInPlace();
  for (const SmallVector<simt::CheckOp> &group : llvm::reverse(groups))
    lowerChecks(group, inPlace.contains(group.back()));
}

LogicalResult KernelLowering::lowerOp(Operation *op) {
  LogicalResult result = success();
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](simt::AccessOpInterface access) { lowerAccess(access); })
      .Case([&](simt::IsAlignedRunOp test) { builder.replaceOp(op, lowerAlignmentTest(test)); })
      .Case([&](simt::ExtentOp extent) {
        builder.replaceOp(op, buffers[extent.getBuffer()].extents[extent.getAxis()]);
      })
      .Case([&](simt::AddressOp address) {
        Value pointer = getAddress(address.getBuffer(), address.getIndices(), address.getOffset());
        if (address.getType().isInteger())
          pointer = LLVM::PtrToIntOp::create(
              builder, loc, address.getType(),
              builder.createOrFold<LLVM::AddrSpaceCastOp>(loc, getPointerType(), pointer));
        builder.replaceOp(op, pointer);
      })
      .Case([&](simt::RemoteLoadOp load) {
        const Value own = getAddress(load.getBuffer(), {}, load.getOffset());
        builder.replaceOpWithNewOp<LLVM::LoadOp>(op, load.getType(),
                                                 getInBlock(own, load.getRank()),
                                                 simt::getStoredBytes(load.getType()));
      })
      .Case([&](simt::PrecomputeOp host) {
        const Value values = getPrecomputed();
        int64_t end = 0;
        builder.replaceOp(op, llvm::map_to_vector(host.getResultTypes(), [&](Type type) {
                            const int64_t bytes = type.getIntOrFloatBitWidth() > 32 ? 8 : 4;
                            end = static_cast<int64_t>(llvm::alignTo(end, bytes)) + bytes;
                            return load(type, values, end - bytes);
                          }));
      })
      .Case([&](simt::SendSumsOp send) { lowerSend(send); })
      .Case([&](simt::ReceiveSumsOp receive) { lowerReceive(receive); })
      .Case([&](simt::FenceOp fence) {
        builder.replaceOpWithNewOp<LLVM::FenceOp>(op, fence.getOrdering(),
                                                  getSyncScope(fence.getScope()));
      })
      .Case([&](simt::MathOp math) {
        LLVM::CallOp lowered =
            call(getMathFunction(math.getFunction()), math.getType(), math.getArguments());
        builder.replaceOp(op, lowered);
      })
      .Case([&](simt::KeepLoopOp) {
        builder.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(
            op, builder.getStringAttr("llvm.sideeffect"), ValueRange());
      })
      .Case([&](simt::RequireOp) { builder.eraseOp(op); })
      .Case([&](simt::ReturnOp) {
        createReturn();
        builder.eraseOp(op);
      })
      .Default([&](Operation *) {
        result = succeeded(lowerLibraryOp(op)) ? success() : lowerTargetOp(op);
      });
  return result;
}

FailureOr<LLVM::LLVMFuncOp> KernelLowering::run() {
  function = createFunction();
  Block *entry = &function.getBody().front();
  Block *first = &kernel.getBody().front();
  const SmallVector<simt::BufferOpInterface> definitions = [&] {
    SmallVector<simt::BufferOpInterface> found;
    kernel.walk([&](simt::BufferOpInterface op) { found.push_back(op); });
    return found;
  }();
  for (const simt::BufferOpInterface definition : definitions)
    lowerBuffer(definition);
  builder.inlineRegionBefore(kernel.getBody(), function.getBody(), function.getBody().end());
  builder.mergeBlocks(first, entry);

  lowerAllChecks();
  for (Block &block : function.getBody()) {
    for (Operation &op : llvm::make_early_inc_range(block)) {
      if (!isa<simt::SimtDialect>(op.getDialect()) || isa<simt::BufferOpInterface>(op))
        continue;
      builder.setInsertionPoint(&op);
      loc = op.getLoc();
      instrument(&op);
      if (failed(lowerOp(&op)))
        return op.emitOpError("has no lowering for this device");
    }
  }
  for (const simt::BufferOpInterface definition : definitions)
    definition->erase();
  kernel.erase();
  return function;
}

} // namespace kernelc
