#include "Objects.h"

#include "Importer.h"
#include "kc/device/markers.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace kernelc::import {

std::string Object::describeAxis(unsigned axis) const {
  return rank > 1 ? "axis " + std::to_string(axis) + " of " + description : description;
}

ObjectTable::ObjectTable(const KernelInfo &kernel)
    : objects(1), firstParam(1 + kernel.slices.size()) {
  for (auto [position, slice] : enumerate(kernel.slices)) {
    Object &object = objects.emplace_back();
    object.kind = Object::Kind::Slice;
    object.description = "'" + slice.name + "'";
    object.elementBytes = slice.elementSize;
    object.alignment = Align(slice.elementAlignment);
    object.signature = kc::detail::signature(static_cast<uint32_t>(slice.access),
                                             static_cast<int>(slice.rank), slice.elementSize);
    object.rank = slice.rank;
    object.readOnly = slice.access == kc::abi::Access::read;
    object.position = position;
  }
  for (auto [position, param] : enumerate(kernel.params)) {
    Object &object = objects.emplace_back();
    object.kind = Object::Kind::Param;
    object.description = "'" + param.name + "'";
    object.elementBytes = param.size;
    object.alignment = Align(param.alignment);
    object.readOnly = true;
    object.position = position;
  }
}

unsigned ObjectTable::add(Object object) {
  objects.push_back(std::move(object));
  return objects.size() - 1;
}

unsigned ObjectTable::getOrAdd(Value &value) {
  if (auto known = numbers.find(&value); known != numbers.end())
    return known->second;
  Object object;
  object.value = &value;
  if (auto *local = dyn_cast<AllocaInst>(&value)) {
    object.kind = Object::Kind::Local;
    object.description = describeVariable(value, "a local variable");
    object.elementBytes =
        local->getAllocationSize(local->getDataLayout()).value_or(TypeSize::getZero());
    object.alignment = local->getAlign();
  } else {
    object.kind = Object::Kind::Global;
    object.description = describeVariable(value, "a string literal");
    object.readOnly = true;
    if (auto *global = dyn_cast<GlobalVariable>(&value);
        global && global->getValueType()->isSized()) {
      object.elementBytes = global->getDataLayout().getTypeAllocSize(global->getValueType());
      object.alignment = global->getPointerAlignment(global->getDataLayout());
    }
  }
  return numbers[&value] = add(std::move(object));
}

unsigned ObjectTable::getRawView(unsigned number) {
  for (auto [view, object] : enumerate(objects))
    if (object.rawViewOf == number)
      return view;
  Object view = objects[number];
  view.rawViewOf = number;
  view.signature = view.rank = 0;
  return add(std::move(view));
}

SmallVector<unsigned> ObjectTable::getCandidates(Value *handle, uint64_t signature) const {
  SmallSetVector<Value *, 8> sources;
  sources.insert(handle);
  SmallDenseSet<uint64_t> constants;
  bool unknown = false;
  for (unsigned next = 0; next < sources.size(); ++next) {
    if (auto *constant = dyn_cast<ConstantInt>(sources[next]))
      constants.insert(std::min<uint64_t>(constant->getZExtValue(), maxObjects));
    else if (auto *phi = dyn_cast<PHINode>(sources[next]))
      sources.insert_range(phi->incoming_values());
    else if (auto *select = dyn_cast<SelectInst>(sources[next]))
      sources.insert_range(drop_begin(select->operands()));
    else
      unknown = true;
  }
  auto fits = [&](const Object &object) {
    return object.signature != 0 && (object.signature == signature ||
                                     kc::detail::signature(anyMemory, static_cast<int>(object.rank),
                                                           object.elementBytes) == signature);
  };
  SmallVector<unsigned> candidates;
  for (auto [number, object] : enumerate(objects))
    if (fits(object) && (unknown || constants.contains(number)))
      candidates.push_back(number);
  return candidates;
}

Value *ObjectTable::createExtent(IRBuilderBase &builder, unsigned number, unsigned axis) const {
  if (objects[number].isDynamic)
    return builder.CreateUDiv(
        createMarker(builder, Marker::launch_shared, builder.getInt64Ty(), {}),
        builder.getInt64(objects[number].elementBytes));
  if (objects[number].kind == Object::Kind::Shared)
    return builder.getInt64(objects[number].extents[axis]);
  return createMarker(builder, Marker::object_extent, builder.getInt64Ty(),
                      {builder.getInt32(number), builder.getInt32(axis)});
}

Value *ObjectTable::createAddress(IRBuilderBase &builder, unsigned number,
                                  ArrayRef<Value *> indices) const {
  SmallVector<Value *> arguments{builder.getInt32(number)};
  append_range(arguments, indices.take_front(objects[number].rank));
  arguments.resize(1 + kc::abi::max_rank, builder.getInt64(0));
  return createMarker(builder, Marker::object, builder.getPtrTy(), arguments);
}

Value *createIsObject(IRBuilderBase &builder, Value *number, unsigned object) {
  auto *select = dyn_cast<SelectInst>(number);
  if (select && isa<Constant>(select->getTrueValue()) && isa<Constant>(select->getFalseValue())) {
    Value *ifTrue = createIsObject(builder, select->getTrueValue(), object);
    Value *ifFalse = createIsObject(builder, select->getFalseValue(), object);
    if (ifTrue == ifFalse)
      return ifTrue;
    return ifTrue == builder.getTrue() ? select->getCondition()
                                       : builder.CreateNot(select->getCondition());
  }
  return builder.CreateICmpEQ(number, ConstantInt::get(number->getType(), object));
}

Value *selectByObject(IRBuilderBase &builder, Value *number, ArrayRef<unsigned> candidates,
                      function_ref<Value *(unsigned)> value) {
  Value *result = value(candidates.back());
  for (const unsigned candidate : reverse(candidates.drop_back())) {
    Value *own = value(candidate);
    if (own != result)
      result = builder.CreateSelect(createIsObject(builder, number, candidate), own, result);
  }
  return result;
}

} // namespace kernelc::import
