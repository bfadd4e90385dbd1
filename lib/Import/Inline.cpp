// Inlines everything, so that a kernel is one function.

#include "Importer.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Scalar/SCCP.h"
#include "llvm/Transforms/Utils/Cloning.h"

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

/// libstdc++'s std::sort and std::nth_element fall back to a heap once a depth limit runs out.
/// With a limit of 0, std::sort does not recurse.
static void avoidLibraryRecursion(Importer &importer, Function &function) {
  if (!function.getName().starts_with("_ZSt16__introsort_loop"))
    return;
  for (Argument &argument : function.args())
    if (argument.getName() == "__depth_limit")
      argument.replaceAllUsesWith(Constant::getNullValue(argument.getType()));
  simplify(importer, function);
  importer.runPass(SCCPPass(), function);
  simplify(importer, function);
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

/// Constructors and destructors are often aliases of their base-class versions.
static Function *getDefinedCallee(CallInst &call) {
  auto *callee = dyn_cast<Function>(call.getCalledOperand()->stripPointerCastsAndAliases());
  if (!callee || callee->isDeclaration() || callee->getFunctionType() != call.getFunctionType())
    return nullptr;
  call.setCalledFunction(callee);
  return callee;
}

bool Inliner::inlineCalls(Function &function, bool &changed) {
  SmallVector<CallInst *> calls;
  for (Instruction &instruction : instructions(function))
    if (auto *call = dyn_cast<CallInst>(&instruction))
      if (!isRecursive(*call) && getDefinedCallee(*call) && !call->getFunctionType()->isVarArg())
        calls.push_back(call);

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
    InlineFunctionInfo info;
    changed |= InlineFunction(*call, info, /*MergeAttributes=*/false, /*CalleeAAR=*/nullptr,
                              /*InsertLifetime=*/false)
                   .isSuccess();
  }
  return true;
}

bool Inliner::flatten(Function &function) {
  if (auto [state, isNew] = states.try_emplace(&function, State::InProgress); !isNew)
    return state->second == State::Done;
  prepareFunction(importer, function);
  avoidLibraryRecursion(importer, function);

  for (unsigned round = 0; round < maxRounds; ++round) {
    bool changed = false;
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
      if (getDefinedCallee(*call) && !call->getFunctionType()->isVarArg())
        markRecursive(*call);
  states[&function] = State::Done;
  return true;
}

} // namespace kernelc::import
