// What a GPU's instructions do, as far as a proof cares. Intrinsics and inline PTX both come here.
#pragma once

#include "Steps.h"
#include "kc/device/markers.h"

namespace kernelc::cuda {

/// The order and the scope of a fence or an atomic.
struct Consistency {
  /// From the qualifiers of an instruction, such as "acquire" and "gpu". A cluster counts as a
  /// block.
  static Consistency parse(llvm::ArrayRef<llvm::StringRef> qualifiers,
                           llvm::AtomicOrdering fallback);

  llvm::AtomicOrdering ordering = llvm::AtomicOrdering::Monotonic;
  bool withinBlock = false;
};

/// Emits before one call, at its place in the source.
class Machine : public llvm::IRBuilder<> {
public:
  Machine(Subject &subject, llvm::Instruction &before)
      : IRBuilder(&before), subject(subject), hasThreadScope(before.hasMetadata(threadScopeKind)) {}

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
  /// A check that the proof must show, since the trace is true only if it holds.
  void expect(llvm::Value *condition, llvm::StringRef what);

  void barrier();
  void gridBarrier();
  /// False if the kernel has had a tile of another size.
  bool tileBarrier(uint64_t threads);
  /// `reduction` is "popc", "and" or "or". The last two give a condition.
  llvm::Value *countingBarrier(llvm::StringRef reduction, llvm::Value *predicate);
  void fence(Consistency consistency);

  llvm::Value *activeLanes();
  void warpBarrier(llvm::Value *mask);
  /// For an instruction that all the lanes of a warp must run together, and that orders nothing.
  void gatherWarp();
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
                      llvm::ArrayRef<llvm::Value *> operands, Consistency consistency);
  void setAtomic(llvm::Instruction &access, Consistency consistency);

  /// The address of a `RingCounter`, or for the ring 0 of a `CopyCounter`.
  llvm::Value *counter(uint64_t ring, uint32_t which, uint64_t stages);
  /// `cp.async`. Unless `isRead` is null, it reads the source only if that holds.
  void startCopy(llvm::Value *target, llvm::Value *source, unsigned bytes, llvm::Value *isRead);
  /// `cp.async.bulk`, whose `bytes` are a multiple of 16.
  void startBulkCopy(llvm::Value *target, llvm::Value *source, llvm::Value *bytes);
  /// Gives the number of groups so far.
  llvm::Value *commitCopies();
  /// Says that so many of the first groups have landed.
  void completeCopies(llvm::Value *groups);
  void waitForCopies(llvm::Value *pending);

  /// Emits `body` in a block that runs only if `condition` holds.
  void when(llvm::Value *condition, llvm::function_ref<void()> body);

  Subject &subject;

private:
  llvm::Value *marker(import::Marker marker, llvm::Type *type,
                      llvm::ArrayRef<llvm::Value *> operands = {});

  bool hasThreadScope;
};

/// Gives the value of a call of inline PTX, which is null if it has none; or else the instruction
/// that the checker does not follow.
llvm::Expected<llvm::Value *> lowerInlinePTX(Machine &machine, llvm::CallInst &call);

} // namespace kernelc::cuda
