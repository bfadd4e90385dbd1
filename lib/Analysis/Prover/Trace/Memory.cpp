// Accesses, and what is known of the values that they read.

#include "Trace/Tracer.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

static bool escapesProof(Operation *user) {
  return simt::isUnsafe(user) ||
         (isa<simt::AddressOp>(user) && user->getResult(0).getType().isInteger());
}

static Number readTable(ArrayRef<int8_t> bytes, bool isSigned) {
  Number value(isSigned && bytes.back() < 0 ? -1 : 0);
  for (const int8_t byte : llvm::reverse(bytes))
    value = value * 256 + static_cast<uint8_t>(byte);
  return value;
}

Term Tracer::traceCheckedLoad(simt::SliceOp slice, Value result, Term index) {
  const bool isSigned = slice.getGuarantee() != simt::Guarantee::rising_unsigned;
  const Symbol *contents = launch.getFunction(slice, 0, [&] {
    return Symbol{Role::Data, getName(slice),
                  Interval::ofType(result.getType().getIntOrFloatBitWidth(), isSigned),
                  Level::Launch, slice};
  });
  const bool isDistinct = slice.getGuarantee() == simt::Guarantee::distinct;
  trace.sequences[contents] = {
      {isDistinct ? Fact::Kind::DistinctIndices : Fact::Kind::RisingOffsets,
       result.getDefiningOp()},
      0};
  return convert(terms.apply(contents, {index, terms.number(0)}), result.getType(), isSigned,
                 integers.isSigned(result));
}

/// From memory that no thread writes, so equal addresses give equal values.
Term Tracer::traceConstantLoad(simt::LoadOp load, ArrayRef<Term> address) {
  const Value result = load.getValue();
  const Type type = result.getType();
  const Term offset = address.back();
  const int64_t bytes = simt::getStoredBytes(type);
  const bool isNumber = type.isInteger(8 * bytes), wantsSigned = integers.isSigned(result);
  if (auto slice = load.getBuffer().getDefiningOp<simt::SliceOp>();
      slice && slice.getGuarantee() && isNumber && bytes == slice.getType().getElementBytes())
    return traceCheckedLoad(slice, result, address.front());
  if (isNumber && load.getBuffer().getDefiningOp<simt::ParamOp>() && offset->isConstant() &&
      offset->constant >= 0 && offset->constant + bytes <= load.getBuffer().getType().getBytes()) {
    bool isSigned = wantsSigned;
    const Term param = launch.getParam(load, static_cast<int64_t>(offset->constant), isSigned);
    return convert(pin(param), type, isSigned, wantsSigned);
  }

  Interval range = getTypeRange(result);
  auto table = load.getBuffer().getDefiningOp<simt::TableOp>();
  const int64_t count = table ? static_cast<int64_t>(table.getBytes().size()) / bytes : 0;
  constexpr int64_t maxListed = 64, maxScanned = 1 << 16;
  if (isNumber && count > 0 && count <= maxScanned && load.getAlignment() >= bytes && !isContract) {
    auto entry = [&](int64_t at) {
      return readTable(table.getBytes().slice(at * bytes, bytes), wantsSigned);
    };
    range = {entry(0), entry(0)};
    Term listed = terms.number(entry(0));
    for (const int64_t at : llvm::seq<int64_t>(1, count)) {
      range = range.join({entry(at), entry(at)});
      if (count <= maxListed)
        listed = terms.choice(terms.le(terms.number(at * bytes), offset), terms.number(entry(at)),
                              listed);
    }
    if (count <= maxListed)
      return listed;
    return terms.apply(
        launch.getFunction(result, 0, [&] { return Symbol{Role::Opaque, getName(table), range}; }),
        address);
  }
  const unsigned variant = 4 * bytes + (isNumber ? (wantsSigned ? 1 : 2) : 0);
  const Symbol *contents = launch.getFunction(isNumber ? load.getBuffer() : result, variant, [&] {
    return Symbol{isNumber && !table ? Role::Data : Role::Derived,
                  getName(load.getBuffer()),
                  range,
                  Level::Launch,
                  load.getBuffer().getDefiningOp(),
                  0,
                  isNumber && !load.getBuffer().getType().isSlice() ? load.getOperation()
                                                                    : nullptr};
  });
  return asValue(terms.apply(contents, address), type);
}

/// The counters of the loops around this place in which `buffer` is written.
SmallVector<Term> Tracer::getWritingCounters(Value buffer,
                                             function_ref<bool(Operation *)> writes) const {
  SmallVector<Term> found;
  for (auto [loop, counter] : llvm::zip(countedLoops, counters))
    if (llvm::any_of(getAliases(buffer), [&](Value alias) {
          return llvm::any_of(alias.getUsers(), [&](Operation *user) {
            return writes(user) && loop->isAncestor(user);
          });
        }))
      found.push_back(counter);
  return found;
}

