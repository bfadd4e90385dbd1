#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kernelc::simt {
#define GEN_PASS_DEF_FORMTRANSFERSPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

namespace {

/// The bytes of an access, which may run on along the last axis.
class Run {
public:
  Run(ImplicitLocOpBuilder &builder, AccessOpInterface access)
      : bytes(getStoredBytes(access.getAccessedType())),
        skip(getConstantIntValue(access.getOffset())), builder(builder), access(access),
        elementBytes(access.getBuffer().getType().getElementBytes()) {}

  /// The widest word of which the run consists, and which never crosses from one element to the
  /// next.
  int64_t getWordBytes() {
    const uint64_t alignment = access.getBuffer().getDefiningOp<BufferOpInterface>().getAlignment();
    return static_cast<int64_t>(
        llvm::MinAlign(alignment | bytes | elementBytes, skip.value_or(1) | 8));
  }

  Value isAligned(int64_t alignment) {
    return IsAlignedRunOp::create(builder, access.getBuffer(), access.getIndices(),
                                  access.getOffset(), alignment,
                                  /*dense=*/!skip || *skip + bytes > elementBytes);
  }

  /// The indices and the offset of the byte `distance` into the run.
  std::pair<SmallVector<Value>, Value> getPlace(Value distance) {
    const Value size = arith::ConstantIntOp::create(builder, elementBytes, 64);
    const Value offset = builder.createOrFold<arith::AddIOp>(access.getOffset(), distance);
    SmallVector<Value> indices(access.getIndices());
    indices.back() = builder.createOrFold<arith::AddIOp>(
        indices.back(), builder.createOrFold<arith::DivUIOp>(offset, size));
    return {indices, builder.createOrFold<arith::RemUIOp>(offset, size)};
  }

  Value getByteOffset() {
    return createByteOffset(builder, access.getBuffer(), access.getIndices(), access.getOffset());
  }

  const int64_t bytes;
  /// The offset in the first element, if that is a constant.
  const std::optional<int64_t> skip;

private:
  ImplicitLocOpBuilder &builder;
  AccessOpInterface access;
  const int64_t elementBytes;
};

} // namespace

/// Has `createWide` fill one side of a branch, and leaves the builder in the other.
static void branchOn(ImplicitLocOpBuilder &builder, Value isWide, function_ref<void()> createWide) {
  auto branch = scf::IfOp::create(builder, isWide, /*withElseRegion=*/true);
  builder.setInsertionPoint(branch.thenYield());
  createWide();
  builder.setInsertionPoint(branch.elseYield());
}

static void formCopy(StoreOp store) {
  auto load = store.getValue().getDefiningOp<LoadOp>();
  SignalOp signal;
  for (Operation *op = store; hasMark<RingMark>(store) && !signal; op = op->getNextNode())
    signal = dyn_cast<SignalOp>(op);
  ImplicitLocOpBuilder builder(store.getLoc(), signal ? signal.getOperation() : store);
  Run from(builder, load), to(builder, store);
  const int64_t alignment = signal ? kc::abi::vector_bytes : from.bytes;
  if (signal ? from.bytes % alignment == 0 && from.skip == 0 : from.bytes >= 4 && from.skip) {
    const Value isSourceAligned = from.isAligned(alignment);
    branchOn(
        builder, arith::AndIOp::create(builder, isSourceAligned, to.isAligned(alignment)), [&] {
          const Value offset = to.getByteOffset();
          if (signal)
            BulkCopyOp::create(builder, from.bytes, load.getBuffer(), load.getIndices(),
                               store.getBuffer(), offset, signal.getBuffer(), signal.getOffset());
          else
            AsyncCopyOp::create(builder, arith::ConstantIntOp::create(builder, from.bytes, 32),
                                load.getBuffer(), load.getIndices(), store.getBuffer(), offset,
                                from.bytes, *from.skip);
        });
  }
  const int64_t word = std::min(from.getWordBytes(), to.getWordBytes());
  const auto bounds =
      llvm::map_to_vector(std::array<int64_t, 3>{0, from.bytes, word}, [&](int64_t value) -> Value {
        return arith::ConstantIntOp::create(builder, value, 64);
      });
  auto loop = scf::ForOp::create(builder, bounds[0], bounds[1], bounds[2]);
  builder.setInsertionPointToStart(loop.getBody());
  const auto [source, sourceOffset] = from.getPlace(loop.getInductionVar());
  const auto [target, targetOffset] = to.getPlace(loop.getInductionVar());
  const Value value = LoadOp::create(builder, builder.getIntegerType(8 * word), load.getBuffer(),
                                     source, sourceOffset, word);
  StoreOp::create(builder, value, store.getBuffer(), target, targetOffset, word);
  store.erase();
  if (signal)
    signal.erase();
}

