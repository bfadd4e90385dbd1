// Works out some of the values in a kernel for one thread. Only guesses may rest on them.
#pragma once

#include "Steps.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"

namespace kernelc::cuda {

class Sampler {
public:
  static constexpr unsigned maxIterations = 16;

  explicit Sampler(const Subject &subject);

  /// By their ranks in the block, the threads that no test of their ids keeps from `place`.
  llvm::BitVector findThreads(llvm::Instruction &place);
  /// What `value` is for the thread of `rank` in each of the first iterations of the innermost loop
  /// around `place`, while all other loops are in their first. With `onlyReached`, it stops at the
  /// first iteration that cannot get there.
  llvm::SmallVector<int64_t> sample(llvm::Value *value, llvm::Instruction &place, unsigned rank,
                                    bool onlyReached = false);

  llvm::DominatorTree dominators;

private:
  enum class Mode : std::uint8_t { OnlyIds, FollowsLoops, InventsInputs };

  void start(Mode next, unsigned rank, const llvm::Loop *sampled);
  llvm::ConstantInt *evaluate(llvm::Value *value, unsigned iteration);
  llvm::ConstantInt *compute(llvm::Instruction &step, unsigned iteration);
  llvm::ConstantInt *computePhi(llvm::PHINode &phi, unsigned iteration);
  bool mayReach(llvm::BasicBlock *block, unsigned iteration);

  llvm::LoopInfo loops;
  /// Unknown extents count as those of the largest block with one axis.
  std::array<unsigned, 3> extents{};
  Mode mode = Mode::OnlyIds;
  unsigned thread = 0, depth = 0;
  const llvm::Loop *loop = nullptr;
  llvm::DenseMap<std::pair<llvm::Value *, unsigned>, llvm::ConstantInt *> known;
};

} // namespace kernelc::cuda
