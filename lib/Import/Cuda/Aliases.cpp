// Which of a launch's pointers lead into one array.

#include "Slicer.h"

#include "llvm/Analysis/ValueTracking.h"

using namespace llvm;

namespace kernelc::cuda {

/// Buffers that are swapped or passed on in a loop have shown every pairing by then.
static constexpr unsigned followedIterations = 3;

/// One step from `pointer` towards its array in this case, or null. `behind` counts the iterations
/// of each loop that the steps so far have gone back.
Value *Slicer::chooseOrigin(Value *pointer, SmallDenseMap<const Loop *, unsigned> &behind) {
  if (auto *select = dyn_cast<SelectInst>(pointer); select && behind.empty()) {
    const std::optional<unsigned> taken = choose(select->getCondition(), 2);
    if (taken)
      facts.addEquality(select->getCondition(), builder.getInt1(*taken == 0));
    return taken ? select->getOperand(1 + *taken) : nullptr;
  }
  auto *phi = dyn_cast<PHINode>(pointer);
  if (!phi || !analyses.loops.isLoopHeader(phi->getParent()))
    return phi && behind.empty() ? chooseIncoming(*phi) : nullptr;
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

void Slicer::findAliases() {
  struct Pointer {
    Launch::Place place;
    Value *value;
    SmallVector<const Value *> objects = {};
  };
  SmallVector<Pointer> pointers;
  unsigned operand = FirstFieldOperand;
  for (const auto [number, param] : enumerate(site.kernel->params)) {
    for (const Field &field : param.fields) {
      Value *given = site.call->getArgOperand(operand++);
      if (field.kind != Field::Kind::Pointer)
        continue;
      pointers.push_back({{static_cast<unsigned>(number), field.offset}, given});
      getUnderlyingObjects(given, pointers.back().objects);
      erase_if(pointers.back().objects, IsaPred<ConstantData>);
    }
  }

  const DataLayout &layout = site.call->getDataLayout();
  DenseMap<Value *, std::pair<Launch::Place, Offset>> firsts;
  for (const Pointer &pointer : pointers) {
    auto meets = [&](const Pointer &other) {
      return &other != &pointer && any_of(other.objects, [&](const Value *object) {
        return is_contained(pointer.objects, object);
      });
    };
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
    while (Value *origin = isSettled ? nullptr : chooseOrigin(base, behind))
      base = stripOffsets(origin, layout, offset);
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
}

} // namespace kernelc::cuda
