// The little optimisation that is safe before the prover. LLVM's own passes would do more: merge
// stores, speculate loads, and learn from undefined behaviour.

#include "Importer.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/InstructionSimplify.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/Mem2Reg.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kernelc::import {

/// The bits of `value` from `low` on that fill `type`, if some value or constant holds just those.
static Value *findBits(Value *value, unsigned low, IntegerType *type, unsigned depth) {
  const unsigned width = type->getBitWidth();
  const unsigned available = value->getType()->getScalarSizeInBits();
  Constant *zero = ConstantInt::get(type, 0);
  if (low >= available)
    return zero;
  if (low + width > available || depth == 0)
    return nullptr;
  if (value->getType() == type)
    return value;
  auto inner = [&](Value *operand, uint64_t from) {
    return findBits(operand, from, type, depth - 1);
  };

  Value *left = nullptr;
  Value *right = nullptr;
  const APInt *constant = nullptr;
  if (match(value, m_APInt(constant)))
    return ConstantInt::get(type, constant->extractBits(width, low));
  if (match(value, m_ZExt(m_Value(left))) || match(value, m_Trunc(m_Value(left))))
    return inner(left, low);
  if (match(value, m_LShr(m_Value(left), m_APInt(constant))))
    return inner(left, low + constant->getLimitedValue(available));
  if (match(value, m_Shl(m_Value(left), m_APInt(constant)))) {
    if (constant->ule(low))
      return inner(left, low - constant->getZExtValue());
    return constant->uge(low + width) ? zero : nullptr;
  }
  if (match(value, m_And(m_Value(left), m_APInt(constant)))) {
    const APInt mask = constant->extractBits(width, low);
    if (mask.isAllOnes())
      return inner(left, low);
    return mask.isZero() ? zero : nullptr;
  }
  if (!match(value, m_Or(m_Value(left), m_Value(right))))
    return nullptr;
  left = inner(left, low);
  right = inner(right, low);
  if (left == zero)
    return right;
  return right == zero ? left : nullptr;
}

/// Undoes the packing of a small struct into an integer, which the host's calling convention asks
/// for and which would hide its fields from every analysis.
static Value *findPackedValue(TruncInst &trunc) {
  auto *type = dyn_cast<IntegerType>(trunc.getType());
  constexpr unsigned maxDepth = 24;
  return type ? findBits(trunc.getOperand(0), 0, type, maxDepth) : nullptr;
}

namespace {
/// A load or store, as a constant offset from some pointer.
struct ConstantAccess {
  Value *object;
  APInt offset{64, 0};
  uint64_t bytes;

  explicit ConstantAccess(Instruction &access)
      : object(getLoadStorePointerOperand(&access)),
        bytes(access.getDataLayout().getTypeStoreSize(getLoadStoreType(&access))) {
    object = object->stripAndAccumulateConstantOffsets(access.getDataLayout(), offset, true);
  }
  bool fits(uint64_t size) const { return bytes <= size && offset.ule(size - bytes); }
};
} // namespace

static Value *foldConstantLoad(LoadInst &load) {
  const ConstantAccess access(load);
  auto *global = dyn_cast<GlobalVariable>(access.object);
  // A virtual call is refused whether or not its target happens to be known here.
  if (!global || !global->isConstant() || !global->hasInitializer() ||
      global->getName().starts_with("_ZTV") ||
      !access.fits(load.getDataLayout().getTypeAllocSize(global->getValueType())))
    return nullptr;
  return ConstantFoldLoadFromConst(global->getInitializer(), load.getType(), access.offset,
                                   load.getDataLayout());
}

bool mayShiftTooFar(const Value &value) {
  const auto *shift = dyn_cast<Instruction>(&value);
  return shift && shift->isShift() &&
         computeKnownBits(shift->getOperand(1), shift->getDataLayout(), nullptr, nullptr, nullptr,
                          /*UseInstrInfo=*/false)
             .getMaxValue()
             .uge(shift->getType()->getScalarSizeInBits());
}

void freezeResult(Instruction &instruction) {
  auto *frozen = new FreezeInst(&instruction, "", std::next(instruction.getIterator()));
  frozen->setDebugLoc(instruction.getDebugLoc());
  instruction.replaceUsesWithIf(frozen, [&](Use &use) { return use.getUser() != frozen; });
}

static Value *fold(Instruction &instruction) {
  // Until the end, only shifts are frozen.
  if (isa<FreezeInst>(instruction))
    return mayShiftTooFar(*instruction.getOperand(0)) ? nullptr : instruction.getOperand(0);
  if (auto *load = dyn_cast<LoadInst>(&instruction))
    return foldConstantLoad(*load);
  if (auto *trunc = dyn_cast<TruncInst>(&instruction))
    if (Value *packed = findPackedValue(*trunc))
      return packed;
  if (auto *member = dyn_cast<ExtractValueInst>(&instruction))
    if (Value *inserted = FindInsertedValue(member->getAggregateOperand(), member->getIndices()))
      return inserted;
  // A pointer to a member function holds the function's address as an integer.
  Value *address = nullptr;
  if (CallInst *forged = asMarker(&instruction, Marker::forged))
    if (match(forged->getArgOperand(0), m_PtrToInt(m_Value(address))) && isa<Function>(address))
      return address;
  if (Value *narrow = foldLongDouble(instruction))
    return narrow;
  if (instruction.mayReadOrWriteMemory() || instruction.getType()->isVoidTy())
    return nullptr;
  // At the function's start, LLVM learns nothing from a branch, which might be a dead loop's exit.
  const Instruction *context = &instruction.getFunction()->front().front();
  return simplifyInstruction(&instruction,
                             SimplifyQuery(instruction.getDataLayout(), nullptr, nullptr, nullptr,
                                           context, /*UseInstrInfo=*/false, /*CanUseUndef=*/false));
}

