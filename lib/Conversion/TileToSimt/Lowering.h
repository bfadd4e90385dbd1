// Lowers one tile kernel to what each of its threads does.
//
// An anchored tile is emitted in program order. A flexible one is emitted on demand, where its op
// stands, once for every layout in which it is wanted. Neither recurses along a chain of ops.
#pragma once

#include "Assignment.h"
#include "kernelc/Dialect/Tile/IR/Hopper.h"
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

/// A tile in shared memory.
struct SharedTile {
  mlir::Value buffer;
  SharedLayout layout;
  mlir::Type scalar;
  /// An i32 that is added to every offset, or null.
  mlir::Value start = nullptr;
  /// An i32 that every offset is XORed with first, or null. It selects index bits at run time.
  mlir::Value selector = nullptr;
  /// The bits that `selector` may have.
  uint32_t selectorMask = 0;
};

/// Gives a `simt.shared` to the hardware that reads whole swizzled rows.
inline void alignToSwizzle(mlir::Value array) {
  array.getDefiningOp<simt::SharedOp>().setAlignment(simt::swizzlePeriod);
}

/// Whether the body of a map, a reduction or a scan has a check.
inline bool canFail(mlir::Operation *op) {
  return op->walk([](simt::CheckOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted();
}

/// Whether each access of a warp covers runs of at least `bytes`, or whole rows.
bool coalesces(const Layout &layout, TileType type, uint32_t bytes);

/// Moves loads of inputs ahead of the work on earlier ones, as far as registers allow.
void groupLoads(simt::KernelOp kernel);

class TileLowering {
public:
  TileLowering(simt::KernelOp kernel, bool hasTensorCores);
  mlir::LogicalResult run();

private:
  /// Reports an op that the lowering does not know, and makes `run` fail.
  void refuse(mlir::Operation *op);

  /// Emits code before `op`, with its location, for as long as it lives.
  class At {
  public:
    At(TileLowering &lowering, mlir::Operation *op)
        : builder(lowering.builder), guard(builder), previous(builder.getLoc()) {
      builder.setInsertionPoint(op);
      builder.setLoc(op->getLoc());
    }
    At(const At &) = delete;
    At &operator=(const At &) = delete;
    ~At() { builder.setLoc(previous); }

  private:
    mlir::ImplicitLocOpBuilder &builder;
    mlir::OpBuilder::InsertionGuard guard;
    mlir::Location previous;
  };
  using Values = llvm::SmallVector<mlir::Value>;
  class BoxWriter;
  class Window;
  struct Factor;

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
  mlir::Value shuffle(mlir::Value scalar, uint32_t laneMask);
  Values inlineBody(mlir::Operation *op, mlir::ValueRange arguments);

  // Demand.cpp
  /// A fragment that covers `layout`.
  Fragment get(mlir::Value tile, const Layout &layout);
  struct Demand {
    mlir::Value tile;
    Layout layout;
  };
  /// What has been emitted to meet `demand`, or null.
  const Fragment *find(const Demand &demand);
  /// The layout in which the tile is computed, before it is moved to the one that is wanted.
  Layout chooseSource(const Demand &demand);
  /// What must be met before `demand` can be.
  llvm::SmallVector<Demand> getPrerequisites(const Demand &demand);
  void meet(const Demand &demand);
  void emit(mlir::Operation *op, const Layout &layout);
  void emitMap(MapOp map, const Layout &layout);
  void define(mlir::Value tile, Fragment fragment) {
    fragments[tile].push_back(std::move(fragment));
  }

  // ControlFlow.cpp
  void lowerBlock(mlir::Block &block);
  void emitAnchored(mlir::Operation *op);
  void emitUnusedChecks();
  void lowerControlFlow(mlir::Operation *op);
  Values flatten(mlir::ValueRange values, llvm::ArrayRef<Layout> wanted);
  void unflatten(mlir::Value old, const Layout &layout, mlir::ValueRange &scalars);
  mlir::Value lowerIndex(mlir::Value output, unsigned axis);

  // Shared.cpp
  void write(const SharedTile &to, const Fragment &from);
  /// False if `simt.store_matrix` does not fit.
  bool writeMatrices(const SharedTile &to, const Fragment &from);
  Fragment read(const SharedTile &from, const Layout &layout, uint32_t firstIndex = 0);
  std::optional<Fragment> readMatrices(const SharedTile &from, const Layout &layout,
                                       uint32_t firstIndex);
  struct MatrixPlan;
  std::optional<MatrixPlan> planMatrices(const SharedTile &tile, const Layout &layout);
  mlir::Value getOffset(const SharedTile &tile, mlir::Value threadPart, uint32_t threadMask,
                        uint32_t fixed);
  /// Moves a tile through shared memory. Each element of the result is read at its index XOR
  /// `flip`.
  Fragment exchange(const Fragment &from, const Layout &to, uint32_t flip = 0);
  /// Puts a tile where the tensor cores can read it, once.
  SharedTile stage(mlir::Value tile);
  /// Writes `tile` to a new array, where it is defined.
  SharedTile spill(mlir::Value tile, const Layout &from, const SharedLayout &to);

  // Rolled.cpp
  /// Each is false if the tile is better off with straight code.
  bool stageInLoop(mlir::Value tile, const SharedTile &to);
  bool storeInLoop(StoreOp store);
  /// Calls `body` with each value of the index bits `walked`, and the place that has those set.
  void walk(llvm::ArrayRef<uint32_t> walked, const SharedTile &tile,
            llvm::function_ref<void(mlir::Value, const SharedTile &)> body);

  // TensorStore.cpp
  /// False if the TMA unit cannot do the store.
  bool lowerTensorStore(StoreOp store);

  // Global.cpp
  // Where these have a `shift`, it is an i32 with further bits of each element's index.
  Fragment lowerLoad(LoadOp load, const Layout &layout, mlir::Value shift = nullptr);
  void storeFragment(StoreOp store, const Fragment &source, const Layout &layout,
                     mlir::Value shift = nullptr);
  void lowerStore(StoreOp store);
  void lowerPrefetch(PrefetchOp prefetch);
  void touch(mlir::Value slice, bool writes, TileType type, const Layout &layout);

  // Combine.cpp
  using Fragments = llvm::SmallVector<Fragment, 2>;
  Values combine(mlir::Operation *op, Values earlier, mlir::ValueRange later);
  Fragments getOperands(mlir::Operation *op);
  void foldRegisters(mlir::Operation *op, Fragments &parts, uint32_t bit);
  void foldWithinWarps(ReduceOp reduce, Fragments &parts, uint32_t mask);
  void lowerReduce(ReduceOp reduce);
  void lowerScan(ScanOp scan);

  // Product.cpp
  void awaitStaged(mlir::Value tile);
  /// The two f16 that equal the second and the fourth byte of `word`.
  mlir::Value widenFloat8(mlir::Value word, Element format);
  /// The elements from `first` on along the inner axis that fill an i32.
  mlir::Value packWord(const Factor &factor, const Fragment &from, uint32_t first);
  Fragment lowerOnTensorCores(MmaOp mma, Fragment sum);
  Fragment lowerAsScalars(MmaOp mma, const Fragment &sum);
  mlir::Value widen(mlir::Value scalar, Element from, mlir::Type to);

  // Warpgroup.cpp
  SharedTile stageForWarpgroups(const Factor &factor);
  Fragment lowerOnWarpgroups(MmaOp mma, Fragment sum);
  void lowerAwait(AwaitOp await);
  Values awaitProducts(uint32_t pending, mlir::ValueRange sums);

  simt::KernelOp kernel;
  LayoutAssignment layouts;
  mlir::ImplicitLocOpBuilder builder;
  bool usesBands = false, hasProducts = false;
  bool hasRefused = false;
  mlir::Value thread, firstOfWarp;
  /// Constants go before this.
  mlir::Operation *prologue;
  llvm::DenseMap<mlir::TypedAttr, mlir::Value> constants;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<Fragment, 1>> fragments;
  llvm::DenseSet<mlir::Operation *> emittedMaps;
  llvm::DenseMap<mlir::Value, SharedTile> staged;
  llvm::DenseMap<mlir::Value, Values> pieceIndices;
  llvm::SmallVector<std::pair<TileType, Layout>> patterns;
};

} // namespace kernelc::tile
