#include "Stream.h"

#include "../Schedule/Costs.h"
#include "Sums.h"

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
                                         finishes, share.getEarlier())},
                   finishes);
  addNote(form, "the last wave's loops are dealt out to all blocks");
  return "";
}

namespace {

/// In cycles of a multiprocessor.
struct StreamCosts {
  explicit StreamCosts(simt::KernelOp form);

  int64_t iteration;
  /// Of handing sums over: once, and for each block that a piece's last one receives from.
  int64_t send, receive;
};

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
  Number over(Number divisor) const { return (*this + divisor - of(1)) / divisor; }
  Number atMost(Number other) const { return with<arith::MinSIOp>(other); }
  Number atLeast(Number other) const { return with<arith::MaxSIOp>(other); }
  Value operator<(Number other) const {
    return arith::CmpIOp::create(*builder, Predicate::slt, value, other.value);
  }
  Number where(Value condition, Number otherwise) const {
    return {builder, arith::SelectOp::create(*builder, condition, value, otherwise.value)};
  }
  Value widen() const { return widenIndex(*builder, value, Element::u32); }
};

} // namespace

StreamCosts::StreamCosts(simt::KernelOp form) {
  // What a multiprocessor moves in a cycle, and how long a flag takes to be written or seen.
  constexpr int64_t fetchedBytes = 48, handedBytes = 48, latency = 1000;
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
  iteration =
      std::max({std::llround(computing) * warpgroups + 0LL, bytes / fetchedBytes + 0LL, 1LL});
  send = 2 * latency + sumBytes / handedBytes;
  receive = latency + sumBytes / handedBytes;
}

/// How many of its `length` iterations a block takes of the `rest` pieces, if they are dealt out
/// evenly. That is `length` if sharing them would not pay.
static Number chooseQuota(const StreamCosts &costs, Number length, Number rest, Number workers) {
  // With n blocks to a piece, one more saves length / (n (n + 1)) iterations, and costs a receipt.
  constexpr int64_t mostSharers = 8;
  Number sharers = length.of(1);
  for (const int64_t n : llvm::seq<int64_t>(1, mostSharers))
    sharers = length.of(n + 1).where(
        length.of(n * (n + 1) * costs.receive / costs.iteration) < length, sharers);
  const Number quota =
      (rest * length).over(workers).atLeast(length.over(sharers)).atLeast(length.of(1));
  // In sixteenths of an iteration.
  auto cost = [&](int64_t cycles) { return length.of(16 * cycles / costs.iteration); };
  const Number overhead = cost(costs.send) + cost(costs.receive) * (length / quota);
  return quota.where(overhead < (length - quota) * length.of(16), length.atLeast(length.of(1)));
}

/// Shortens `length` to a multiple of a new `quota`, unless too many workers would then idle. All
/// pieces are then cut at the same places, so their blocks fetch the same tiles at the same time,
/// which the caches need. A piece's last block takes what is cut off, while the others send.
static void alignShares(const StreamCosts &costs, Number &length, Number &quota, Number rest,
                        Number workers) {
  const Number one = length.of(1);
  const Number sharers = (workers / rest.atLeast(one)).atMost(length.over(quota)).atLeast(one);
  const Number aligned =
      ((length - length.of(costs.send / costs.iteration)) / sharers).atLeast(one);
  // The longest share may grow by a quarter.
  const Value pays = arith::AndIOp::create(
      *length.builder, one < sharers, length.over(sharers) * length.of(4) < quota * length.of(5));
  length = (aligned * sharers).where(pays, length);
  quota = aligned.where(pays, quota);
}

/// The workers are the blocks, or the pairs of them that multicast. They take whole waves of pieces
/// as usual. The rest's iterations are numbered through, and each worker takes `quota` of those.
/// These lie in at most two pieces, of which it does the later first. So it sends before it waits,
/// and waits only for workers before it.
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
  // A cluster has one block or two.
  const Number shift = Number{&builder, simt::ClusterSizeOp::create(builder)} - one;
  auto perCluster = [&](Number blocks) { return blocks.with<arith::ShRUIOp>(shift); };
  const Number worker = perCluster(block), pieces = perCluster({&builder, total}),
               workers = perCluster(narrow(simt::GridDimOp::create(builder, simt::Axis::x)));

  // A longer loop, whose products would overflow below, counts as one iteration and stays whole.
  constexpr int64_t longest = 1 << 19;
  Number length = narrow(count).atLeast(one).where(
      arith::CmpIOp::create(builder, Predicate::ult, count,
                            arith::ConstantIntOp::create(builder, longest, 64)),
      one);
  const Number waves = pieces / workers, rest = pieces - waves * workers;
  const StreamCosts costs(share->getParentOfType<simt::KernelOp>());
  Number quota = chooseQuota(costs, length, rest, workers);
  alignShares(costs, length, quota, rest, workers);
  const Number from = worker * quota, to = (from + quota).atMost(rest * length);
  const Number lastPiece = (to - one).atLeast(zero) / length;
  const Number turns =
      waves + (block.of(2).where(from < lastPiece * length, one)).where(from < to, zero);

  auto loop = scf::ForOp::create(builder, zero.value, turns.value, one.value);
  builder.setInsertionPointToStart(loop.getBody());
  const Number turn{&builder, loop.getInductionVar()};
  const Value isWhole = turn < waves;
  const Number piece = lastPiece - (turn - waves), start = piece * length;
  const Number first = zero.where(isWhole, (from - start).atLeast(zero));
  const Value endsEarly = length.where(isWhole, to - start) < length;
  share.replaceAllUsesWith(ValueRange{
      first.widen(), arith::SelectOp::create(builder, endsEarly, (to - start).widen(), count),
      first.over(quota).value});
  share.erase();
  const Number number = (turn * workers + worker).where(isWhole, waves * workers + piece);
  return (number.with<arith::ShLIOp>(shift) + block.with<arith::AndIOp>(shift)).value;
}

} // namespace kernelc::tile