static bool foldInstructions(Importer &importer, Function &function) {
  const RequirementGuard guard(importer, function);
  bool changed = false;
  for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&function)) {
    for (Instruction &instruction : *block) {
      for (Use &operand : instruction.operands())
        if (isa<UndefValue>(operand))
          operand = Constant::getNullValue(operand->getType());
      Value *folded = instruction.use_empty() || guard.forbidsFolding(instruction)
                          ? nullptr
                          : fold(instruction);
      if (folded && folded != &instruction) {
        instruction.replaceAllUsesWith(folded);
        if (auto *call = dyn_cast<CallInst>(&instruction)) { // So that it counts as dead.
          call->setDoesNotAccessMemory();
          call->addFnAttr(Attribute::WillReturn);
        }
        changed = true;
      }
    }
  }
  for (BasicBlock *block : post_order(&function)) {
    for (Instruction &instruction : make_early_inc_range(reverse(*block))) {
      CallInst *check = asMarker(&instruction, Marker::check);
      if (check ? getConstantArgument(*check, 0) == 1 : isInstructionTriviallyDead(&instruction)) {
        salvageDebugInfo(instruction);
        instruction.eraseFromParent();
      }
    }
  }
  return changed;
}

static bool foldBranches(Function &function) {
  bool changed = false;
  for (BasicBlock &block : function)
    changed |= ConstantFoldTerminator(&block);
  changed |= EliminateUnreachableBlocks(function);
  for (BasicBlock &block : make_early_inc_range(function))
    MergeBlockIntoPredecessor(&block);
  return changed;
}

/// SROA would delete an access that is certainly outside its variable, and say nothing.
static void checkConstantOffsets(Importer &importer, Function &function) {
  for (Instruction &instruction : make_early_inc_range(instructions(function))) {
    if (!isa<LoadInst, StoreInst>(instruction))
      continue;
    const ConstantAccess access(instruction);
    auto *variable = dyn_cast<AllocaInst>(access.object);
    const std::optional<TypeSize> size =
        variable ? variable->getAllocationSize(function.getDataLayout()) : std::nullopt;
    if (!size || access.fits(*size))
      continue;
    IRBuilder<> builder(&instruction);
    if (!importer.isCuda) // There a check is an assumption, and a false one would prove anything.
      importer.createCheck(builder, builder.getFalse(), kc::abi::Fault::pointer,
                           describeVariable(*variable, "a local variable"),
                           builder.getInt(access.offset), builder.getInt64(*size));
    if (isa<LoadInst>(instruction))
      instruction.replaceAllUsesWith(Constant::getNullValue(instruction.getType()));
    instruction.eraseFromParent();
  }
}

/// Keeps what only a debugger reads from being deleted, until `finishEntry`.
static void keepDebugValues(Function &function) {
  for (Instruction &instruction : instructions(function)) {
    for (DbgVariableRecord &record : filterDbgVars(instruction.getDbgRecordRange())) {
      auto *value = record.isDbgValue() && record.getNumVariableLocationOps() == 1
                        ? dyn_cast_or_null<Instruction>(record.getVariableLocationOp(0))
                        : nullptr;
      if (!value || !value->use_empty() || !value->getType()->isSingleValueType() ||
          value->getType()->isPointerTy())
        continue;
      IRBuilder<> builder(value->getParent(), *value->getInsertionPointAfterDef());
      builder.CreateIntrinsic(builder.getVoidTy(), Intrinsic::fake_use, value);
    }
  }
}

/// SROA turns `p + (c ? 1 : 2)` into `c ? p + 1 : p + 2`, unless it cannot see the choice.
static bool splitVariables(Importer &importer, Function &function, bool keepsAddresses) {
  SmallVector<WeakVH> veils;
  for (Instruction &instruction : instructions(function))
    if (keepsAddresses && isa<GetElementPtrInst>(instruction))
      for (Use &index : drop_begin(instruction.operands()))
        if (isa<Instruction>(index))
          index = veils.emplace_back(new FreezeInst(index, "", instruction.getIterator()));
  const bool changed = importer.runPass(SROAPass(SROAOptions::PreserveCFG), function);
  for (Value *value : veils) {
    if (auto *veil = cast_or_null<FreezeInst>(value)) {
      veil->replaceAllUsesWith(veil->getOperand(0));
      veil->eraseFromParent();
    }
  }
  return changed;
}

void simplify(Importer &importer, Function &function, bool keepsAddresses) {
  auto foldAll = [&] {
    keepDebugValues(function);
    bool changed = false;
    for (bool again = true; again; changed |= again) {
      again = foldInstructions(importer, function);
      again |= foldBranches(function);
    }
    return changed;
  };
  EliminateUnreachableBlocks(function);
  importer.runPass(PromotePass(), function);
  foldAll();
  do {
    checkConstantOffsets(importer, function);
  } while (splitVariables(importer, function, keepsAddresses) && foldAll());
}

} // namespace kernelc::import
