#include "Stream.h"

#include "../Schedule/Costs.h"
#include "Sums.h"

#include "kc/persistence.h"
#include "kernelc/Dialect/Simt/IR/Hopper.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

/// The ops that compute `value`, in their order, if it is the same for all pieces.
static FailureOr<SmallVector<Operation *>> findCommonOps(Value value) {
  DependenceClosure needs;
  needs.add(value);
  auto ops = llvm::filter_to_vector(
      needs.getOps(), [](Operation *op) { return !isa<simt::BufferOpInterface>(op); });
  if (!llvm::all_of(ops, [](Operation *op) {
        return isa<simt::KernelOp>(op->getParentOp()) && op->getNumRegions() == 0 &&
               !isa<TileDialect>(op->getDialect()) && !isa<simt::BlockIdOp, simt::GridDimOp>(op) &&
               (canSpeculate(op) || readsFixedParam(op));
      }))
    return failure();
  llvm::sort(ops, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ops;
}

StringRef prepareStreaming(simt::KernelOp form) {
  StringRef obstacle;
  SummingLoop sums = SummingLoop::find(form, obstacle);
  if (!sums)
    return obstacle;
  scf::ForOp loop = sums.get();
  if (loop->getParentOp() != form)
    return "its output is ragged, or it returns before its loop; name a number of blocks";
  if (llvm::none_of(form.getOps<simt::SliceOp>(), spansGrid))
    return "it has no partitioned output; name a number of blocks";
  if (failed(findCommonOps(loop.getLowerBound())) || failed(findCommonOps(loop.getUpperBound())))
    return "its loop's length depends on more than extents and parameters; name a number of blocks";

  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  const Value count = countIterations(builder, sums.get());
  auto share = ShareOp::create(builder, count);
  sums.restrict(builder, count, share.getFirst(), share.getEnd(),
                arith::CmpIOp::create(builder, Predicate::eq, share.getFirst(),
                                      arith::ConstantIntOp::create(builder, 0, 64)));
  const Value finishes = arith::CmpIOp::create(builder, Predicate::eq, share.getEnd(), count);
  builder.setInsertionPointAfter(loop);
  sums.finishAfter({JoinSharesOp::create(builder, loop.getResultTypes(), loop.getResults(),
                                         finishes, share.getEarlier(), share.getPitch())},
                   finishes);
  addNote(form, "the last wave's loops are dealt out to all blocks");
  return "";
}

namespace {

/// An i32 that the builder's arithmetic applies to.
struct Number {
  ImplicitLocOpBuilder *builder;
  Value value;

  Number of(int64_t constant) const {
    return {builder, arith::ConstantIntOp::create(*builder, constant, 32)};
  }
  template <typename Op> Number with(Number other) const {
    return {builder, builder->createOrFold<Op>(value, other.value)};
  }
  Number operator+(Number other) const { return with<arith::AddIOp>(other); }
  Number operator-(Number other) const { return with<arith::SubIOp>(other); }
  Number operator*(Number other) const { return with<arith::MulIOp>(other); }
  Number operator/(Number other) const { return with<arith::DivUIOp>(other); }
  Number atMost(Number other) const { return with<arith::MinSIOp>(other); }
  Number atLeast(Number other) const { return with<arith::MaxSIOp>(other); }
  Value operator<(Number other) const {
    return arith::CmpIOp::create(*builder, Predicate::slt, value, other.value);
  }
  friend Number choose(Value condition, Number a, Number b) {
    return {a.builder, arith::SelectOp::create(*a.builder, condition, a.value, b.value)};
  }
  friend Number like(Number model, int64_t constant) { return model.of(constant); }
  Value widen() const { return widenIndex(*builder, value, Element::u32); }
};

} // namespace

static kc::detail::stream_k::Costs estimateCosts(simt::KernelOp form) {
  double computing = 0;
  int64_t bytes = 0, sumBytes = 0;
  form.walk([&](Operation *op) {
    if (auto join = dyn_cast<JoinSharesOp>(op))
      for (const Value sum : join.getSums())
        sumBytes += countRegisters(sum) * 4 * form.getBlockThreads().value_or(0);
    if (auto fetch = dyn_cast<FetchOp>(op); fetch && getLoopDepth(op) > 0)
      bytes += fetch.getTile().getBytes();
    if (isa<MmaOp>(op) && getLoopDepth(op) > 0)
      computing += estimateCost(op).tensorCores + estimateCost(op).issue;
  });
  const int64_t warpgroups =
      llvm::divideCeilSigned(form.getBlockThreads().value_or(1), simt::warpgroupThreads);
  return {std::llround(computing) * warpgroups, bytes, sumBytes};
}

/// The blocks take whole waves of pieces as usual, and then their part of the deal. That lies in at
/// most two pieces, of which a block does the later first. So it sends before it waits, and waits
/// only for blocks before it.
Value openStreamingLoop(ImplicitLocOpBuilder &builder, ShareOp share, Value total) {
  IRMapping copies;
  for (Operation *op : findCommonOps(share.getCount()).value_or(SmallVector<Operation *>()))
    builder.clone(*op, copies);
  const Value count = copies.lookupOrDefault(share.getCount());
  auto narrow = [&](Value wide) {
    return Number{&builder, arith::TruncIOp::create(builder, builder.getI32Type(), wide)};
  };
  const Number block = narrow(simt::BlockIdOp::create(builder, simt::Axis::x));
  const Number zero = block.of(0), one = block.of(1);
  const Number blocks = narrow(simt::GridDimOp::create(builder, simt::Axis::x));
  const Number waves = Number{&builder, total} / blocks;
  const Number rest = Number{&builder, total} - waves * blocks;
  // A longer loop, whose products would overflow, counts as one iteration and stays whole.
  constexpr int64_t longest = 1 << 19;
  const Value isShort = arith::CmpIOp::create(builder, Predicate::ult, count,
                                              arith::ConstantIntOp::create(builder, longest, 64));
  const auto [team, length, quota] = kc::detail::stream_k::deal(
      estimateCosts(share->getParentOfType<simt::KernelOp>()), rest.atLeast(one),
      choose(isShort, narrow(count).atLeast(one), one), blocks);

  // The pieces of this block's place in its team are `member`, `member + team`, and so on.
  const Number worker = block / team, member = block - worker * team;
  const Number pieces = rest / team + choose(member < rest - rest / team * team, one, zero);
  const Number from = worker * quota, to = (from + quota).atMost(pieces * length);
  const Number lastPiece = (to - one).atLeast(zero) / length;
  const Number turns =
      waves + choose(from < to, choose(from < lastPiece * length, block.of(2), one), zero);

  auto loop = scf::ForOp::create(builder, zero.value, turns.value, one.value);
  builder.setInsertionPointToStart(loop.getBody());
  const Number turn{&builder, loop.getInductionVar()};
  const Value isWhole = turn < waves;
  const Number piece = lastPiece - (turn - waves), start = piece * length;
  const Number first = choose(isWhole, zero, (from - start).atLeast(zero));
  const Value endsEarly = choose(isWhole, length, to - start) < length;
  share.replaceAllUsesWith(ValueRange{
      first.widen(), arith::SelectOp::create(builder, endsEarly, (to - start).widen(), count),
      ((first + quota - one) / quota).value, team.value});
  share.erase();
  return choose(isWhole, turn * blocks + block, waves * blocks + piece * team + member).value;
}

} // namespace kernelc::tile
