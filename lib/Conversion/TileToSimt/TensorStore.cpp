// Stores by the TMA unit. Each warp stages its own boxes, so that no warp waits for another, and
// goes on to its next piece while they drain.

#include "Lowering.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

#include <bit>

using namespace mlir;

namespace kernelc::tile {

/// The unit keeps no order, so nothing else may touch the piece. It clips only at the tensor's
/// edge, so the tile must lie inside the piece, which must start on 16 bytes.
static bool isOnlyAccess(StoreOp store, simt::KernelOp kernel) {
  const Value output = store.getBuffer();
  const int64_t pieceBytes =
      int64_t{std::max(getPiece(output).back(), 0)} * store.getValue().getType().getElementBytes();
  return pieceBytes % kc::abi::vector_bytes == 0 &&
         llvm::count_if(output.getUsers(), llvm::IsaPred<LoadOp, StoreOp>) == 1 &&
         llvm::all_of(kernel.getOps<simt::SliceOp>(),
                      [&](simt::SliceOp other) {
                        return other.getResult() == output || !simt::mayAlias(other, output);
                      }) &&
         getLoopDepth(store) == (kernel->hasAttr(persistentAttrName) ? 1 : 0) &&
         llvm::all_of(store.getIndices(),
                      [](Value index) { return matchPattern(index, m_Zero()); }) &&
         llvm::all_of_zip(store.getValue().getType().getShape(), getPiece(output),
                          [](int64_t extent, int32_t piece) {
                            return piece == kc::abi::whole_axis || extent <= piece;
                          });
}

/// The extents of a box of about 2 KiB that a warp holds and all its lanes take part in.
static std::optional<SmallVector<int64_t>> chooseBox(const Layout &layout, TileType type) {
  constexpr int64_t boxBytes = 2048, leastBytes = 256, leastRowBytes = 32;
  const uint32_t lanes = getUnion(ArrayRef(layout.threads).take_front(laneBits));
  const uint32_t held = lanes | getUnion(layout.registers);
  SmallVector<int64_t> box(type.getRank(), 1);
  uint32_t inBox = 0;
  for (const uint32_t bit : SharedLayout::getStagedOrder(type)) {
    const unsigned axis = type.getAxis(bit);
    const bool isFull =
        (type.getElementBytes() << llvm::popcount(inBox)) >= boxBytes ||
        box[axis] == simt::maxBoxExtent ||
        (axis + 1 == type.getRank() && box[axis] * type.getElementBytes() == simt::maxBoxRowBytes);
    if (!isFull && (held & bit) != 0 && bit == type.getIndex(axis, box[axis])) {
      box[axis] *= 2;
      inBox |= bit;
    }
  }
  if (layout.getCopyMask() != 0 || (lanes & ~inBox) != 0 ||
      box.back() * type.getElementBytes() < leastRowBytes ||
      (type.getElementBytes() << llvm::popcount(inBox)) < leastBytes)
    return std::nullopt;
  return box;
}

/// Two boxes let a warp fill one while the other drains. It gets more only from what the stages
/// that the author asked for leave over.
static uint32_t countBuffers(simt::KernelOp kernel, uint32_t boxes, int64_t bytesForEach) {
  const auto stages = kernel->getAttrOfType<IntegerAttr>(stagesAttrName);
  if (!stages || kernel.getBlockThreads() == simt::warpgroupThreads)
    return std::min(boxes, 2U);
  int32_t innermost = 0;
  for (const simt::SharedOp array : kernel.getOps<simt::SharedOp>())
    innermost = std::max(innermost, RingNeeds::get(array).value_or(RingNeeds{}).depth);
  int64_t room = simt::getTarget(kernel).getSharedBytes() - simt::swizzlePeriod;
  for (simt::SharedOp array : kernel.getOps<simt::SharedOp>())
    room -= array.getType().getBytes() *
            (RingNeeds::get(array).value_or(RingNeeds{}).depth == innermost ? stages.getInt() : 2);
  return std::min(boxes, std::bit_floor<uint32_t>(std::max<int64_t>(room / bytesForEach, 2)));
}

/// A warp's part of a tile is some boxes, which go through its buffers in turn.
class TileLowering::BoxWriter {
public:
  BoxWriter(TileLowering &lowering, StoreOp store, ArrayRef<int64_t> box);
  void run();

private:
  /// What a thread holds of some boxes, in the order of `perBox`, and where the warp's first
  /// starts.
  struct Boxes {
    SmallVector<Values> elements;
    Values origin;
  };

  uint32_t getBoxCount() const { return 1U << rounds.size(); }
  Boxes getBoxes();
  /// Stores `count` boxes from number `first` on, which must be a multiple of that.
  void drain(const Boxes &boxes, uint32_t first, uint32_t count);
  simt::WarpgroupWaitOp findSlack(uint32_t words);
  void drainLater(const Boxes &boxes, uint32_t first, simt::WarpgroupWaitOp slack);

