// What differs between proving a kernel that kernelc compiles and checking one from a CUDA file.
#pragma once

#include "kernelc/Analysis/Prover/Budget.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <array>
#include <string>

namespace kernelc::prover {

/// Z3's two procedures for linear arithmetic, by its numbers. Each is lost on questions that the
/// other finds easy.
enum class Procedure : uint8_t { Simplex = 2, LinearReal = 6 };

/// The parts of messages that name the language's own means.
struct Vocabulary {
  /// Each is followed by an axis.
  llvm::StringRef gridSize, blockSize, blockId, threadId;
  llvm::StringRef barrier, warpBarrier, contract, tensor;
  /// Advice for a race at a place that depends on data, for arithmetic that was too hard, and for a
  /// store that the user would vouch for.
  llvm::StringRef dataCure, hardCure, escape;
  /// The first for shared memory, the second where the block is fixed, and advice for a hand-over
  /// that is not followed.
  llvm::StringRef sharedDataCure, sizeCure, flagCure;
  /// Advice for divergence that data causes, at a barrier and at a warp collective; and for any
  /// divergence at the latter, if the language has a better cure than guarding the accesses.
  llvm::StringRef blockVoteCure, warpVoteCure, maskCure;
  /// Whether a witness states the launch's shape even where that is fixed.
  bool statesFixedShape;
};

struct Policy {
  static Policy forKernelc();
  static Policy forCuda();

  /// Whether the caller makes true what the proof asks for: it has the checks and requirements
  /// tested, and applies the `Bindings`. Otherwise all those are assumptions.
  bool enforcesChecks;
  /// Barriers and votes do not wait for threads that have exited.
  bool excusesExitedThreads;
  /// Two stores of the same value may meet.
  bool excusesSameValue;

  /// Each buffer has one axis, and each access covers whole elements.
  bool hasFlatBuffers;
  /// Kernels seldom state a contract, so look for a race at round sizes before trying a proof.
  bool expectsPlainRaces;
  /// A parameter that serves only as a stride is taken to keep rows apart.
  bool assumesStrides = false;
  /// The arrays that the host has filled in a way that was not followed.
  llvm::ArrayRef<std::string> lostArrays = {};
  /// Fill in `Proof::definitions`.
  bool recordsDefinitions = false;
  Procedure firstProcedure;
  int64_t budget = 7 * Budget::unitsPerSecond;
  Vocabulary words;
};

} // namespace kernelc::prover
