// Lowers one tile kernel to what each of its threads does.
// The passes before it have made every choice, so it takes the ops one by one.
#pragma once

#include "kernelc/Dialect/Tile/IR/Products.h"
#include "kernelc/Dialect/Tile/IR/Transfers.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace kernelc::tile {

/// What one thread holds of a tile.
struct Fragment {
  Layout layout;
  llvm::SmallVector<mlir::Value> values;

  /// Ignores the bits of `index` that belong to the thread.
  mlir::Value at(uint32_t index) const { return values[layout.getRegister(index)]; }

  /// Has `element(index)` for each of the layout's registers.
  static Fragment build(const Layout &layout, llvm::function_ref<mlir::Value(uint32_t)> element);
};

/// What a fetch leaves out of a tile that overhangs its tensor along `axis`.
struct Edge {
  unsigned axis = 0;
  /// Along the last axis, how many boxes it copies. Along another, whether their rows are cut.
  mlir::Value boxes = {}, isCut = {};
};

/// A tile in the shared array.
struct SharedTile {
  SharedLayout layout;
  mlir::Type scalar;
  /// An i32 that is added to every offset.
  mlir::Value start;
  /// An i32 that every offset is XORed with first, or null. It selects index bits at run time.
  mlir::Value selector = nullptr;
  /// The bits that `selector` may have.
  uint32_t selectorMask = 0;
  /// For reading: the i32 rank of the block in the cluster that has it, or null for this one.
  mlir::Value block = nullptr;
};

/// A vector that has the `count` elements of a slice from `first` on, and then at least one `pad`.
struct Tail {
  mlir::Value buffer;
  llvm::SmallVector<mlir::Value> first;
  mlir::Value count, pad;
  uint32_t vector;
};

/// The type in which an element is added.
mlir::Type getNumberType(TileType type);

class TileLowering {
public:
  explicit TileLowering(simt::KernelOp kernel);
  mlir::LogicalResult run();

private:
  /// Reports an op that the lowering does not know, and makes `run` fail.
  void refuse(mlir::Operation *op);

  using Values = llvm::SmallVector<mlir::Value>;
  using Fragments = llvm::SmallVector<Fragment, 2>;
  class BoxWriter;
  class Channel;
  class Places;
  class Window;
  struct Load;

  // Scalars.cpp
  mlir::Value constant(int64_t value, unsigned width = 32);
  mlir::Value zero(mlir::Type type);
  template <typename Op> mlir::Value make(mlir::Value a, mlir::Value b) {
    return builder.createOrFold<Op>(a, b);
  }
  mlir::Value compare(mlir::arith::CmpIPredicate predicate, mlir::Value a, mlir::Value b);
  mlir::Value select(mlir::Value condition, mlir::Value ifTrue, mlir::Value ifFalse);
  mlir::Value resize(mlir::Value integer, unsigned width);
  mlir::Value bitcast(mlir::Value value, mlir::Type type);
  /// The XOR of the bases that the i32 `bits` selects.
  mlir::Value combineAtRunTime(llvm::ArrayRef<uint32_t> bases, mlir::Value bits);
  /// The same for this thread's number without its lane, which ptxas can then keep once for a warp.
  mlir::Value combineForWarp(llvm::ArrayRef<uint32_t> bases);
  /// Whether this thread has none of the bits in `mask`.
  mlir::Value lacksBits(uint32_t mask);
  /// Runs one of two bodies, whose results have the same types.
  Values either(mlir::Value condition, llvm::function_ref<Values()> ifTrue,
                llvm::function_ref<Values()> ifFalse);
  /// Runs `body` if `condition` holds, and else gives `otherwise`.
  Values when(mlir::Value condition, mlir::ValueRange otherwise, llvm::function_ref<Values()> body);
  /// A vector of the scalars, or the only one.
  mlir::Value pack(mlir::ValueRange scalars);
  Values unpack(mlir::Value packed);
  mlir::Value shuffle(mlir::Value scalar, uint32_t lane,
                      simt::ShuffleMode mode = simt::ShuffleMode::butterfly);

  Values inlineBody(mlir::Operation *op, mlir::ValueRange arguments);

  // Elementwise.cpp
  const Fragment &get(mlir::Value tile) const { return fragments.at(tile); }
  /// In the order of the registers of its type.
  Values getElements(mlir::Value tile) const;
  /// A register that has padding in every thread becomes zero, so that nothing computes it.
  void define(mlir::Value tile, Fragment fragment);
  /// Whether this thread's element at `index` is no padding.
  mlir::Value isInside(TileType type, const Layout &layout, uint32_t index);
  /// Whether padding could make the body of `op` fail, loop or write.
  static bool mustSkipPadding(mlir::Operation *op);
  void lowerView(mlir::Operation *view);
  void lowerIota(IotaOp iota);
  /// False unless the map is one operation on 16-bit floats, which pairs of elements can share.
  bool lowerInPairs(MapOp map);
  /// False unless the map scales the rows of a product's accumulator.
  bool lowerRescaling(MapOp map);
  void lowerMap(MapOp map);
  /// Runs `body` in one of each set of threads that hold copies, and defines `op`'s results in all.
  /// The body gives the results for each register in turn.
  void runOnce(mlir::Operation *op, const Layout &layout, llvm::function_ref<Values()> body);

