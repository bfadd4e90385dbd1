#include "Cluster.h"

#include "Sums.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Target.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_FORMCLUSTERSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

Value formCluster(simt::KernelOp kernel, int32_t blocks) {
  kernel.setCluster(ArrayRef<int32_t>{blocks, 1, 1});
  auto builder = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.getBody().front());
  const Value size = arith::ConstantIntOp::create(builder, blocks, 64);
  SmallVector<Operation *> ids;
  kernel.walk([&](Operation *op) {
    auto block = dyn_cast<simt::BlockIdOp>(op);
    auto grid = dyn_cast<simt::GridDimOp>(op);
    if ((block && block.getAxis() == simt::Axis::x) || (grid && grid.getAxis() == simt::Axis::x))
      ids.push_back(op);
  });
  const Value rank =
      arith::RemUIOp::create(builder, simt::BlockIdOp::create(builder, simt::Axis::x), size);
  for (Operation *id : ids) {
    builder.setInsertionPointAfter(id);
    auto ofRuns = arith::DivUIOp::create(builder, id->getResult(0), size);
    id->getResult(0).replaceAllUsesExcept(ofRuns, ofRuns);
  }
  return rank;
}

static Operation *createTotal(ImplicitLocOpBuilder &builder, Value partial) {
  auto join = JoinBlocksOp::create(builder, partial.getType(), partial, /*for_first=*/true);
  const Type scalar = getTileType(partial).getScalarType();
  const OpBuilder::InsertionGuard guard(builder);
  Block *body = builder.createBlock(&join.getRegion(), {}, {scalar, scalar},
                                    {builder.getLoc(), builder.getLoc()});
  const Value a = body->getArgument(0), b = body->getArgument(1);
  YieldOp::create(builder, scalar.isInteger() ? Value(arith::AddIOp::create(builder, a, b))
                                              : Value(arith::AddFOp::create(builder, a, b)));
  return join;
}

/// The sums pass through shared memory, beside the operands of the loop's products.
static int64_t countSharedBytes(scf::ForOp loop) {
  int64_t bytes = 0;
  for (const Value sum : loop.getResults())
    bytes += getTileType(sum).getBytes();
  int64_t operands = 0;
  loop.walk([&](MmaOp mma) {
    operands =
        std::max(operands, getTileType(mma.getA()).getBytes() + getTileType(mma.getB()).getBytes());
  });
  return bytes + operands;
}

static void splitLoop(simt::KernelOp kernel, int32_t blocks) {
  StringRef obstacle;
  SummingLoop sums = SummingLoop::find(kernel, obstacle);
  if (!sums)
    return noteUnsplit(kernel, obstacle);
  scf::ForOp loop = sums.get();
  if (countSharedBytes(loop) > kc::abi::max_shared_bytes)
    return noteUnsplit(kernel, "its sums do not fit in shared memory; try smaller tiles");
  const Value rank = formCluster(kernel, blocks);
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  auto constant = [&](int64_t value) { return arith::ConstantIntOp::create(builder, value, 64); };
  const Value count = countIterations(builder, loop);
  // The first `count % blocks` blocks take one iteration more.
  auto getStart = [&](Value block) -> Value {
    const Value each = arith::DivUIOp::create(builder, count, constant(blocks));
    const Value rest = arith::RemUIOp::create(builder, count, constant(blocks));
    return arith::AddIOp::create(builder, arith::MulIOp::create(builder, block, each),
                                 arith::MinUIOp::create(builder, block, rest));
  };
  const Value isFirst = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, rank, constant(0));
  const Value first = getStart(rank);
  sums.restrict(builder, count, first, getStart(arith::AddIOp::create(builder, rank, constant(1))),
                isFirst);
  builder.setInsertionPointAfter(loop);
  sums.finishAfter(
      llvm::map_to_vector(loop.getResults(),
                          [&](Value partial) { return createTotal(builder, partial); }),
      isFirst);
  addNote(kernel, "a cluster of " + Twine(blocks) + " blocks shares each run's loop");
}

namespace {

struct FormClustersPass : impl::FormClustersPassBase<FormClustersPass> {
  void runOnOperation() override {
    for (simt::KernelOp kernel : getTileKernels(getOperation())) {
      if (const IntegerAttr blocks = getMark<SpreadMark>(kernel); blocks && blocks.getInt() > 1) {
        if (failed(spreadRows(kernel, static_cast<int32_t>(blocks.getInt()))))
          return signalPassFailure();
      } else if (const IntegerAttr sharers = getMark<SplitMark>(kernel);
                 sharers && sharers.getInt() > 1 &&
                 simt::getTarget(kernel).has(simt::Capability::clusters)) {
        splitLoop(kernel, static_cast<int32_t>(sharers.getInt()));
      }
    }
  }
};

} // namespace
} // namespace kernelc::tile
