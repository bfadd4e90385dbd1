// Barriers, shuffles, votes, matches and reductions.
#include "GPULowering.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Dialect/Simt/IR/Target.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace kernelc {

static int64_t getRunMask(Operation *collective) {
  return (int64_t{1} << simt::getLanes(collective)) - 1;
}

Value GPULowering::getLane() { return NVVM::LaneIdOp::create(builder, loc, builder.getI32Type()); }

Value GPULowering::getFirstLane(Operation *collective) {
  return arith::AndIOp::create(builder, loc, getLane(), constant(-simt::getLanes(collective), 32));
}

Value GPULowering::getLanes(simt::CollectiveOpInterface collective) {
  if (collective.getMask())
    return collective.getMask();
  if (!simt::hasMark<simt::LanesMark>(collective) || simt::hasMark<simt::TogetherMark>(collective))
    return constant(-1, 32);
  return arith::ShLIOp::create(builder, loc, constant(getRunMask(collective), 32),
                               getFirstLane(collective));
}

Value GPULowering::keepOwnRun(Operation *collective, Value bits) {
  if (!simt::hasMark<simt::LanesMark>(collective))
    return bits;
  return arith::AndIOp::create(builder, loc,
                               arith::ShRUIOp::create(builder, loc, bits, getFirstLane(collective)),
                               constant(getRunMask(collective), 32));
}

/// For a cooperative launch, the driver passes the address of a counter in two environment
/// registers. The blocks' additions come to 2^31, so its top bit flips when the last of them
/// arrives.
void GPULowering::createGridBarrier() {
  NVVM::Barrier0Op::create(builder, loc);
  createAssembly(nullptr, R"({
	.reg .pred %skips;
	.reg .b32 %x, %y, %z, %step, %before;
	.reg .b64 %counter;
	mov.u32 %x, %tid.x;
	mov.u32 %y, %tid.y;
	mov.u32 %z, %tid.z;
	lop3.b32 %x, %x, %y, %z, 0xfe;
	setp.ne.u32 %skips, %x, 0;
	@%skips bra passed;
	mov.u32 %x, %envreg2;
	mov.u32 %y, %envreg1;
	mov.b64 %counter, {%x, %y};
	mov.u32 %x, %nctaid.x;
	mov.u32 %y, %nctaid.y;
	mov.u32 %z, %nctaid.z;
	mul.lo.u32 %x, %x, %y;
	mul.lo.u32 %x, %x, %z;
	sub.u32 %step, 0x80000001, %x;
	mov.u32 %x, %ctaid.x;
	mov.u32 %y, %ctaid.y;
	mov.u32 %z, %ctaid.z;
	lop3.b32 %x, %x, %y, %z, 0xfe;
	setp.ne.u32 %skips, %x, 0;
	@%skips mov.u32 %step, 1;
	atom.release.gpu.global.add.u32 %before, [%counter+4], %step;
poll:
	ld.acquire.gpu.global.u32 %x, [%counter+4];
	xor.b32 %x, %x, %before;
	setp.ge.s32 %skips, %x, 0;
	@%skips bra poll;
passed:
	})",
                 "~{memory}", {});
  NVVM::Barrier0Op::create(builder, loc);
}

LogicalResult GPULowering::lowerBarrier(simt::BarrierOp barrier) {
  switch (barrier.getScope()) {
  case simt::CollectiveScope::warp:
    builder.replaceOpWithNewOp<NVVM::SyncWarpOp>(barrier, getLanes(barrier));
    return success();
  case simt::CollectiveScope::block:
    builder.replaceOpWithNewOp<NVVM::Barrier0Op>(barrier);
    return success();
  case simt::CollectiveScope::cluster:
    replaceWithAssembly(
        barrier,
        barrier.getRelaxed()
            ? "fence.mbarrier_init.release.cluster;\n\tbarrier.cluster.arrive.relaxed.aligned;"
              "\n\tbarrier.cluster.wait.aligned;"
            : "barrier.cluster.arrive.aligned;\n\tbarrier.cluster.wait.aligned;",
        {});
    return success();
  case simt::CollectiveScope::grid:
    createGridBarrier();
    builder.eraseOp(barrier);
    return success();
  default:
    return failure();
  }
}

