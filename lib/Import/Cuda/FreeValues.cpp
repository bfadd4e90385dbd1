#include "FreeValues.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kernelc::cuda {

static bool parsesNumber(StringRef name) {
  name.consume_front("__isoc23_");
  return is_contained({"atoi", "atol", "atoll", "strtol", "strtoll", "strtoul", "strtoull"},
                      name) ||
         name.starts_with("_ZNSt7__cxx114stoi") || name.starts_with("_ZNSt7__cxx114stol");
}

/// Whether `value` only ever goes on as it is. Otherwise a test of it may limit what gets through.
static bool isOnlyPassedOn(Value *value) {
  return all_of(value->users(), IsaPred<PHINode, ReturnInst, TruncInst, SExtInst, ZExtInst>);
}

static bool mayBeParsedNumber(Value *value) {
  SmallSetVector<Value *, 8> sources;
  sources.insert(value);
  for (size_t next = 0; next < sources.size(); ++next) {
    Value *source = sources[next];
    // The tests of `value` itself become the launch's conditions.
    if (!isa<Instruction>(source) || (source != value && !isOnlyPassedOn(source)))
      continue;
    auto *call = dyn_cast<CallBase>(source);
    if (Function *callee = call ? call->getCalledFunction() : nullptr) {
      if (parsesNumber(callee->getName()))
        return true;
      for (BasicBlock &block : *callee)
        if (auto *exit = dyn_cast<ReturnInst>(block.getTerminator()))
          sources.insert_range(exit->operand_values());
    } else if (isa<PHINode, TruncInst, SExtInst, ZExtInst>(source)) {
      sources.insert_range(cast<User>(source)->operand_values());
    }
  }
  return false;
}

bool isFree(Value *value) {
  if (mayBeParsedNumber(value))
    return true;
  while (isa<TruncInst, ExtractValueInst>(value) || match(value, m_LShr(m_Value(), m_Constant())))
    value = cast<Instruction>(value)->getOperand(0);
  auto *load = dyn_cast<LoadInst>(value);
  auto *param = dyn_cast<Argument>(load ? getUnderlyingObject(load->getPointerOperand()) : value);
  return param && (!load || param->hasByValAttr()) && param->getParent()->use_empty();
}

} // namespace kernelc::cuda
