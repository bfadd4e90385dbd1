#include "kernelc/Import/HostRecords.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace kernelc::cuda {

static constexpr StringLiteral constantResultAttribute = "kc.constant_result";

void markConstantResults(Module &host) {
  for (Function &function : host) {
    const DISubprogram *source = function.getSubprogram();
    if (!source || !source->getType() || source->getType()->getTypeArray().size() == 0)
      continue;
    const auto *result = dyn_cast_or_null<DIDerivedType>(source->getType()->getTypeArray()[0]);
    if (result &&
        is_contained({dwarf::DW_TAG_reference_type, dwarf::DW_TAG_pointer_type},
                     result->getTag()) &&
        result->getBaseType() && result->getBaseType()->getTag() == dwarf::DW_TAG_const_type)
      function.addFnAttr(constantResultAttribute);
  }
}

/// The variable that `call` lends, if it starts as zeros and no other file can name it.
static GlobalVariable *findRecord(Value *call) {
  const Function *callee =
      isa<CallBase>(call) ? cast<CallBase>(call)->getCalledFunction() : nullptr;
  if (!callee || !callee->hasFnAttribute(constantResultAttribute))
    return nullptr;
  SmallSetVector<Value *, 2> results;
  for (const BasicBlock &block : *callee)
    if (const auto *exit = dyn_cast<ReturnInst>(block.getTerminator()))
      results.insert(exit->getReturnValue());
  auto *record = results.size() == 1 ? dyn_cast<GlobalVariable>(results[0]) : nullptr;
  return record && record->hasLocalLinkage() && record->hasDefinitiveInitializer() &&
                 record->getInitializer()->isNullValue()
             ? record
             : nullptr;
}

namespace {

/// A part of a record. All the elements of an array count as its first. Types would not do, since
/// each linked file has its own.
struct Part {
  bool covers(const Part &other) const {
    return start <= other.start && other.start + other.bytes <= start + bytes;
  }
  bool operator==(const Part &) const = default;

  uint64_t start, bytes;
};

} // namespace

static uint64_t getBytes(Type *type, const DataLayout &layout) {
  return type->isArrayTy() ? getBytes(type->getArrayElementType(), layout)
                           : layout.getTypeAllocSize(type).getFixedValue();
}

/// Nothing if `step` takes `whole` for something else.
static std::optional<Part> findPart(GEPOperator &step, Part whole, const DataLayout &layout) {
  if (getBytes(step.getSourceElementType(), layout) != whole.bytes)
    return std::nullopt;
  for (auto index = gep_type_begin(step); index != gep_type_end(step); ++index)
    if (StructType *type = index.getStructTypeOrNull())
      whole.start += layout.getStructLayout(type)->getElementOffset(
          cast<ConstantInt>(index.getOperand())->getZExtValue());
  return Part{whole.start, getBytes(step.getResultElementType(), layout)};
}

static Part getWhole(GlobalVariable &record) {
  return {0, getBytes(record.getValueType(), record.getDataLayout())};
}

static std::optional<Part> findPart(Value *address, GlobalVariable &record) {
  auto *step = dyn_cast<GEPOperator>(address);
  if (!step)
    return findRecord(address) ? std::optional(getWhole(record)) : std::nullopt;
  const std::optional<Part> whole = findPart(step->getPointerOperand(), record);
  return whole ? findPart(*step, *whole, record.getDataLayout()) : std::nullopt;
}

static bool isZero(Value *value) {
  return isa<Constant>(value) && cast<Constant>(value)->isNullValue();
}

/// The constant that is stored into `field`. Null if anything else but zeros may get there.
static ConstantInt *findStoredConstant(GlobalVariable &record, Part field) {
  MapVector<Value *, Part> addresses;
  SmallSetVector<Value *, 2> stored;
  auto add = [&](Value *address, Part part) {
    return addresses.try_emplace(address, part).first->second == part;
  };
  auto follow = [&](Use &use, Part whole) {
    User *user = use.getUser();
    if (auto *step = dyn_cast<GEPOperator>(user)) {
      const std::optional<Part> part = findPart(*step, whole, record.getDataLayout());
      return part && (!part->covers(field) || add(step, *part));
    }
    if (isa<PHINode>(user))
      return add(user, whole);
    if (isa<StoreInst>(user)) {
      if (isZero(user->getOperand(0)))
        return true;
      stored.insert(user->getOperand(0));
      return whole == field && user->getOperand(0)->getType()->isIntegerTy(8 * field.bytes);
    }
    if (auto *fill = dyn_cast<MemSetInst>(user))
      return isZero(fill->getValue());
    if (auto *exit = dyn_cast<ReturnInst>(user))
      return exit->getFunction()->hasFnAttribute(constantResultAttribute);
    auto *call = dyn_cast<CallBase>(user);
    Function *callee = call ? call->getCalledFunction() : nullptr;
    if (!callee || callee->isDeclaration() || callee->isVarArg())
      return isa<LoadInst, ICmpInst>(user) ||
             (isa<MemTransferInst>(user) && use.getOperandNo() == 1);
    return add(callee->getArg(use.getOperandNo()), whole);
  };
  add(&record, getWhole(record));
  for (size_t next = 0; next < addresses.size(); ++next) {
    const auto [address, part] = addresses.begin()[next];
    if (!all_of(address->uses(), [&, part = part](Use &use) { return follow(use, part); }))
      return nullptr;
  }
  return stored.size() == 1 ? dyn_cast<ConstantInt>(stored[0]) : nullptr;
}

void foldRecordFields(Module &host) {
  SmallVector<std::pair<LoadInst *, ConstantInt *>> reads;
  for (Function &function : host)
    for (Instruction &instruction : instructions(function)) {
      Value *address = isa<LoadInst>(instruction) ? instruction.getOperand(0) : nullptr;
      GlobalVariable *record = address ? findRecord(getUnderlyingObject(address)) : nullptr;
      const std::optional<Part> field = record ? findPart(address, *record) : std::nullopt;
      if (ConstantInt *constant = field ? findStoredConstant(*record, *field) : nullptr;
          constant && constant->getType() == instruction.getType())
        reads.emplace_back(cast<LoadInst>(&instruction), constant);
    }
  for (const auto &[load, constant] : reads) {
    // A launch falls into cases at a branch, and so gets a constant shape.
    IRBuilder<> builder(load->getNextNode());
    auto *isSet = cast<Instruction>(builder.CreateIsNotNull(load));
    Instruction *next = isSet->getNextNode(),
                *set = SplitBlockAndInsertIfThen(isSet, next->getIterator(), false);
    builder.SetInsertPoint(next);
    PHINode *value = builder.CreatePHI(load->getType(), 2);
    value->addIncoming(constant, set->getParent());
    value->addIncoming(Constant::getNullValue(load->getType()), load->getParent());
    load->replaceUsesWithIf(value, [&](Use &use) { return use.getUser() != isSet; });
  }
}

} // namespace kernelc::cuda
