// Copies the arithmetic behind a launch from the host's module into the device's. So the proof sees
// that a grid is `(n + 255) / 256` for the very `n` that the kernel gets.
#pragma once

#include "Facts.h"
#include "Host.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"

namespace kernelc::cuda {

/// Of one launch in the code.
inline constexpr size_t maxCases = 16;

/// An empty function, for a `Launch`.
llvm::Function *createEntry(llvm::Module &device);

/// Adds the stores into a local array by their offsets. False unless it is otherwise only read.
bool findStores(llvm::Value &address, llvm::Value &array,
                std::multimap<uint64_t, llvm::StoreInst *> &stores);

struct Analyses {
  explicit Analyses(llvm::Function &function)
      : dominators(function), loops(dominators), assumptions(function),
        libraryImpl(function.getParent()->getTargetTriple()), library(libraryImpl),
        evolution(function, library, assumptions, dominators, loops) {}

  llvm::DominatorTree dominators;
  llvm::LoopInfo loops;
  llvm::AssumptionCache assumptions;
  llvm::TargetLibraryInfoImpl libraryImpl;
  llvm::TargetLibraryInfo library;
  llvm::ScalarEvolution evolution;
};

/// A launch falls into cases where branches meet, where a value is read from a table, and where one
/// is a power of two.
struct Choice {
  const void *key;
  unsigned count, taken;
};

/// How finely a launch is told apart and described.
struct Detail {
  size_t maxChoices;
  bool listsPowers;
  bool hasArguments;
};

/// How far a pointer is from another: a constant, and multiples of the host's values.
struct Offset {
  llvm::APInt constant{64, 0};
  llvm::SmallMapVector<llvm::Value *, llvm::APInt, 4> multiples;
};

/// Describes one case of one launch.
class Slicer {
public:
  /// Takes the `choices` made so far, and adds new ones as far as `detail` allows.
  Slicer(llvm::Module &device, const LaunchSite &site, Analyses &analyses,
         llvm::SmallVector<Choice> &choices, Detail detail);
  /// False if the host never gets here in this case, or if the launch would fail.
  bool run();

  Launch launch;

private:
  // Slicer.cpp
  llvm::Value *copy(llvm::Value *value, unsigned depth = 0);
  llvm::Value *copyArithmetic(llvm::Instruction *original, unsigned depth);
  llvm::Value *copyDiamond(llvm::PHINode &phi, unsigned depth);
  llvm::Value *copyPowerOfTwo(llvm::Value *value, unsigned depth);
  llvm::Value *copyPitch(llvm::Value *value, unsigned depth);
  /// It stands for the host's value `origin`, or for a part of that.
  llvm::Value *createUnknown(const std::string &name, llvm::Type *type, llvm::Value *origin);
  void boundCounter(llvm::PHINode &counter, llvm::Value *own, unsigned depth);
  bool bearsOnLaunch(llvm::Value *value, unsigned depth);
  bool endsOtherLoop(llvm::Value *tested);
  void addConditions();

  // Cases.cpp. Each gives nothing once there are too many cases.
  std::optional<unsigned> choose(const void *key, unsigned count);
  /// Unless `isCurrent`, it is met in an earlier iteration, and the way to it gives no facts.
  llvm::Value *chooseIncoming(llvm::PHINode &phi, bool isCurrent = true);
  llvm::Value *chooseRow(llvm::LoadInst &load);
  llvm::Value *copyChoice(llvm::Value *value, unsigned depth);

  // HostLoops.cpp
  llvm::Value *chooseLoopResult(llvm::PHINode &counter, unsigned depth);
  /// Whether `counter` leaves its loop as the least `e` with `number <= 2^e`, for each positive
  /// `number` of 32 bits.
  bool isLeastExponent(llvm::PHINode &counter, llvm::Value *number);

  // Reciprocals.cpp
  llvm::Value *copyMultiplier(llvm::Value *value, unsigned depth);

  // Aliases.cpp
  llvm::Value *chooseOrigin(llvm::Value *pointer,
                            llvm::SmallDenseMap<const llvm::Loop *, unsigned> &behind);
  llvm::Value *chooseEntry(llvm::LoadInst &load);
  /// One of `others` in the case that it is read from the same cell as `base`, and else `base`.
  llvm::Value *chooseSameCell(llvm::Value *base, llvm::ArrayRef<llvm::Value *> others);
  llvm::Value *copyOffset(const Offset &from, const Offset &to);
  void findAliases();

  const LaunchSite &site;
  Analyses &analyses;
  llvm::SmallVector<Choice> &choices;
  Detail detail;
  bool hasRefusedChoice = false;
  Facts facts;
  llvm::IRBuilder<> builder;
  llvm::DenseMap<llvm::Value *, llvm::Value *> copies;
  /// The copies that are a power of two or 0.
  llvm::SmallPtrSet<llvm::Value *, 4> powers;
  /// The counters that are shifts of reciprocals. How their loops ended says nothing more of use.
  llvm::SmallPtrSet<llvm::Value *, 4> shifts;
  /// The number of each unknown that is used as it is.
  llvm::DenseMap<llvm::Value *, size_t> unknowns;
};

} // namespace kernelc::cuda
