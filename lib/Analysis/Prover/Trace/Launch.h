// The symbols of one launch of a kernel: its shape, its arguments, and a thread's place in it.
#pragma once

#include "kernelc/Analysis/Prover/Policy.h"
#include "kernelc/Analysis/Prover/Term.h"
#include "kernelc/Dialect/Simt/IR/Simt.h"

#include <array>
#include <map>

namespace kernelc::prover {

class Launch {
public:
  Launch(Terms &terms, simt::KernelOp kernel, const Policy &policy);

  Term getExtent(mlir::Value buffer, unsigned axis);
  /// For a load at a constant offset. All loads of these bytes give one term, read as `isSigned`
  /// said the first time; `isSigned` is set to that.
  Term getParam(simt::LoadOp load, int64_t offset, bool &isSigned);
  /// The term for such a load if the trace has made one, or else null.
  Term findParam(simt::LoadOp load) const;
  bool hasOnlyWholeWarps() const;
  /// The one function that `key` and `variant` name, declared by `describe` on first use.
  const Symbol *getFunction(mlir::Value key, unsigned variant,
                            llvm::function_ref<Symbol()> describe);

  /// What tells apart the groups of threads at `level`.
  SmallVector<Term> getIds(Level level) const;
  /// The thread that `guards` single out in a block, or else the first one. `exists` gets the
  /// condition that the block has such a thread.
  Substitution findElected(Term guards, Term &exists) const;
  /// `formula`, with a name for each position that is squared in it, such as that of a thread in
  /// the grid.
  Term nameSquaredPositions(Term formula);

  /// The variable that stands for `variable` in a second thread.
  Term getTwin(Term variable);
  /// Moves a term to another thread, which shares the variables that `isShared` accepts.
  Term inOtherThread(Term term, llvm::function_ref<bool(Term)> isShared);

  const Policy &policy;
  std::array<Term, 3> thread, block, blockSize, gridSize;
  /// The thread's number in its block, and that of its warp.
  Term rank, warp;
  /// The number of its tile, in a kernel that has barriers for tiles.
  Term tile = nullptr;
  /// That of its cluster along x, in a kernel that has barriers for clusters.
  Term cluster = nullptr;
  /// The fewest lanes that a collective has, if that is not a whole warp; else 0.
  int groupLanes = 0;
  /// Its number in its warp, and that of whichever lane of the warp it is being compared with.
  /// Null unless a collective has a mask, or is for runs of lanes.
  Term lane = nullptr, partner = nullptr;
  /// The shared memory that the launch adds.
  Term sharedBytes;
  /// Whether the lanes of a warp differ only in x.
  bool rowsAreWarps;
  /// Whether `limits` lets a block of no fixed size have only whole warps.
  bool hasWholeWarps = false;
  /// What holds of the shape, and of a thread's place in it.
  SmallVector<Term> limits;
  /// The inputs that the contract makes equal to another, which stands for them.
  Substitution synonyms;

private:
  Terms &terms;
  llvm::DenseMap<std::pair<mlir::Value, unsigned>, Term> extents;
  std::map<std::tuple<unsigned, int64_t, unsigned>, std::pair<Term, bool>> params;
  llvm::DenseMap<std::pair<mlir::Value, unsigned>, const Symbol *> functions;
  llvm::DenseMap<Term, Term> twins, positions;
};

/// Any thread of the launch, in any iteration: it has a new variable for each of a term's.
class AnyThread {
public:
  explicit AnyThread(Terms &terms) : terms(terms) {}
  Term operator()(Term term);

private:
  Terms &terms;
  Substitution variables;
};

std::string getName(mlir::Value buffer);

} // namespace kernelc::prover
