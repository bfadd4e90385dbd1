// A view is a handle too, and is nothing but index arithmetic: an origin in some array, and
// extents. Those stay in registers, so a view that was checked when it was made cannot be changed.
#include "Importer.h"

#include "kc/device/markers.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/InstSimplifyFolder.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;
using kc::detail::signature_rank;

namespace kernelc::import {
namespace {

struct View {
  /// The array's handle, an index for each of the array's axes, and an extent for each of the
  /// view's, which are the array's last ones.
  SmallVector<Value *> parts;
  uint64_t arraySignature = 0, signature = 0;

  Value *getArray() const { return parts.front(); }
  MutableArrayRef<Value *> getOrigin() {
    return MutableArrayRef(parts).slice(1, signature_rank(arraySignature));
  }
  MutableArrayRef<Value *> getExtents() {
    return MutableArrayRef(parts).take_back(signature_rank(signature));
  }
};

class ViewResolver {
public:
  ViewResolver(Importer &importer, Function &entry, const ObjectTable &objects)
      : importer(importer), entry(entry), objects(objects),
        builder(entry.getContext(), InstSimplifyFolder(entry.getDataLayout())) {}

  void run();

private:
  bool findViews();
  bool answerOriginsOfArrays();
  bool findArraySignatures();
  View getView(Value *handle, const View &like);
  std::string describeAxis(const View &view, unsigned axis) const;
  void narrow(CallInst &call);
  void merge(Instruction &choice);
  Value *rewriteExtent(CallInst &call, View view);
  Value *rewriteElement(CallInst &call, View view);

