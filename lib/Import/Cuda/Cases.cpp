// The places at which one launch falls into cases.

#include "Slicer.h"

#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"

#include <numeric>

using namespace llvm;

namespace kernelc::cuda {

std::optional<unsigned> Slicer::choose(const void *key, unsigned count) {
  for (const Choice &choice : choices)
    if (choice.key == key && choice.count == count)
      return choice.taken;
  if (choices.size() >= detail.maxChoices || count == 0) {
    hasRefusedChoice |= count > 0;
    return std::nullopt;
  }
  choices.push_back({key, count, 0});
  return 0;
}

Value *Slicer::chooseIncoming(PHINode &phi, bool isCurrent) {
  BasicBlock *block = phi.getParent();
  const SmallVector<BasicBlock *> sources(predecessors(block));
  hasRefusedChoice |= sources.size() > maxCases;
  if (sources.size() > maxCases ||
      any_of(sources, [&](BasicBlock *from) { return analyses.dominators.dominates(block, from); }))
    return nullptr;
  const std::optional<unsigned> taken = choose(block, sources.size());
  if (!taken)
    return nullptr;
  if (isCurrent)
    facts.addEdge(sources[*taken], block);
  return phi.getIncomingValueForBlock(sources[*taken]);
}

bool findStores(Value &address, Value &array, std::multimap<uint64_t, StoreInst *> &stores) {
  return all_of(address.users(), [&](User *user) {
    if (auto *phi = dyn_cast<PHINode>(user))
      return all_of(phi->users(), [&](User *next) {
        return isa<LoadInst, ICmpInst>(next) ||
               (isa<GetElementPtrInst>(next) && all_of(next->users(), [&](User *last) {
                  return last == phi || isa<LoadInst, ICmpInst>(last);
                }));
      });
    if (isa<GetElementPtrInst>(user))
      return findStores(*user, array, stores);
    auto *store = dyn_cast<StoreInst>(user);
    APInt offset(64, 0);
    if (!store || store->getValueOperand() == &address ||
        address.stripAndAccumulateConstantOffsets(store->getDataLayout(), offset, true) != &array)
      return isa<LoadInst, ICmpInst>(user);
    stores.emplace(offset.getZExtValue(), store);
    return true;
  });
}

/// What `load` would read at `offset` of a table, which is constant or is filled once with
/// constants.
static Constant *readTable(Value &table, LoadInst &load, uint64_t offset) {
  const DataLayout &layout = load.getDataLayout();
  if (auto *global = dyn_cast<GlobalVariable>(&table))
    return global->isConstant() && global->hasDefinitiveInitializer()
               ? ConstantFoldLoadFromConst(global->getInitializer(), load.getType(),
                                           APInt(64, offset), layout)
               : nullptr;
  std::multimap<uint64_t, StoreInst *> stores;
  if (!findStores(table, table, stores))
    return nullptr;
  Constant *found = nullptr;
  for (const auto &[start, store] : stores) {
    if (start >= offset + layout.getTypeStoreSize(load.getType()) ||
        start + layout.getTypeStoreSize(store->getAccessType()) <= offset)
      continue;
    if (found || start != offset || store->getAccessType() != load.getType() ||
        !isa<ConstantInt>(store->getValueOperand()))
      return nullptr;
    found = cast<Constant>(store->getValueOperand());
  }
  return found;
}

/// A number that divides `offset`, which lies inside an object and so has not wrapped.
static uint64_t findStride(const SCEV *offset) {
  if (const auto *constant = dyn_cast<SCEVConstant>(offset))
    return constant->getAPInt().abs().getZExtValue();
  if (isa<SCEVMulExpr>(offset))
    return findStride(offset->operands().front());
  if (!isa<SCEVAddRecExpr, SCEVAddExpr>(offset))
    return 1;
  uint64_t stride = 0;
  for (const SCEV *part : offset->operands())
    stride = std::gcd(stride, findStride(part));
  return stride;
}

Value *Slicer::chooseRow(LoadInst &load) {
  SmallVector<const Value *> objects;
  getUnderlyingObjects(load.getPointerOperand(), objects);
  auto *table = objects.size() == 1 ? const_cast<Value *>(objects[0]) : nullptr;
  const DataLayout &layout = load.getDataLayout();
  uint64_t size = 0;
  if (!isa_and_nonnull<GlobalVariable, AllocaInst>(table) ||
      !getObjectSize(table, size, layout, &analyses.library))
    return nullptr;

  // In a table of structs only every so many places can be meant, and all fields share the row.
  ScalarEvolution &evolution = analyses.evolution;
  const SCEV *offset =
      evolution.getMinusSCEV(evolution.getSCEV(load.getPointerOperand()), evolution.getSCEV(table));
  if (isa<SCEVCouldNotCompute>(offset))
    return nullptr;
  const SCEV *first = offset;
  while (isa<SCEVAddRecExpr, SCEVAddExpr>(first))
    first = first->operands().front();
  const uint64_t start =
      isa<SCEVConstant>(first) ? cast<SCEVConstant>(first)->getAPInt().getZExtValue() : 0;
  const SCEV *row = evolution.getMinusSCEV(offset, evolution.getConstant(offset->getType(), start));
  const uint64_t stride = findStride(row);
  if (stride == 0 || start >= size || size / stride > maxCases)
    return nullptr;
  const uint64_t rows = divideCeil(size, stride);
  SmallVector<Constant *> entries;
  for (const uint64_t number : seq(rows))
    if (!isa_and_nonnull<ConstantInt>(entries.emplace_back(
            readTable(*table, load, (start + number * stride) % (rows * stride)))))
      return nullptr;
  const std::optional<unsigned> taken = choose(row, rows);
  return taken ? entries[*taken] : nullptr;
}

Value *Slicer::copyChoice(Value *value, unsigned depth) {
  if (const ArrayRef<ConstantInt *> options = facts.getOptions(value);
      !options.empty() && options.size() <= maxCases)
    if (const std::optional<unsigned> taken = choose(value, options.size()))
      return options[*taken];
  if (auto *load = dyn_cast<LoadInst>(value))
    return chooseRow(*load);
  if (auto *counter = dyn_cast<PHINode>(value);
      counter && analyses.loops.isLoopHeader(counter->getParent()))
    return chooseLoopResult(*counter, depth);
  Value *incoming = isa<PHINode>(value) ? chooseIncoming(*cast<PHINode>(value)) : nullptr;
  return incoming ? copy(incoming, depth + 1) : nullptr;
}

} // namespace kernelc::cuda
