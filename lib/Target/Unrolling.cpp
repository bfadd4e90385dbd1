// LLVM's limit for unrolling in full suits a CPU. On a GPU, a constant counter also turns divisions
// into shifts, addresses into offsets and arrays into registers. But LLVM obeys a pragma's count
// whatever the size of the result, so all that is asked of it here comes out of one budget.

#include "kernelc/Target/PTX.h"

#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/NVPTXAddrSpace.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace kernelc {
namespace {

/// A loop without a pragma is unrolled in full within these.
constexpr uint64_t maxShortTrips = 32;
constexpr uint64_t maxShortInstructions = 1500;

constexpr uint64_t maxSearchInstructions = 100, searchCopies = 4;

/// For a loop that is unrolled in full, and for what unrolling adds to a kernel.
constexpr uint64_t maxLoopInstructions = 16384;
constexpr uint64_t maxKernelGrowth = 32768;
/// For a loop that stays a loop, where more copies save nothing.
constexpr uint64_t maxPartialCopies = 64;
constexpr uint64_t maxPartialInstructions = 4096;
/// What a branch or an access to global memory counts as in these: the time to compile grows with
/// the square of their number.
constexpr uint64_t heavyWeight = 32;
/// What LLVM makes of a pragma without a count, if the trip count is unknown.
constexpr uint64_t defaultCopies = 8;

constexpr StringLiteral countName = "llvm.loop.unroll.count";

/// How many copies of its body `loop` is to get.
uint64_t getRequestedCopies(const Loop &loop, ScalarEvolution &evolution) {
  if (hasUnrollTransformation(&loop) != TM_ForcedByUser)
    return 1;
  const uint64_t trips = evolution.getSmallConstantTripCount(&loop);
  if (const std::optional<int> count = getOptionalIntLoopAttribute(&loop, countName))
    return trips > 0 ? std::min<uint64_t>(*count, trips) : *count;
  return trips > 0 ? trips : defaultCopies;
}

bool isHeavy(const Instruction &instruction, const Loop &loop) {
  if (const Value *address = getLoadStorePointerOperand(&instruction))
    return address->getType()->getPointerAddressSpace() == NVPTXAS::ADDRESS_SPACE_GLOBAL;
  return instruction.isTerminator() && instruction.getNumSuccessors() > 1 &&
         !loop.isLoopLatch(instruction.getParent());
}

/// The instructions of one iteration, once the loops inside it are unrolled.
uint64_t getBodySize(const Loop &loop, LoopStandardAnalysisResults &analyses) {
  uint64_t size = 0;
  for (const BasicBlock *block : loop.blocks())
    if (analyses.LI.getLoopFor(block) == &loop)
      for (const Instruction &instruction : *block)
        size += isHeavy(instruction, loop) ? heavyWeight : 1;
  for (const Loop *inner : loop)
    size = SaturatingMultiplyAdd(getBodySize(*inner, analyses),
                                 getRequestedCopies(*inner, analyses.SE), size);
  return size;
}

bool isShort(const Loop &loop, uint64_t trips) {
  uint64_t size = 0;
  for (const BasicBlock *block : loop.blocks())
    size += block->size();
  return loop.isInnermost() && trips > 0 && trips <= maxShortTrips &&
         trips * size <= maxShortInstructions;
}

/// ptxas unrolls a loop of unknown length only if it has no branches. In a small search, the
/// counting would be a third of the work.
bool isSmallSearch(const Loop &loop, ScalarEvolution &evolution) {
  uint64_t size = 0;
  for (const BasicBlock *block : loop.blocks()) {
    size += block->size();
    if (any_of(*block, [](const Instruction &each) {
          return each.mayHaveSideEffects() && !isAssumeLikeIntrinsic(&each);
        }))
      return false;
  }
  const unsigned mostTrips = evolution.getSmallConstantMaxTripCount(&loop);
  return loop.isInnermost() && loop.getNumBlocks() > 1 && size <= maxSearchInstructions &&
         loop.getExitingBlock() != nullptr && evolution.hasLoopInvariantBackedgeTakenCount(&loop) &&
         (mostTrips == 0 || mostTrips > maxShortTrips);
}

/// Meets inner loops first, and each before LLVM unrolls it.
class ChooseUnrollCounts : public PassInfoMixin<ChooseUnrollCounts> {
public:
  PreservedAnalyses run(Loop &loop, LoopAnalysisManager &, LoopStandardAnalysisResults &analyses,
                        LPMUpdater &) {
    uint64_t &growth = growths[loop.getHeader()->getParent()];
    const uint64_t trips = analyses.SE.getSmallConstantTripCount(&loop);
    const uint64_t size = getBodySize(loop, analyses);
    const uint64_t affordable = 1 + (maxKernelGrowth - growth) / size;
    uint64_t copies = getRequestedCopies(loop, analyses.SE);

    if (hasUnrollTransformation(&loop) == TM_Unspecified) {
      if (isShort(loop, trips) && trips <= affordable) {
        copies = trips;
        addStringMetadataToLoop(&loop, countName.data(), copies);
      } else if (isSmallSearch(loop, analyses.SE) && searchCopies <= affordable) {
        copies = searchCopies;
        addStringMetadataToLoop(&loop, countName.data(), copies);
      }
    } else if (copies != trips || copies > std::min(maxLoopInstructions / size, affordable)) {
      const uint64_t most = std::max<uint64_t>(
          std::min({maxPartialCopies, maxPartialInstructions / size, affordable}), 1);
      if (copies > most) {
        // A power of two spares the remainder a division. A count of 1 turns unrolling off.
        copies = bit_floor(most);
        addStringMetadataToLoop(&loop, countName.data(), copies);
      }
    }
    growth += (copies - 1) * size;
    return PreservedAnalyses::all();
  }

private:
  DenseMap<const Function *, uint64_t> growths;
};

} // namespace

void chooseUnrollCounts(PassBuilder &builder) {
  builder.registerLateLoopOptimizationsEPCallback(
      [](LoopPassManager &passes, OptimizationLevel) { passes.addPass(ChooseUnrollCounts()); });
}

} // namespace kernelc
