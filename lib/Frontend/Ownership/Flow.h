// Carries memory along a function's CFG.
//
// Blocks are run in reverse post-order, and paths are merged where they meet, with a choice between
// the values that differ. A loop is first run pass by pass, which finds a move in one pass and a
// use in the next. Then it is run once for all passes, with whatever it changes unknown.
#pragma once

#include "Evaluator.h"

#include "clang/Analysis/CFG.h"
#include "llvm/ADT/SmallPtrSet.h"

namespace kernelc::ownership {

/// The steps that one function may take. Beyond them, it is left to the launch.
constexpr uint64_t maxWork = 1'000'000;

struct Loop {
  /// By position in reverse post-order. The header is first.
  llvm::SmallVector<unsigned> blocks;
  llvm::SmallVector<unsigned, 2> exits;
  bool usesTensors = false;
};

using Unknowns = llvm::SmallPtrSet<Value, 16>;

/// What stands for the values that change from pass to pass.
struct Variation {
  /// Older than any unknown that the loop makes.
  Value mark;
  Unknowns unknowns;
};

using Arrivals = llvm::SmallVector<std::optional<Memory>, 2>;

class Flow {
public:
  Flow(Checker &checker, Evaluator &evaluator, const clang::CFG &cfg)
      : ast(checker.ast), terms(checker.terms), types(checker.types), evaluator(evaluator),
        cfg(cfg) {}
  std::optional<Summary> run();

private:
  static constexpr unsigned unreachable = ~0U;

  // Flow.cpp
  /// Whether `block` chooses among the handlers of a `try`.
  static bool isDispatch(const clang::CFGBlock *block);
  /// Whether `block` leads straight to a `throw`, an `abort` or the like.
  static bool endsInFailure(const clang::CFGBlock *block);
  void runBlocks(llvm::ArrayRef<unsigned> positions);
  void runBlock(unsigned position);
  void leave(const clang::CFGBlock &block);
  void leaveSwitch(const clang::CFGBlock &block, const clang::SwitchStmt &stmt);
  void markIncidentalTests(const clang::Expr *test, bool leavesEarly);
  void send(const clang::CFGBlock *to, Value condition);
  void arrive(unsigned position, Memory memory);

  // Loops.cpp
  bool findLoops();
  void describe(Loop &loop);
  void runLoop(const Loop &loop);
  /// Returns what comes back to the header.
  std::optional<Memory> runPass(const Loop &loop, const Memory &start);
  void runAllPasses(const Loop &loop, Memory start, Variation &variation, bool leaves);
  void generalise(Memory &start, Memory next, Variation &variation);
  Value widen(Value before, Value after, Unknowns &varying);
  void findLateMoves(const Loop &loop, const Memory &start);
  Arrivals takeExits(const Loop &loop);

  const clang::ASTContext &ast;
  Terms &terms;
  Types &types;
  Evaluator &evaluator;
  const clang::CFG &cfg;
  std::vector<const clang::CFGBlock *> blocks;
  /// By block id.
  std::vector<unsigned> positions;
  /// By position: the memory with which a block is yet to be run.
  std::vector<std::optional<Memory>> waiting;
  llvm::DenseMap<unsigned, Loop> loops;
  unsigned repeats = 1;
};

} // namespace kernelc::ownership
