// Import promotes variables to values, whose lives end at their last use. For a debugger, each gets
// its stack slot back; the host's optimiser, if it runs, promotes it again.

#include "kernelc/Target/Descriptors.h"

#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace kernelc {

/// The byte of its variable at which the record's value starts, if it is plainly that part.
static std::optional<uint64_t> getPlainOffset(const DbgVariableRecord &record,
                                              const DataLayout &layout) {
  const std::optional<uint64_t> variableBits = record.getVariable()->getSizeInBits();
  if (!record.isDbgValue() || record.isKillLocation() || record.hasArgList() || !variableBits)
    return std::nullopt;
  const std::optional<DIExpression::FragmentInfo> part = record.getFragment();
  const uint64_t start = part ? part->OffsetInBits : 0;
  constexpr unsigned fragmentElements = 3;
  if (record.getExpression()->getNumElements() != (part ? fragmentElements : 0) || start % 8 != 0 ||
      start + layout.getTypeStoreSizeInBits(record.getValue()->getType()) > *variableBits)
    return std::nullopt;
  return start / 8;
}

/// The kernel's own parameter that the record describes, if it does.
static const ParamInfo *findParam(const KernelInfo &kernel, const DbgVariableRecord &record) {
  const DILocalVariable *variable = record.getVariable();
  const DILocation *call = record.getDebugLoc().getInlinedAt();
  if (!call || call->getInlinedAt() || !variable->isParameter() ||
      variable->getArg() > kernel.params.size())
    return nullptr;
  const ParamInfo &param = kernel.params[variable->getArg() - 1];
  return variable->getSizeInBits() == uint64_t{param.size} * 8 ? &param : nullptr;
}

static void pinVariable(Function &function, const KernelInfo &kernel,
                        ArrayRef<DbgVariableRecord *> records) {
  const DataLayout &layout = function.getDataLayout();
  auto isPlain = [&](DbgVariableRecord *record) {
    return getPlainOffset(*record, layout).has_value();
  };
  if (none_of(records, isPlain) || !all_of(records, [&](DbgVariableRecord *record) {
        return isPlain(record) || record->isKillLocation();
      }))
    return;

  DILocalVariable *variable = records.front()->getVariable();
  IRBuilder<> builder(&function.getEntryBlock(), function.getEntryBlock().begin());
  builder.SetCurrentDebugLocation({});
  const uint64_t bytes = divideCeil(variable->getSizeInBits().value_or(0), 8);
  AllocaInst *slot = builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), bytes));
  slot->setAlignment(Align(8));
  slot->getParent()->insertDbgRecordAfter(
      DbgVariableRecord::createDVRDeclare(slot, variable,
                                          DIExpression::get(function.getContext(), {}),
                                          records.front()->getDebugLoc()),
      slot);
  // No value stands for the parts that the code never reads, such as a slice's fields.
  if (const ParamInfo *param = findParam(kernel, *records.front()))
    builder.CreateMemCpy(slot, Align(1),
                         builder.CreatePtrAdd(function.getArg(0), builder.getInt64(param->offset)),
                         Align(1), param->size);

  for (DbgVariableRecord *record : records) {
    if (const std::optional<uint64_t> offset = getPlainOffset(*record, layout)) {
      // Ahead of the other records here, and with no line, so that a breakpoint comes after it.
      BasicBlock::iterator position = record->getMarker()->MarkedInstr->getIterator();
      position.setHeadBit(true);
      builder.SetInsertPoint(position->getParent(), position);
      builder.SetCurrentDebugLocation({});
      builder.CreateAlignedStore(record->getValue(),
                                 builder.CreatePtrAdd(slot, builder.getInt64(*offset)), Align(1));
    }
    record->eraseFromParent();
  }
}

void pinDebugVariables(Module &module, ArrayRef<KernelInfo> kernels) {
  for (const KernelInfo &kernel : kernels) {
    Function *function = module.getFunction(kernel.symbol);
    if (!function)
      continue;
    MapVector<std::pair<DILocalVariable *, DILocation *>, SmallVector<DbgVariableRecord *>>
        variables;
    for (Instruction &instruction : instructions(*function))
      for (DbgVariableRecord &record : filterDbgVars(instruction.getDbgRecordRange()))
        variables[{record.getVariable(), record.getDebugLoc().getInlinedAt()}].push_back(&record);
    for (const SmallVector<DbgVariableRecord *> &records : make_second_range(variables))
      pinVariable(*function, kernel, records);
  }
}

} // namespace kernelc
