// Which of a launch's pointers lead into one array.

#include "Slicer.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace kernelc::cuda {

/// Buffers that are swapped or passed on in a loop have shown every pairing by then.
static constexpr unsigned followedIterations = 3;

/// One step from `pointer` towards its array in this case, or null. `behind` counts the iterations
/// of each loop that the steps so far have gone back.
Value *Slicer::chooseOrigin(Value *pointer, SmallDenseMap<const Loop *, unsigned> &behind) {
  // A test in an earlier iteration says nothing of this one.
  const bool isCurrent = behind.empty();
  if (auto *select = dyn_cast<SelectInst>(pointer)) {
    const std::optional<unsigned> taken = choose(select->getCondition(), 2);
    if (taken && isCurrent)
      facts.addEquality(select->getCondition(), builder.getInt1(*taken == 0));
    return taken ? select->getOperand(1 + *taken) : nullptr;
  }
  if (auto *load = dyn_cast<LoadInst>(pointer))
    return isCurrent ? chooseEntry(*load) : nullptr;
  auto *phi = dyn_cast<PHINode>(pointer);
  if (!phi || !analyses.loops.isLoopHeader(phi->getParent()))
    return phi ? chooseIncoming(*phi, isCurrent) : nullptr;
  const Loop *loop = analyses.loops.getLoopFor(phi->getParent());
  BasicBlock *entry = nullptr, *back = nullptr;
  const std::optional<unsigned> iteration =
      loop->getIncomingAndBackEdge(entry, back) ? choose(loop, followedIterations) : std::nullopt;
  return iteration ? phi->getIncomingValueForBlock(behind[loop]++ < *iteration ? back : entry)
                   : nullptr;
}

/// Adds the steps that led to `pointer` to `offset`, and gives their start.
static Value *stripOffsets(Value *pointer, const DataLayout &layout, Offset &offset) {
  for (auto *step = dyn_cast<GEPOperator>(pointer);
       step && step->collectOffset(layout, 64, offset.multiples, offset.constant);
       step = dyn_cast<GEPOperator>(pointer))
    pointer = step->getPointerOperand();
  return pointer;
}

Value *Slicer::copyOffset(const Offset &from, const Offset &to) {
  auto multiples = to.multiples;
  for (const auto &[value, factor] : from.multiples)
    multiples.try_emplace(value, APInt(64, 0)).first->second -= factor;
  Value *bytes = builder.getInt(to.constant - from.constant);
  for (const auto &[value, factor] : multiples)
    if (!factor.isZero())
      bytes = builder.CreateAdd(
          builder.CreateMul(builder.CreateSExtOrTrunc(copy(value), builder.getInt64Ty()),
                            builder.getInt(factor)),
          bytes);
  return bytes;
}

/// The pointers in the local table that `load` reads, by their offsets. Empty unless each cell is
/// filled once, outside any loop.
static std::map<uint64_t, Value *> findEntries(LoadInst &load, const LoopInfo &loops) {
  Value *table = getUnderlyingObject(load.getPointerOperand());
  std::multimap<uint64_t, StoreInst *> stores;
  if (!isa<AllocaInst>(table) || !findStores(*table, *table, stores))
    return {};
  std::map<uint64_t, Value *> entries;
  for (const auto &[offset, store] : stores)
    if (store->getAccessType()->isPointerTy() &&
        (loops.getLoopFor(store->getParent()) ||
         !entries.emplace(offset, store->getValueOperand()).second))
      return {};
  return entries;
}

Value *Slicer::chooseEntry(LoadInst &load) {
  const std::map<uint64_t, Value *> entries = findEntries(load, analyses.loops);
  Offset offset;
  if (!isa<AllocaInst>(stripOffsets(load.getPointerOperand(), load.getDataLayout(), offset)))
    return nullptr;
  const std::optional<unsigned> taken = choose(&load, entries.size());
  if (!taken)
    return nullptr;
  const auto &[place, entry] = *std::next(entries.begin(), *taken);
  launch.conditions.push_back(
      builder.CreateICmpEQ(copyOffset({}, offset), builder.getInt64(place)));
  return entry;
}

