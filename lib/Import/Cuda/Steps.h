// The steps that a CUDA kernel takes besides those of Importer.h, in the order in which they run.
#pragma once

#include "../Importer.h"
#include "kernelc/Import/Cuda.h"

namespace kernelc::cuda {

/// Stands for cooperative groups' synchronisation of the grid.
inline constexpr llvm::StringLiteral gridBarrierName = "kc.grid_barrier";
/// Stands for the synchronisation of a tile of so many warps, and tells whether this came last.
inline constexpr llvm::StringLiteral tileBarrierName = "kc.tile_barrier";
/// The variable that stands for those tiles' own memory, which the proof leaves out.
inline constexpr llvm::StringLiteral scratchName = "kc.scratch";

/// Starts the name of a function that gives what a variable holds before it is set.
inline constexpr llvm::StringLiteral uninitialisedName = "kc.uninitialised";
/// The metadata on inline PTX whose atomics are atomic only within their own thread.
inline constexpr llvm::StringLiteral threadScopeKind = "kc.thread_scope";

/// The constant that holds a launch's unknowns, each in 8 bytes.
llvm::GlobalVariable *getUnknowns(llvm::Module &device);

/// One kernel under one launch.
struct Subject {
  /// 0 unless the block is fixed.
  int64_t getBlockThreads() const { return int64_t{extents[0]} * extents[1] * extents[2]; }

  import::Importer &importer;
  Program &program;
  const Kernel &kernel;
  const Launch &launch;
  llvm::Function &entry;
  /// The block's extents and then the grid's, with 0 for those that are not fixed.
  std::array<int32_t, 6> extents{};
  /// For each parameter, the constant that holds its bytes.
  llvm::SmallVector<llvm::GlobalVariable *> params = {};
  /// For each parameter, whether it is `__restrict__`.
  llvm::SmallVector<bool> isRestricted = {};
  /// The threads of its tiles that are wider than a warp and narrower than the block, if any.
  uint64_t tileThreads = 0;
  /// Whether it waits for `cp.async`s by their groups.
  bool waitsForGroups = false;
  /// Calls whose arguments follow the launch's values through every rewrite: the bytes of dynamic
  /// shared memory, which may be null, and the offset of each alias.
  llvm::CallInst *sharedBytes = nullptr;
  llvm::SmallVector<llvm::CallInst *> aliasOffsets = {};
  /// The same for the three values of each reciprocal.
  llvm::SmallVector<llvm::CallInst *> reciprocals = {};

  void assume(const llvm::Twine &what, CallChain where = {}) const;
  /// Reports that `what`, which `where` does, keeps the kernel from being proved.
  void giveUp(const llvm::Instruction &where, const llvm::Twine &what) const;
  void require(llvm::IRBuilderBase &builder, llvm::Value *condition, const llvm::Twine &text) const;
};

/// A constant of unknown contents, which becomes a `simt.param`.
llvm::GlobalVariable *createInput(llvm::Module &device, uint64_t bytes, const llvm::Twine &name);

/// Which of `Subject::extents` a name such as "blockDim.y" means.
std::optional<unsigned> findExtent(llvm::StringRef name);
std::string getExtentName(unsigned extent);

/// `resolve` gives each name's value, in 64 bits.
llvm::Value *emitAssumption(llvm::IRBuilderBase &builder, const Assumption &assumption,
                            llvm::function_ref<llvm::Value *(llvm::StringRef)> resolve);

/// The most numbers in a small variable. Larger ones hold data, and seldom decide anything.
inline constexpr size_t maxUninitialised = 8;

/// Gives each small variable of the user's an unknown value until it is set. LLVM would pick one.
/// Needs full debug information.
void exposeUninitialisedVariables(llvm::Module &module, SourceContext &sources);

/// Gives cooperative groups' functions that wait for a grid or for several warps plain bodies.
void recogniseGroupBarriers(llvm::Module &module, const Launch &launch);

/// A thread's `cuda::pipeline` counts its batches in bytes that wrap, and skips a wait for which
/// none is left. That hides from the prover how its counters run. The first step marks those waits,
/// and the second, in the flat kernel, gives them wide counters and a check that must be proved.
void recognisePipelines(llvm::Module &module);
void lowerPipelineWaits(Subject &subject);

/// Ends the launch's entry with its preconditions and a call of the kernel, which is flat already.
void completeEntry(Subject &subject, const Preconditions &given);

/// Gives each bit-field of a local variable a value of its own.
void separateBitFields(Subject &subject);

/// What is assumed of each division that `restoreDivisions` finds.
inline constexpr llvm::StringLiteral smallDividend =
    "what this divides by means of a multiplier is below 2^31";

/// Turns the uses of the launch's reciprocals into divisions and remainders.
void restoreDivisions(Subject &subject);

/// Takes the parameters that serve as unsigned sizes or as divisors to have their top bits clear.
void assumeNaturalSizes(Subject &subject);

/// Decides which memory an address is in, where that is plain. Libraries branch on it, and not all
/// their arms can be followed.
void foldSpaceTests(Subject &subject);

/// Replaces each call of an intrinsic or of the device library, and all inline PTX.
void lowerCalls(Subject &subject);

/// Turns small local arrays of integers or pointers into variables, whatever their subscripts.
void promoteSmallArrays(Subject &subject);

/// How the user's names for a buffer differ from the prover's view of it.
struct Naming {
  unsigned object;
  Shape shape;
  std::vector<Field> fields;
};

struct Memory {
  KernelInfo info;
  std::deque<import::ObjectTable> objects;
  std::vector<Naming> namings;
};

/// Makes every access name one array and an index into it. `memory` gets one table of objects.
void resolveMemory(Subject &subject, Memory &memory);

} // namespace kernelc::cuda
