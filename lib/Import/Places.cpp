#include "Places.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/InstSimplifyFolder.h"
#include "llvm/Analysis/Utils/Local.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;

namespace kernelc::import {

SmallVector<unsigned> Targets::getAll() const {
  SmallVector<unsigned> all;
  for (const unsigned object : objects)
    all.push_back(object);
  return all;
}

SmallVector<unsigned> Targets::getReal() const {
  SmallVector<unsigned> real = getAll();
  erase(real, 0U);
  return real;
}

std::pair<unsigned, int64_t> resolveConstantPointer(Constant &pointer, ObjectTable &objects,
                                                    const DataLayout &layout) {
  APInt offset(64, 0);
  Value *base = pointer.stripAndAccumulateConstantOffsets(layout, offset, true);
  if (isa<GlobalValue>(base))
    return {objects.getOrAdd(*base), offset.getSExtValue()};
  return {0, offset.getSExtValue()};
}

Targets Places::getTargets(Value *pointer) {
  auto *constant = dyn_cast<Constant>(pointer);
  if (!constant)
    return targets.lookup(pointer);
  Targets result;
  result.objects.set(
      resolveConstantPointer(*constant, objects, importer.module.getDataLayout()).first);
  return result;
}

Place Places::getPlace(Value *pointer) {
  auto *constant = dyn_cast<Constant>(pointer);
  if (!constant)
    return places.lookup(pointer);
  auto [object, offset] =
      resolveConstantPointer(*constant, objects, importer.module.getDataLayout());
  Type *type = Type::getInt64Ty(pointer->getContext());
  return {ConstantInt::get(type, object), ConstantInt::getSigned(type, offset), {}};
}

unsigned Places::getRank(Value *pointer) {
  unsigned rank = 0;
  for (const unsigned object : getTargets(pointer).getReal())
    rank = std::max(rank, objects[object].rank);
  return rank;
}

/// The addresses in a table are in memory from the start.
void Places::addEscapingConstants(Constant &constant) {
  if (!seenConstants.insert(&constant).second || isa<Function>(constant))
    return;
  for (Value *operand : constant.operand_values()) {
    auto *inner = dyn_cast_or_null<Constant>(operand);
    if (!inner || isa<ConstantData>(inner))
      continue;
    if (isa<GlobalVariable>(inner) && !constant.getType()->isPointerTy())
      escaping.set(objects.getOrAdd(*inner));
    else if (inner->getType()->isPointerTy() && (isa<ConstantAggregate, GlobalVariable>(constant)))
      escaping |= getTargets(inner).objects;
    addEscapingConstants(*inner);
  }
}

uint64_t Places::getElementsPerStep(GetElementPtrInst &step, const Targets &from) const {
  const SmallVector<unsigned> real = from.getReal();
  const uint64_t size = step.getDataLayout().getTypeAllocSize(step.getSourceElementType());
  if (real.empty() || from.decoded || step.getNumIndices() == 0)
    return 0;
  const Object &first = objects[real.front()];
  const bool areAlike = all_of(real, [&](unsigned number) {
    return objects[number].rank == first.rank && objects[number].elementBytes == first.elementBytes;
  });
  return areAlike && first.rank > 0 && size % first.elementBytes == 0 ? size / first.elementBytes
                                                                      : 0;
}

Targets Places::computeTargets(Instruction &pointer) {
  Targets result;
  if (isa<AllocaInst>(pointer)) {
    result.objects.set(objects.getOrAdd(pointer));
  } else if (CallInst *param = asMarker(&pointer, Marker::object)) {
    result.objects.set(getConstantArgument(*param, 0).value_or(0));
  } else if (auto *element = dyn_cast<CallInst>(&pointer)) {
    for (const unsigned object : objects.getCandidates(
             element->getArgOperand(0), getConstantArgument(*element, 1).value_or(0)))
      result.objects.set(object);
    if (getMarker(element) == Marker::element_or_null)
      result.objects.set(0);
  } else if (isa<GetElementPtrInst, PHINode, SelectInst, FreezeInst>(pointer)) {
    for (Value *operand : pointer.operand_values()) {
      if (!operand->getType()->isPointerTy())
        continue;
      const Targets inherited = getTargets(operand);
      result.objects |= inherited.objects;
      result.decoded |= inherited.decoded;
      result.walks |= inherited.walks;
      result.strays |= inherited.strays;
    }
    if (auto *step = dyn_cast<GetElementPtrInst>(&pointer); step && !step->hasAllZeroIndices()) {
      const bool moves = !PatternMatch::match(step->getOperand(1), PatternMatch::m_Zero());
      const uint64_t size = step->getDataLayout().getTypeAllocSize(step->getSourceElementType());
      result.walks |= moves && getElementsPerStep(*step, result) != 0;
      result.strays |= (moves && getElementsPerStep(*step, result) == 0) ||
                       (step->getNumIndices() > 1 && any_of(result.getReal(), [&](unsigned number) {
                          return size > objects[number].elementBytes;
                        }));
    }
  } else {
    result.objects = escaping;
    result.objects.set(0);
    result.decoded = true;
  }
  return result;
}

void Places::findTargets(Function &entry) {
  for (Instruction &instruction : instructions(entry))
    for (Value *operand : instruction.operand_values())
      if (auto *constant = dyn_cast<Constant>(operand))
        addEscapingConstants(*constant);

  for (bool changed = true; changed;) {
    changed = false;
    for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&entry)) {
      for (Instruction &instruction : *block) {
        if (isa<StoreInst, PtrToIntInst>(instruction) &&
            instruction.getOperand(0)->getType()->isPointerTy())
          changed |= escaping |= getTargets(instruction.getOperand(0)).objects;
        if (!instruction.getType()->isPointerTy())
          continue;
        const Targets found = computeTargets(instruction);
        Targets &known = targets[&instruction];
        changed |= (known.objects |= found.objects) || known.decoded != found.decoded ||
                   (found.walks && !known.walks) || (found.strays && !known.strays);
        known.decoded = found.decoded;
        known.walks |= found.walks;
        known.strays |= found.strays;
      }
    }
  }
}

