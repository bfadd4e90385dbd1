// A pointer as integers: which object, which element, and how many bytes into that element.
#pragma once

#include "Importer.h"
#include "llvm/ADT/SparseBitVector.h"

namespace kernelc::import {

struct Place {
  /// An i64, like all the parts. They follow a value that is replaced.
  llvm::WeakTrackingVH object;
  llvm::WeakTrackingVH offset;
  /// As many as the highest rank among the pointer's targets.
  llvm::SmallVector<llvm::WeakTrackingVH, 2> indices;

  llvm::SmallVector<llvm::Value *> getIndices() const { return {indices.begin(), indices.end()}; }
};

/// What a pointer may point to.
struct Targets {
  llvm::SparseBitVector<> objects;
  /// It may have been read from memory, so it may be any address that was ever stored, or none.
  bool decoded = false;
  /// It may have walked along the last axis, so that its last index needs a check.
  bool walks = false;
  /// It may have stepped by a part of an element, so that its offset may lie in a neighbour.
  bool strays = false;

  llvm::SmallVector<unsigned> getAll() const;
  /// The objects, without null.
  llvm::SmallVector<unsigned> getReal() const;
};

/// Finds the targets of every pointer in a function, and computes the place of each beside it.
class Places {
public:
  Places(Importer &importer, llvm::Function &entry, ObjectTable &objects);

  Place getPlace(llvm::Value *pointer);
  /// The same, but in the element that an access through `pointer` reaches.
  Place getAccessedPlace(llvm::IRBuilderBase &builder, llvm::Value *pointer);
  Targets getTargets(llvm::Value *pointer);

  /// The pointer as it is stored in memory, or cast to an integer.
  llvm::Value *encode(llvm::IRBuilderBase &builder, llvm::Value *pointer);
  /// The offset in its object, of a pointer that `encode` gave.
  static llvm::Value *extractOffset(llvm::IRBuilderBase &builder, llvm::Value *bits);

private:
  void findTargets(llvm::Function &entry);
  Targets computeTargets(llvm::Instruction &pointer);
  void addEscapingConstants(llvm::Constant &constant);
  unsigned getRank(llvm::Value *pointer);

  /// The elements that `step` goes for each unit of its first index, if that is the same whole
  /// number in all its targets; else 0.
  uint64_t getElementsPerStep(llvm::GetElementPtrInst &step, const Targets &from) const;
  Place placeStep(llvm::IRBuilderBase &builder, llvm::GetElementPtrInst &step);
  Place computePlace(llvm::Instruction &pointer);
  Place placeElement(llvm::IRBuilderBase &builder, llvm::CallInst &call);
  Place decode(llvm::IRBuilderBase &builder, llvm::Value *bits, llvm::Instruction &pointer);
  Place split(llvm::IRBuilderBase &builder, llvm::Value *bits, llvm::Value &pointer);

  Importer &importer;
  ObjectTable &objects;
  llvm::DenseMap<llvm::Value *, Targets> targets;
  llvm::DenseMap<llvm::Value *, Place> places;
  /// What each decoded pointer was made from.
  llvm::DenseMap<llvm::Value *, llvm::WeakTrackingVH> encodings;
  /// The objects whose addresses reach memory or integers.
  llvm::SparseBitVector<> escaping;
  llvm::SmallPtrSet<llvm::Constant *, 8> seenConstants;
};

/// The object and offset of a constant pointer. One made from an integer is an offset from null.
std::pair<unsigned, int64_t> resolveConstantPointer(llvm::Constant &pointer, ObjectTable &objects,
                                                    const llvm::DataLayout &layout);

} // namespace kernelc::import
