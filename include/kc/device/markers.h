// Declares the markers, and the encodings that their arguments use. Not for users.
#pragma once

#include <kc/abi.h>

#include <cstdint>
#include <type_traits>

// The build defines KC_PLUGIN where it passes the plugin, which clangd and clang-tidy leave out.
#if defined(KC_PLUGIN) && defined(__clang__) && !__has_cpp_attribute(kc::kernel)
#pragma clang diagnostic ignored "-Wunknown-attributes"
#endif

/// For thin wrappers: errors and a debugger's steps land on the caller's line.
#if defined(__clang__)
#define KC_INLINE [[gnu::always_inline, gnu::nodebug]] inline
#else
#define KC_INLINE inline
#endif

namespace kc {

/// Run-time sizes, extents and indices.
using Index = std::int64_t;

/// Specialise this as true for a type that may be copied as bytes although it is not trivially
/// copyable, such as a matrix of Eigen with fixed extents. It can then be an element or a
/// parameter.
template <class T> inline constexpr bool enable_bitwise_copy = false;

template <class T>
concept BitwiseCopyable =
    std::is_trivially_copyable_v<T> || enable_bitwise_copy<std::remove_cv_t<T>>;

namespace detail {

template <unsigned Bytes>
using Bits =
    std::conditional_t<Bytes <= 2, std::conditional_t<Bytes == 1, std::uint8_t, std::uint16_t>,
                       std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>;

/// The memory behind a handle: a slice's `abi::Access`, or this.
inline constexpr std::uint32_t shared_memory = 15;

constexpr std::uint64_t signature(std::uint32_t memory, int rank, std::uint64_t element_size) {
  return element_size << 8 | static_cast<std::uint64_t>(rank) << 4 | memory;
}

constexpr unsigned signature_rank(std::uint64_t signature) { return signature >> 4 & 15; }
constexpr std::uint64_t signature_element_size(std::uint64_t signature) { return signature >> 8; }

enum class Shuffle : std::uint8_t { index, up, down, butterfly };
enum class Reduction : std::uint8_t { add, min_signed, min_unsigned, max_signed, max_unsigned };

/// The sum of the values before a thread's own, with it, or of all.
enum class Prefix : std::uint8_t { exclusive, inclusive, total };

enum class StoreKind : std::uint8_t { distinct, once, once_releasing };

enum class CopyCounter : std::uint8_t { committed, completed };

/// The first two are 0 or 1. The next four count the calls of their names, and `drained` is what
/// `committed` was at the last `drain`.
enum class RingCounter : std::uint8_t {
  produces,
  consumes,
  acquired,
  committed,
  waited,
  released,
  drained
};

using Words = std::uint32_t __attribute__((vector_size(16)));

enum class MbarrierAction : std::uint8_t { init, arrive, arrive_and_expect, wait };
enum class Approximation : std::uint8_t { exp2, log2, sin, cos, tanh, sqrt, rsqrt, reciprocal };

/// The extent of a shared array that the launch sizes.
inline constexpr int dynamic_extent = -1;

enum class TileBody : std::uint8_t { map, reduce, scan };

/// A tile's type in one integer: its element, its rank, and the logarithm of each extent, rounded
/// up. What each extent lacks to that power follows in as many bits, if the tile is not too large.
struct TileCode {
  std::uint64_t bits;

  static constexpr TileCode of(abi::Scalar element, int rank, const int *extents) {
    TileCode code{static_cast<std::uint64_t>(element) | static_cast<std::uint64_t>(rank) << 4};
    for (int axis = 0; axis < rank; ++axis) {
      std::uint64_t log = 0;
      while ((std::int64_t{1} << log) < extents[axis])
        ++log;
      code.bits |= log << (7 + 5 * axis);
      if (const unsigned start = code.find_lack(axis); extents[axis] > 0 && start + log < 64)
        code.bits |= ((std::uint64_t{1} << log) - extents[axis]) << start;
    }
    return code;
  }
  constexpr abi::Scalar element() const { return static_cast<abi::Scalar>(bits & 15); }
  constexpr unsigned rank() const { return bits >> 4 & 7; }
  constexpr std::int64_t extent(unsigned axis) const {
    const std::uint64_t power = std::uint64_t{1} << log(axis);
    return static_cast<std::int64_t>(
        power - (find_lack(axis) < 64 ? bits >> find_lack(axis) & (power - 1) : 0));
  }

  constexpr unsigned log(unsigned axis) const { return bits >> (7 + 5 * axis) & 31; }
  constexpr unsigned find_lack(unsigned axis) const {
    return axis == 0 ? 7 + 5 * abi::max_tile_rank : find_lack(axis - 1) + log(axis - 1);
  }
};

} // namespace detail
} // namespace kc

#if __has_cpp_attribute(kc::kernel)
#define KC_NEEDS_PLUGIN
#else
#define KC_NEEDS_PLUGIN                                                                            \
  [[gnu::error("kernels are compiled by kernelc, or by clang++ -fplugin=libKernelcPlugin.so")]]
#endif

extern "C" {
#define KC_MARKER(name, result, ...) KC_NEEDS_PLUGIN result __kc_##name(__VA_ARGS__) noexcept;
#include <kc/device/markers.def>
}

#undef KC_NEEDS_PLUGIN