Value *Places::encode(IRBuilderBase &builder, Value *pointer) {
  // Unchanged, so that a copy of some bytes that look like a pointer is exact.
  if (Value *bits = encodings.lookup(pointer))
    return bits;
  const Place place = getPlace(pointer);
  Value *offset = place.offset;
  if (!place.indices.empty()) {
    Value *start =
        selectByObject(builder, place.object, getTargets(pointer).getAll(), [&](unsigned number) {
          Value *element = builder.getInt64(0);
          for (const unsigned axis : seq(objects[number].rank))
            element = builder.CreateAdd(
                builder.CreateMul(element, objects.createExtent(builder, number, axis)),
                place.indices[axis]);
          return builder.CreateMul(element, builder.getInt64(objects[number].elementBytes));
        });
    offset = builder.CreateAdd(start, offset);
  }
  return builder.CreateAdd(builder.CreateShl(place.object, ObjectTable::offsetBits), offset);
}

Place Places::getAccessedPlace(IRBuilderBase &builder, Value *pointer) {
  // The end of one element decodes as the start of the next, from where it may have stepped back.
  if (!getTargets(pointer).decoded || getRank(pointer) == 0 || encodings.contains(pointer))
    return getPlace(pointer);
  return split(builder, encode(builder, pointer), *pointer);
}

Place Places::decode(IRBuilderBase &builder, Value *bits, Instruction &pointer) {
  encodings[&pointer] = bits;
  return split(builder, bits, pointer);
}

Value *Places::extractOffset(IRBuilderBase &builder, Value *bits) {
  // It is signed, so that a pointer just before an object still belongs to it.
  constexpr unsigned numberBits = 64 - ObjectTable::offsetBits;
  return builder.CreateAShr(builder.CreateShl(bits, numberBits), numberBits);
}

Place Places::split(IRBuilderBase &builder, Value *bits, Value &pointer) {
  Value *linear = extractOffset(builder, bits);
  Place place{
      builder.CreateLShr(builder.CreateSub(bits, linear), ObjectTable::offsetBits), linear, {}};
  place.indices.assign(getRank(&pointer), builder.getInt64(0));
  for (const unsigned number : getTargets(&pointer).getReal()) {
    const Object &object = objects[number];
    if (object.rank == 0)
      continue;
    Value *isThis = createIsObject(builder, place.object, number);
    Value *rest = linear;
    auto take = [&](WeakTrackingVH &part, Value *radix) {
      radix = builder.CreateBinaryIntrinsic(Intrinsic::umax, radix, builder.getInt64(1));
      part = builder.CreateSelect(isThis, builder.CreateURem(rest, radix), part);
      rest = builder.CreateUDiv(rest, radix);
    };
    take(place.offset, builder.getInt64(object.elementBytes));
    for (unsigned axis = object.rank - 1; axis > 0; --axis)
      take(place.indices[axis], objects.createExtent(builder, number, axis));
    place.indices[0] = builder.CreateSelect(isThis, rest, place.indices[0]);
  }
  return place;
}

Place Places::placeElement(IRBuilderBase &builder, CallInst &call) {
  Place place{call.getArgOperand(0), builder.getInt64(0), {}};
  const SmallVector<unsigned> candidates = checkHandle(importer, call, objects);
  if (candidates.empty())
    return place;
  const bool traps = getMarker(&call) == Marker::element;
  const bool isChecked = getMarker(&call) == Marker::element_of_view;
  Value *inside = builder.getTrue();
  for (const unsigned axis : seq(objects[candidates.front()].rank)) {
    Value *index = place.indices.emplace_back(call.getArgOperand(2 + axis));
    if (isChecked)
      continue;
    Value *extent = selectByObject(builder, place.object, candidates, [&](unsigned number) {
      return objects.createExtent(builder, number, axis);
    });
    std::string what;
    for (const unsigned candidate : candidates)
      what += (what.empty() ? "" : " or ") + objects[candidate].describeAxis(axis);
    if (traps)
      importer.createIndexCheck(builder, index, extent, what);
    else
      inside = builder.CreateAnd(builder.CreateICmpULT(index, extent), inside);
  }
  place.object = builder.CreateSelect(inside, place.object, builder.getInt64(0));
  return place;
}

