// The last rewrite in LLVM IR. Afterwards each address is an object marker plus at most one byte
// offset, and no value can be poison.

#include "Importer.h"

#include "llvm/Analysis/Utils/Local.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Transforms/Utils/UnrollLoop.h"

using namespace llvm;

namespace kernelc::import {

static void replaceVariables(Importer &importer, Function &entry, ObjectTable &objects) {
  uint64_t total = 0;
  for (Instruction &instruction : make_early_inc_range(instructions(entry))) {
    auto *variable = dyn_cast<AllocaInst>(&instruction);
    if (!variable)
      continue;
    const unsigned number = objects.getOrAdd(*variable);
    Object &object = objects[number];
    object.elementBytes = std::max<uint64_t>(object.elementBytes, 1);
    object.alignment = variable->getAlign();
    object.value = nullptr;
    total = SaturatingAdd(total, object.elementBytes);
    if (total > kc::abi::max_local_bytes)
      return importer.unsupported(
          variable->use_empty() ? *variable : *cast<Instruction>(variable->user_back()),
          "with " + object.description + ", a thread has " + Twine(total) +
              " bytes of local arrays, but it may have at most " + Twine(kc::abi::max_local_bytes));
    IRBuilder<> builder(variable);
    variable->replaceAllUsesWith(objects.createAddress(builder, number));
    variable->eraseFromParent();
  }
}

static void flattenAddress(GetElementPtrInst &address) {
  IRBuilder<> builder(&address);
  Value *start = &address;
  Value *offset = nullptr;
  while (auto *step = dyn_cast<GetElementPtrInst>(start)) {
    Value *own = emitGEPOffset(&builder, address.getDataLayout(), step, /*NoAssumptions=*/true);
    offset = offset ? builder.CreateAdd(own, offset) : own;
    start = step->getPointerOperand();
  }
  address.replaceAllUsesWith(builder.CreatePtrAdd(start, offset));
  address.eraseFromParent();
}

/// Whether the result can be poison even without flags, or undefined for want of a store.
static bool needsFreeze(Instruction &instruction, const ObjectTable &objects) {
  if (mayShiftTooFar(instruction))
    return !all_of(instruction.users(), IsaPred<FreezeInst>);
  if (isa<ExtractElementInst, InsertElementInst>(instruction))
    return !isa<Constant>(instruction.getOperand(instruction.getNumOperands() - 1));
  if (auto *shuffle = dyn_cast<ShuffleVectorInst>(&instruction))
    return is_contained(shuffle->getShuffleMask(), PoisonMaskElem);
  if (auto *load = dyn_cast<LoadInst>(&instruction)) {
    auto *object = cast<CallInst>(getUnderlyingObject(load->getPointerOperand()));
    return objects[getConstantArgument(*object, 0).value_or(0)].kind == Object::Kind::Local;
  }
  return isa<FPToSIInst, FPToUIInst>(instruction);
}

/// MLIR would fold a signed `a * b / b` to `a`, which it is not once the product has wrapped.
static void keepDivisionOfProduct(Instruction &division) {
  auto *product = dyn_cast<BinaryOperator>(division.getOperand(0));
  Value *divisor = division.getOperand(1);
  if (product && product->getOpcode() == Instruction::Mul &&
      (!isa<Constant>(divisor) || is_contained(product->operand_values(), divisor)))
    division.setOperand(1, IRBuilder<>(&division).CreateFreeze(divisor));
}

static void describeRequirement(Importer &importer, CallInst &call) {
  const CallChain chain = importer.getCallChain(call);
  IRBuilder<> builder(&call);
  createMarker(builder, Marker::check, builder.getVoidTy(),
               {call.getArgOperand(0),
                importer.addReason(kc::abi::Fault::require,
                                   importer.sources.getCallArguments(chain.front())),
                builder.getInt64(0), builder.getInt64(0)});
  call.eraseFromParent();
}

/// Of a loop's metadata, only `#pragma unroll` is kept.
static void keepUnrollHint(Instruction &latch) {
  MDNode *loop = latch.getMetadata(LLVMContext::MD_loop);
  if (!loop)
    return;
  std::optional<uint64_t> count;
  if (MDNode *given = GetUnrollMetadata(loop, "llvm.loop.unroll.count"))
    count = mdconst::extract<ConstantInt>(given->getOperand(1))->getZExtValue();
  else if (GetUnrollMetadata(loop, "llvm.loop.unroll.disable"))
    count = 1;
  else if (GetUnrollMetadata(loop, "llvm.loop.unroll.enable") ||
           GetUnrollMetadata(loop, "llvm.loop.unroll.full"))
    count = 0;
  IRBuilder<> builder(&latch);
  if (count)
    createMarker(builder, Marker::unroll, builder.getVoidTy(), builder.getInt32(*count));
  latch.setMetadata(LLVMContext::MD_loop, nullptr);
}

void finishEntry(Importer &importer, Function &entry, ObjectTable &objects) {
  const unsigned errors = importer.getErrorCount();
  replaceVariables(importer, entry, objects);
  if (importer.getErrorCount() > errors)
    return;
  for (Instruction &instruction : make_early_inc_range(instructions(entry))) {
    if (auto *address = dyn_cast<GetElementPtrInst>(&instruction)) {
      flattenAddress(*address);
    } else if (CallInst *call = asMarker(&instruction, Marker::require)) {
      describeRequirement(importer, *call);
    } else if (CallInst *call = asMarker(&instruction, Marker::expect)) {
      IRBuilder<> builder(call);
      importer.createCheck(builder, call->getArgOperand(0), kc::abi::Fault::trap,
                           importer.getText(getConstantArgument(*call, 1).value_or(~0U)).str());
      call->eraseFromParent();
    } else if (auto *intrinsic = dyn_cast<IntrinsicInst>(&instruction);
               intrinsic && intrinsic->getIntrinsicID() == Intrinsic::fake_use) {
      intrinsic->eraseFromParent();
    } else if (needsFreeze(instruction, objects)) {
      freezeResult(instruction);
    } else if (instruction.getOpcode() == Instruction::SDiv) {
      keepDivisionOfProduct(instruction);
    } else if (instruction.isTerminator()) {
      keepUnrollHint(instruction);
    }
  }
}

} // namespace kernelc::import
