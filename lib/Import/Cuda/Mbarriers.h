// The steps of mbarriers, of which `cuda::barrier` and a block's `cuda::pipeline` are made, and the
// two ways in which they are followed.
#pragma once

#include "Machine.h"

namespace kernelc::cuda {

enum class MbarrierStep : std::uint8_t {
  /// Its operand is the count.
  Init,
  /// Its operand is the number of arrivals, and it gives a token.
  Arrive,
  /// Keeps the phase open until the thread's earlier `cp.async`s have landed.
  TrackCopies,
  /// The operand of both is a number of bytes. A phase ends only once all that it expects has come.
  CopyBulk,
  ExpectBytes,
  /// Its operand is a token or a parity. It gives whether that phase is over.
  Test,
  TestParity,
  /// The same, but they return only once it is.
  Wait,
  WaitParity,
  Invalidate
};

/// A call that stands for the step until `lowerMbarriers`. It takes and gives 64 bits. `ends` are
/// the target and the source of a bulk copy.
llvm::Value *createMbarrierStep(Machine &machine, MbarrierStep step, llvm::Value *address,
                                llvm::Value *operand, llvm::ArrayRef<llvm::Value *> ends = {});
std::optional<MbarrierStep> getStep(const llvm::Instruction &instruction);

/// Such a call, with the place of its mbarrier.
struct MbarrierCall {
  bool isWait() const { return step == MbarrierStep::Wait || step == MbarrierStep::WaitParity; }
  llvm::Value *getOperand() const;
  /// Sets the mbarrier or uses it, so that a use which races with its setting up is found.
  void touch(Machine &machine) const;
  void startBulkCopy(Machine &machine) const;

  llvm::CallInst *call;
  MbarrierStep step;
  llvm::GlobalVariable *variable;
  /// In bytes, of 64 bits.
  llvm::Value *offset;
};

/// Whether the thread does nothing but repeat `test` until that gives 1.
bool isPolledToSuccess(llvm::CallInst &test);

/// Calls `visit` for what may run after `start`, nearest first, as far as it says to go on.
void walkFrom(llvm::Instruction &start, llvm::function_ref<bool(llvm::Instruction &)> visit);
/// The load and the store of each `cp.async`.
llvm::SmallVector<llvm::Instruction *> findCopies(llvm::Function &entry);
/// A variable that starts as 0.
llvm::AllocaInst *createVariable(llvm::Function &entry, llvm::Type *type);
llvm::Value *countBlockThreads(Machine &machine);

/// Replaces the steps by barriers of the block. False, with nothing changed, unless they look like
/// those.
bool lowerToBarriers(Subject &subject, llvm::ArrayRef<MbarrierCall> calls);
/// Replaces the steps by the counters of rings, or gives up.
void lowerToRings(Subject &subject, llvm::ArrayRef<MbarrierCall> calls);

/// Replaces the steps in one of those ways, with checks under which that means the same. False if
/// there are none.
bool lowerMbarriers(Subject &subject);

} // namespace kernelc::cuda
