// What a GPU's instructions do, as far as a proof cares. Intrinsics and inline PTX both come here.
#pragma once

#include "Steps.h"
#include "kc/device/markers.h"

namespace kernelc::cuda {

/// Emits before one call, at its place in the source.
class Machine : public llvm::IRBuilder<> {
public:
  Machine(Subject &subject, llvm::Instruction &before) : IRBuilder(&before), subject(subject) {}

  /// A function of which nothing is known but that equal operands give equal results.
  llvm::Value *opaque(const llvm::Twine &name, llvm::Type *type,
                      llvm::ArrayRef<llvm::Value *> operands);
  /// A value that may differ in each thread and at each time.
  llvm::Value *unknown(llvm::Type *type);
  /// The same bits in another type. An integer is cut or filled with zeros.
  llvm::Value *convert(llvm::Value *value, llvm::Type *type);
  /// By PTX's name, such as "tid.x". Unknown unless it tells the thread's place.
  llvm::Value *specialRegister(llvm::StringRef name, llvm::Type *type);
  llvm::Value *lane();

  void barrier();
  void gridBarrier();
  /// False if the kernel has had a tile of another size.
  bool tileBarrier(uint64_t threads);
  /// `reduction` is "popc", "and" or "or". The last two give a condition.
  llvm::Value *countingBarrier(llvm::StringRef reduction, llvm::Value *predicate);
  /// `reachesDevice` is true only if other blocks see the thread's earlier accesses first.
  void fence(bool reachesDevice);

  llvm::Value *activeLanes();
  void warpBarrier(llvm::Value *mask);
  /// `mode` is "ballot", "any", "all" or "uni". The last three give a condition.
  llvm::Value *vote(llvm::StringRef mode, llvm::Value *mask, llvm::Value *predicate);
  /// A value that all the lanes of `mask` get, and that depends on each one's `value`.
  llvm::Value *combine(llvm::Value *mask, llvm::Value *value, llvm::Type *type);
  /// `mode` is "idx", "up", "down" or "bfly". Also gives whether the source was in range.
  std::pair<llvm::Value *, llvm::Value *> shuffle(llvm::StringRef mode, llvm::Value *mask,
                                                  llvm::Value *value, llvm::Value *distance,
                                                  llvm::Value *clamp);

  /// A load that stays even if its value is not used.
  llvm::LoadInst *load(llvm::Type *type, llvm::Value *address);
  /// `operation` is as in PTX, such as "add" or "cas". `operands` has two values for "cas".
  llvm::Value *atomic(llvm::StringRef operation, llvm::Value *address,
                      llvm::ArrayRef<llvm::Value *> operands, bool withinBlock);
  void setAtomic(llvm::Instruction &access, bool withinBlock);

  /// Emits `body` in a block that runs only if `condition` holds.
  void when(llvm::Value *condition, llvm::function_ref<void()> body);

  Subject &subject;

private:
  llvm::Value *marker(import::Marker marker, llvm::Type *type,
                      llvm::ArrayRef<llvm::Value *> operands = {});
};

/// Gives the value of a call of inline PTX, which is null if it has none; or else the instruction
/// that the checker does not follow.
llvm::Expected<llvm::Value *> lowerInlinePTX(Machine &machine, llvm::CallInst &call);

} // namespace kernelc::cuda
