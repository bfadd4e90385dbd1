// The checks of a launch's arguments.
#pragma once

#include "State.h"

#include <kc/abi.h>

#include <memory>
#include <span>
#include <type_traits>

namespace kc::detail {

/// Uninitialised elements, which are on the heap only if there are unusually many.
template <class T, std::size_t Usual> class Scratch {
  static_assert(std::is_trivial_v<T>);

public:
  explicit Scratch(std::size_t size) {
    if (size > Usual) [[unlikely]] {
      many_ = std::make_unique<T[]>(size);
      data_ = many_.get();
    }
  }
  T *data() const { return data_; }
  T &operator[](std::size_t index) const { return data_[index]; }

private:
  T few_[Usual];
  T *data_ = few_;
  std::unique_ptr<T[]> many_;
};

/// Of an `abi::SliceData`.
constexpr std::size_t slice_bytes(std::size_t rank) {
  return sizeof(abi::SliceData<1>) + (rank - 1) * 2 * sizeof(Index);
}

/// Reads a slice from the argument buffer.
Layout slice_layout(const abi::SliceParam &slice, const void *arguments);

/// Whether it is an empty optional.
inline bool is_absent(const abi::SliceParam &slice, const void *arguments) {
  return slice.optional != 0 &&
         static_cast<const char *>(arguments)[slice.offset + slice_bytes(slice.rank)] == 0;
}
/// Overwrites whatever C++ has left in the empty optionals.
void clear_absent_slices(const abi::Kernel &kernel, void *arguments);

/// Whose memory a launch's slices are.
enum class Ownership : std::uint8_t { tensors, foreign };

/// Arguments whose slices lie inside live tensors of the device, unless they are foreign, with no
/// output overlapping anything. The constructor throws otherwise. The device's lock must be held
/// while it exists.
class CheckedArguments {
public:
  CheckedArguments(const DeviceState &device, const abi::Kernel &kernel, const void *arguments,
                   Ownership ownership);

  std::span<const Operand> operands() const { return {operands_.data(), operand_count_}; }
  /// The fastest form that these slices allow.
  const Form *choose(const LoadedKernel &loaded) const;
  /// The first slice that keeps the launch from `entry`, and why.
  std::string describe_obstacle(const abi::Entry &entry) const;
  /// Why `chosen` may be several times slower than `fastest`. Empty if it is not, or the problem is
  /// small.
  std::string explain_slowness(const abi::Entry &chosen, const abi::Entry &fastest,
                               bool on_gpu) const;

private:
  /// The addresses from a slice's first byte to just past its last.
  struct Range {
    std::uintptr_t begin, end;
  };
  static constexpr std::size_t usual_slices = 32;

  template <int Rank> void check_slice(const DeviceState &device, std::size_t index);
  void check_disjoint(std::size_t first, std::size_t second) const;
  /// What keeps a slice from a form.
  struct Obstacle {
    std::size_t slice = 0;
    /// Null if nothing does.
    const char *reason = nullptr;
  };
  Obstacle find_obstacle(const abi::Entry &entry) const;
  std::string describe(std::size_t index) const;

  const abi::Kernel &kernel_;
  const void *arguments_;
  bool is_foreign_;
  /// By slice during the checks, and then only those with a storage.
  Scratch<Operand, usual_slices> operands_;
  std::size_t operand_count_ = 0;
  Scratch<Range, usual_slices> ranges_;
  /// As in `abi::Entry`.
  std::uint64_t dense_ = 0, aligned_ = 0;
};

/// Evaluates the kernel's `kc::require`s, and throws if one is false.
void check_requirements(const abi::Kernel &kernel, const void *arguments, const abi::Shape &shape);

} // namespace kc::detail