Place Places::placeStep(IRBuilderBase &builder, GetElementPtrInst &step) {
  Place place = getPlace(step.getPointerOperand());
  const std::unique_ptr<Instruction, ValueDeleter> inner(step.clone());
  if (const uint64_t elements = getElementsPerStep(step, getTargets(step.getPointerOperand()))) {
    Value *distance = builder.CreateSExtOrTrunc(step.getOperand(1), builder.getInt64Ty());
    place.indices.back() = builder.CreateAdd(
        place.indices.back(), builder.CreateMul(distance, builder.getInt64(elements)));
    inner->setOperand(1, Constant::getNullValue(step.getOperand(1)->getType()));
  }
  place.offset =
      builder.CreateAdd(place.offset, emitGEPOffset(&builder, step.getDataLayout(), inner.get(),
                                                    /*NoAssumptions=*/true));
  return place;
}

Place Places::computePlace(Instruction &pointer) {
  IRBuilder<InstSimplifyFolder> builder(pointer.getContext(),
                                        InstSimplifyFolder(pointer.getDataLayout()));
  builder.SetInsertPoint(&pointer);
  Type *type = builder.getInt64Ty();

  if (isa<AllocaInst>(pointer) || asMarker(&pointer, Marker::object))
    return {builder.getInt64(targets[&pointer].objects.find_first()), builder.getInt64(0), {}};
  if (auto *call = dyn_cast<CallInst>(&pointer))
    return placeElement(builder, *call);
  if (isa<FreezeInst>(pointer))
    return getPlace(pointer.getOperand(0));
  if (auto *step = dyn_cast<GetElementPtrInst>(&pointer))
    return placeStep(builder, *step);
  if (isa<PHINode>(pointer)) {
    Place place{builder.CreatePHI(type, 2), builder.CreatePHI(type, 2), {}};
    for (unsigned axis = getRank(&pointer); axis > 0; --axis)
      place.indices.emplace_back(builder.CreatePHI(type, 2));
    return place;
  }
  if (auto *select = dyn_cast<SelectInst>(&pointer)) {
    const Place left = getPlace(select->getTrueValue());
    const Place right = getPlace(select->getFalseValue());
    auto choose = [&](Value *a, Value *b) {
      return builder.CreateSelect(select->getCondition(), a, b);
    };
    Place place{choose(left.object, right.object), choose(left.offset, right.offset), {}};
    for (auto [a, b] : zip_longest(left.indices, right.indices))
      place.indices.emplace_back(a && b ? choose(*a, *b) : &*a.value_or(b.value_or(nullptr)));
    return place;
  }
  if (auto *load = dyn_cast<LoadInst>(&pointer)) {
    LoadInst *bits = builder.CreateAlignedLoad(type, load->getPointerOperand(), load->getAlign());
    bits->setOrdering(load->getOrdering());
    return decode(builder, bits, pointer);
  }
  if (!isa<IntToPtrInst>(pointer)) {
    importer.unsupported(pointer, "a kernel cannot use a pointer in this way");
    return decode(builder, builder.getInt64(0), pointer);
  }
  return decode(builder, builder.CreateZExtOrTrunc(pointer.getOperand(0), type), pointer);
}

Places::Places(Importer &importer, Function &entry, ObjectTable &objects)
    : importer(importer), objects(objects) {
  findTargets(entry);

  SmallVector<PHINode *> phis;
  for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&entry)) {
    for (Instruction &instruction : *block) {
      if (!instruction.getType()->isPointerTy())
        continue;
      Place place = computePlace(instruction);
      places[&instruction] = std::move(place);
      if (auto *phi = dyn_cast<PHINode>(&instruction))
        phis.push_back(phi);
    }
  }

  for (PHINode *phi : phis) {
    const Place merged = getPlace(phi);
    for (auto [value, from] : zip(phi->incoming_values(), phi->blocks())) {
      Place incoming = getPlace(value);
      incoming.indices.resize(merged.indices.size(), ConstantInt::get(merged.offset->getType(), 0));
      cast<PHINode>(merged.object)->addIncoming(incoming.object, from);
      cast<PHINode>(merged.offset)->addIncoming(incoming.offset, from);
      for (auto [index, incomingIndex] : zip(merged.indices, incoming.indices))
        cast<PHINode>(index)->addIncoming(incomingIndex, from);
    }
  }
  // So that two pointers into one row are seen to be that.
  for (bool changed = true; std::exchange(changed, false);) {
    for (PHINode *phi : phis) {
      Place merged = getPlace(phi);
      merged.indices.append({merged.object, merged.offset});
      for (Value *part : merged.getIndices())
        if (auto *own = dyn_cast<PHINode>(part); own && own->getParent() == phi->getParent())
          if (Value *same = own->hasConstantValue(); same && !isa<UndefValue>(same)) {
            own->replaceAllUsesWith(same);
            changed = true;
          }
    }
  }
}

} // namespace kernelc::import