  // ControlFlow.cpp
  void lowerBlock(mlir::Block &block);
  void lowerOp(mlir::Operation *op);
  void lowerControlFlow(mlir::Operation *op);
  Values flatten(mlir::ValueRange values);
  void unflatten(mlir::ValueRange old, mlir::ValueRange scalars);
  Values splitNumber(mlir::Value number, mlir::ValueRange counts);
  Values findPiece(mlir::ValueRange counts);
  mlir::Value lowerIndex(mlir::Value output, unsigned axis);

  // Channels.cpp
  void lowerRoles(RolesOp roles);
  void lowerChannelOp(mlir::Operation *op, ChannelOp channel);
  /// Where a slot starts in the shared array, plus `offset`.
  mlir::Value getSlotStart(ChannelOp channel, mlir::Value slot, int64_t offset);
  mlir::Value getBarrier(ChannelOp channel, mlir::Value slot, bool isFull);
  /// Runs `body` in one thread of the present role.
  void asLeader(llvm::function_ref<void()> body);

  // Fetch.cpp
  /// The i32 coordinate of the tile's first element, or one that is as far outside.
  mlir::Value getOrigin(FetchOp fetch, unsigned axis);
  void fetchByTMA(FetchOp fetch);
  void fetchByThreads(FetchOp fetch);

  // Edges.cpp
  void findReservesForEdges(RolesOp roles, mlir::Region &role);
  mlir::Value planEdge(FetchOp fetch, unsigned axis, mlir::Value haveZeros);
  /// Decides what the slot's fetches leave out, and gives what is left of its `bytes`.
  mlir::Value planEdges(ReserveOp reserve, int64_t bytes);

  // Indexed.cpp
  void lowerGather(GatherOp gather);
  mlir::Value scatterElement(ScatterOp scatter, mlir::Value element, mlir::ValueRange indices);
  void scatterRuns(ScatterOp scatter, const Places &places);
  void lowerScatter(ScatterOp scatter);

  // Shared.cpp
  SharedTile getShared(mlir::Value tile) const;
  /// Some of the present op's `tile.scratch`. What was taken before is reused once that runs out.
  RangeAttr takeScratch(int64_t bytes);
  void touch(RangeAttr range, bool writes, uint32_t pattern = 0);
  /// Announces a read of `tile`, unless it is in a channel, which keeps order itself.
  void touchStaged(mlir::Value tile);
  /// Defines `tile` as the whole of the present op's scratch, which `fill` writes.
  void stage(mlir::Value tile, llvm::function_ref<void(const SharedTile &)> fill);
  void lowerConvert(ConvertOp convert);
  void lowerTake(TakeOp take);
  mlir::Value getOffset(const SharedTile &tile, mlir::Value threadPart, uint32_t threadMask,
                        uint32_t fixed);
  void write(const SharedTile &to, const Fragment &from);
  /// False if `simt.store_matrix` does not fit.
  bool writeMatrices(const SharedTile &to, const Fragment &from);
  Fragment read(const SharedTile &from, const Layout &layout, uint32_t firstIndex = 0);
  std::optional<Fragment> readMatrices(const SharedTile &from, const Layout &layout,
                                       uint32_t firstIndex);
  struct MatrixPlan;
  std::optional<MatrixPlan> planMatrices(const SharedTile &tile, const Layout &layout);
  /// Moves a tile through shared memory. Each element of the result is read at its index XOR
  /// `flip`.
  Fragment exchange(const Fragment &from, const Layout &to, uint32_t flip = 0);
  /// The same for several of one layout, behind one barrier if they fit together.
  void exchangeAll(llvm::MutableArrayRef<Fragment> parts, const Layout &to);

  // Rolled.cpp
  void loadInLoop(LoadOp load, const SharedTile &to);
  void storeInLoop(StoreOp store);
  /// Calls `body` with each value of the index bits `walked`, and the place that has those set.
  void walk(llvm::ArrayRef<uint32_t> walked, const SharedTile &tile,
            llvm::function_ref<void(mlir::Value, const SharedTile &)> body);

  // TensorStore.cpp
  /// For a store or a scatter.
  void lowerBoxes(mlir::Operation *op, mlir::Value buffer, BoxesAttr boxes);

  // Window.cpp
  void touch(mlir::Value slice, bool writes, TileType type, const Layout &layout);

  // Tails.cpp
  /// Gives each tail's vector. All their loads start before the first is waited for.
  Values loadTails(llvm::ArrayRef<Tail> tails);
  /// Passes `write` the first `count` elements of `vector` in aligned parts, each with its place.
  void writeTail(mlir::Value vector, mlir::ValueRange first, mlir::Value count,
                 llvm::function_ref<void(mlir::Value, mlir::ValueRange)> write);
  mlir::Value hasPart(mlir::Value count, uint32_t width);
  Values findPart(mlir::ValueRange first, mlir::Value count, uint32_t width);
  /// The indices that are an i32 `distance` further along the last axis.
  Values advance(mlir::ValueRange indices, mlir::Value distance);