/// Two loads of one address in a block, with no write between them in the program, get the same
/// value. Otherwise one of them races with a write, which is reported.
Term Tracer::traceLoad(simt::AccessOpInterface load, ArrayRef<Term> address) {
  const Value result = load->getResult(0), buffer = load.getBuffer();
  const simt::Memory memory = load.getBuffer().getType().getMemory();
  if (load.getBuffer().getType().isReadOnly())
    return traceConstantLoad(cast<simt::LoadOp>(*load), address);
  // The thread itself has put it there, so no witness may choose it.
  if (memory == simt::Memory::local)
    return makeUnknown(result, Role::Opaque, Level::Thread);
  // The host or another kernel may change what is polled, between any two reads.
  const bool isPolled = memory != simt::Memory::shared && simt::hasMark<simt::UncachedMark>(load);
  auto escapes = [](Value alias) { return llvm::any_of(alias.getUsers(), escapesProof); };
  if (isPolled || !isSteady(buffer) || llvm::any_of(getAliases(buffer), escapes))
    return makeUnknown(result, Role::Derived, Level::Thread);
  trace.steadyBuffers.insert(buffer);
  SmallVector<Term> operands(address);
  // In global memory the same holds of two blocks.
  if (memory == simt::Memory::shared)
    llvm::append_range(operands, launch.getIds(Level::Block));
  llvm::append_range(operands, getWritingCounters(buffer, isWrite));
  auto [contents, isNew] = versions[buffer].try_emplace(result.getType());
  if (isNew)
    contents->second = {terms.declare({Role::Derived, getName(buffer), getTypeRange(result),
                                       Level::Launch, buffer.getDefiningOp()}),
                        integers.isSigned(result)};
  Term value = convert(asValue(terms.apply(contents->second.first, operands), result.getType()),
                       result.getType(), contents->second.second, integers.isSigned(result));

  for (Broadcast &broadcast : broadcasts) {
    if (isProbing || !broadcast.precedesBarrier || broadcast.store.getBuffer() != buffer ||
        broadcast.store.getValue().getType() != result.getType() ||
        ArrayRef<Term>(broadcast.address) != address)
      continue;
    // The writer is the thread that the guards name, or else the first.
    const Term guards = terms.all(getConditions(broadcast.guards));
    Term exists = nullptr;
    const Substitution writer = launch.findElected(guards, exists);
    const Term stored =
        convert(terms.substitute(broadcast.value, writer), result.getType(),
                integers.isSigned(broadcast.store.getValue()), integers.isSigned(result));
    value = terms.choice(terms.all({exists, terms.substitute(guards, writer)}), stored, value);
  }
  return value;
}

void Tracer::noteWrite(simt::AccessOpInterface access, ArrayRef<Term> address) {
  auto store = dyn_cast<simt::StoreOp>(*access);
  const bool isRun = simt::getStoredBytes(access.getAccessedType()) >
                     access.getBuffer().getType().getElementBytes();
  llvm::erase_if(broadcasts, [&](Broadcast &broadcast) {
    auto differs = [](auto pair) {
      return std::get<0>(pair)->isConstant() && std::get<0>(pair) != std::get<1>(pair);
    };
    return broadcast.store.getBuffer() == access.getBuffer() &&
           (isRun || llvm::none_of(llvm::zip(address.drop_back(), broadcast.address), differs));
  });
  for (const Value alias : getAliases(access.getBuffer()))
    versions.erase(alias);
  if (startsEpoch(access))
    ++epochs[access.getBuffer()];
  if (!store)
    return;
  if (store.getBuffer().getType().getMemory() == simt::Memory::shared &&
      !simt::hasMark<simt::DeferredMark>(store) && relevant.contains(store.getValue()) && !isRun &&
      llvm::all_of(address, [](Term term) { return term->isConstant(); }))
    broadcasts.push_back(
        {store, SmallVector<Term, 3>(address), read(store.getValue()), state.path.guards});
}

void Tracer::crossLoopBoundary(Operation *loop) {
  loop->walk([&](simt::AccessOpInterface access) {
    if (startsEpoch(access))
      ++epochs[access.getBuffer()];
    if (!isWrite(access))
      return;
    for (const Value alias : getAliases(access.getBuffer()))
      versions.erase(alias);
    llvm::erase_if(broadcasts,
                   [&](Broadcast &each) { return each.store.getBuffer() == access.getBuffer(); });
  });
}

void Tracer::traceAccess(simt::AccessOpInterface op) {
  Access access{op, {}, nullptr, false, state.path, counters, state.phases};
  access.position = tracedOps;
  access.progress = progress;
  access.isSettled = isSettled(op);
  access.startsEpoch = startsEpoch(op);
  for (const Value index : op.getIndices())
    access.address.push_back(read(index, true));
  access.address.push_back(read(op.getOffset(), true));
  if (isa<simt::AtomicStoreOp, simt::AtomicUpdateOp>(op) && relevant.contains(op->getOperand(0))) {
    access.operand =
        read(op->getOperand(0),
             integers.isSigned(op->getNumResults() > 0 ? op->getResult(0) : op->getOperand(0)));
    // The sign of an amount that comes from data is checked along with the overflow.
    const Term amount = read(op->getOperand(0));
    const bool isLoaded =
        isAtomicAddition(op) &&
        (amount->kind == Kind::Symbol || amount->kind == Kind::Wrapping ||
         (amount->kind == Kind::Sum && amount->has(HasData) && amount->operands.size() > 1));
    access.isSigned = op->getNumResults() > 0 && integers.isSigned(op->getResult(0));
    access.operandIsNatural = isLoaded || terms.isNatural(read(op->getOperand(0), true));
  }
  if (const Value stored = getStoredValue(op);
      stored && stored.getType().isInteger() && relevant.contains(stored) && get(stored))
    access.stored = asNumber(read(stored));
  if (simt::hasMark<simt::ComparedMark>(op))
    access.operand = asNumber(read(op->getOperand(0), true));

  const simt::BufferType type = op.getBuffer().getType();
  const bool isShared = !type.isReadOnly() && type.getMemory() != simt::Memory::local;
  if (isShared)
    trace.accesses.push_back(access);
  if (isShared && isWrite(op))
    noteWrite(op, access.address);
  if (op->getNumResults() == 0 || !relevant.contains(op->getResult(0)))
    return;
  const Value result = op->getResult(0);
  if (isa<simt::LoadOp>(op) || access.isSettled)
    define(result, traceLoad(op, access.address));
  else
    define(result, isShared ? traceAtomic(op) : makeUnknown(result, Role::Opaque, Level::Thread));
}

} // namespace kernelc::prover
