#include "Fetches.h"

#include "../Indices.h"
#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "kernelc/Dialect/Simt/IR/Locations.h"
#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Tile/IR/Transfers.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_CHOOSECOPIESPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

/// Less is not worth a channel.
static constexpr int64_t leastBytes = 128;

static constexpr StringLiteral
    nonzeroPad = "its pad is not zero; pad with zeros, and use kc::select afterwards",
    writtenToo = "this kernel writes it too; pass what it reads as a kc::Slice";

static int64_t getBytes(Operation *load) { return getTileType(load->getResult(0)).getBytes(); }

/// What the operands of `root`'s products are made of, through views and maps, and if
/// `throughControlFlow` through branches and from one iteration to the next.
static SetVector<Operation *> traceOperands(Operation *root, bool throughControlFlow) {
  SetVector<Value> tiles;
  root->walk([&](MmaOp mma) { tiles.insert_range(mma->getOperands().take_front(2)); });
  SetVector<Operation *> sources;
  for (size_t next = 0; next < tiles.size(); ++next) {
    Operation *op = tiles[next].getDefiningOp();
    if (isView(op) || isa_and_nonnull<MapOp>(op))
      tiles.insert_range(op->getOperands());
    else if (throughControlFlow && isTile(tiles[next]))
      tiles.insert_range(getIncoming(tiles[next]));
    if (isa_and_nonnull<LoadOp, GatherOp, MapOp>(op))
      sources.insert(op);
  }
  return sources;
}

/// The loads and gathers among those.
static SetVector<Operation *> findFactors(Operation *root, bool throughControlFlow = false) {
  SetVector<Operation *> loads = traceOperands(root, throughControlFlow);
  loads.remove_if(llvm::IsaPred<MapOp>);
  return loads;
}

static bool isLargeInLoop(Operation *op) {
  return getLoopDepth(op) > 0 && getBytes(op) > smallTileBytes;
}

static Stall createStall(Operation *op, Value buffer, const Twine &reason) {
  return {op->getLoc(), ("waits for each tile of '" + getSlice(buffer).getSourceName() +
                         "' in this loop, as " + reason)
                            .str()};
}

/// Whether `tile` is computed from indices and small tiles alone.
static bool comesFromIndices(Value tile) {
  SetVector<Value> tiles;
  tiles.insert(tile);
  for (size_t next = 0; next < tiles.size(); ++next) {
    Operation *op = tiles[next].getDefiningOp();
    if (isView(op) || isa_and_nonnull<MapOp>(op))
      tiles.insert_range(llvm::make_filter_range(op->getOperands(), isTile));
    else if (!isa_and_nonnull<IotaOp>(op) && getTileType(tiles[next]).getBytes() > smallTileBytes)
      return false;
  }
  return true;
}

/// Whether a loop carries the tile of `op`, or a view of it, into its next iteration.
static bool isCarried(Operation *op) {
  return llvm::any_of(op->getUsers(), [](Operation *user) {
    return isView(user) ? isCarried(user)
                        : isa<scf::YieldOp>(user) && isa<LoopLikeOpInterface>(user->getParentOp());
  });
}

/// The operands that no GPU can take from a pipeline's stage, because of how they are written.
static SmallVector<Stall> findDetours(simt::KernelOp form) {
  SmallVector<Stall> stalls;
  for (Operation *op : traceOperands(form, /*throughControlFlow=*/true)) {
    if (!isLargeInLoop(op))
      continue;
    if (isa<MapOp>(op) && comesFromIndices(op->getResult(0)))
      op->walk([&](simt::LoadOp load) {
        if (getSlice(load.getBuffer()))
          stalls.push_back(
              createStall(op, load.getBuffer(),
                          "kc::map reads it element by element; use kc::load or kc::gather"));
      });
    if (!isa<MapOp>(op) && isCarried(op))
      stalls.push_back(
          {op->getLoc(), ("keeps each tile of '" + getSlice(op->getOperand(0)).getSourceName() +
                          "' in registers until the next iteration; load it beside its product, "
                          "since the compiler fetches ahead by itself")
                             .str()});
  }
  return stalls;
}

static bool padsWithZeros(Operation *load) {
  const Value pad = load->getOperands().back();
  return matchPattern(pad, m_Zero()) || matchPattern(pad, m_PosZeroFloat());
}