void GPULowering::lowerShuffle(simt::ShuffleOp shuffle) {
  constexpr NVVM::ShflKind kinds[] = {NVVM::ShflKind::idx, NVVM::ShflKind::up, NVVM::ShflKind::down,
                                      NVVM::ShflKind::bfly};
  const int lastSource = shuffle.getMode() == simt::ShuffleMode::up ? 0 : kc::abi::warp_size - 1;
  const int runBits = (kc::abi::warp_size - simt::getLanes(shuffle)) << 8;
  builder.replaceOpWithNewOp<NVVM::ShflOp>(
      shuffle, shuffle.getType(), getLanes(shuffle), shuffle.getValue(), shuffle.getDistance(),
      constant(runBits | lastSource, 32), kinds[static_cast<unsigned>(shuffle.getMode())],
      UnitAttr());
}

/// `match.any` takes longer the more keys differ, so a few bits are matched by a vote on each.
Value GPULowering::lowerMatch(simt::MatchOp match) {
  constexpr unsigned maxVotes = 10;
  const Value lanes = getLanes(match);
  Value key = match.getKey();
  if (match.getBits() <= 32)
    key = arith::TruncIOp::create(builder, loc, builder.getI32Type(), key);
  if (match.getBits() > maxVotes)
    return NVVM::MatchSyncOp::create(builder, loc, match.getType(), lanes, key,
                                     NVVM::MatchSyncKind::any);
  // ptxas keeps this form short, but would not join two votes in one instruction by itself.
  std::string text = "{\n\t.reg .pred %set;\n\t.reg .b32 %votes<2>;\n\tmov.b32 $0, -1;";
  for (const unsigned bit : llvm::seq(match.getBits())) {
    text += llvm::formatv(
        "\n\tand.b32 %votes{1}, $1, {0};\n\tsetp.ne.u32 %set, %votes{1}, 0;"
        "\n\tvote.sync.ballot.b32 %votes{1}, %set, $2;\n\t@!%set not.b32 %votes{1}, %votes{1};",
        1U << bit, bit % 2);
    if (bit % 2 == 1)
      text += "\n\tlop3.b32 $0, $0, %votes0, %votes1, 0x80;";
  }
  if (match.getBits() % 2 == 1)
    text += "\n\tand.b32 $0, $0, %votes0;";
  return createAssembly(match.getType(), text + "\n\t}", "=&r,r,r", {key, lanes});
}

Value GPULowering::lowerReduction(simt::ReduceOp reduce) {
  // Both are in the order of simt::Reduction.
  constexpr StringLiteral instructions[] = {"add", "min", "umin", "max", "umax"};
  constexpr StringLiteral steps[] = {
      arith::AddIOp::getOperationName(), arith::MinSIOp::getOperationName(),
      arith::MinUIOp::getOperationName(), arith::MaxSIOp::getOperationName(),
      arith::MaxUIOp::getOperationName()};
  const auto kind = static_cast<size_t>(reduce.getKind());
  const Value lanes = getLanes(reduce);
  Value value = reduce.getValue();
  if (simt::getTarget(module).has(simt::Capability::reductions))
    return LLVM::CallIntrinsicOp::create(
               builder, loc, value.getType(),
               builder.getStringAttr("llvm.nvvm.redux.sync." + instructions[kind]),
               ValueRange{value, lanes})
        .getResult(0);
  for (int bit = 1; bit < kc::abi::warp_size; bit *= 2) {
    const Value other = NVVM::ShflOp::create(
        builder, loc, value.getType(), lanes, value, constant(bit, 32),
        constant(kc::abi::warp_size - 1, 32), NVVM::ShflKind::bfly, UnitAttr());
    value =
        builder.create(loc, builder.getStringAttr(steps[kind]), {value, other}, value.getType())
            ->getResult(0);
  }
  return value;
}

LogicalResult GPULowering::lowerCollective(Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](simt::BarrierOp barrier) { known = succeeded(lowerBarrier(barrier)); })
      .Case([&](simt::BarrierCountOp barrier) {
        builder.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(
            op, barrier.getType(),
            builder.getStringAttr("llvm.nvvm.barrier.cta.red.popc.aligned.all"),
            ValueRange{constant(0, 32), barrier.getPredicate()});
      })
      .Case([&](simt::ShuffleOp shuffle) { lowerShuffle(shuffle); })
      .Case([&](simt::BallotOp ballot) {
        const Value votes =
            NVVM::VoteSyncOp::create(builder, loc, ballot.getType(), getLanes(ballot),
                                     ballot.getPredicate(), NVVM::VoteSyncKind::ballot);
        builder.replaceOp(op, keepOwnRun(op, votes));
      })
      .Case([&](simt::MatchOp match) { builder.replaceOp(op, keepOwnRun(op, lowerMatch(match))); })
      .Case([&](simt::ReduceOp reduce) { builder.replaceOp(op, lowerReduction(reduce)); })
      .Default([&](Operation *) { known = succeeded(lowerMatrixOp(op)); });
  return success(known);
}

} // namespace kernelc
