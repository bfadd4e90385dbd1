// From LLVM IR to PTX, and from PTX to a cubin.
#pragma once

#include "kernelc/Support/Architecture.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Target/TargetMachine.h"

#include <memory>
#include <string>

namespace llvm {
class PassBuilder;
} // namespace llvm

namespace kernelc {

/// Sets LLVM's global options for `PTXTarget`, for as long as it lives. The host's code must not be
/// generated meanwhile.
class PTXOptions {
public:
  PTXOptions();

private:
  std::optional<llvm::SaveAndRestore<unsigned>> expandWideConversions;
};

class PTXTarget {
public:
  /// With `contract`, a product and a sum may become one FMA.
  PTXTarget(Architecture architecture, unsigned ptxVersion, bool contract);

  /// Ten times the oldest PTX ISA version that has the architecture and the module's inline PTX.
  static unsigned neededVersion(const llvm::Module &module, Architecture architecture);

  /// Whether the module calls the math library.
  static bool needsLibdevice(const llvm::Module &module);

  /// Retargets the module, links the bitcode at `libdevice` if it is needed, and optimises.
  llvm::Error optimize(llvm::Module &module, llvm::StringRef libdevice);

  llvm::Expected<std::string> emit(llvm::Module &module);

private:
  std::unique_ptr<llvm::TargetMachine> machine;
};

struct Cubin {
  std::string bytes;
  /// What `ptxas -v` said.
  std::string log;
};

llvm::Expected<Cubin> assemblePTX(llvm::StringRef ptx, Architecture architecture,
                                  llvm::StringRef ptxas, bool mayUseThreads);

/// Fails if `ptxas` cannot assemble even an empty file for that architecture and PTX ISA version.
llvm::Error probeAssembler(Architecture architecture, unsigned ptxVersion, llvm::StringRef ptxas);

/// Makes `builder`'s pipelines unroll larger loops in full than LLVM would, and bounds what
/// pragmas add to a kernel.
void chooseUnrollCounts(llvm::PassBuilder &builder);

/// Makes `builder`'s pipelines first move the test of each loop that carries many values to its
/// end.
void rotateWideLoopsFirst(llvm::PassBuilder &builder);

/// Gives each loop that has no effect and no result an instruction that ptxas must keep.
void keepEndlessLoops(llvm::Module &module);

/// In each kernel that waits for earlier launches, makes the loads of inputs follow that wait.
void keepLoadsBehindWaits(llvm::Module &module);

/// Turns many tests of `base + constant` against one bound into tests of each constant against
/// `bound - base`. LLVM would undo that, so it comes last.
void rebaseMasks(llvm::Module &module);

/// Lets a loop of products and the path that skips it start from the same zeroed registers.
void zeroSumsOnce(llvm::Module &module);

/// Gives each switch whose default cannot happen one of its cases as the default.
void closeSwitches(llvm::Module &module);

/// Makes a pair of 16-bit selects with one condition a select of whole pairs.
void selectPairs(llvm::Module &module);

/// Takes each bf16 of a vector to float in one instruction.
void widenPackedHalves(llvm::Module &module);

/// Around the optimiser, so that it moves no work behind the guard of a narrow load.
void veilGuardedLoads(llvm::Module &module);
void unveilGuardedLoads(llvm::Module &module);

/// Spells out the orderings and scopes that LLVM's back end would drop.
void makeOrderingExplicit(llvm::Module &module);

/// Whether any of its atomics has 16 bytes.
bool hasWideAtomics(const llvm::Function &function);

} // namespace kernelc
