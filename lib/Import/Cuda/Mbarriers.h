// An mbarrier at which all the threads of a block arrive, and then wait, is a barrier of the block.
// `cuda::barrier` is made of these.
#pragma once

#include "Machine.h"

namespace kernelc::cuda {

enum class MbarrierStep : std::uint8_t {
  /// Its operand is the count.
  Init,
  /// Its operand is the number of arrivals, and it gives a token.
  Arrive,
  /// Keeps the phase open until the thread's earlier copies have landed. For a bulk copy that needs
  /// `ExpectBytes` too, and the operand of both is the number of bytes.
  TrackCopies,
  ExpectBytes,
  /// Its operand is a token or a parity. It gives whether that phase is over.
  Test,
  TestParity,
  /// The same, but they return only once it is.
  Wait,
  WaitParity,
  Invalidate
};

/// A call that stands for the step until `lowerMbarriers`. It takes and gives 64 bits.
llvm::Value *createMbarrierStep(Machine &machine, MbarrierStep step, llvm::Value *address,
                                llvm::Value *operand);

/// Whether the thread does nothing but repeat `test` until that gives 1.
bool isPolledToSuccess(llvm::CallInst &test);

/// Replaces the steps by barriers, and by checks under which those mean the same. False if there
/// are none.
bool lowerMbarriers(Subject &subject);

} // namespace kernelc::cuda
