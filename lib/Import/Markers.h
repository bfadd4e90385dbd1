// The calls that stand for ops while a kernel is still LLVM IR.
#pragma once

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Instructions.h"

#include <optional>

namespace kernelc::import {

enum class Marker : std::uint8_t {
#define KC_MARKER(name, ...) name,
#include "kc/device/markers.def"
  // The rest are Import's own.

  /// `void (i1 condition, i32 reason, i64 index, i64 extent)`
  check,
  /// Like `element`, for indices that are known to be in range.
  element_of_view,
  /// `void (i64 committed, i64 completed)`
  copy_progress,
  /// `void (i32 ring, i32 stages, i64 counters...)`
  ring_progress,
  /// `ptr (i32 object, i64 x 6)`: an element's address, unchecked.
  object,
  /// `i64 (i32 object, i32 axis)`
  object_extent,
  /// `ptr (i64)`: what is left of a cast from an integer to a pointer.
  forged,
  /// `void (i32 format, ...)`
  print,
  /// `void (i32 count)`, in the latch of a loop.
  unroll,

  // For CUDA files. A mask of all ones is no mask.

  /// `void (i32 threads)`
  subblock_barrier,
  /// Like `warp_barrier`, `shuffle` and `ballot`, with an `i32 mask` last.
  masked_barrier,
  masked_shuffle,
  masked_ballot,
  /// `i32 ()`
  active_lanes,
  /// `i32 ()`
  any_value,
};

llvm::StringRef getMarkerName(Marker marker);
std::optional<Marker> getMarker(llvm::StringRef function);
std::optional<Marker> getMarker(const llvm::Value *value);

/// `value` as a call of `marker`, or null.
inline llvm::CallInst *asMarker(llvm::Value *value, Marker marker) {
  return getMarker(value) == marker ? llvm::cast<llvm::CallInst>(value) : nullptr;
}

/// How many of its first arguments are pointers through which `value` accesses memory, if it is
/// such a marker; else 0.
unsigned countAccessedPointers(const llvm::Value *value);

llvm::CallInst *createMarker(llvm::IRBuilderBase &builder, Marker marker, llvm::Type *result,
                             llvm::ArrayRef<llvm::Value *> arguments);

/// Tells LLVM which markers it may drop when unused, and which threads must execute together.
void setMarkerAttributes(llvm::Function &function, Marker marker);

/// The zero-extended value of an argument that is a constant.
std::optional<uint64_t> getConstantArgument(const llvm::CallBase &call, unsigned argument);

} // namespace kernelc::import