  // Loads.cpp
  // A `shift`, here and for stores, is an i32 with further bits of each element's index.
  Fragment lowerLoad(LoadOp load, const Layout &layout, mlir::Value shift);
  /// Lowers the loads into registers that directly follow each other, so that all wait together.
  void lowerLoadsFrom(LoadOp first);
  Fragments lowerLoads(llvm::ArrayRef<std::pair<LoadOp, Layout>> ops, mlir::Value shift);
  Values loadGuarded(Load &load, const Window &window, uint32_t width);
  void loadByElement(llvm::ArrayRef<Load *> loads);
  void loadTailsOfRow(llvm::ArrayRef<Load *> loads, uint32_t first);
  void addTails(llvm::ArrayRef<Load *> loads);
  /// Replaces the vectors of all `loads` by those that one of two bodies leaves in them.
  void branch(mlir::Value condition, llvm::ArrayRef<Load *> loads,
              llvm::function_ref<void()> ifTrue, llvm::function_ref<void()> ifFalse);
  void touchForLoad(LoadOp load, const Layout &layout);
  mlir::Value loadAt(mlir::Value buffer, mlir::ValueRange indices, mlir::Type type);

  // Stores.cpp
  void storeFragment(StoreOp store, const Fragment &source, const Layout &layout,
                     mlir::Value shift = nullptr);
  void lowerStore(StoreOp store);

  // Combine.cpp
  /// Gives `alone`, or else `earlier`, if the element at `index` of `layout` is padding. That is
  /// the first of those that went into the later half.
  Values combine(mlir::Operation *op, const Layout &layout, uint32_t index,
                 mlir::ValueRange earlier, mlir::ValueRange later, mlir::ValueRange alone = {});
  Fragments getOperands(mlir::Operation *op);
  void foldRegisters(mlir::Operation *op, Fragments &parts, uint32_t bit);
  void foldWithinWarps(ReduceOp reduce, Fragments &parts, uint32_t mask);
  void foldAndDeal(ReduceOp reduce, Fragments &parts, unsigned lane);
  void collectDealt(Fragment &part, unsigned lane);
  void lowerReduce(ReduceOp reduce);
  void lowerScan(ScanOp scan);

  // Joins.cpp
  void lowerJoinShares(JoinSharesOp join);
  void lowerJoinBlocks(JoinBlocksOp join);

  // Product.cpp
  void lowerProduct(MmaOp mma);
  /// The two f16 that equal the second and the fourth byte of `word`.
  mlir::Value widenFloat8(mlir::Value word, Element format);
  /// The elements from `first` on along the inner axis that fill an i32.
  mlir::Value packWord(const Factor &factor, const Fragment &from, uint32_t first);
  Fragment lowerOnTensorCores(MmaOp mma, Fragment sum);
  Fragment lowerWithDoubleSum(MmaOp mma, Fragment sum);
  /// What a thread takes of an operand, for the tensor cores' step that starts at `k`.
  Fragment getStep(const Factor &factor, const Layout &sum, uint32_t k);
  Fragment lowerAsScalars(MmaOp mma, const Fragment &sum);
  mlir::Value widen(mlir::Value scalar, Element from, mlir::Type to);

  // Warpgroup.cpp

  Fragment lowerOnWarpgroups(MmaOp mma, Fragment sum);
  void lowerAwait(AwaitOp await);
  Values awaitProducts(uint32_t pending, mlir::ValueRange sums, bool pinned = false);

  simt::KernelOp kernel;

  mlir::ImplicitLocOpBuilder builder;
  bool hasProducts = false, usesBands = false;
  bool hasRefused = false;
  mlir::Value thread, firstOfWarp;
  /// Constants go before this.
  mlir::Operation *prologue;
  llvm::DenseMap<mlir::TypedAttr, mlir::Value> constants;
  llvm::DenseMap<mlir::Value, Fragment> fragments;
  /// For each tile in shared memory, its `SharedTile::start`.
  llvm::DenseMap<mlir::Value, mlir::Value> starts;
  /// The shared array, and that of the channels' mbarriers.
  mlir::Value array, barriers;
  /// The present op's, and how much of it has been taken.
  RangeAttr scratch;
  int64_t takenScratch = 0;
  /// For each channel with roles: a thread's variables, and where its mbarriers start.
  llvm::DenseMap<mlir::Operation *, std::pair<mlir::Value, int64_t>> channels;
  int32_t roleThreads = 0;
  /// Those of the present role whose fetches may leave out zeros.
  llvm::DenseSet<mlir::Operation *> reservesForEdges;
  llvm::DenseMap<mlir::Operation *, Edge> plannedEdges;
  uint32_t lastPattern = 0;
  llvm::DenseMap<mlir::Value, Values> pieceIndices;
  llvm::SmallVector<std::tuple<TileType, Layout, uint32_t>> patterns;
};

} // namespace kernelc::tile
