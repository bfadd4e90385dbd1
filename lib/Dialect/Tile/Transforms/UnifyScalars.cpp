// Every thread of a run computes the run's scalars for itself. If two got different values, they
// could part at a barrier, or store one tile to different places. Parameters, inputs, `tile.item`
// and integer arithmetic give the same to all; this pass deals with everything else.

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_UNIFYSCALARSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

static bool runsOncePerRun(Operation *op) { return !getEnclosingBody(op); }

static Value createConstant(ImplicitLocOpBuilder &builder, Type type, int64_t value) {
  return arith::ConstantIntOp::create(builder, type, value);
}

/// Each thread has its own copy of a local array, with whatever was in that memory before.
static void fillWithZeros(simt::LocalOp array) {
  Operation *firstWork = array;
  while (isa<simt::BufferOpInterface>(firstWork))
    firstWork = firstWork->getNextNode();
  ImplicitLocOpBuilder builder(array.getLoc(), firstWork);
  const int64_t bytes = array.getType().getBytes();
  const auto step = static_cast<uint32_t>(llvm::MinAlign(array.getAlignment(), bytes | 8));
  const Type offset = builder.getI64Type();
  const Value zero = createConstant(builder, builder.getIntegerType(8 * step), 0);
  const Value begin = createConstant(builder, offset, 0);
  const Value end = createConstant(builder, offset, bytes);
  auto loop = scf::ForOp::create(builder, begin, end, createConstant(builder, offset, step));
  // Only with constant offsets can the array still end up in registers.
  constexpr int64_t registerFileBytes = 1024;
  if (bytes <= registerFileBytes)
    simt::setUnrollHint(loop, 0);
  builder.setInsertionPointToStart(loop.getBody());
  simt::StoreOp::create(builder, zero, array, ValueRange(), loop.getInductionVar(), step);
}

/// A shift past the width may give any value, so it may as well give that of the longest shift.
static void defineShift(LLVM::FreezeOp freeze) {
  Operation *shift = freeze.getVal().getDefiningOp();
  const auto type = dyn_cast<IntegerType>(freeze.getType());
  if (!type || !isa_and_nonnull<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(shift))
    return;
  ImplicitLocOpBuilder builder(shift->getLoc(), shift);
  shift->setOperand(1, arith::MinUIOp::create(builder, shift->getOperand(1),
                                              createConstant(builder, type, type.getWidth() - 1)));
  freeze.replaceAllUsesWith(freeze.getVal());
  freeze.erase();
}

/// What decides whether the ops on tiles run, and where they load and store.
static DependenceClosure findSteering(simt::KernelOp kernel) {
  DependenceClosure steering;
  kernel.getBody().walk([&](Operation *op) {
    if (!isa<TileDialect>(op->getDialect()) || !runsOncePerRun(op))
      return;
    if (op->getParentOp() != kernel)
      steering.add(op->getParentOp());
    auto load = dyn_cast<LoadOp>(op);
    auto store = dyn_cast<StoreOp>(op);
    if (load || store)
      for (const Value index : load ? load.getIndices() : store.getIndices())
        steering.add(index);
  });
  for (size_t next = 0; next < steering.getOps().size(); ++next)
    if (auto array = dyn_cast<simt::LocalOp>(steering.getOps()[next]))
      for (Operation *access : llvm::make_filter_range(array->getUsers(), runsOncePerRun))
        steering.add(access);
  return steering;
}

static bool holdsFloats(Value value) { return isa<FloatType>(getElementTypeOrSelf(value)); }

/// Whether the optimiser has no say in the bits of this float.
static bool isExact(Value real) {
  while (isa_and_nonnull<arith::ExtFOp, arith::NegFOp, LLVM::FAbsOp>(real.getDefiningOp()))
    real = real.getDefiningOp()->getOperand(0);
  if (auto load = real.getDefiningOp<simt::LoadOp>())
    return load.getBuffer().getType().isReadOnly();
  return isa_and_nonnull<arith::ConstantOp, arith::BitcastOp, arith::SIToFPOp, arith::UIToFPOp,
                         ItemOp>(real.getDefiningOp());
}