  TileLowering &lowering;
  ImplicitLocOpBuilder &builder;
  StoreOp store;
  TileType type, boxType;
  Layout layout, perBox;
  /// The index bits that count a warp's boxes.
  Bases rounds;
  uint32_t buffers;
  int64_t pitch;
  SharedTile staging;
};

TileLowering::BoxWriter::BoxWriter(TileLowering &lowering, StoreOp store, ArrayRef<int64_t> box)
    : lowering(lowering), builder(lowering.builder), store(store), type(store.getValue().getType()),
      boxType(TileType::get(type.getContext(), box, type.getElement())),
      layout(lowering.layouts.get(store.getValue())), perBox(layout),
      pitch(std::max<int64_t>(boxType.getBytes(), simt::swizzlePeriod)) {
  auto inBox = [&](uint32_t index) { return getBroadcastIndex(index, type, boxType); };
  llvm::erase_if(perBox.registers, [&](uint32_t index) { return inBox(index) == 0; });
  rounds = splitBits(getUnion(layout.registers) & ~getUnion(perBox.registers));
  const int64_t warps = int64_t{1} << (layout.threads.size() - laneBits);
  buffers = countBuffers(lowering.kernel, getBoxCount(), warps * pitch);
  staging = {createScratch(lowering.kernel, warps * buffers * pitch),
             SharedLayout::getStaged(boxType).compose(type.getSize(), inBox), type.getScalarType()};
  alignToSwizzle(staging.buffer);
  staging.buffer.getDefiningOp()->setAttr(privateAttrName, builder.getUnitAttr());
}

TileLowering::BoxWriter::Boxes TileLowering::BoxWriter::getBoxes() {
  Boxes boxes;
  const Fragment source = lowering.get(store.getValue(), layout);
  for (const uint32_t round : llvm::seq(getBoxCount()))
    boxes.elements.push_back(Fragment::build(perBox, [&](uint32_t index) {
                               return source.at(index | combineBases(rounds, round));
                             }).values);
  for (auto [axis, extent] : llvm::enumerate(getPiece(store.getBuffer()))) {
    const Layout along =
        layout.transform([&](uint32_t index) { return type.getCoordinate(index, axis); });
    const Value piece = lowering.resize(lowering.lowerIndex(store.getBuffer(), axis), 32);
    boxes.origin.push_back(lowering.make<arith::AddIOp>(
        lowering.make<arith::MulIOp>(piece, lowering.constant(std::max(extent, 0))),
        lowering.combineForWarp(along.threads)));
  }
  return boxes;
}

void TileLowering::BoxWriter::drain(const Boxes &boxes, uint32_t first, uint32_t count) {
  Bases toBuffers(laneBits, 0);
  for (const size_t bit : llvm::seq(layout.threads.size() - laneBits))
    toBuffers.push_back(buffers * pitch << bit);
  const Value firstBuffer = lowering.combineForWarp(toBuffers);
  auto getBuffer = [&](uint32_t round) {
    return lowering.make<arith::AddIOp>(firstBuffer, lowering.constant(round % buffers * pitch));
  };
  // A shuffle keeps the addresses from being computed ahead of the loops, and taking registers
  // there.
  const llvm::SaveAndRestore late(lowering.thread, lowering.shuffle(lowering.thread, 0));

  simt::TensorWaitOp::create(builder, buffers / count - 1);
  simt::BarrierOp::create(builder, simt::CollectiveScope::warp);
  for (const uint32_t round : llvm::seq(first, first + count)) {
    staging.start = getBuffer(round);
    const Fragment part{perBox, boxes.elements[round]};
    if (type.getElementBytes() != 2 || !lowering.writeMatrices(staging, part))
      lowering.write(staging, part);
  }
  simt::ProxyFenceOp::create(builder);
  simt::BarrierOp::create(builder, simt::CollectiveScope::warp);
  const SmallVector<int32_t> extents(boxType.getShape().begin(), boxType.getShape().end());
  lowering.when(simt::ElectOp::create(builder), {}, [&] {
    for (const uint32_t round : llvm::seq(first, first + count)) {
      Values start;
      for (auto [axis, corner] : llvm::enumerate(boxes.origin))
        start.push_back(lowering.make<arith::AddIOp>(
            corner, lowering.constant(type.getCoordinate(combineBases(rounds, round), axis))));
      simt::TensorStoreOp::create(builder, store.getBuffer(), start, extents, staging.buffer,
                                  lowering.resize(getBuffer(round), 64),
                                  round + 1 == first + count);
    }
    return Values();
  });
}

/// The wait in the kernel's only loop of products in flight, if its threads can spare `words` more
/// registers. Until then they have nothing to do.
simt::WarpgroupWaitOp TileLowering::BoxWriter::findSlack(uint32_t words) {
  SmallVector<simt::WarpgroupWaitOp> waits;
  lowering.kernel.walk([&](simt::WarpgroupWaitOp wait) { waits.push_back(wait); });
  // The other wait follows that loop.
  if (!lowering.kernel->hasAttr(persistentAttrName) || waits.size() != 2 ||
      !waits.front().getSums().empty() || type.getElementBytes() % 2 != 0 ||
      type.getElementBytes() > 4)
    return nullptr;
  // The store's boxes must be gone by the time that it comes round again.
  Block *turn = store->getParentOfType<scf::ForOp>().getBody();
  Operation *loop = turn->findAncestorOpInBlock(*waits.front());
  if (!loop || !loop->isBeforeInBlock(turn->findAncestorOpInBlock(*store)))
    return nullptr;
  constexpr int64_t forScalars = 40;
  const int64_t threads = int64_t{1} << layout.threads.size();
  const RegisterShares shares(threads, threads == simt::warpgroupThreads ? 2 : 1);
  return waits.back().getNumResults() + words + forScalars <= shares.consumer ? waits.front()
                                                                              : nullptr;
}

/// Keeps the boxes from `first` on in variables, and stores one in each turn of the next piece's
/// loop. What that leaves goes before the next boxes do, or at the end.
void TileLowering::BoxWriter::drainLater(const Boxes &boxes, uint32_t first,
                                         simt::WarpgroupWaitOp slack) {
  const uint32_t perWord = 4 / type.getElementBytes();
  const Type word = builder.getI32Type();
  Values words;
  for (const ArrayRef<Value> elements : llvm::drop_begin(boxes.elements, first))
    for (size_t reg = 0; reg < elements.size(); reg += perWord)
      words.push_back(lowering.bitcast(lowering.pack(elements.slice(reg, perWord)), word));
  llvm::append_range(words, boxes.origin);
  // The last variable has the number of the next box.
  const auto next = static_cast<int64_t>(words.size());
  words.push_back(lowering.constant(first));

  auto pieces = store->getParentOfType<scf::ForOp>();
  Value variables;
  auto read = [&](int64_t number) -> Value {
    return simt::LoadOp::create(builder, word, variables, ValueRange(),
                                lowering.constant(4 * number, 64), 4);
  };
  auto write = [&](int64_t number, Value value) {
    simt::StoreOp::create(builder, value, variables, ValueRange(),
                          lowering.constant(4 * number, 64), 4);
  };
  auto drainIf = [&](arith::CmpIPredicate predicate) {
    const Type packed = perWord == 1 ? staging.scalar : VectorType::get(perWord, staging.scalar);
    Boxes kept{SmallVector<Values>(getBoxCount()), {}};
    int64_t number = 0;
    for (Values &elements : llvm::drop_begin(kept.elements, first))
      while (elements.size() < perBox.getRegisterCount())
        llvm::append_range(elements, lowering.unpack(lowering.bitcast(read(number++), packed)));
    while (number < next)
      kept.origin.push_back(read(number++));
    const Value due = read(next);
    lowering.when(
        lowering.compare(arith::CmpIPredicate::ult, due, lowering.constant(getBoxCount())), {},
        [&] {
          for (const uint32_t round : llvm::seq(first, getBoxCount()))
            lowering.when(lowering.compare(predicate, due, lowering.constant(round)), {}, [&] {
              drain(kept, round, 1);
              return Values();
            });
          write(next, lowering.make<arith::AddIOp>(due, lowering.constant(1)));
          return Values();
        });
  };
  {
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(pieces);
    variables = simt::LocalOp::create(
        builder,
        builder.getType<simt::BufferType>(simt::Memory::local, ArrayRef<int64_t>(), 4 * (next + 1)),
        "boxes", 4);
    write(next, lowering.constant(getBoxCount()));
    builder.setInsertionPoint(slack);
    drainIf(arith::CmpIPredicate::eq);
    builder.setInsertionPointAfter(pieces);
    drainIf(arith::CmpIPredicate::ule);
    // Ahead of the work on the sums, which needs the registers.
    builder.setInsertionPointAfter(pieces.getBody()->findAncestorOpInBlock(*slack));
    drainIf(arith::CmpIPredicate::ule);
    write(next, lowering.constant(getBoxCount()));
  }
  for (auto [number, value] : llvm::enumerate(words))
    write(static_cast<int64_t>(number), value);
}

void TileLowering::BoxWriter::run() {
  const Boxes boxes = getBoxes();
  const uint32_t count = getBoxCount();
  simt::WarpgroupWaitOp slack;
  if (count > buffers)
    slack = findSlack((count - buffers) * perBox.getRegisterCount() * type.getElementBytes() / 4);
  addNote(lowering.kernel, "TMA stores '" +
                               store.getBuffer().getDefiningOp<simt::SliceOp>().getSourceName() +
                               (slack ? "', partly during the next piece's products" : "'"));
  const uint32_t batch = buffers == count ? count : (slack ? 1 : buffers / 2);
  for (uint32_t first = 0; first < (slack ? buffers : count); first += batch)
    drain(boxes, first, batch);
  if (slack)
    drainLater(boxes, buffers, slack);
}

bool TileLowering::lowerTensorStore(StoreOp store) {
  if (!isHopperForm(kernel) || !store.getBuffer().getDefiningOp<simt::SliceOp>().getAligned() ||
      !isOnlyAccess(store, kernel))
    return false;
  const std::optional<SmallVector<int64_t>> box =
      chooseBox(layouts.get(store.getValue()), store.getValue().getType());
  if (box)
    BoxWriter(*this, store, *box).run();
  return box.has_value();
}

} // namespace kernelc::tile