/// Empty if it moves in pieces of 16 bytes.
static StringRef whyNotWide(Operation *op, const IndexAnalysis &indices) {
  const TileType type = getTileType(op->getResult(0));
  const uint32_t wanted = kc::abi::vector_bytes / type.getElementBytes();
  if (auto gather = dyn_cast<GatherOp>(op))
    return gather.getRun() &&
                   getWidestAccess(gather.getBuffer(), type, gather.getRunAttr()) == wanted
               ? ""
               : "its last index does not count through 16 bytes along the tile's rows; make it "
                 "a kc::iota plus what a whole row shares";
  auto load = cast<LoadOp>(op);
  if (getWidestAccess(load.getBuffer(), type) < wanted)
    return type.isPadded() ? "its rows are no multiple of 16 bytes; make them one"
                           : "its rows are under 16 bytes; load longer ones";
  if (load.getByElement() && indices.get(load.getIndices().back()).zeros < llvm::Log2_32(wanted))
    return "its last offset is not known to be a multiple of 16 bytes; compute it as one, or use "
           "kc::load";
  return "";
}

/// Whether no store of this run can have changed what `load` reads of an output or its alias.
static bool precedesStores(LoadOp load) {
  bool hasPassed = false, precedes = true;
  load->getParentOfType<simt::KernelOp>().walk([&](Operation *op) {
    hasPassed |= op == load;
    auto store = dyn_cast<StoreOp>(op);
    if (!store || !simt::mayAlias(store.getBuffer(), load.getBuffer()))
      return;
    precedes &= hasPassed;
    for (Operation *loop = load; (loop = loop->getParentOfType<LoopLikeOpInterface>());)
      precedes &= !loop->isAncestor(store);
  });
  return precedes;
}

static StringRef whyNotForLoaders(Operation *op) {
  if (!padsWithZeros(op))
    return nonzeroPad;
  if (auto load = dyn_cast<LoadOp>(op); load && !load.getBuffer().getType().isReadOnly()) {
    const bool isPiece = !getPiece(load.getBuffer()).empty();
    // The unit would read what lies behind a row's padding.
    const TileType type = load.getType();
    const bool readsMore = FetchedBoxes(type).extents.back() > type.getGranule(type.getRank() - 1);
    if (!precedesStores(load) || readsMore || !load.getRows().empty() ||
        (isPiece && (load.getByElement() ||
                     !liesInPiece(load.getBuffer(), load.getIndices(), load.getType()))))
      return writtenToo;
  }
  if (!dependsOnInputsAlone(op))
    return "its place, or a branch or an exit before it, depends on a product, a reduction, "
           "arithmetic on floats, a local array or a tile that control flow carries; steer by "
           "counters and by inputs as they are read";
  return "";
}

/// Joins two tiles along their last axis.
static Value createConcat(ImplicitLocOpBuilder &builder, Value first, Value second) {
  const TileType half = getTileType(first);
  const int64_t columns = half.getShape().back(), rows = half.getSize() / columns;
  auto typeOf = [&](ArrayRef<int64_t> shape) {
    return TileType::get(builder.getContext(), shape, half.getElement());
  };
  const SmallVector<Value> operands{
      IotaOp::create(builder, TileType::get(builder.getContext(), {1, 2, 1}, Element::i32), 1),
      ReshapeOp::create(builder, typeOf({rows, 1, columns}), first),
      ReshapeOp::create(builder, typeOf({rows, 1, columns}), second)};
  const Value both =
      createMap(builder, typeOf({rows, 2, columns}), operands, [&](ValueRange elements) -> Value {
        const Value isSecond = arith::TruncIOp::create(builder, builder.getI1Type(), elements[0]);
        return arith::SelectOp::create(builder, isSecond, elements[2], elements[1]);
      });
  SmallVector<int64_t> shape(half.getShape());
  shape.back() *= 2;
  return ReshapeOp::create(builder, typeOf(shape), both);
}

/// Halves `load` until its parts have at most `mostBytes`, so that they can borrow the slots of a
/// loop's channel.
static void splitLoad(LoadOp load, int64_t mostBytes) {
  SmallVector<int64_t> shape(load.getType().getShape());
  shape.back() /= 2;
  if (getBytes(load) <= mostBytes || load.getType().isPadded() ||
      shape.back() * load.getType().getElementBytes() < simt::maxBoxRowBytes)
    return;
  ImplicitLocOpBuilder builder(load.getLoc(), load);
  auto constant = [&](int64_t value) { return arith::ConstantIntOp::create(builder, value, 64); };
  // Far outside any tensor, but near enough not to wrap.
  constexpr int64_t far = int64_t{1} << 60;
  Value first = builder.createOrFold<arith::MinSIOp>(
      builder.createOrFold<arith::MaxSIOp>(load.getIndices().back(), constant(-far)),
      constant(far));
  if (!load.getByElement())
    first = builder.createOrFold<arith::MulIOp>(first, constant(2));
  SmallVector<LoadOp, 2> halves;
  for (const int64_t step : {int64_t{0}, load.getByElement() ? shape.back() : 1}) {
    SmallVector<Value> indices(load.getIndices());
    indices.back() = builder.createOrFold<arith::AddIOp>(first, constant(step));
    halves.push_back(LoadOp::create(
        builder, TileType::get(builder.getContext(), shape, load.getType().getElement()),
        load.getBuffer(), indices, load.getRows(), load.getPad(), load.getByElement(),
        load.getFetcherAttr()));
  }
  load.replaceAllUsesWith(createConcat(builder, halves[0], halves[1]));
  load.erase();
  for (const LoadOp half : halves)
    splitLoad(half, mostBytes);
}