/// Whether two copies of `op`, such as a producer's and a consumer's, may give different integers.
/// One copy of a float's arithmetic may be fused or folded where another is not.
static bool mayDiffer(Operation *op) {
  // Of what Import freezes, local arrays and scalar shifts have been made definite, and a divisor
  // was.
  if (auto freeze = dyn_cast<LLVM::FreezeOp>(op))
    return isa_and_nonnull<arith::FPToSIOp, arith::FPToUIOp, LLVM::ExtractElementOp, ub::PoisonOp>(
               freeze.getVal().getDefiningOp()) ||
           isa<VectorType>(freeze.getType());
  if (op->getNumResults() != 1 || op->getNumRegions() > 0 || isa<TileDialect>(op->getDialect()))
    return false;
  if (auto load = dyn_cast<simt::LoadOp>(op)) // It may read the bits of a float.
    return load.getBuffer().getType().getMemory() == simt::Memory::local &&
           llvm::any_of(load.getBuffer().getUsers(), [](Operation *access) {
             return llvm::any_of(access->getOperands(), holdsFloats);
           });
  // These may be poison, which only the freeze after them makes a value.
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
    return false;
  return !holdsFloats(op->getResult(0)) && llvm::any_of(op->getOperands(), [](Value operand) {
    return holdsFloats(operand) && !isExact(operand);
  });
}

/// The first thread's `word`, an i64.
static Value createItem(ImplicitLocOpBuilder &builder, Value word) {
  const auto type = TileType::get(builder.getContext(), {1}, Element::u64);
  auto map = MapOp::create(builder, type, ValueRange(), builder.getDenseI64ArrayAttr({1}));
  {
    const OpBuilder::InsertionGuard guard(builder);
    builder.createBlock(&map.getRegion());
    YieldOp::create(builder, word);
  }
  return ItemOp::create(builder, word.getType(), map.getResult(0));
}

/// Gives all threads the first one's `value`, 64 bits at a time.
static void broadcast(Value value) {
  const auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
  ImplicitLocOpBuilder builder(value.getLoc(), value.getDefiningOp()->getNextNode());
  auto resize = [&](Value integer, int64_t width) -> Value {
    const int64_t own = integer.getType().getIntOrFloatBitWidth();
    if (own == width)
      return integer;
    if (own < width)
      return arith::ExtUIOp::create(builder, builder.getIntegerType(width), integer);
    return arith::TruncIOp::create(builder, builder.getIntegerType(width), integer);
  };
  const auto vector = dyn_cast<VectorType>(value.getType());
  const int64_t width =
      getElementTypeOrSelf(value).getIntOrFloatBitWidth() * (vector ? vector.getNumElements() : 1);
  const Type type = builder.getIntegerType(width);
  const Value bits = builder.createOrFold<LLVM::BitcastOp>(type, value);
  Value shared = createConstant(builder, type, 0);
  for (int64_t low = 0; low < width; low += 64) {
    const Value shift = createConstant(builder, type, low);
    const Value word =
        createItem(builder, resize(builder.createOrFold<arith::ShRUIOp>(bits, shift), 64));
    shared = builder.createOrFold<arith::OrIOp>(
        builder.createOrFold<arith::ShLIOp>(resize(word, width), shift), shared);
  }
  shared = builder.createOrFold<LLVM::BitcastOp>(value.getType(), shared);
  for (OpOperand *use : uses)
    use->set(shared);
}

namespace {

struct UnifyScalarsPass : impl::UnifyScalarsPassBase<UnifyScalarsPass> {
  void runOnOperation() override {
    for (simt::KernelOp kernel : getTileKernels(getOperation())) {
      for (const simt::LocalOp array : kernel.getOps<simt::LocalOp>())
        if (llvm::any_of(array->getUsers(), runsOncePerRun))
          fillWithZeros(array);
      kernel.walk([](LLVM::FreezeOp freeze) {
        if (runsOncePerRun(freeze))
          defineShift(freeze);
      });
      const DependenceClosure steering = findSteering(kernel);
      for (Operation *op : llvm::filter_to_vector(steering.getOps(), mayDiffer))
        broadcast(op->getResult(0));
    }
  }
};

} // namespace
} // namespace kernelc::tile
