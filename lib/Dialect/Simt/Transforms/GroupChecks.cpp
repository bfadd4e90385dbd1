// Moves checks out from between accesses, and then neighbouring accesses next to each other.

#include "Accesses.h"

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_GROUPCHECKSPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

/// More would keep too many indices in registers.
static constexpr unsigned maxGroupedChecks = 48;
/// How many ops apart two neighbours are looked for.
static constexpr unsigned window = 128;

/// Whether `op` only computes, loads and stores, so that it always ends and orders nothing.
static bool isPlain(Operation *op) {
  if (isa<scf::IfOp>(op))
    return llvm::all_of(op->getRegions(), [](Region &region) {
      return llvm::all_of(llvm::make_pointer_range(region.getOps()), isPlain);
    });
  return isa<LoadOp, StoreOp>(op) || (op->getNumRegions() == 0 && isMemoryEffectFree(op));
}

static bool hoist(Operation *op, Operation *anchor) {
  const auto needed = getOpsToHoist(op->getOperands(), anchor);
  if (failed(needed))
    return false;
  for (Operation *moved : *needed)
    moved->moveBefore(anchor);
  op->moveBefore(anchor);
  return true;
}

static void groupChecks(Block &block) {
  // The first access since the current group of checks, which later checks move ahead of.
  Operation *anchor = nullptr;
  unsigned grouped = 0;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (isPlain(&op)) {
      if (!anchor && !canSpeculate(&op))
        anchor = &op;
    } else if (!isa<CheckOp>(op) || !anchor || ++grouped > maxGroupedChecks ||
               !hoist(&op, anchor)) {
      anchor = nullptr;
      grouped = 0;
    }
  }
}

/// Whether the two are `x + c` and `x + d`, perhaps widened, which differ even if they wrap.
static bool certainlyDiffer(Value a, Value b) {
  Operation *left = a.getDefiningOp();
  Operation *right = b.getDefiningOp();
  if (isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(left) && right &&
      left->getName() == right->getName())
    return certainlyDiffer(left->getOperand(0), right->getOperand(0));
  auto split = [](Value value) {
    APInt constant;
    auto sum = value.getDefiningOp<arith::AddIOp>();
    if (sum && matchPattern(sum.getRhs(), m_ConstantInt(&constant)))
      return std::pair<Value, int64_t>(sum.getLhs(), constant.trySExtValue().value_or(0));
    return std::pair<Value, int64_t>(value, 0);
  };
  return split(a).first == split(b).first && split(a).second != split(b).second &&
         a.getType().getIntOrFloatBitWidth() <= 64;
}

/// The bytes that `access` covers, if they are known to lie in its element.
static std::optional<std::pair<uint64_t, uint64_t>> getBytesInElement(AccessOpInterface access) {
  APInt offset;
  const uint64_t size = access.getBuffer().getType().getElementBytes();
  if (!matchPattern(access.getOffset(), m_ConstantInt(&offset)) || offset.uge(size))
    return std::nullopt;
  const uint64_t end = offset.getZExtValue() + getStoredBytes(access.getAccessedType());
  return end <= size ? std::optional(std::pair(offset.getZExtValue(), end)) : std::nullopt;
}

/// Whether `access`, which is to a slice, may change places with the plain op `other`.
static bool commutes(AccessOpInterface access, Operation *other) {
  const WalkResult result = other->walk([&](AccessOpInterface inner) {
    if (!mayAlias(inner.getBuffer(), access.getBuffer()) ||
        (isa<LoadOp>(inner) && isa<LoadOp>(access)))
      return WalkResult::advance();
    const auto a = getBytesInElement(access);
    const auto b = getBytesInElement(inner);
    const bool areApart = a && b &&
                          (a->second <= b->first || b->second <= a->first ||
                           certainlyDiffer(access.getIndices().back(), inner.getIndices().back()));
    return areApart ? WalkResult::advance() : WalkResult::interrupt();
  });
  return !result.wasInterrupted();
}

/// The nearest neighbour that `access` can reach: a load looks back, and a store ahead.
static Operation *findNeighbour(AccessOpInterface access) {
  Operation *op = access;
  for (unsigned step = 0; step < window && access.getBuffer().getType().isSlice(); ++step) {
    op = isa<LoadOp>(access) ? op->getPrevNode() : op->getNextNode();
    if (!op || !isPlain(op))
      break;
    if (auto other = dyn_cast<AccessOpInterface>(op); other && areNeighbours(access, other))
      return op;
    if (!commutes(access, op))
      break;
  }
  return nullptr;
}

/// The back end joins accesses only within a basic block, and math functions have branches.
static void groupNeighbours(Block &block) {
  for (LoadOp load : llvm::to_vector(block.getOps<LoadOp>()))
    if (Operation *neighbour = findNeighbour(load); neighbour && neighbour->getNextNode() != load)
      hoist(load, neighbour->getNextNode());
  const auto stores = llvm::to_vector(block.getOps<StoreOp>());
  for (StoreOp store : llvm::reverse(stores))
    if (Operation *neighbour = findNeighbour(store))
      store->moveBefore(neighbour);
}

namespace {

struct GroupChecksPass : impl::GroupChecksPassBase<GroupChecksPass> {
  void runOnOperation() override {
    hoistParamLoads(getOperation());
    getOperation().walk([](Block *block) {
      groupChecks(*block);
      groupNeighbours(*block);
    });
  }
};

} // namespace
} // namespace kernelc::simt
