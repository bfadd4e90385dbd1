#include "Regions.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace llvm;

namespace kernelc::cuda {

using Kind = Region::Kind;

Use *getAddress(Instruction &instruction) {
  return isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst>(instruction)
             ? &instruction.getOperandUse(isa<StoreInst>(instruction))
             : nullptr;
}

static Shape getShape(Type *type, const DataLayout &layout) {
  Shape shape{1, type->isArrayTy()};
  for (bool isFirst = true; type->isArrayTy(); type = type->getArrayElementType())
    if (!std::exchange(isFirst, false))
      shape.push_back(std::max<int64_t>(type->getArrayNumElements(), 1));
  shape[0] = type->isSized() ? std::max<int64_t>(layout.getTypeAllocSize(type), 1) : 1;
  return shape;
}

unsigned Regions::getVariable(Value &variable) {
  if (auto known = variables.find(&variable); known != variables.end())
    return known->second;
  auto *global = dyn_cast<GlobalVariable>(&variable);
  const bool isShared = global && global->getAddressSpace() == NVPTXAS::ADDRESS_SPACE_SHARED;
  // Every `extern __shared__` array starts at the same place.
  if (isShared && global->isDeclaration())
    for (const auto [number, region] : enumerate(regions))
      if (region.kind == Kind::Shared && cast<GlobalVariable>(region.value)->isDeclaration())
        return variables[&variable] = number;

  const unsigned number = variables[&variable] = regions.size();
  Region &region = regions.emplace_back(Region{Kind::Local, "", &variable});
  if (!global || global->getName() == scratchName)
    return number;
  region.kind = isShared ? Kind::Shared
                : global->isConstant() || global->getAddressSpace() == NVPTXAS::ADDRESS_SPACE_CONST
                    ? Kind::Input
                    : Kind::Global;
  region.name = subject.program.variables.lookup(global).name;
  region.shape = getShape(global->getValueType(), global->getDataLayout());
  if (global->getName().contains('$')) // One object, which only Clang sees as an array.
    region.shape[1] = 0;
  if (global->hasInitializer())
    region.contents = getTargets(global->getInitializer());
  return number;
}

unsigned Regions::getPointee(unsigned holder, uint64_t offset) {
  auto [entry, isNew] = pointees.try_emplace({holder, offset}, regions.size());
  if (!isNew)
    return entry->second;
  Region region{Kind::Pointee, "(the pointer at byte " + std::to_string(offset) + " of " +
                                   regions[holder].name + ")"};
  region.holder = holder;
  region.offset = offset;
  const Variable variable =
      subject.program.variables.lookup(dyn_cast_or_null<GlobalVariable>(regions[holder].value));
  if (const Field *field = variable.findField(offset)) {
    region.name = field->name;
    region.shape = field->shape;
  } else if (variable.fields.empty() && is_contained(subject.params, regions[holder].value) &&
             offset == 0) {
    region.name = variable.name;
  }
  regions.push_back(std::move(region));
  return entry->second;
}

Regions::Set Regions::getTargets(Value *value) {
  Set found;
  if (isa<GlobalVariable>(value))
    found.set(getVariable(*value));
  else if (auto *constant = dyn_cast<Constant>(value); constant && !isa<GlobalValue>(value))
    for (Value *operand : constant->operand_values())
      found |= getTargets(operand);
  else
    found = targets.lookup(value);
  if (found.empty() && isa<Constant>(value) && value->getType()->isPointerTy())
    found.set(isa<ConstantExpr>(value) && cast<ConstantExpr>(value)->isCast() ? heap : null);
  return found;
}

std::optional<std::pair<unsigned, uint64_t>> Regions::getFixedPlace(Value *address) {
  APInt offset(64, 0);
  Value *base =
      address->stripAndAccumulateConstantOffsets(subject.entry.getDataLayout(), offset, true);
  if (isa<GlobalVariable>(base))
    return std::pair(getVariable(*base), offset.getZExtValue());
  if (auto *cast = dyn_cast<IntToPtrInst>(base))
    base = cast->getOperand(0);
  auto *load = dyn_cast<LoadInst>(base);
  if (const std::optional<unsigned> pointee = load ? findPointee(*load) : std::nullopt)
    return std::pair(*pointee, offset.getZExtValue());
  return std::nullopt;
}

/// The region that belongs to the place from which `load` reads a pointer.
std::optional<unsigned> Regions::findPointee(LoadInst &load) {
  if (!load.getType()->isPointerTy() && !load.getType()->isIntegerTy(64))
    return std::nullopt;
  const auto place = getFixedPlace(load.getPointerOperand());
  if (!place || regions[place->first].kind == Kind::Shared)
    return std::nullopt;
  if (!load.getType()->isPointerTy()) {
    // A surface's handle is an integer.
    const Variable variable = subject.program.variables.lookup(
        dyn_cast_or_null<GlobalVariable>(regions[place->first].value));
    const Field *field = variable.findField(place->second);
    if (!field ||
        (field->kind != Field::Kind::Pointer && none_of(load.users(), IsaPred<IntToPtrInst>)))
      return std::nullopt;
  }
  return getPointee(place->first, place->second);
}

std::optional<unsigned> Regions::getStart(Value *value) {
  if (isa<AllocaInst, GlobalVariable>(value))
    return getVariable(*value);
  if (auto *cast = dyn_cast<IntToPtrInst>(value))
    value = cast->getOperand(0);
  auto *load = dyn_cast<LoadInst>(value);
  const std::optional<unsigned> pointee = load ? findPointee(*load) : std::nullopt;
  return pointee && regions[regions[*pointee].holder].contents.empty() ? pointee : std::nullopt;
}

Regions::Set Regions::computeLoaded(Instruction &access) {
  auto *load = dyn_cast<LoadInst>(&access);
  const std::optional<unsigned> pointee = load ? findPointee(*load) : std::nullopt;
  const bool mayBeAddress = access.getDataLayout().getTypeSizeInBits(access.getType()) >= 64;
  Set found;
  for (const unsigned source : getTargets(getAddress(access)->get())) {
    found |= regions[source].contents;
    if (mayBeAddress &&
        !is_contained({Kind::Null, Kind::Shared, Kind::Local}, regions[source].kind))
      found.set(pointee.value_or(heap));
    // A subscript may pick a pointer that is also read from its fixed place.
    if (mayBeAddress && !getFixedPlace(getAddress(access)->get()))
      for (const auto &[place, region] : pointees)
        if (place.first == source)
          found.set(region);
  }
  return found;
}

Regions::Set Regions::computeTargets(Instruction &instruction) {
  Set found;
  if (isa<AllocaInst>(instruction)) {
    found.set(getVariable(instruction));
    return found;
  }
  if (getAddress(instruction))
    return computeLoaded(instruction);
  if (auto *step = dyn_cast<GetElementPtrInst>(&instruction))
    return getTargets(step->getPointerOperand());
  if (isa<CmpInst>(instruction))
    return found;
  if (isa<BinaryOperator>(instruction)) {
    // What may only be an address from memory is the offset, beside one that certainly is.
    auto isAddress = [](const Set &set) { return set.find_last() > static_cast<int>(heap); };
    Set left = getTargets(instruction.getOperand(0)), right = getTargets(instruction.getOperand(1));
    if (isAddress(left) != isAddress(right))
      return isAddress(left) ? left : right;
    return left | right;
  }
  for (Value *operand : instruction.operand_values())
    if (!isa<Function>(operand))
      found |= getTargets(operand);
  return found;
}

Regions::Regions(Subject &subject) : subject(subject) {
  regions.push_back({Kind::Null});
  regions.push_back({Kind::Heap, "(memory behind a pointer in memory)"});
  const ReversePostOrderTraversal<Function *> blocks(&subject.entry);
  // A pointer of which nothing is known in the end points to the heap, which may start more
  // changes.
  for (const bool isSettled : {false, true}) {
    for (bool changed = true; std::exchange(changed, false);) {
      for (BasicBlock *block : blocks) {
        for (Instruction &instruction : *block) {
          if (Use *address = getAddress(instruction); address && !isa<LoadInst>(instruction)) {
            Set stored = getTargets(instruction.getOperand(
                isa<StoreInst>(instruction) ? 0 : instruction.getNumOperands() - 1));
            for (const unsigned target : getTargets(address->get()))
              changed |= regions[target].contents |= stored;
          }
          if (instruction.getType()->isVoidTy())
            continue;
          Set found = computeTargets(instruction);
          if (isa<LoadInst, IntToPtrInst>(instruction) && instruction.getType()->isPointerTy()) {
            found.reset(null);
            if (isSettled && found.empty())
              found.set(heap);
          }
          if (!found.empty())
            changed |= targets[&instruction] |= found;
        }
      }
    }
  }
}

} // namespace kernelc::cuda
