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

#include "llvm/ADT/StringExtras.h"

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
  bool mayBeSameView(Value *left, Value *right);
  Value *getOffsetInView(Value *pointer);
  Value *rewriteComparison(ICmpInst &comparison);
  void rewriteDifference(BinaryOperator &difference);
  std::optional<std::pair<Value *, Value *>> getPositions(Value *left, Value *right);
  /// Rewrites the pointer that is `operand`, and gives the copies of a marker that take its place.
  SmallVector<Instruction *> rewriteAccess(Instruction &access, unsigned operand);
  Place settle(Place place, const Targets &targets, unsigned number, uint64_t bytes);
  Instruction *createMarkerAccess(CallInst &call, unsigned operand, const Place &place,
                                  unsigned number);
  Instruction *createRun(Instruction &access, Place place, unsigned number);
  Value *rewriteAddress(CallInst &call);
  SmallVector<unsigned> getMarkerTargets(CallInst &call, unsigned operand, const Targets &targets);
  SmallVector<unsigned> getLegalTargets(Instruction &access, unsigned operand,
                                        const Targets &targets);
  bool readTable(Instruction &access, Object &object);
  void copyConstant(Constant &constant, MutableArrayRef<int8_t> bytes);
  Instruction *createAccess(Instruction &access, const Place &place, unsigned number);
  void describeForDebugger(Instruction &pointer);

  Importer &importer;
  Function &entry;
  ObjectTable &objects;
  Places places;
  IRBuilder<InstSimplifyFolder> builder;
  SmallPtrSet<Value *, 4> refused;
};

} // namespace

/// For two pointers into one row of one object, their distances in bytes from some place in it.
std::optional<std::pair<Value *, Value *>> PointerRewriter::getPositions(Value *left,
                                                                         Value *right) {
  const Place a = places.getPlace(left), b = places.getPlace(right);
  const Targets targets = places.getTargets(left);
  const SmallVector<unsigned> real = targets.getReal();
  if (a.object != b.object &&
      (targets.objects.count() != 1 || targets.objects != places.getTargets(right).objects))
    return std::nullopt;
  if (a.indices == b.indices)
    return std::pair<Value *, Value *>(a.offset, b.offset);
  if (real.empty() || a.indices.size() != b.indices.size() ||
      !equal(drop_end(a.indices), drop_end(b.indices)) || any_of(real, [&](unsigned number) {
        return objects[number].rank != a.indices.size() ||
               objects[number].elementBytes != objects[real.front()].elementBytes;
      }))
    return std::nullopt;
  auto getPosition = [&](const Place &place) {
    return builder.CreateNSWAdd(
        builder.CreateNSWMul(place.indices.back(),
                             builder.getInt64(objects[real.front()].elementBytes)),
        place.offset);
  };
  return std::pair(getPosition(a), getPosition(b));
}

/// Whether they may point into two slices for which a launch can pass one view.
bool PointerRewriter::mayBeSameView(Value *left, Value *right) {
  auto getOutputs = [&](unsigned number) {
    SmallVector<unsigned> outputs(map_range(objects[number].aliases, ObjectTable::getSlice));
    outputs.push_back(number);
    return outputs;
  };
  for (const unsigned one : places.getTargets(left).getReal())
    for (const unsigned other : places.getTargets(right).getReal())
      if (one != other && any_of(getOutputs(one), [&](unsigned output) {
            return is_contained(getOutputs(other), output);
          }))
        return true;
  return false;
}

/// Orders pointers into two slices exactly if those are one view. If not, C++ leaves it open.
Value *PointerRewriter::getOffsetInView(Value *pointer) {
  return Places::extractOffset(builder, places.encode(builder, pointer));
}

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
  if (const auto positions = getPositions(left, right)) {
    const bool isByIndex = a.offset == b.offset && !a.indices.empty();
    return builder.CreateICmp(comparison.getSignedPredicate(),
                              isByIndex ? &*a.indices.back() : positions->first,
                              isByIndex ? &*b.indices.back() : positions->second);
  }
  if (mayBeSameView(left, right)) {
    if (comparison.isEquality())
      importer.error(comparison, Tag::Alias,
                     "these pointers may come from slices that 'kc::may_alias' joins, so a kernel "
                     "cannot tell whether they are equal; compare indices instead");
    return builder.CreateICmp(comparison.getSignedPredicate(), getOffsetInView(left),
                              getOffsetInView(right));
  }
  return builder.CreateICmp(comparison.getPredicate(), places.encode(builder, left),
                            places.encode(builder, right));
}

