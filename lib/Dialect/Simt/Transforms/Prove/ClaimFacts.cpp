// The run-time tests of the facts about data that a proof has used.
#include "ClaimWriter.h"
#include "TermEmitter.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"

using namespace mlir;
using namespace kernelc::prover;
using Predicate = arith::CmpIPredicate;

namespace kernelc::simt {

/// Agrees only for one cell between the same plain stores.
Value ClaimWriter::hashCell(AccessOpInterface atomic) {
  const bool isShared = atomic.getBuffer().getType().getMemory() == Memory::shared;
  SmallVector<Value> cell = getGroupIds(isShared ? Level::Block : Level::Launch);
  llvm::append_range(cell, atomic.getIndices());
  cell.push_back(atomic.getOffset());
  cell.append(getIterations([&](Operation *loop) {
    return llvm::any_of(atomic.getBuffer().getUsers(), [&](Operation *user) {
      return (isa<StoreOp>(user) || (isa<AtomicStoreOp>(user) && proof.settled.contains(user))) &&
             loop->isAncestor(user);
    });
  }));
  return hash(cell);
}

SmallVector<Value> ClaimWriter::getRun() {
  SmallVector<Value> run = getGroupIds(Level::Thread);
  run.append(getIterations([](Operation *) { return true; }));
  return run;
}

/// The first and the last number of a range each belong to one run of the addition.
void ClaimWriter::claimDistinctTickets(AtomicUpdateOp draw) {
  moveAfter(draw);
  auto constant = [&](int64_t value) {
    return arith::ConstantIntOp::create(builder, draw.getType(), value);
  };
  const Value isDrawn = arith::CmpIOp::create(builder, Predicate::ne, draw.getValue(), constant(0));
  builder.setInsertionPoint(scf::IfOp::create(builder, isDrawn).thenYield());
  const Value cell = hashCell(draw);
  const Value last = arith::AddIOp::create(
      builder, draw, arith::SubIOp::create(builder, draw.getValue(), constant(1)));
  for (const Value ticket : {Value(draw), last})
    claimFunction(functionClaims, "a counter gave out a number twice, which the prover ruled out",
                  {cell, ticket}, getRun());
  ++functionClaims;
}

/// What a store or an update leaves in a cell in which it has found `old`. Null if that is not
/// known.
static Value createNewValue(ImplicitLocOpBuilder &builder, Operation *write, Value old) {
  if (auto exchange = dyn_cast<AtomicCasOp>(write))
    return arith::SelectOp::create(
        builder, arith::CmpIOp::create(builder, Predicate::eq, old, exchange.getExpected()),
        exchange.getValue(), old);
  auto update = dyn_cast<AtomicUpdateOp>(write);
  const Value operand = write->getOperand(0);
  switch (update ? update.getKind() : LLVM::AtomicBinOp::xchg) {
  case LLVM::AtomicBinOp::xchg:
    return operand;
  case LLVM::AtomicBinOp::_or:
    return arith::OrIOp::create(builder, old, operand);
  case LLVM::AtomicBinOp::min:
    return arith::MinSIOp::create(builder, old, operand);
  case LLVM::AtomicBinOp::max:
    return arith::MaxSIOp::create(builder, old, operand);
  case LLVM::AtomicBinOp::umin:
    return arith::MinUIOp::create(builder, old, operand);
  case LLVM::AtomicBinOp::umax:
    return arith::MaxUIOp::create(builder, old, operand);
  default:
    return nullptr;
  }
}

/// One run of `update` replaces a value, until a write that the prover knows of puts it back.
void ClaimWriter::claimOneWinner(AccessOpInterface update) {
  SmallVector<AccessOpInterface> writes;
  for (Operation *user : update.getBuffer().getUsers())
    if (auto write = dyn_cast<AccessOpInterface>(user);
        write && !isa<LoadOp, AtomicLoadOp>(user) && !write.getAccessedType().isIntOrFloat())
      return;
    else if (write && !isa<LoadOp, AtomicLoadOp>(user))
      writes.push_back(write);
  auto hashPlace = [&](AccessOpInterface access) {
    SmallVector<Value> place =
        getGroupIds(access.getBuffer().getType().isSlice() ? Level::Launch : Level::Block);
    llvm::append_range(place, access.getIndices());
    place.push_back(access.getOffset());
    return hash(place);
  };
  for (AccessOpInterface write : writes) {
    builder.setInsertionPointAfter(write);
    builder.setLoc(write.getLoc());
    const Value old = write->getNumResults() > 0 ? write->getResult(0) : nullptr;
    const Value left = write.getAccessedType() == update.getAccessedType()
                           ? createNewValue(builder, write, old)
                           : nullptr;
    if (!left)
      return;
    if (old)
      builder.setInsertionPoint(
          scf::IfOp::create(builder, arith::CmpIOp::create(builder, Predicate::ne, old, left))
              .thenYield());
    ForgetClaimOp::create(builder, functionClaims, hash({hashPlace(write), left}));
  }
  const Value old = update->getResult(0);
  moveAfter(old);
  const Value changes =
      arith::CmpIOp::create(builder, Predicate::ne, old, createNewValue(builder, update, old));
  builder.setInsertionPoint(scf::IfOp::create(builder, changes).thenYield());
  claimFunction(functionClaims++, "two updates replaced one value, which the prover ruled out",
                {hashPlace(update), old}, getRun());
}

/// The sum before a thread is 0 or that after its neighbour, and a total is the last of those.
void ClaimWriter::claimSums(PrefixSumOp op) {
  moveAfter(op);
  auto word = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, value, 32);
  };
  const Value rank = getRank(),
              size = word(op.getLanes() != 0 ? op.getLanes() : kc::abi::max_block_threads);
  const Value position = arith::RemUIOp::create(builder, rank, size);
  SmallVector<Value> key = getGroupIds(Level::Block);
  key.push_back(arith::DivUIOp::create(builder, rank, size));
  key.append(getIterations([](Operation *) { return true; }));
  const Value group = hash(key);
  constexpr StringLiteral what =
      "a scan does not step by each thread's value, as the prover took it to";
  const auto [before, after] = getSumsAround(builder, op);
  claimFunction(functionClaims, what, {group, word(0)},
                {arith::ConstantIntOp::create(builder, op.getType(), 0)});
  claimFunction(functionClaims, what, {group, position}, before);
  claimFunction(functionClaims++, what, {group, arith::AddIOp::create(builder, position, word(1))},
                after);
}

