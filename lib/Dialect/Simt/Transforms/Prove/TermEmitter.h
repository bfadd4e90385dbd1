// Compiles the prover's terms. Each value has as many bits as its range needs, so the arithmetic is
// exact.
#pragma once

#include "kernelc/Analysis/Prover/Term.h"
#include "kernelc/Dialect/Simt/IR/Simt.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace kernelc::simt {

class TermEmitter {
public:
  using Term = prover::Term;
  using Number = prover::Number;
  /// Gives a symbol that is neither an input, an id nor defined by an op, as a signed integer.
  using SymbolEmitter = std::function<mlir::Value(Term)>;

  /// The kernel that `builder` is in must define its slices ahead of it, or not at all.
  explicit TermEmitter(mlir::ImplicitLocOpBuilder &builder, SymbolEmitter emitOther = nullptr)
      : builder(builder), emitOther(std::move(emitOther)) {}

  /// An `i1` for a condition, and else a signed integer of at least 64 bits.
  mlir::Value emit(Term term);
  /// The nearest 64-bit number.
  mlir::Value emitClamped(Term term);
  /// Extends the sign, or truncates.
  mlir::Value resize(mlir::Value value, unsigned width);

private:
  mlir::Value emitSymbol(Term term);
  mlir::Value emitExtent(const prover::Symbol &symbol);
  mlir::Value emitFunction(Term term);
  mlir::Value emitDivision(Term term, unsigned width);
  mlir::Value emitUncached(Term term);
  mlir::Value emit(Term term, unsigned width) { return resize(emit(term), width); }
  /// Bits that stand for `term`, as a signed integer.
  mlir::Value readAs(Term term, mlir::Value bits);
  mlir::Value constant(const Number &number, unsigned width);
  mlir::Value compareWithZero(mlir::arith::CmpIPredicate predicate, mlir::Value value);
  template <typename Op, typename... Args> mlir::Value make(Args... args) {
    return builder.createOrFold<Op>(args...);
  }

  mlir::ImplicitLocOpBuilder &builder;
  SymbolEmitter emitOther;
  llvm::DenseMap<Term, mlir::Value> values;
};

} // namespace kernelc::simt
