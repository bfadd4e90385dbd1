// The pieces of memory that one kernel can reach, by number.
#pragma once

#include "kernelc/Support/KernelInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/ValueMap.h"

#include <deque>

namespace kernelc::import {

struct Object {
  enum class Kind : std::uint8_t { Null, Slice, Param, Shared, Local, Global };

  Kind kind = Kind::Null;
  /// For messages, with its quotes.
  std::string description;
  /// The size of the whole object, if it has rank 0.
  uint64_t elementBytes = 0;
  llvm::Align alignment;
  /// What a handle to it must claim; 0 if it has no handle.
  uint64_t signature = 0;
  unsigned rank = 0;
  bool readOnly = false;
  /// Of a shared array that the launch sizes; `extents` has the most that could fit.
  bool isDynamic = false;
  /// Of a shared array whose first index picks a block of the cluster.
  bool isDistributed = false;
  /// The numbers of the slices that this input may be the very same view as.
  llvm::SmallVector<int32_t, 1> aliases;
  /// If not 0, this is that object as raw pointers see it: with rank 0, and without checks.
  unsigned rawViewOf = 0;
  /// Of a shared array.
  llvm::SmallVector<int64_t, 4> extents;
  /// The number of a slice or of a parameter.
  unsigned position = 0;
  /// The `alloca` or the global.
  llvm::Value *value = nullptr;
  /// Of a global that the kernel reads.
  std::vector<int8_t> bytes;

  /// "'a'" or "axis 1 of 'a'".
  std::string describeAxis(unsigned axis) const;
};

/// A handle is an object's number. Object 0 is what null points to.
class ObjectTable {
public:
  /// In memory, a pointer is its object's number above its offset in that object.
  static constexpr unsigned offsetBits = 48;
  static constexpr unsigned maxObjects = 1U << (63 - offsetBits);

  /// In a signature, stands for any kind of slice and for shared memory.
  static constexpr uint32_t anyMemory = 14;

  explicit ObjectTable(const KernelInfo &kernel);

  static unsigned getSlice(unsigned slice) { return 1 + slice; }
  unsigned getParam(unsigned param) const { return firstParam + param; }
  unsigned add(Object object);
  /// The object of an `alloca` or of a global.
  unsigned getOrAdd(llvm::Value &value);
  unsigned getRawView(unsigned number);

  Object &operator[](unsigned number) { return objects[number]; }
  const Object &operator[](unsigned number) const { return objects[number]; }
  unsigned size() const { return objects.size(); }

  /// The objects that `handle` may name, among those with this signature.
  llvm::SmallVector<unsigned> getCandidates(llvm::Value *handle, uint64_t signature) const;

  llvm::Value *createExtent(llvm::IRBuilderBase &builder, unsigned number, unsigned axis) const;
  llvm::Value *createAddress(llvm::IRBuilderBase &builder, unsigned number,
                             llvm::ArrayRef<llvm::Value *> indices = {}) const;

private:
  std::deque<Object> objects;
  /// Forgets an `alloca` that SROA deletes, since a new one may get its address.
  struct KeepKeys : llvm::ValueMapConfig<llvm::Value *> {
    enum : bool { FollowRAUW = false };
  };
  llvm::ValueMap<llvm::Value *, unsigned, KeepKeys> numbers;
  unsigned firstParam;
};

/// `value(n)` for the one of `candidates` that `number` equals, or for the last of them.
llvm::Value *selectByObject(llvm::IRBuilderBase &builder, llvm::Value *number,
                            llvm::ArrayRef<unsigned> candidates,
                            llvm::function_ref<llvm::Value *(unsigned)> value);

/// Whether `number` is `object`, looking through a choice between constants.
llvm::Value *createIsObject(llvm::IRBuilderBase &builder, llvm::Value *number, unsigned object);

} // namespace kernelc::import