/// Two pointers into one object differ by their offsets, which an analysis can follow.
void PointerRewriter::rewriteDifference(BinaryOperator &difference) {
  auto *left = dyn_cast<PtrToIntInst>(difference.getOperand(0));
  auto *right = dyn_cast<PtrToIntInst>(difference.getOperand(1));
  if (!left || !right || !difference.getType()->isIntegerTy(64))
    return;
  if (const auto positions = getPositions(left->getOperand(0), right->getOperand(0))) {
    difference.setOperand(0, positions->first);
    difference.setOperand(1, positions->second);
  } else if (mayBeSameView(left->getOperand(0), right->getOperand(0))) {
    difference.setOperand(0, getOffsetInView(left->getOperand(0)));
    difference.setOperand(1, getOffsetInView(right->getOperand(0)));
  }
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
  if (global && global->isDeclaration() &&
      is_contained({"threadIdx", "blockIdx", "blockDim", "gridDim"}, global->getName()))
    return refuse("which is CUDA's; write kc::" + convertToSnakeFromCamelCase(global->getName()) +
                  "()");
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

SmallVector<unsigned> PointerRewriter::getMarkerTargets(CallInst &call, unsigned operand,
                                                        const Targets &targets) {
  const std::optional<Marker> marker = getMarker(&call);
  const bool isStore = marker == Marker::store;
  const SmallVector<unsigned> legal = filter_to_vector(targets.getReal(), [&](unsigned number) {
    const Object &object = objects[number];
    const bool isShared = object.kind == Object::Kind::Shared && !object.isDistributed;
    if (marker == Marker::mbarrier)
      return isShared;
    if (operand == 1)
      return object.rank > 0 && object.kind == Object::Kind::Slice;
    return object.rank > 0 && (isStore ? !object.readOnly : isShared);
  });
  if (legal.empty() || (!targets.decoded && legal.size() < targets.getReal().size()))
    importer.unsupported(
        call, marker == Marker::mbarrier ? "the state of an mbarrier must be in shared memory"
              : operand == 1             ? "an asynchronous copy must read a slice"
              : isStore                  ? "this must store to an output or a shared array"
                        : "this needs an element of a 'kc::Shared' or a 'kc::DynamicShared'");
  return legal;
}

/// The objects that `access` may reach. Among those of a decoded pointer, the ones that it must not
/// reach are left to fail at run time.
SmallVector<unsigned> PointerRewriter::getLegalTargets(Instruction &access, unsigned operand,
                                                       const Targets &targets) {
  if (auto *call = dyn_cast<CallInst>(&access))
    return getMarkerTargets(*call, operand, targets);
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

/// Moves an offset that has left its element into the last index, and checks that the `bytes` from
/// there on lie in the row.
Place PointerRewriter::settle(Place place, const Targets &targets, unsigned number,
                              uint64_t bytes) {
  const Object &object = objects[number];
  if (object.rank == 0)
    return place;
  Value *size = builder.getInt64(object.elementBytes);
  auto check = [&](Value *index, unsigned axis) {
    importer.createIndexCheck(builder, index, objects.createExtent(builder, number, axis),
                              object.describeAxis(axis));
  };
  if (targets.decoded)
    check(place.indices[0], 0);
  WeakTrackingVH &last = place.indices[object.rank - 1];
  Value *const before = last;
  if (targets.strays) {
    Value *steps = nullptr;
    if (isPowerOf2_64(object.elementBytes)) {
      steps = builder.CreateAShr(place.offset, Log2_64(object.elementBytes));
      place.offset = builder.CreateAnd(place.offset, object.elementBytes - 1);
    } else {
      Value *isBehind = builder.CreateIsNeg(builder.CreateSRem(place.offset, size));
      steps = builder.CreateAdd(builder.CreateSDiv(place.offset, size),
                                builder.CreateSExt(isBehind, size->getType()));
      place.offset = builder.CreateSub(place.offset, builder.CreateMul(steps, size));
    }
    last = builder.CreateAdd(last, steps);
  }
  if (targets.walks || last != before)
    check(last, object.rank - 1);
  if (bytes > 0) {
    Value *further =
        builder.CreateUDiv(builder.CreateAdd(place.offset, builder.getInt64(bytes - 1)), size);
    if (further != builder.getInt64(0))
      check(builder.CreateAdd(last, further), object.rank - 1);
  }
  return place;
}

Instruction *PointerRewriter::createMarkerAccess(CallInst &call, unsigned operand,
                                                 const Place &place, unsigned number) {
  const Object &object = objects[number];
  if (object.rank > 0)
    importer.createCheck(builder,
                         builder.CreateICmpULT(place.offset, builder.getInt64(object.elementBytes)),
                         Fault::pointer, "an element of " + object.description, place.offset,
                         builder.getInt64(object.elementBytes));
  Instruction *copy = call.clone();
  copy->setOperand(operand,
                   builder.CreatePtrAdd(objects.createAddress(builder, number, place.getIndices()),
                                        place.offset));
  return builder.Insert(copy);
}

/// A load or a store of several whole elements, which need not be neighbours in memory.
Instruction *PointerRewriter::createRun(Instruction &access, Place place, unsigned number) {
  const uint64_t size = objects[number].elementBytes;
  const uint64_t bytes = entry.getDataLayout().getTypeStoreSize(access.getAccessType());
  Type *whole = builder.getIntNTy(8 * bytes), *word = builder.getIntNTy(8 * size);
  auto *store = dyn_cast<StoreInst>(&access);
  Value *bits =
      store ? builder.CreateBitCast(store->getValueOperand(), whole) : ConstantInt::get(whole, 0);
  Instruction *piece = nullptr;
  for (uint64_t start = 0; start < bytes; start += size) {
    const Align alignment = commonAlignment(getLoadStoreAlignment(&access), size);
    Value *nowhere = PoisonValue::get(builder.getPtrTy());
    const std::unique_ptr<Instruction, ValueDeleter> model(
        store ? static_cast<Instruction *>(
                    new StoreInst(builder.CreateTrunc(builder.CreateLShr(bits, 8 * start), word),
                                  nowhere, access.isVolatile(), alignment))
              : new LoadInst(word, nowhere, "", access.isVolatile(), alignment));
    piece = createAccess(*model, place, number);
    if (!store)
      bits = builder.CreateOr(builder.CreateShl(builder.CreateZExt(piece, whole), 8 * start), bits);
    WeakTrackingVH &last = place.indices[objects[number].rank - 1];
    last = builder.CreateAdd(last, builder.getInt64(1));
  }
  return store ? piece : cast<Instruction>(builder.CreateBitCast(bits, access.getType()));
}

Instruction *PointerRewriter::createAccess(Instruction &access, const Place &place,
                                           unsigned number) {
  Object &object = objects[number];
  const DataLayout &layout = entry.getDataLayout();
  if (object.rawViewOf != 0) {
    Instruction *copy = access.clone();
    copy->setOperand(getAddressOperand(access),
                     builder.CreatePtrAdd(objects.createAddress(builder, number), place.offset));
    visitAccess(*copy, [](auto &own) { own.setVolatile(true); });
    return builder.Insert(copy);
  }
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
  if (access.isAtomic() && (alignment < bytes || bytes > 16))
    importer.unsupported(access,
                         "an atomic value must have at most 16 bytes, and be aligned to its size");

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

SmallVector<Instruction *> PointerRewriter::rewriteAccess(Instruction &access, unsigned operand) {
  Value *pointer = access.getOperand(operand);
  builder.SetInsertPoint(&access);
  const Place place = places.getAccessedPlace(builder, pointer);
  const Targets targets = places.getTargets(pointer);
  const SmallVector<unsigned> legal = getLegalTargets(access, operand, targets);
  SmallVector<Instruction *> copies;
  auto create = [&](unsigned number) {
    if (auto *call = dyn_cast<CallInst>(&access)) {
      const uint64_t bytes =
          getMarker(call) == Marker::mbarrier
              ? sizeof(uint64_t)
              : getConstantArgument(*call, countAccessedPointers(call)).value_or(0);
      return copies.emplace_back(
          createMarkerAccess(*call, operand, settle(place, targets, number, bytes), number));
    }
    const Object &object = objects[number];
    const TypeSize bits = entry.getDataLayout().getTypeSizeInBits(access.getAccessType());
    const bool isRun = object.rank > 0 && !access.isAtomic() && bits > 8 * object.elementBytes &&
                       bits % (8 * object.elementBytes) == 0;
    const Place settled = settle(place, targets, number, isRun ? bits / 8 : 0);
    return isRun ? createRun(access, settled, number) : createAccess(access, settled, number);
  };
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
      result = create(number);
      break;
    }
    Instruction *thenEnd = nullptr;
    Instruction *elseEnd = nullptr;
    Value *isThis = createIsObject(builder, place.object, number);
    SplitBlockAndInsertIfThenElse(isThis, builder.GetInsertPoint(), &thenEnd, &elseEnd);
    builder.SetInsertPoint(thenEnd->getParent(), thenEnd->getIterator());
    builder.SetCurrentDebugLocation(access.getDebugLoc());
    taken.emplace_back(create(number), thenEnd->getSuccessor(0));
    builder.SetInsertPoint(elseEnd->getParent(), elseEnd->getIterator());
    builder.SetCurrentDebugLocation(access.getDebugLoc());
  }
  if (access.getType()->isVoidTy())
    return copies;
  for (auto [own, join] : reverse(taken)) {
    PHINode *phi = PHINode::Create(access.getType(), 2, "", join->begin());
    phi->addIncoming(own, own->getParent());
    phi->addIncoming(result, cast<Instruction>(result)->getParent());
    result = phi;
  }
  access.replaceAllUsesWith(result);
  return copies;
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
        countAccessedPointers(instruction) > 0) {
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
  for (Instruction *access : accesses) {
    const SmallVector<Instruction *> copies = rewriteAccess(*access, getAddressOperand(*access));
    if (countAccessedPointers(access) < 2)
      continue;
    for (Instruction *copy : copies)
      rewriteAccess(*copy, 1);
    append_range(obsolete, copies);
  }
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
