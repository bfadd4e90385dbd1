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

void Slicer::findAliases() {
  struct Pointer {
    Launch::Place place;
    Value *value;
    SmallVector<const Value *> objects = {};
  };
  SmallVector<Pointer> pointers;
  unsigned operand = launch.extents.size();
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

  DenseMap<Value *, std::pair<Launch::Place, int64_t>> firsts;
  for (const Pointer &pointer : pointers) {
    auto meets = [&](const Pointer &other) {
      return &other != &pointer && any_of(other.objects, [&](const Value *object) {
        return is_contained(pointer.objects, object);
      });
    };
    if (none_of(pointers, meets))
      continue;
    // Two that are one already need no cases.
    APInt offset(64, 0);
    auto strip = [&](Value *value, APInt &bytes) {
      return value->stripAndAccumulateConstantOffsets(site.call->getDataLayout(), bytes, true);
    };
    Value *base = strip(pointer.value, offset);
    const bool isSettled = all_of(make_filter_range(pointers, meets), [&](const Pointer &other) {
      APInt ignored(64, 0);
      return strip(other.value, ignored) == base;
    });
    SmallDenseMap<const Loop *, unsigned> behind;
    while (Value *origin = isSettled ? nullptr : chooseOrigin(base, behind))
      base = strip(origin, offset);
    // What a loop computes anew was another array in the last iteration.
    if (isa<ConstantData>(base) || any_of(make_first_range(behind), [&](const Loop *loop) {
          return !loop->isLoopInvariant(base);
        }))
      continue;
    if (auto [first, isNew] = firsts.try_emplace(base, pointer.place, offset.getSExtValue());
        !isNew)
      launch.aliases.push_back(
          {first->second.first, pointer.place, offset.getSExtValue() - first->second.second});
  }
}

} // namespace kernelc::cuda
