// The dependences among the ops of one block.
#pragma once

#include "Costs.h"

#include "llvm/ADT/BitVector.h"

namespace kernelc::tile {

struct Node {
  mlir::Operation *op = nullptr;
  /// What it uses, in its regions too.
  llvm::SmallVector<mlir::Value, 4> operands = {};
  /// The earlier nodes that must run first.
  llvm::SmallVector<unsigned, 4> needs = {};
  Cost cost;

  /// A product that the tensor cores do while the warp goes on.
  bool isProduct = false;
  /// It has products that wait for themselves, so no other may be in flight.
  bool isOpaque = false;
  /// It runs just before its first user, since what it gives only takes room until then.
  bool isLazy = false;
  /// It has effects, and keeps its order with all others that do, across iterations too.
  bool isOrdered = false;
  /// Only a fetch needs it, so it will be the loaders' work.
  bool isForLoaders = false;

  /// For a product: the product that takes its result as its sum, where nothing else looks at that.
  std::optional<unsigned> successor = {};
  /// For a product: it may still be in flight when the loop starts its next iteration.
  bool mayOutliveIteration = false;
};

/// A value that a loop carries: at the start of its body, at the end, and after the loop.
struct Carried {
  mlir::Value argument, yielded, result;
};

class Graph {
public:
  explicit Graph(mlir::Block &block);

  /// Nothing unless `op` is one of the block's own.
  std::optional<unsigned> findNode(mlir::Operation *op) const;
  /// Nothing if the value is no result of one of the block's ops.
  std::optional<unsigned> findDefinition(mlir::Value value) const {
    return findNode(value.getDefiningOp());
  }

  /// The nodes that run an iteration late if `products` do. Fails if some cannot.
  mlir::FailureOr<llvm::BitVector> findLateNodes(llvm::ArrayRef<unsigned> products) const;
  /// Whether `value` is, or comes from, a late node or a value that late nodes carry.
  bool isLate(mlir::Value value, const llvm::BitVector &late) const;

  mlir::Block &block;
  /// The loop whose body this is, or null.
  mlir::Operation *loop = nullptr;
  /// Those that only the body looks at.
  llvm::SmallVector<Carried> carried;
  /// In program order, without the terminator.
  llvm::SmallVector<Node> nodes;
  llvm::SmallVector<unsigned> products;
  int64_t outerRegisters;

private:
  void addOrder();
  void findLoaderNodes();
  void findChain(Node &product);

  llvm::DenseMap<mlir::Operation *, unsigned> numbers;
};

/// The op that has written `tile` to shared memory with the block's own threads, or null.
mlir::Operation *getStaging(mlir::Value tile);

} // namespace kernelc::tile
