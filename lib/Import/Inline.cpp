// Inlines everything, so that a kernel is one function.

#include "Importer.h"
#include "TileBodies.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace kernelc::import {

static constexpr StringLiteral recursiveKind = "kc.recursive";

/// A function pointer that turns out to be constant takes one more round. Past this many, it is
/// taken for recursion.
static constexpr unsigned maxRounds = 64;

bool Inliner::isRecursive(const CallBase &call) { return call.hasMetadata(recursiveKind); }

static void markRecursive(CallBase &call) {
  call.setMetadata(recursiveKind, MDNode::get(call.getContext(), {}));
}

/// SROA is about to remove the variable that holds a shared array's handle, and so its name.
static void nameSharedArrays(Function &function) {
  for (Instruction &instruction : instructions(function)) {
    auto *store = dyn_cast<StoreInst>(&instruction);
    CallInst *shared = store ? asMarker(store->getValueOperand(), Marker::shared) : nullptr;
    if (!shared || shared->hasMetadata(sharedNameKind))
      continue;
    const std::string name = describeVariable(*getUnderlyingObject(store->getPointerOperand()), "");
    if (!name.empty())
      shared->setMetadata(sharedNameKind, MDNode::get(shared->getContext(),
                                                      MDString::get(shared->getContext(), name)));
  }
}

static bool readsVariadicArguments(Function &function) {
  return function.isVarArg() && any_of(instructions(function), IsaPred<VAStartInst>);
}

static Function *getInlinableCallee(CallInst &call) {
  // Constructors and destructors are often aliases of their base-class versions.
  auto *callee = dyn_cast<Function>(call.getCalledOperand()->stripPointerCastsAndAliases());
  if (!callee || callee->isDeclaration() || callee->getFunctionType() != call.getFunctionType() ||
      readsVariadicArguments(*callee))
    return nullptr;
  call.setCalledFunction(callee);
  return callee;
}

bool Inliner::inlineCalls(Function &function, bool &changed) {
  SmallVector<CallInst *> calls;
  for (Instruction &instruction : instructions(function))
    if (auto *call = dyn_cast<CallInst>(&instruction))
      if (getInlinableCallee(*call) && (!isRecursive(*call) || unfolds(*call)))
        calls.push_back(call);

  RequirementGuard guard(importer, function);
  unsigned size = function.getInstructionCount();
  for (CallInst *call : reverse(calls)) { // From the end, each split of a block is short.
    Function &callee = *call->getCalledFunction();
    if (auto state = states.find(&callee);
        state != states.end() && state->second == State::InProgress) {
      markRecursive(*call);
      continue;
    }
    if (!flatten(callee) || (size += callee.getInstructionCount()) > maxInstructions)
      return false;
    changed |= guard.inlineCall(importer, *call);
  }
  return true;
}

/// Whether `call` computes a constant by a recursion that has been flattened.
bool Inliner::unfolds(CallInst &call) const {
  return importer.isCuda && call.arg_size() > 0 && all_of(call.args(), IsaPred<ConstantInt>) &&
         states.lookup(call.getCalledFunction()) == State::Done;
}

bool Inliner::flatten(Function &function) {
  if (auto [state, isNew] = states.try_emplace(&function, State::InProgress); !isNew)
    return state->second == State::Done;
  checkOptionalSlice(importer, function);
  prepareFunction(importer, function);
  avoidLibraryRecursion(importer, function);
  const bool hasTileBody = appliesCallable(function);

  for (unsigned round = 0; round < maxRounds; ++round) {
    bool changed = resolveVisits(function);
    if (!inlineCalls(function, changed)) {
      states[&function] = State::TooLarge;
      return false;
    }
    if (!changed && round > 0)
      break;
    nameSharedArrays(function);
    simplify(importer, function);
  }
  for (Instruction &instruction : instructions(function))
    if (auto *call = dyn_cast<CallInst>(&instruction))
      if (getInlinableCallee(*call))
        markRecursive(*call);
  if (hasTileBody)
    rejectCapturedWrites(importer, function);
  states[&function] = State::Done;
  return true;
}

} // namespace kernelc::import
