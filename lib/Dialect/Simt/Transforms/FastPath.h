// The straight code that a thread runs when it is far from the edges of its tensors.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"
#include "mlir/IR/IRMapping.h"

namespace kernelc::simt {

/// Copies ops, but follows only one side of each guard and unrolls each loop. Every such guess is
/// added to a condition that can be tested beforehand, so a wrong one costs only time.
class FastPath {
public:
  explicit FastPath(mlir::MLIRContext *context) : builder(context) {}

  /// False if `op` has a loop without an end in sight. The path is then of no use.
  bool follow(mlir::Operation *op);

  size_t getGuessCount() const { return guesses.size(); }
  /// Whether each guess from `first` on resembles another, so that nearly all threads should pass
  /// all of them or none.
  bool guessesAreAlike(size_t first = 0) const;

  /// Puts `if (guesses) { this path } else { followed }` in place of the ops that it followed.
  mlir::Operation *replace(llvm::ArrayRef<mlir::Operation *> followed);

private:
  /// A condition, and the value that it should have.
  struct Literal {
    mlir::Value condition;
    bool holds;
  };

  mlir::Value lookup(mlir::Value original) const;
  llvm::SmallVector<mlir::Value> lookup(mlir::ValueRange originals) const;
  bool isEarly(mlir::Value value) { return value.getParentBlock() != &body; }
  llvm::SmallVector<mlir::Value> append(mlir::Operation *op);
  template <typename Op, typename... Args> mlir::Value create(mlir::Location loc, Args... args);

  static void split(Literal literal, llvm::SmallVectorImpl<Literal> &literals);
  void assume(Literal literal, bool isGuess);
  std::optional<bool> decideGuard(mlir::scf::IfOp guard);
  std::optional<bool> decideLoopTest(mlir::Value test);

  bool follow(mlir::Block &block);
  bool followIf(mlir::scf::IfOp branch);
  bool followFor(mlir::scf::ForOp loop);
  bool followWhile(mlir::scf::WhileOp loop);

  mlir::OpBuilder builder;
  /// What can be computed ahead of the test, and the rest.
  mlir::Block early, body;
  llvm::DenseMap<llvm::hash_code, mlir::Operation *> earlyOps;
  mlir::IRMapping mapping;
  uint64_t copied = 0;
  llvm::SmallVector<Literal> assumptions;
  /// The parts of those, except what holds unless a counter wraps and what ends a loop.
  llvm::SmallVector<Literal> guesses;
  llvm::DenseMap<mlir::Value, bool> known;
};

} // namespace kernelc::simt
