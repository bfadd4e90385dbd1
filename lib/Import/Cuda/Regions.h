// The pieces of memory that a CUDA kernel reaches, and which of them each pointer may point into.
#pragma once

#include "Steps.h"
#include "llvm/ADT/SparseBitVector.h"

#include <map>

namespace kernelc::cuda {

struct Region {
  enum class Kind : std::uint8_t {
    Null,
    /// All that the pointers reach which are read from no fixed place.
    Heap,
    /// What the pointer at a fixed place of another region points to.
    Pointee,
    /// A `__device__` variable.
    Global,
    Shared,
    /// A parameter or a `__constant__` variable.
    Input,
    Local,
  };

  Kind kind;
  std::string name = "";
  /// The global or the `alloca`.
  llvm::Value *value = nullptr;
  Shape shape = {1, 1};
  /// Where a pointee's pointer lies.
  unsigned holder = 0;
  uint64_t offset = 0;
  /// The regions whose addresses may have been stored in it.
  llvm::SparseBitVector<> contents = {};
};

class Regions {
public:
  using Set = llvm::SparseBitVector<>;
  static constexpr unsigned null = 0, heap = 1;

  explicit Regions(Subject &subject);

  Region &operator[](unsigned number) { return regions[number]; }
  unsigned size() const { return regions.size(); }
  unsigned getVariable(llvm::Value &variable);
  unsigned getPointee(unsigned holder, uint64_t offset);
  /// For a pointer, or for an integer that may be made into one.
  Set getTargets(llvm::Value *value);
  /// The region at whose very start `value` points, if that is known.
  std::optional<unsigned> getStart(llvm::Value *value);

private:
  /// The region and the offset of an address that is the same everywhere.
  std::optional<std::pair<unsigned, uint64_t>> getFixedPlace(llvm::Value *address);
  std::optional<unsigned> findPointee(llvm::LoadInst &load);
  Set computeLoaded(llvm::Instruction &access);
  Set computeTargets(llvm::Instruction &instruction);

  Subject &subject;
  std::deque<Region> regions;
  llvm::DenseMap<llvm::Value *, unsigned> variables;
  std::map<std::pair<unsigned, uint64_t>, unsigned> pointees;
  llvm::DenseMap<llvm::Value *, Set> targets;
};

/// The operand that is the address, if `instruction` is a load, a store or atomic.
llvm::Use *getAddress(llvm::Instruction &instruction);

} // namespace kernelc::cuda
