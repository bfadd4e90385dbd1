// Removes memcpy, memmove, memset, and loads and stores of whole structs, so that every access is
// of one scalar or vector.

#include "Importer.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace kernelc::import {

/// A copy of more words than this becomes a loop.
static constexpr uint64_t maxUnrolledWords = 64;

/// The one copy that initialises `variable`, if nothing else can write to it.
static MemTransferInst *getOnlyWrite(AllocaInst &variable) {
  MemTransferInst *write = nullptr;
  SmallSetVector<Value *, 8> addresses;
  addresses.insert(&variable);
  for (unsigned next = 0; next < addresses.size(); ++next) {
    for (Use &use : addresses[next]->uses()) {
      User *user = use.getUser();
      auto *copy = dyn_cast<MemTransferInst>(user);
      if (isa<GetElementPtrInst, PHINode, SelectInst>(user))
        addresses.insert(user);
      else if (copy && !write && use.getOperandNo() == 0 && copy->getRawDest() == &variable)
        write = copy;
      else if (copy ? use.getOperandNo() == 0 : !isa<LoadInst, ICmpInst>(user))
        return nullptr;
    }
  }
  return write;
}

/// Lets a kernel index a parameter or a table where it lies, instead of in a copy on its stack.
static bool forwardCopy(AllocaInst &variable, const ObjectTable &objects) {
  MemTransferInst *copy = getOnlyWrite(variable);
  const std::optional<TypeSize> size = variable.getAllocationSize(variable.getDataLayout());
  if (!copy || !size || getConstantArgument(*copy, 2) != size->getFixedValue())
    return false;
  APInt offset(64, 0);
  Value *source = copy->getRawSource()->stripAndAccumulateConstantOffsets(variable.getDataLayout(),
                                                                          offset, true);
  IRBuilder<> builder(variable.getParent(), variable.getParent()->getFirstNonPHIOrDbgOrAlloca());
  if (CallInst *param = asMarker(source, Marker::object))
    source = objects.createAddress(builder, getConstantArgument(*param, 0).value_or(0));
  else if (auto *global = dyn_cast<GlobalVariable>(source); !global || !global->isConstant())
    return false;
  copy->eraseFromParent();
  source = builder.CreateAddrSpaceCast(source, variable.getType());
  variable.replaceAllUsesWith(builder.CreatePtrAdd(source, builder.getInt(offset)));
  variable.eraseFromParent();
  return true;
}

static void expandCopy(MemIntrinsic &copy) {
  auto *transfer = dyn_cast<MemTransferInst>(&copy);
  Align alignment = copy.getDestAlign().valueOrOne();
  if (transfer)
    alignment = std::min(alignment, transfer->getSourceAlign().valueOrOne());
  IRBuilder<> builder(&copy);
  Value *length = builder.CreateZExt(copy.getLength(), builder.getInt64Ty());
  // In a variable, words of 4 bytes keep 32-bit fields apart. Elsewhere, no scalar may be torn.
  const unsigned widest = isa<AllocaInst>(getUnderlyingObject(copy.getRawDest())) ? 2 : 3;
  const unsigned shift =
      std::min({Log2(alignment), widest,
                computeKnownBits(length, copy.getDataLayout()).countMinTrailingZeros()});
  IntegerType *word = builder.getIntNTy(8U << shift);
  const Align wordAlignment(uint64_t{1} << shift);
  Value *count = builder.CreateLShr(length, shift);

  Value *fill = nullptr;
  if (!transfer)
    fill = builder.CreateMul(builder.CreateZExt(cast<MemSetInst>(copy).getValue(), word),
                             builder.getInt(APInt::getSplat(word->getBitWidth(), APInt(8, 1))));
  auto read = [&](Value *index) {
    return fill
               ? fill
               : builder.CreateAlignedLoad(
                     word, builder.CreateGEP(word, transfer->getRawSource(), index), wordAlignment);
  };
  auto write = [&](Value *value, Value *index) {
    builder.CreateAlignedStore(value, builder.CreateGEP(word, copy.getRawDest(), index),
                               wordAlignment);
  };

  if (auto *constant = dyn_cast<ConstantInt>(count);
      constant && !constant->uge(maxUnrolledWords + 1)) {
    // Reading everything first makes it right for overlapping ranges too.
    auto indices = seq(constant->getZExtValue());
    auto values = map_to_vector(indices, [&](uint64_t i) { return read(builder.getInt64(i)); });
    for (const uint64_t index : indices)
      write(values[index], builder.getInt64(index));
  } else {
    Value *backwards = isa<MemMoveInst>(copy)
                           ? builder.CreateICmpUGT(copy.getRawDest(), transfer->getRawSource())
                           : nullptr;
    Instruction *nonEmpty =
        SplitBlockAndInsertIfThen(builder.CreateIsNotNull(count), copy.getIterator(), false);
    auto [body, index] = SplitBlockAndInsertSimpleForLoop(count, nonEmpty->getIterator());
    builder.SetInsertPoint(body);
    builder.SetCurrentDebugLocation(copy.getDebugLoc());
    Value *position = index;
    if (backwards)
      position = builder.CreateSelect(backwards, builder.CreateAdd(count, builder.CreateNot(index)),
                                      index);
    write(read(position), position);
  }
  copy.eraseFromParent();
}

/// Replaces an access to a struct or an array by one for each member, which it adds to `worklist`.
static void splitAggregate(Instruction &access, SmallVectorImpl<Instruction *> &worklist) {
  Type *type = getLoadStoreType(&access);
  auto *store = dyn_cast<StoreInst>(&access);
  IRBuilder<> builder(&access);
  Value *loaded = Constant::getNullValue(type);
  const uint64_t members =
      type->isStructTy() ? type->getStructNumElements() : type->getArrayNumElements();
  for (const unsigned member : seq<unsigned>(members)) {
    const SmallVector<Value *> path{builder.getInt32(0), builder.getInt32(member)};
    Value *address = builder.CreateGEP(type, getLoadStorePointerOperand(&access), path);
    const Align alignment = commonAlignment(
        getLoadStoreAlignment(&access), access.getDataLayout().getIndexedOffsetInType(type, path));
    if (store) {
      worklist.push_back(builder.CreateAlignedStore(
          builder.CreateExtractValue(store->getValueOperand(), member), address, alignment));
    } else {
      worklist.push_back(builder.CreateAlignedLoad(ExtractValueInst::getIndexedType(type, member),
                                                   address, alignment));
      loaded = builder.CreateInsertValue(loaded, worklist.back(), member);
    }
  }
  if (!store)
    access.replaceAllUsesWith(loaded);
  access.eraseFromParent();
}

void forwardCopies(Function &function, const ObjectTable &objects) {
  for (bool again = true; again;) {
    again = false;
    for (Instruction &instruction : make_early_inc_range(function.getEntryBlock()))
      if (auto *variable = dyn_cast<AllocaInst>(&instruction);
          variable && forwardCopy(*variable, objects)) {
        again = true;
        break;
      }
  }
}

void expandCopies(Importer &importer, Function &entry, ObjectTable &objects) {
  forwardCopies(entry, objects);
  SmallVector<Instruction *> worklist(make_pointer_range(instructions(entry)));
  while (!worklist.empty()) {
    Instruction *instruction = worklist.pop_back_val();
    if (auto *copy = dyn_cast<MemIntrinsic>(instruction))
      expandCopy(*copy);
    else if (isa<LoadInst, StoreInst>(instruction) &&
             getLoadStoreType(instruction)->isAggregateType())
      splitAggregate(*instruction, worklist);
  }
  simplify(importer, entry);
}

} // namespace kernelc::import