static void setFetcher(Operation *op, int64_t threads) {
  const auto fetcher = FetcherAttr::get(op->getContext(), threads);
  if (auto gather = dyn_cast<GatherOp>(op))
    gather.setFetcherAttr(fetcher);
  else
    cast<LoadOp>(op).setFetcherAttr(fetcher);
}

/// A read from memory in each iteration would hold up the products. So a scalar that only goes into
/// arithmetic becomes a tile of one element, which can be fetched.
static SmallVector<Operation *> wrapScalars(simt::KernelOp form) {
  DependenceClosure steering;
  form.walk([&](Operation *op) {
    if (isa<LoadOp, GatherOp, simt::LoadOp, simt::CheckOp>(op))
      addWithBodies(steering, op);
  });
  SmallVector<Operation *> loads;
  form.walk([&](simt::LoadOp load) {
    const simt::BufferType buffer = load.getBuffer().getType();
    if (!load.getType().isF32() || !getSlice(load.getBuffer()) || !buffer.isReadOnly() ||
        buffer.getElementBytes() != sizeof(float) || buffer.getRank() > kc::abi::max_tile_rank ||
        !matchPattern(load.getOffset(), m_Zero()) || steering.contains(load.getValue()) ||
        !isa<LoopLikeOpInterface>(load->getParentOp()) ||
        load->getBlock()->getOps<MmaOp>().empty() || !dependsOnInputsAlone(load))
      return;
    ImplicitLocOpBuilder builder(load.getLoc(), load);
    const auto type =
        TileType::get(form.getContext(), SmallVector<int64_t>(buffer.getRank(), 1), Element::f32);
    auto tile =
        LoadOp::create(builder, type, load.getBuffer(), load.getIndices(), /*rows=*/ValueRange(),
                       arith::ConstantOp::create(builder, builder.getF32FloatAttr(0)),
                       /*by_element=*/false, /*fetcher=*/nullptr);
    load.replaceAllUsesWith(ItemOp::create(builder, load.getType(), tile).getResult());
    load.erase();
    loads.push_back(tile);
  });
  return loads;
}

FetchReport markForLoaders(simt::KernelOp form, bool withExtras) {
  const IndexAnalysis indices(form);
  const SetVector<Operation *> factors = findFactors(form),
                               sources = findFactors(form, /*throughControlFlow=*/true);
  FetchReport report{.stalls = findDetours(form)};
  SmallVector<Operation *> copied;
  SmallVector<LoadOp> extras;
  DenseMap<Block *, int64_t> bytesInLoops;
  form.walk([&](Operation *op) {
    if (!isa<LoadOp, GatherOp>(op) || getBytes(op) < leastBytes)
      return;
    const TileType type = getTileType(op->getResult(0));
    const bool isSmall = type.getBytes() <= smallTileBytes, isFactor = factors.contains(op);
    const bool isInLoop = getLoopDepth(op) > 0;
    const StringRef narrow = whyNotWide(op, indices);
    // Threads can copy a small tile whatever its strides.
    const bool isSide = isSmall && isa<LoadOp>(op) && getPiece(op->getOperand(0)).empty() &&
                        type.getShape().back() * type.getElementBytes() >= 4;
    const StringRef reason = narrow.empty() || isSide ? whyNotForLoaders(op) : narrow;
    if (!reason.empty() && sources.contains(op) && isLargeInLoop(op))
      report.stalls.push_back(createStall(op, op->getOperand(0), reason));
    if (!reason.empty() || !(isFactor || isSmall || withExtras))
      return;
    if (narrow.empty() && isa<LoadOp>(op))
      setFetcher(op, 0);
    else
      copied.push_back(op);
    report.hasFactors |= sources.contains(op);
    // A carried tile is already loaded an iteration ahead.
    report.hasFactorsInLoop |= sources.contains(op) && isInLoop && !isCarried(op);
    report.hasExtras |= !isFactor && !isSmall;
    if (isInLoop && getFetcher(op))
      bytesInLoops[op->getBlock()] += type.getBytes();
    else if (getFetcher(op) && !isFactor)
      extras.push_back(cast<LoadOp>(op));
  });

  if (report.hasFactorsInLoop && RolePlan(form).usesWarpgroups)
    llvm::append_range(copied, wrapScalars(form));
  const bool gathers =
      llvm::any_of(copied, [](Operation *op) { return getBytes(op) > smallTileBytes; });
  const int64_t copiers =
      gathers ? std::min<int64_t>(simt::warpgroupThreads, form.getBlockThreads().value_or(0))
              : kc::abi::warp_size;
  for (Operation *op : copied)
    setFetcher(op, copiers);
  if (!bytesInLoops.empty())
    for (const LoadOp load : extras)
      splitLoad(load, *llvm::max_element(llvm::make_second_range(bytesInLoops)));
  return report;
}

