// Rewrites each use of a pointer in terms of its place. An access that may reach several objects
// becomes a branch for each, so afterwards no pointer passes through a phi, a select or memory.

#include "Places.h"

#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/InstSimplifyFolder.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using kc::abi::Fault;

namespace kernelc::import {
namespace {

/// The most constant data that one table may hold.
constexpr uint64_t maxTableBytes = 16 << 20;

class PointerRewriter {
public:
  PointerRewriter(Importer &importer, Function &entry, ObjectTable &objects)
      : importer(importer), entry(entry), objects(objects), places(importer, entry, objects),
        builder(entry.getContext(), InstSimplifyFolder(entry.getDataLayout())) {}

  void run();

private:
  Value *rewriteComparison(ICmpInst &comparison);
  void rewriteDifference(BinaryOperator &difference);
  void rewriteAccess(Instruction &access);
  Value *rewriteAddress(CallInst &call);
  SmallVector<unsigned> getMBarrierTargets(Instruction &call, const Targets &targets);
  SmallVector<unsigned> getLegalTargets(Instruction &access, const Targets &targets);
  bool readTable(Instruction &access, Object &object);
  void copyConstant(Constant &constant, MutableArrayRef<int8_t> bytes);
  Instruction *createAccess(Instruction &access, const Place &place, unsigned number, bool decoded);
  void describeForDebugger(Instruction &pointer);

