// Where libstdc++ recurses, calls through a table or computes in `long double` although the user's
// own code does none of that; and where it leaves out a check.

#include "Importer.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/ConstantFold.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/Regex.h"
#include "llvm/Transforms/Scalar/SCCP.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"

#include <cmath>

using namespace llvm;

namespace kernelc::import {

/// Inlines the calls of `function` to itself `depth` times, and traps on going deeper.
static void boundRecursion(Importer &importer, Function &function, unsigned depth) {
  ValueToValueMapTy map;
  Function *copy = CloneFunction(&function, map);
  for (const unsigned level : seq(depth + 1)) {
    SmallVector<CallInst *> calls;
    for (Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<CallInst>(&instruction))
        if (call->getCalledFunction() == &function)
          calls.push_back(call);
    for (CallInst *call : calls) {
      if (level < depth) {
        call->setCalledFunction(copy);
        InlineFunctionInfo info;
        InlineFunction(*call, info, false, nullptr, /*InsertLifetime=*/false);
      } else {
        IRBuilder<> builder(call);
        importer.createCheck(builder, builder.getFalse(), kc::abi::Fault::trap,
                             "the standard library recursed too deeply");
        changeToUnreachable(call);
      }
    }
  }
  copy->eraseFromParent();
}

void avoidLibraryRecursion(Importer &importer, Function &function) {
  // Each level takes one number from the engine, and three of 22 bits fill any integer.
  if (function.getName().starts_with("_ZNSt24uniform_int_distribution"))
    return boundRecursion(importer, function, 2);
  // It reflects a negative argument, once.
  if (function.getName().starts_with("_ZNSt8__detail19__riemann_zeta_glob"))
    return boundRecursion(importer, function, 1);
  // std::sort falls back to a heap once a depth limit runs out. With a limit of 0, it starts there.
  if (!function.getName().starts_with("_ZSt16__introsort_loop"))
    return;
  for (Argument &argument : function.args())
    if (argument.getName() == "__depth_limit")
      argument.replaceAllUsesWith(Constant::getNullValue(argument.getType()));
  simplify(importer, function);
  importer.runPass(SCCPPass(), function);
  simplify(importer, function);
}

// An absent slice has no elements, so this is not what keeps memory safe. But a tile's load would
// give padding, and its store do nothing.
void checkOptionalSlice(Importer &importer, Function &function) {
  if (!function.getName().contains("_Optional_payload_base"))
    return;
  static const Regex getter(
      "^std::_Optional_payload_base<kc::(detail::)?([A-Za-z]*Slice|TileOut)<.*>::_M_get\\(\\)");
  if (!getter.match(demangle(function.getName())))
    return;
  IRBuilder<> builder(function.back().getTerminator());
  // The flag follows the value, whose size the returned reference has.
  const uint64_t size = function.getAttributes().getRetDereferenceableBytes();
  Value *flag = builder.CreateLoad(
      builder.getInt8Ty(), builder.CreatePtrAdd(function.getArg(0), builder.getInt64(size)));
  importer.createCheck(builder, builder.CreateTrunc(flag, builder.getInt1Ty()),
                       kc::abi::Fault::null, "an optional slice was used, but it is empty");
}

/// The members of nested arrays and structs, in order.
static void flatten(Constant &constant, SmallVectorImpl<Constant *> &members) {
  if (!constant.getType()->isAggregateType())
    return members.push_back(&constant);
  for (unsigned index = 0; Constant *member = constant.getAggregateElement(index); ++index)
    flatten(*member, members);
}

/// Calls whichever function of `table` lies at `slot`.
static void callEach(CallInst &call, GlobalVariable &table, Value *slot) {
  SmallVector<Constant *> targets;
  flatten(*table.getInitializer(), targets);
  for (auto [position, target] : enumerate(ArrayRef(targets).drop_back())) {
    IRBuilder<> builder(&call);
    Value *isThis = builder.CreateICmpEQ(
        slot, builder.CreateConstGEP1_64(builder.getPtrTy(), &table, position));
    Instruction *thenEnd = nullptr;
    Instruction *elseEnd = nullptr;
    SplitBlockAndInsertIfThenElse(isThis, call.getIterator(), &thenEnd, &elseEnd);
    auto *direct = cast<CallInst>(call.clone());
    direct->setCalledOperand(target);
    direct->insertBefore(thenEnd->getIterator());
    if (!call.use_empty()) {
      PHINode *result = PHINode::Create(call.getType(), 2, "", call.getIterator());
      call.replaceAllUsesWith(result);
      result->addIncoming(direct, thenEnd->getParent());
      result->addIncoming(&call, elseEnd->getParent());
    }
    call.moveBefore(elseEnd->getIterator());
  }
  call.setCalledOperand(targets.back());
}

bool resolveVisits(Function &function) {
  SmallVector<CallInst *> calls;
  for (Instruction &instruction : instructions(function))
    if (auto *call = dyn_cast<CallInst>(&instruction); call && call->isIndirectCall())
      calls.push_back(call);
  bool changed = false;
  for (CallInst *call : calls) {
    auto *load = dyn_cast<LoadInst>(call->getCalledOperand());
    Value *slot = load ? load->getPointerOperand() : nullptr;
    auto *table = slot ? dyn_cast<GlobalVariable>(getUnderlyingObject(slot, 0)) : nullptr;
    if (table && table->hasInitializer() &&
        table->getName().starts_with("_ZNSt8__detail9__variant12__gen_vtable")) {
      callEach(*call, *table, slot);
      changed = true;
    }
  }
  return changed;
}

static double toDouble(APFloat value) {
  bool inexact = false;
  value.convert(APFloat::IEEEdouble(), APFloat::rmNearestTiesToEven, &inexact);
  return value.convertToDouble();
}

// std::generate_canonical counts an engine's bits by a quotient of logarithms, which base 2 keeps
// exact, and scales by the engine's range.
Value *foldLongDouble(Instruction &instruction) {
  using namespace PatternMatch;
  const APFloat *constant = nullptr;
  Value *scale = nullptr;
  if (auto *call = dyn_cast<CallInst>(&instruction)) {
    if (call->getType()->getScalarSizeInBits() <= 64 ||
        (call->getCalledOperand()->getName() != "logl" &&
         call->getIntrinsicID() != Intrinsic::log) ||
        !match(call->getArgOperand(0), m_APFloat(constant)))
      return nullptr;
    return ConstantFoldBinaryInstruction(
        Instruction::FMul, ConstantFP::get(call->getType(), std::log2(toDouble(*constant))),
        ConstantFP::get(call->getType(), numbers::ln2));
  }
  if (!match(&instruction, m_FPTrunc(m_FMul(m_FPExt(m_Value(scale)), m_APFloat(constant)))) ||
      APFloat::getSizeInBits(constant->getSemantics()) <= 64 ||
      !instruction.getFunction()->getName().starts_with("_ZSt18generate_canonical"))
    return nullptr;
  IRBuilder<> builder(&instruction);
  Type *type = builder.getDoubleTy();
  return builder.CreateFPTrunc(builder.CreateFMul(builder.CreateFPExt(scale, type),
                                                  ConstantFP::get(type, toDouble(*constant))),
                               instruction.getType());
}

} // namespace kernelc::import