/// The values from which arithmetic computes `offset`.
static SmallPtrSet<Value *, 4> findSources(const Offset &offset) {
  SmallSetVector<Value *, 8> parts(from_range, make_first_range(offset.multiples));
  SmallPtrSet<Value *, 4> sources;
  for (size_t next = 0; next < parts.size(); ++next)
    if (isa<BinaryOperator, CastInst>(parts[next]))
      parts.insert_range(cast<User>(parts[next])->operand_values());
    else if (!isa<Constant>(parts[next]))
      sources.insert(parts[next]);
  return sources;
}

/// The two cells' offsets, if both values are read at once from one table by indices that come from
/// the same values, as `buffers[i % 2]` and `buffers[(i + 1) % 2]` are. Unrelated indices are taken
/// to differ.
static std::optional<std::array<Offset, 2>> matchRelatedCells(const Value *a, const Value *b) {
  std::array loads{dyn_cast<LoadInst>(const_cast<Value *>(a)),
                   dyn_cast<LoadInst>(const_cast<Value *>(b))};
  if (!loads[0] || !loads[1] || a == b || loads[0]->getParent() != loads[1]->getParent())
    return std::nullopt;
  if (loads[1]->comesBefore(loads[0]))
    std::swap(loads[0], loads[1]);
  std::array<Offset, 2> cells;
  auto findTable = [&](unsigned side) {
    return stripOffsets(loads[side]->getPointerOperand(), loads[side]->getDataLayout(),
                        cells[side]);
  };
  if (findTable(0) != findTable(1) || cells[0].multiples.empty() ||
      findSources(cells[0]) != findSources(cells[1]) ||
      any_of(make_range(loads[0]->getIterator(), loads[1]->getIterator()),
             std::mem_fn(&Instruction::mayWriteToMemory)))
    return std::nullopt;
  return cells;
}

Value *Slicer::chooseSameCell(Value *base, ArrayRef<Value *> others) {
  for (Value *other : others)
    if (const auto cells = matchRelatedCells(base, other)) {
      Value *gap = copyOffset((*cells)[0], (*cells)[1]);
      if (isa<Constant>(gap) ? gap != builder.getInt64(0) : choose(base, 2) != 1)
        continue;
      launch.conditions.push_back(builder.CreateIsNull(gap));
      return other;
    }
  return base;
}

/// The arrays into which `pointer` may lead, also by way of a local table.
static SmallVector<const Value *> findArrays(Value *pointer, const LoopInfo &loops) {
  SmallVector<const Value *> objects;
  getUnderlyingObjects(pointer, objects);
  for (const Value *object : to_vector(objects))
    if (const auto *load = dyn_cast<LoadInst>(object))
      for (const auto &[offset, entry] : findEntries(*const_cast<LoadInst *>(load), loops))
        getUnderlyingObjects(entry, objects);
  erase_if(objects, IsaPred<ConstantData>);
  return objects;
}

void restorePointers(Function &function) {
  for (Instruction &cast : make_early_inc_range(instructions(function))) {
    if (!isa<IntToPtrInst>(cast))
      continue;
    // The address is added to, subtracted from or rounded, and so is never on the right of a `-`.
    SmallSetVector<Value *, 8> parts;
    parts.insert(cast.getOperand(0));
    for (size_t next = 0; next < parts.size(); ++next)
      if (auto *step = dyn_cast<BinaryOperator>(parts[next]))
        parts.insert_range(ArrayRef<Value *>{step->getOperand(0), step->getOperand(1)}.take_front(
            step->isCommutative() ? 2 : 1));
    const auto starts = filter_to_vector(parts, IsaPred<PtrToIntOperator>);
    if (starts.size() != 1)
      continue;
    IRBuilder<> builder(&cast);
    cast.replaceAllUsesWith(builder.CreatePtrAdd(llvm::cast<User>(starts[0])->getOperand(0),
                                                 builder.CreateSub(cast.getOperand(0), starts[0])));
  }
}