  Importer &importer;
  Function &entry;
  ObjectTable &objects;
  Places places;
  IRBuilder<InstSimplifyFolder> builder;
  SmallPtrSet<Value *, 4> refused;
};

} // namespace

Value *PointerRewriter::rewriteComparison(ICmpInst &comparison) {
  Value *left = comparison.getOperand(0);
  Value *right = comparison.getOperand(1);
  if (isa<ConstantPointerNull>(left) && comparison.isEquality())
    std::swap(left, right);
  const Place a = places.getPlace(left);
  const Place b = places.getPlace(right);
  if (isa<ConstantPointerNull>(right) && comparison.isEquality() &&
      !places.getTargets(left).decoded) {
    Value *isNull = createIsObject(builder, a.object, 0);
    return comparison.getPredicate() == ICmpInst::ICMP_EQ ? isNull : builder.CreateNot(isNull);
  }
  const Targets targets = places.getTargets(left);
  const bool inOneObject = targets.objects.count() == 1 && a.indices.empty() &&
                           targets.objects == places.getTargets(right).objects;
  if (inOneObject || (a.object == b.object && a.indices == b.indices))
    return builder.CreateICmp(comparison.getSignedPredicate(), a.offset, b.offset);
  return builder.CreateICmp(comparison.getPredicate(), places.encode(builder, left),
                            places.encode(builder, right));
}

/// Two pointers into one object differ by their offsets, which an analysis can follow.
void PointerRewriter::rewriteDifference(BinaryOperator &difference) {
  auto *left = dyn_cast<PtrToIntInst>(difference.getOperand(0));
  auto *right = dyn_cast<PtrToIntInst>(difference.getOperand(1));
  if (!left || !right || !difference.getType()->isIntegerTy(64))
    return;
  const Targets targets = places.getTargets(left->getOperand(0));
  const Place a = places.getPlace(left->getOperand(0));
  const Place b = places.getPlace(right->getOperand(0));
  if (targets.objects.count() != 1 || a.indices != b.indices ||
      targets.objects != places.getTargets(right->getOperand(0)).objects)
    return;
  difference.setOperand(0, a.offset);
  difference.setOperand(1, b.offset);
}

void PointerRewriter::copyConstant(Constant &constant, MutableArrayRef<int8_t> bytes) {
  const DataLayout &layout = entry.getDataLayout();
  Type *type = constant.getType();
  if (constant.isNullValue() || isa<UndefValue>(constant))
    return;
  if (auto *data = dyn_cast<ConstantDataSequential>(&constant)) {
    copy(data->getRawDataValues(), bytes.begin());
  } else if (isa<ConstantAggregate>(constant) && type->isAggregateType()) {
    for (const Use &member : constant.operands()) {
      const unsigned index = member.getOperandNo();
      const uint64_t offset =
          type->isStructTy()
              ? layout.getStructLayout(cast<StructType>(type))->getElementOffset(index)
              : index * layout.getTypeAllocSize(member->getType());
      copyConstant(*cast<Constant>(member), bytes.drop_front(offset));
    }
  } else if (type->isPointerTy()) {
    auto [object, offset] = resolveConstantPointer(constant, objects, layout);
    support::endian::write64le(bytes.data(),
                               (uint64_t{object} << ObjectTable::offsetBits) + offset);
  } else {
    for (const uint64_t at : seq<uint64_t>(layout.getTypeStoreSize(type)))
      if (auto *byte = dyn_cast_or_null<ConstantInt>(
              ConstantFoldLoadFromConst(&constant, builder.getInt8Ty(), APInt(64, at), layout)))
        bytes[at] = static_cast<int8_t>(byte->getSExtValue());
  }
}

bool PointerRewriter::readTable(Instruction &access, Object &object) {
  auto *global = dyn_cast<GlobalVariable>(object.value);
  auto refuse = [&](const Twine &why) {
    if (refused.insert(object.value).second)
      importer.unsupported(access, "a kernel cannot use " + object.description + ", " + why);
    return false;
  };
  if (!global || !global->isConstant())
    return refuse(
        "a variable that lives on the host; pass it as an argument, or make it 'constexpr'");
  if (!global->hasInitializer())
    return refuse("which has no value in this file");
  if (object.elementBytes > maxTableBytes)
    return refuse("which has " + Twine(object.elementBytes) + " bytes; a table may have " +
                  Twine(maxTableBytes));
  if (object.bytes.empty()) {
    object.bytes.resize(object.elementBytes);
    copyConstant(*global->getInitializer(), object.bytes);
  }
  return true;
}

SmallVector<unsigned> PointerRewriter::getMBarrierTargets(Instruction &call,
                                                          const Targets &targets) {
  SmallVector<unsigned> legal;
  for (const unsigned number : targets.getReal()) {
    const unsigned viewed = objects[number].rawViewOf;
    if (objects[viewed != 0 ? viewed : number].kind == Object::Kind::Shared)
      legal.push_back(number);
  }
  if (legal.empty() || (!targets.decoded && legal.size() < targets.getReal().size()))
    importer.unsupported(call, "the state of an mbarrier must be in shared memory");
  return legal;
}

/// The objects that `access` may reach. Among those of a decoded pointer, the ones that it must not
/// reach are left to fail at run time.
SmallVector<unsigned> PointerRewriter::getLegalTargets(Instruction &access,
                                                       const Targets &targets) {
  if (asMarker(&access, Marker::mbarrier))
    return getMBarrierTargets(access, targets);
  const bool writes = !isa<LoadInst>(access) || access.isAtomic();
  SmallVector<unsigned> legal;
  for (const unsigned number : targets.getReal()) {
    Object &object = objects[number];
    const auto *global = dyn_cast_or_null<GlobalVariable>(object.value);
    const bool isGlobal = object.kind == Object::Kind::Global;
    const bool isTable = global && global->isConstant() && global->hasInitializer();
    const bool isVariable =
        global && !global->isConstant() && !global->getName().starts_with("_ZT");
    if (targets.decoded && !isVariable && ((writes && object.readOnly) || (isGlobal && !isTable)))
      continue;
    if (isGlobal && !readTable(access, object))
      return {};
    if (writes && object.readOnly) {
      importer.error(access, Tag::Alias,
                     object.description + " is read-only, and the kernel writes to it");
      return {};
    }
    legal.push_back(number);
  }
  if (legal.empty() && targets.decoded)
    importer.error(access, Tag::HostPointer,
                   "this pointer does not come from the kernel's own variables or slices, "
                   "so a GPU cannot follow it");
  return legal;
}

static unsigned getAddressOperand(const Instruction &access) {
  return isa<StoreInst>(access) ? StoreInst::getPointerOperandIndex() : 0;
}

/// Calls `action` with `access` as its own class, since those share no base with an alignment.
template <typename Action> static auto visitAccess(Instruction &access, Action action) {
  if (auto *load = dyn_cast<LoadInst>(&access))
    return action(*load);
  if (auto *store = dyn_cast<StoreInst>(&access))
    return action(*store);
  if (auto *update = dyn_cast<AtomicRMWInst>(&access))
    return action(*update);
  return action(cast<AtomicCmpXchgInst>(access));
}

Instruction *PointerRewriter::createAccess(Instruction &access, const Place &place, unsigned number,
                                           bool decoded) {
  Object &object = objects[number];
  const DataLayout &layout = entry.getDataLayout();
  if (asMarker(&access, Marker::mbarrier)) {
    Instruction *copy = access.clone();
    copy->setOperand(
        0, builder.CreatePtrAdd(objects.createAddress(builder, number, place.getIndices()),
                                place.offset));
    return builder.Insert(copy);
  }
  if (object.rawViewOf != 0) {
    Instruction *copy = access.clone();
    copy->setOperand(getAddressOperand(access),
                     builder.CreatePtrAdd(objects.createAddress(builder, number), place.offset));
    visitAccess(*copy, [](auto &own) { own.setVolatile(true); });
    return builder.Insert(copy);
  }
  if (decoded && object.rank > 0)
    importer.createIndexCheck(builder, place.indices[0], objects.createExtent(builder, number, 0),
                              object.describeAxis(0));

  // The alignment that Clang claims rests on the pointer's type, which a cast can falsify.
  const uint64_t bytes = layout.getTypeStoreSize(access.getAccessType());
  Align alignment = std::min(visitAccess(access, [](auto &own) { return own.getAlign(); }),
                             commonAlignment(object.alignment, object.elementBytes));
  if (auto *constant = dyn_cast<ConstantInt>(place.offset))
    alignment = commonAlignment(alignment, constant->getZExtValue());
  else if (computeKnownBits(place.offset, layout).countMinTrailingZeros() < Log2(alignment))
    importer.createCheck(
        builder, builder.CreateIsNull(builder.CreateAnd(place.offset, alignment.value() - 1)),
        Fault::trap, "a pointer into " + object.description + " is misaligned");
  if (access.isAtomic() && (alignment < bytes || bytes > 8))
    importer.unsupported(access,
                         "an atomic value must have at most 8 bytes, and be aligned to its size");

  // Our builder's folder would take the user's signed arithmetic not to overflow.
  Value *fits = builder.getFalse();
  if (bytes <= object.elementBytes)
    fits = builder.Insert(new ICmpInst(ICmpInst::ICMP_ULE, place.offset,
                                       builder.getInt64(object.elementBytes - bytes)));
  importer.createCheck(builder, fits, Fault::pointer,
                       (object.rank > 0 ? "an element of " : "") + object.description, place.offset,
                       builder.getInt64(object.elementBytes));

  Value *start = object.kind == Object::Kind::Local
                     ? object.value
                     : objects.createAddress(builder, number, place.getIndices());
  Instruction *copy = access.clone();
  copy->setOperand(getAddressOperand(access), builder.CreatePtrAdd(start, place.offset));
  visitAccess(*copy, [&](auto &own) { own.setAlignment(alignment); });
  return builder.Insert(copy);
}

void PointerRewriter::rewriteAccess(Instruction &access) {
  Value *pointer = access.getOperand(getAddressOperand(access));
  builder.SetInsertPoint(&access);
  const Place place = places.getAccessedPlace(builder, pointer);
  const Targets targets = places.getTargets(pointer);
  const SmallVector<unsigned> legal = getLegalTargets(access, targets);

  if (targets.objects.test(0)) {
    Value *isLegal = builder.getFalse();
    for (const unsigned number : legal)
      isLegal = builder.CreateOr(isLegal, createIsObject(builder, place.object, number));
    importer.createCheck(builder, isLegal, Fault::null,
                         targets.decoded ? "a null or invalid pointer was followed"
                                         : "a null pointer was followed");
  }

  // Each object but the last gets a branch, inside the `else` of the one before.
  Value *result = access.getType()->isVoidTy() ? nullptr : Constant::getNullValue(access.getType());
  SmallVector<std::pair<Instruction *, BasicBlock *>> taken;
  for (const unsigned number : legal) {
    if (number == legal.back()) {
      result = createAccess(access, place, number, targets.decoded);
      break;
    }
    Instruction *thenEnd = nullptr;
    Instruction *elseEnd = nullptr;
    Value *isThis = createIsObject(builder, place.object, number);
    SplitBlockAndInsertIfThenElse(isThis, builder.GetInsertPoint(), &thenEnd, &elseEnd);
    builder.SetInsertPoint(thenEnd->getParent(), thenEnd->getIterator());
    builder.SetCurrentDebugLocation(access.getDebugLoc());
    taken.emplace_back(createAccess(access, place, number, targets.decoded),
                       thenEnd->getSuccessor(0));
    builder.SetInsertPoint(elseEnd->getParent(), elseEnd->getIterator());
    builder.SetCurrentDebugLocation(access.getDebugLoc());
  }
  if (access.getType()->isVoidTy())
    return;
  for (auto [own, join] : reverse(taken)) {
    PHINode *phi = PHINode::Create(access.getType(), 2, "", join->begin());
    phi->addIncoming(own, own->getParent());
    phi->addIncoming(result, cast<Instruction>(result)->getParent());
    result = phi;
  }
  access.replaceAllUsesWith(result);
}

/// The real address, for `printf` and for inline PTX.
Value *PointerRewriter::rewriteAddress(CallInst &call) {
  Value *pointer = call.getArgOperand(0);
  const Place place = places.getPlace(pointer);
  return selectByObject(
      builder, place.object, places.getTargets(pointer).getAll(), [&](unsigned number) -> Value * {
        Object &object = objects[number];
        if (number == 0 || (object.kind == Object::Kind::Global && !readTable(call, object)))
          return place.offset;
        Value *start = object.kind == Object::Kind::Local
                           ? object.value
                           : objects.createAddress(builder, number, place.getIndices());
        return createMarker(builder, Marker::address, call.getType(),
                            builder.CreatePtrAdd(start, place.offset));
      });
}

/// Gives a debugger a real address for a pointer into a slice or a shared array.
void PointerRewriter::describeForDebugger(Instruction &pointer) {
  SmallVector<DbgVariableRecord *> records;
  findDbgUsers(&pointer, records);
  const Targets targets = places.getTargets(&pointer);
  auto isLocal = [&](unsigned number) { return objects[number].value != nullptr; };
  if (records.empty() || targets.decoded || any_of(targets.getReal(), isLocal))
    return;
  const Place place = places.getPlace(&pointer);
  builder.SetInsertPoint(*pointer.getInsertionPointAfterDef());
  Value *address = selectByObject(builder, place.object, targets.getAll(), [&](unsigned number) {
    return number == 0
               ? ConstantPointerNull::get(builder.getPtrTy())
               : builder.CreatePtrAdd(objects.createAddress(builder, number, place.getIndices()),
                                      place.offset);
  });
  builder.CreateIntrinsic(builder.getVoidTy(), Intrinsic::fake_use, address);
  for (DbgVariableRecord *record : records)
    record->replaceVariableLocationOp(&pointer, address);
}

void PointerRewriter::run() {
  const SmallVector<Instruction *> original(make_pointer_range(instructions(entry)));
  SmallVector<Instruction *> accesses;
  SmallVector<Instruction *> obsolete;
  SmallVector<std::pair<Instruction *, WeakTrackingVH>> replacements;
  for (Instruction *instruction : original) {
    builder.SetInsertPoint(instruction);
    if (instruction->getType()->isPointerTy()) {
      if (!isa<AllocaInst>(instruction)) {
        describeForDebugger(*instruction);
        obsolete.push_back(instruction);
      }
      continue;
    }
    const bool ofPointer =
        instruction->getNumOperands() > 0 && instruction->getOperand(0)->getType()->isPointerTy();
    if (isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst>(instruction) ||
        asMarker(instruction, Marker::mbarrier)) {
      if (isa<StoreInst>(instruction) && ofPointer)
        instruction->setOperand(0, places.encode(builder, instruction->getOperand(0)));
      accesses.push_back(instruction);
    } else if (isa<ICmpInst>(instruction) && ofPointer) {
      replacements.emplace_back(instruction, rewriteComparison(*cast<ICmpInst>(instruction)));
    } else if (isa<PtrToIntInst>(instruction)) {
      replacements.emplace_back(
          instruction, builder.CreateZExtOrTrunc(places.encode(builder, instruction->getOperand(0)),
                                                 instruction->getType()));
    } else if (CallInst *call = asMarker(instruction, Marker::address)) {
      replacements.emplace_back(call, rewriteAddress(*call));
    } else if (instruction->getOpcode() == Instruction::Sub) {
      rewriteDifference(*cast<BinaryOperator>(instruction));
    } else if (isa<InsertValueInst>(instruction) &&
               instruction->getOperand(1)->getType()->isPointerTy()) {
      importer.unsupported(*instruction, "a kernel cannot use a pointer in this way");
    }
  }
  for (Instruction *access : accesses)
    rewriteAccess(*access);
  for (auto &[instruction, value] : replacements) {
    instruction->replaceAllUsesWith(value);
    obsolete.push_back(instruction);
  }
  append_range(obsolete, accesses);
  for (Instruction *instruction : obsolete) {
    if (!instruction->getType()->isVoidTy())
      instruction->replaceAllUsesWith(PoisonValue::get(instruction->getType()));
    instruction->eraseFromParent();
  }
}

/// Makes an instruction of each cast of a constant address, so that it is rewritten like any other.
static void expandConstantCasts(Function &entry) {
  SmallVector<Instruction *> worklist(make_pointer_range(instructions(entry)));
  while (!worklist.empty()) {
    Instruction *user = worklist.pop_back_val();
    for (Use &use : user->operands()) {
      auto *expression = dyn_cast<ConstantExpr>(use);
      if (!expression || isa<GEPOperator>(expression))
        continue;
      Instruction *own = worklist.emplace_back(expression->getAsInstruction());
      auto *phi = dyn_cast<PHINode>(user);
      own->insertBefore((phi ? phi->getIncomingBlock(use)->getTerminator() : user)->getIterator());
      own->setDebugLoc(user->getDebugLoc());
      use = own;
    }
  }
}

void resolvePointers(Importer &importer, Function &entry, ObjectTable &objects) {
  expandConstantCasts(entry);
  const unsigned errors = importer.getErrorCount();
  PointerRewriter rewriter(importer, entry, objects);
  if (objects.size() > ObjectTable::maxObjects)
    importer.unsupported(entry.front().front(),
                         "a kernel may have at most " + Twine(ObjectTable::maxObjects) + " arrays");
  if (importer.getErrorCount() > errors)
    return;
  rewriter.run();
  simplify(importer, entry, /*keepsAddresses=*/true);
}

} // namespace kernelc::import