static StringRef whyNotForOwnThreads(Operation *op, Operation *loop, const IndexAnalysis &indices) {
  if (const StringRef narrow = whyNotWide(op, indices); !narrow.empty())
    return narrow;
  if (!padsWithZeros(op))
    return nonzeroPad;
  if (!isRepeatable(op))
    return writtenToo;
  if (op->getParentRegion() != &loop->getRegions().back())
    return "a branch or an exit comes before it; load it first, or loop over a list of the tiles "
           "that count";
  if ((isa<GatherOp>(op) && !dependsOnInputsAlone(op)) || failed(getOpsToPredict(op, loop)))
    return "its place is not known some iterations ahead; compute it from the loop's counter and "
           "from inputs";
  return "";
}

/// Without roles, each thread copies for a later iteration of the innermost loop.
static SmallVector<Stall> markForOwnThreads(simt::KernelOp form) {
  const IndexAnalysis indices(form);
  SmallVector<Stall> stalls = findDetours(form);
  SmallVector<Operation *> pipelined;
  form.walk([&](Operation *loop) {
    // A thread has one queue of copies, so pipelines cannot nest.
    if (!isa<scf::ForOp, scf::WhileOp>(loop) ||
        llvm::any_of(pipelined, [&](Operation *inner) { return loop->isAncestor(inner); }))
      return;
    SmallVector<Operation *> loads;
    for (Operation *op : findFactors(loop)) {
      if (op->getParentOfType<LoopLikeOpInterface>().getOperation() != loop)
        continue;
      if (const StringRef reason = whyNotForOwnThreads(op, loop, indices); reason.empty())
        loads.push_back(op);
      else if (isLargeInLoop(op))
        stalls.push_back(createStall(op, op->getOperand(0), reason));
    }
    if (loads.empty())
      return;
    // Two stages must leave room for the kernel's other arrays.
    constexpr int64_t sparedBytes = int64_t{3} * 1024;
    if (2 * llvm::sum_of(llvm::map_range(loads, getBytes), int64_t{0}) >
        std::min(mostOwnCopyBytes, simt::getTarget(form).getSharedBytes() - sparedBytes))
      return stalls.push_back(
          createStall(loads.front(), loads.front()->getOperand(0),
                      "two iterations' tiles do not fit in shared memory; use smaller tiles"));
    pipelined.push_back(loop);
    for (Operation *op : loads)
      setFetcher(op, form.getBlockThreads().value_or(kc::abi::warp_size));
  });
  return stalls;
}

/// Whether the user has heard why `dense` is not the fastest form, or has no say in it: the library
/// picks its tiles for each GPU only at the launch.
static bool needsNoWarning(simt::KernelOp dense) {
  auto module = dense->getParentOfType<ModuleOp>();
  const ArrayAttr libraries = simt::getMark<simt::LibraryFilesMark>(module);
  auto general = module.lookupSymbol<simt::KernelOp>(dense.getFormOf().value_or(""));
  return (libraries && llvm::is_contained(libraries.getAsValueRange<StringAttr>(),
                                          simt::getUserFrame(dense).file)) ||
         (general && llvm::any_of(getNotes(general), [](NoteAttr note) {
            return static_cast<bool>(note.getPlace());
          }));
}

namespace {

struct ChooseCopiesPass : impl::ChooseCopiesPassBase<ChooseCopiesPass> {
  void runOnOperation() override {
    if (!simt::getTarget(getOperation()).has(simt::Capability::async_copy))
      return;
    for (const simt::KernelOp form : getTileKernels(getOperation()))
      if (getForm(form) == Form::dense && contains<MmaOp>(form))
        for (const Stall &stall : markForOwnThreads(form))
          if (!needsNoWarning(form))
            addNote(form, stall.message, stall.place);
  }
};

} // namespace
} // namespace kernelc::tile