  Importer &importer;
  Function &entry;
  const ObjectTable &objects;
  IRBuilder<InstSimplifyFolder> builder;
  /// The `view` markers, and the phis and selects that may give one.
  MapVector<Value *, View> views;
};

} // namespace

static bool isChoice(const Value *value) { return isa<PHINode, SelectInst>(value); }

static auto getAlternatives(Value *choice) {
  return drop_begin(cast<Instruction>(choice)->operands(), isa<SelectInst>(choice) ? 1 : 0);
}

bool ViewResolver::findViews() {
  for (Instruction &instruction : instructions(entry))
    if (CallInst *call = asMarker(&instruction, Marker::view))
      views[call].signature = getConstantArgument(*call, 2).value_or(0);
  for (size_t next = 0; next < views.size(); ++next) {
    const auto [handle, view] = views.begin()[next];
    for (Use &use : handle->uses()) {
      auto *user = cast<Instruction>(use.getUser());
      const bool isAsked =
          use.getOperandNo() == 0 &&
          is_contained({Marker::view, Marker::extent, Marker::element, Marker::element_or_null},
                       getMarker(user).value_or(Marker::forged));
      if (!isAsked && !isChoice(user)) {
        importer.unsupported(
            *user, "a view or an iterator can only be indexed: it has no unsafe_data, gives "
                   "no tiles, and cannot be kept in an array that is indexed at run time");
        return false;
      }
      const uint64_t expected = isAsked ? getConstantArgument(*cast<CallInst>(user), 1).value_or(0)
                                        : views.try_emplace(user, view).first->second.signature;
      if (expected != view.signature) {
        importer.unsupported(*user,
                             "this view is forged: it must keep the type that it was made with");
        return false;
      }
    }
  }
  return true;
}

/// Views that meet in a choice must be of arrays of one rank, though not of one kind.
bool ViewResolver::findArraySignatures() {
  EquivalenceClasses<Value *> families;
  SmallVector<std::pair<Value *, uint64_t>> roots;
  for (auto &[handle, view] : views) {
    families.insert(handle);
    auto join = [&](Value *source, uint64_t signature) {
      if (views.contains(source))
        families.unionSets(handle, source);
      else if (auto *constant = dyn_cast<Constant>(source);
               !constant || !constant->isNullValue() || !isChoice(handle))
        roots.emplace_back(handle, signature);
    };
    if (auto *call = dyn_cast<CallInst>(handle))
      join(call->getArgOperand(0), getConstantArgument(*call, 1).value_or(0));
    else
      for (Value *source : getAlternatives(handle))
        join(source, view.signature);
  }
  DenseMap<Value *, uint64_t> signatures;
  for (const auto [handle, signature] : roots) {
    uint64_t &common =
        signatures.try_emplace(families.getLeaderValue(handle), signature).first->second;
    if (signature_rank(common) != signature_rank(signature)) {
      importer.unsupported(
          *cast<Instruction>(handle),
          "a kernel cannot choose at run time between views of arrays of different ranks");
      return false;
    }
    if (common != signature)
      common =
          kc::detail::signature(ObjectTable::anyMemory, static_cast<int>(signature_rank(signature)),
                                kc::detail::signature_element_size(signature));
  }
  for (auto &[handle, view] : views)
    view.arraySignature = signatures.lookup(families.getLeaderValue(handle));
  return true;
}

/// Any other handle names a whole array, or for a default-constructed iterator none.
View ViewResolver::getView(Value *handle, const View &like) {
  if (const auto *known = views.find(handle); known != views.end())
    return known->second;
  View whole{{handle}, like.arraySignature, like.signature};
  whole.parts.append(signature_rank(like.arraySignature), builder.getInt64(0));
  for (const unsigned axis : seq(signature_rank(like.signature)))
    whole.parts.push_back(
        handle == builder.getInt64(0)
            ? handle
            : createMarker(builder, Marker::extent, builder.getInt64Ty(),
                           {handle, builder.getInt64(like.signature), builder.getInt32(axis)}));
  return whole;
}

std::string ViewResolver::describeAxis(const View &view, unsigned axis) const {
  std::string names;
  for (const unsigned candidate : objects.getCandidates(view.getArray(), view.arraySignature))
    names += (names.empty() ? "" : " or ") + objects[candidate].description;
  return (signature_rank(view.signature) > 1 ? "axis " + std::to_string(axis) + " of " : "") +
         "a view of " + names;
}

void ViewResolver::narrow(CallInst &call) {
  const View own = views[&call];
  View view = getView(call.getArgOperand(0),
                      {{}, own.arraySignature, getConstantArgument(call, 1).value_or(0)});
  const unsigned rank = signature_rank(view.signature);
  const auto *axis = dyn_cast<ConstantInt>(call.getArgOperand(3));
  Value *begin = call.getArgOperand(4), *end = call.getArgOperand(5);
  if (!axis || axis->getSExtValue() < -1 || axis->getSExtValue() >= rank) {
    importer.error(call, Tag::Bounds, "the axis of a view must be a constant below " + Twine(rank));
  } else if (!axis->isNegative()) {
    const unsigned number = axis->getZExtValue();
    Value *&origin = view.getOrigin().take_back(rank)[number], *&extent = view.getExtents()[number];
    const std::string what = describeAxis(view, number);
    if (signature_rank(own.signature) < rank) {
      importer.createIndexCheck(builder, begin, extent, what);
    } else {
      importer.createCheck(builder, builder.CreateICmpULE(end, extent), kc::abi::Fault::index, what,
                           end, extent);
      importer.createCheck(builder, builder.CreateICmpULE(begin, end), kc::abi::Fault::index,
                           "the range taken from " + what, begin, end);
      extent = builder.CreateSub(end, begin);
    }
    origin = builder.CreateAdd(origin, begin);
  }
  if (signature_rank(own.signature) < rank)
    view.parts.erase(view.parts.end() - rank);
  view.signature = own.signature;
  views[&call] = view;
}

/// A phi's parts are left empty, since its sources may come later.
void ViewResolver::merge(Instruction &choice) {
  View view = views[&choice];
  if (auto *select = dyn_cast<SelectInst>(&choice)) {
    const View left = getView(select->getTrueValue(), view),
               right = getView(select->getFalseValue(), view);
    for (auto [a, b] : zip_equal(left.parts, right.parts))
      view.parts.push_back(builder.CreateSelect(select->getCondition(), a, b));
  } else {
    while (view.parts.size() <
           1 + signature_rank(view.arraySignature) + signature_rank(view.signature))
      view.parts.push_back(builder.CreatePHI(builder.getInt64Ty(), 2));
  }
  views[&choice] = view;
}

/// See `kc::detail::origin_of_view`.
static bool asksForOrigin(const CallInst &call) {
  const auto *axis =
      getMarker(&call) == Marker::extent ? dyn_cast<ConstantInt>(call.getArgOperand(2)) : nullptr;
  return axis && axis->isMinValue(/*IsSigned=*/true);
}

Value *ViewResolver::rewriteExtent(CallInst &call, View view) {
  if (asksForOrigin(call))
    return view.getOrigin().back();
  const unsigned rank = signature_rank(view.signature);
  Value *axis = builder.CreateSExt(call.getArgOperand(2), builder.getInt64Ty());
  importer.createIndexCheck(builder, axis, builder.getInt64(rank), "the axes of a view");
  return selectByObject(builder, axis, to_vector(seq(rank)),
                        [&](unsigned each) { return view.getExtents()[each]; });
}

Value *ViewResolver::rewriteElement(CallInst &call, View view) {
  const unsigned rank = signature_rank(view.signature);
  Value *inside = builder.getTrue();
  for (auto [axis, origin, extent] :
       enumerate(view.getOrigin().take_back(rank), view.getExtents())) {
    Value *index = call.getArgOperand(2 + axis);
    if (getMarker(&call) == Marker::element)
      importer.createIndexCheck(builder, index, extent, describeAxis(view, axis));
    else
      inside = builder.CreateAnd(builder.CreateICmpULT(index, extent), inside);
    origin = builder.CreateAdd(origin, index);
  }
  SmallVector<Value *> arguments{view.getArray(), builder.getInt64(view.arraySignature)};
  append_range(arguments, view.getOrigin());
  arguments.resize(2 + kc::abi::max_rank, builder.getInt64(0));
  return builder.CreateSelect(
      inside, createMarker(builder, Marker::element_of_view, call.getType(), arguments),
      Constant::getNullValue(call.getType()));
}

bool ViewResolver::answerOriginsOfArrays() {
  bool changed = false;
  for (Instruction &instruction : make_early_inc_range(instructions(entry))) {
    if (auto *call = dyn_cast<CallInst>(&instruction);
        call && asksForOrigin(*call) && !views.contains(call->getArgOperand(0))) {
      call->replaceAllUsesWith(builder.getInt64(0));
      call->eraseFromParent();
      changed = true;
    }
  }
  return changed;
}

void ViewResolver::run() {
  if (!findViews())
    return;
  if (answerOriginsOfArrays() && views.empty())
    return simplify(importer, entry);
  if (views.empty() || !findArraySignatures())
    return;
  SmallVector<CallInst *> questions;
  for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&entry)) {
    for (Instruction &instruction : *block) {
      builder.SetInsertPoint(&instruction);
      auto *call = dyn_cast<CallInst>(&instruction);
      if (views.contains(&instruction))
        call ? narrow(*call) : merge(instruction);
      else if (call && call->arg_size() > 0 && views.contains(call->getArgOperand(0)))
        questions.push_back(call);
    }
  }
  for (auto &[handle, view] : views) {
    auto *phi = dyn_cast<PHINode>(handle);
    if (!phi)
      continue;
    // A block that comes twice must bring the same values.
    DenseMap<BasicBlock *, View> sources;
    for (auto [value, from] : zip(phi->incoming_values(), phi->blocks())) {
      builder.SetInsertPoint(from->getTerminator());
      if (!sources.contains(from))
        sources[from] = getView(value, view);
      for (auto [part, incoming] : zip_equal(view.parts, sources[from].parts))
        cast<PHINode>(part)->addIncoming(incoming, from);
    }
  }
  // An answer may be a part of a later view, so none is put in place before all are made.
  SmallVector<WeakTrackingVH> answers;
  for (CallInst *call : questions) {
    builder.SetInsertPoint(call);
    const View view = views[call->getArgOperand(0)];
    answers.emplace_back(getMarker(call) == Marker::extent ? rewriteExtent(*call, view)
                                                           : rewriteElement(*call, view));
  }
  for (auto [call, answer] : zip(questions, answers)) {
    call->replaceAllUsesWith(answer);
    call->eraseFromParent();
  }
  for (Value *handle : make_first_range(views)) {
    // Only debug records still use it. A debugger can show a view of a whole array as that array.
    const auto *call = dyn_cast<CallInst>(handle);
    const bool isWhole = call && call->getArgOperand(3) == builder.getInt32(-1) &&
                         isa<Constant>(call->getArgOperand(0));
    handle->replaceAllUsesWith(isWhole ? call->getArgOperand(0) : builder.getInt64(0));
    cast<Instruction>(handle)->eraseFromParent();
  }
  simplify(importer, entry);
}

void resolveViews(Importer &importer, Function &entry, ObjectTable &objects) {
  ViewResolver(importer, entry, objects).run();
}

} // namespace kernelc::import