void Slicer::findAliases() {
  struct Pointer {
    Launch::Place place;
    Value *value;
    SmallVector<const Value *> objects;
  };
  SmallVector<Pointer> pointers;
  unsigned operand = FirstFieldOperand;
  for (const auto [number, param] : enumerate(site.kernel->params)) {
    for (const Field &field : param.fields) {
      Value *given = site.call->getArgOperand(operand++);
      if (field.kind != Field::Kind::Pointer)
        continue;
      pointers.push_back({{static_cast<unsigned>(number), field.offset},
                          given,
                          findArrays(given, analyses.loops)});
    }
  }

  const DataLayout &layout = site.call->getDataLayout();
  MapVector<Value *, std::pair<Launch::Place, Offset>> firsts;
  auto mayMeet = [](const Pointer &a, const Pointer &b) {
    return &a != &b && any_of(a.objects, [&](const Value *object) {
      return any_of(b.objects, [&](const Value *other) {
        return other == object || matchRelatedCells(object, other);
      });
    });
  };
  bool undecided = false;
  for (const Pointer &pointer : pointers) {
    auto meets = [&](const Pointer &other) { return mayMeet(pointer, other); };
    const bool mayBeVariable = any_of(
        pointer.objects, [&](const Value *object) { return site.shadows->contains(object); });
    if (none_of(pointers, meets) && !mayBeVariable)
      continue;
    // Two that are one already need no cases.
    Offset offset;
    Value *base = stripOffsets(pointer.value, layout, offset);
    const bool isSettled =
        !mayBeVariable && all_of(make_filter_range(pointers, meets), [&](const Pointer &other) {
          Offset ignored;
          return stripOffsets(other.value, layout, ignored) == base;
        });
    SmallDenseMap<const Loop *, unsigned> behind;
    hasRefusedChoice = false;
    while (Value *origin = isSettled ? nullptr : chooseOrigin(base, behind))
      base = stripOffsets(origin, layout, offset);
    base = chooseSameCell(base, to_vector(firsts.keys()));
    undecided |= hasRefusedChoice;
    // What a loop computes anew was another array, or another offset, in the last iteration.
    auto isInvariant = [&](Value *value) {
      return all_of(make_first_range(behind),
                    [&](const Loop *loop) { return loop->isLoopInvariant(value); });
    };
    if (isa<ConstantData>(base) || !isInvariant(base) ||
        !all_of(make_first_range(offset.multiples), isInvariant))
      continue;
    if (GlobalVariable *variable = site.shadows->lookup(base))
      launch.aliases.push_back({{}, pointer.place, copyOffset({}, offset), variable});
    else if (auto [first, isNew] = firsts.try_emplace(base, pointer.place, offset); !isNew)
      launch.aliases.push_back(
          {first->second.first, pointer.place, copyOffset(first->second.second, offset)});
  }
  if (!undecided)
    return;
  // With too many cases to tell, all that may meet are one array, at distances that are lost.
  launch.aliases.clear();
  const Pointer *first = nullptr;
  GlobalVariable *variable = nullptr;
  for (const Pointer &pointer : pointers)
    for (const Value *object : pointer.objects)
      variable = variable ? variable : site.shadows->lookup(object);
  for (const Pointer &pointer : pointers) {
    if (none_of(pointers, [&](const Pointer &other) { return mayMeet(pointer, other); }) &&
        none_of(pointer.objects,
                [&](const Value *object) { return site.shadows->contains(object); }))
      continue;
    if (!first && !variable)
      first = &pointer;
    else
      launch.aliases.push_back(
          {first ? first->place : Launch::Place(), pointer.place,
           createUnknown("the distance between two pointers", builder.getInt64Ty(), site.call),
           variable});
  }
}

} // namespace kernelc::cuda