static void formDistinctStore(AtomicStoreOp store) {
  ImplicitLocOpBuilder builder(store.getLoc(), store);
  Run run(builder, store);
  auto createPiece = [&](int64_t start, int64_t bytes) {
    const Value shift =
        arith::ConstantIntOp::create(builder, store.getValue().getType(), 8 * start);
    Value piece = builder.createOrFold<arith::ShRUIOp>(store.getValue(), shift);
    if (bytes < run.bytes)
      piece = arith::TruncIOp::create(builder, builder.getIntegerType(8 * bytes), piece);
    const auto [indices, offset] = run.getPlace(arith::ConstantIntOp::create(builder, start, 64));
    setMark<DistinctMark>(AtomicStoreOp::create(builder, piece, store.getBuffer(), indices, offset,
                                                bytes, store.getOrdering(), store.getScope()));
  };
  const int64_t word = run.getWordBytes();
  if (word < run.bytes)
    branchOn(builder, run.isAligned(run.bytes), [&] { createPiece(0, run.bytes); });
  for (int64_t start = 0; start < run.bytes; start += word)
    createPiece(start, word);
  store.erase();
}

static void formMatrixLoad(SpreadRowsOp spread) {
  auto row = spread.getRow().getDefiningOp<LoadOp>();
  ImplicitLocOpBuilder builder(spread.getLoc(), spread);
  spread->replaceAllUsesWith(LoadMatrixOp::create(builder, spread.getResultTypes(), row.getBuffer(),
                                                  Run(builder, row).getByteOffset(),
                                                  spread.getTransposed()));
  spread.erase();
}

static void splitShuffle(ShuffleOp shuffle) {
  ImplicitLocOpBuilder builder(shuffle.getLoc(), shuffle);
  auto move = [&](Value bits) -> Value {
    const Value word = arith::TruncIOp::create(builder, builder.getI32Type(), bits);
    auto half = cast<ShuffleOp>(builder.clone(*shuffle));
    half.getValueMutable().set(word);
    half.getResult().setType(word.getType());
    return arith::ExtUIOp::create(builder, shuffle.getType(), half);
  };
  const Value wordBits = arith::ConstantIntOp::create(builder, 32, 64);
  const Value low = move(shuffle.getValue()),
              high = move(arith::ShRUIOp::create(builder, shuffle.getValue(), wordBits));
  shuffle.replaceAllUsesWith(
      arith::OrIOp::create(builder, low, arith::ShLIOp::create(builder, high, wordBits))
          .getResult());
  shuffle.erase();
}

namespace {

struct FormTransfersPass : impl::FormTransfersPassBase<FormTransfersPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    SmallVector<Operation *> ops;
    kernel.walk([&](Operation *op) {
      if (isa<CopyProgressOp, RingProgressOp, PrefixSumOp, SpreadRowsOp>(op) ||
          hasMark<DistinctMark>(op) || (isa<StoreOp>(op) && hasMark<DeferredMark>(op)) ||
          (isa<ShuffleOp>(op) && op->getResult(0).getType().isInteger(64)))
        ops.push_back(op);
    });
    bool leavesCopies = false;
    for (Operation *op : ops) {
      if (auto store = dyn_cast<StoreOp>(op)) {
        leavesCopies |= !hasMark<RingMark>(store);
        formCopy(store);
      } else if (auto store = dyn_cast<AtomicStoreOp>(op)) {
        formDistinctStore(store);
      } else if (auto shuffle = dyn_cast<ShuffleOp>(op)) {
        splitShuffle(shuffle);
      } else if (auto spread = dyn_cast<SpreadRowsOp>(op)) {
        formMatrixLoad(spread);
      } else {
        if (auto sum = dyn_cast<PrefixSumOp>(op))
          sum.replaceAllUsesWith(sum.getSum());
        op->erase();
      }
    }
    // The next block may get the shared memory that a copy still writes to.
    if (leavesCopies) {
      ImplicitLocOpBuilder builder(kernel.getLoc(), kernel.getBody().back().getTerminator());
      AsyncCommitOp::create(builder);
      AsyncWaitOp::create(builder, 0);
    }
  }
};

} // namespace
} // namespace kernelc::simt