void ClaimWriter::claimLaneCount(const LaneCount &count) {
  const Value result = count.op->getResult(0);
  moveAfter(result);
  TermEmitter emitter(builder);
  auto getBelow = [&](Term end) -> Value {
    return arith::SubIOp::create(
        builder, arith::ShLIOp::create(builder, number(1), emitter.resize(emitter.emit(end), 64)),
        number(1));
  };
  const Value run = arith::SubIOp::create(builder, getBelow(count.high), getBelow(count.low));
  const Value bits = arith::AndIOp::create(builder, count.lanes, emitter.resize(run, 32));
  const Value expected = LLVM::CtPopOp::create(builder, bits),
              actual = LLVM::CtPopOp::create(builder, count.op->getOperand(0));
  claim(arith::CmpIOp::create(builder, Predicate::eq, expected, actual),
        "a mask has other lanes than the prover took it to have");
}

void ClaimWriter::claimChecked(LoadOp load, bool isDistinct) {
  moveAfter(load);
  const Value index = load.getIndices().front();
  if (isDistinct)
    return claimFunction(functionClaims++, "distinct indices repeat a value", {load}, index);
  const Value previous =
      arith::SubIOp::create(builder, arith::MaxSIOp::create(builder, index, number(1)), number(1));
  const Value before = LoadOp::create(builder, load.getType(), load.getBuffer(), previous,
                                      load.getOffset(), load.getAlignment());
  const bool isSigned =
      load.getBuffer().getDefiningOp<SliceOp>().getGuarantee() == Guarantee::rising_signed;
  claim(arith::CmpIOp::create(builder, isSigned ? Predicate::sle : Predicate::ule, before, load),
        "checked offsets fall");
}

void ClaimWriter::claimFacts() {
  for (const auto &[kind, op] : proof.facts) {
    if (kind == Fact::Kind::DistinctTickets)
      claimDistinctTickets(cast<AtomicUpdateOp>(op));
    else if (kind == Fact::Kind::OneWinner)
      claimOneWinner(cast<AccessOpInterface>(op));
    else if (kind == Fact::Kind::RisingOffsets || kind == Fact::Kind::DistinctIndices)
      claimChecked(cast<LoadOp>(op), kind == Fact::Kind::DistinctIndices);
  }
  SmallVector<PrefixSumOp> scans;
  kernel.walk([&](PrefixSumOp op) {
    if (op.getPrefix() != Prefix::total)
      scans.push_back(op);
  });
  for (const PrefixSumOp scan : scans)
    claimSums(scan);
  // An unrolled loop may count other lanes each time.
  for (const LaneCount &count : proof.laneCounts)
    if (llvm::all_of(proof.laneCounts, [&](const LaneCount &other) {
          return other.op != count.op ||
                 (&other >= &count && other.low == count.low && other.high == count.high);
        }))
      claimLaneCount(count);
}

} // namespace kernelc::simt
