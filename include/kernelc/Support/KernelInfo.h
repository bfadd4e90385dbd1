// What the front end knows about a kernel, beyond its code.
#pragma once

#include "kc/abi.h"
#include "kernelc/Support/Diagnostic.h"

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace kernelc {

/// One argument of the kernel's LLVM function. The host's calling convention may spread a C++
/// parameter over several, or drop it.
struct ArgumentPiece {
  unsigned argument;
  /// Where its bytes belong in the parameter.
  unsigned offset;
  /// The argument points to the whole parameter.
  bool indirect;
};

struct ParamInfo {
  std::string name;
  /// In the argument buffer.
  unsigned offset = 0;
  unsigned size = 0;
  unsigned alignment = 1;
  kc::abi::Scalar type = kc::abi::Scalar::other;
  llvm::SmallVector<ArgumentPiece, 2> pieces;
};

struct SliceInfo {
  std::string name;
  unsigned param = 0;
  /// In that parameter.
  unsigned offset = 0;
  unsigned rank = 0;
  unsigned elementSize = 0;
  unsigned elementAlignment = 1;
  kc::abi::Scalar elementType = kc::abi::Scalar::other;
  kc::abi::Access access = kc::abi::Access::read;
  kc::abi::Guarantee guarantee = kc::abi::Guarantee::none;
  std::array<int32_t, kc::abi::max_tile_rank> tile{};
  bool isRagged = false;
  bool isOptional = false;
};

/// Where the fields of a `kc::abi::SliceData` lie.
struct SliceLayout {
  unsigned rank;

  static unsigned data() { return 0; }
  static unsigned extent(unsigned axis) { return 8 * (1 + axis); }
  unsigned stride(unsigned axis) const { return extent(rank + axis); }
  unsigned handle() const { return stride(rank); }
};

/// Marks the LLVM function of a form that has a `simt.await_earlier`.
inline constexpr llvm::StringLiteral startsEarlyAttribute = "kc-starts-early";

struct KernelInfo {
  /// For messages: "map<float>".
  std::string name;
  /// The kernel's function in the extracted module.
  std::string function;
  /// Unique in the file, and valid in PTX.
  std::string symbol;
  /// The global that holds its `kc::abi::Kernel`.
  std::string descriptor;
  Frame place;
  kc::abi::Track track = kc::abi::Track::simt;
  std::optional<std::array<int32_t, 3>> block;
  int32_t domain = 1;
  std::optional<int32_t> maxThreads;
  std::optional<int32_t> minBlocks;
  /// Of a tile kernel, if its author chose.
  std::optional<int32_t> warps, stages;
  /// The blocks of a cluster. A `split` of 0 asks for stream-K.
  std::optional<int32_t> split, spread;
  bool fastestFormOnly = false;
  bool generalFormOnly = false;
  bool hopperOnly = false;
  std::vector<ParamInfo> params;
  std::vector<SliceInfo> slices;

  /// The first slice that is a partitioned output. It fixes a tile kernel's grid.
  std::optional<unsigned> findPartition() const {
    for (unsigned slice = 0; slice < slices.size(); ++slice)
      if (slices[slice].access == kc::abi::Access::tile)
        return slice;
    return std::nullopt;
  }

  unsigned getArgumentBytes() const {
    return params.empty() ? 0 : params.back().offset + params.back().size;
  }
};

/// What the host's code calls the descriptor of a file's kernel, until that is embedded.
inline std::string getDescriptorName(size_t kernel) {
  return "kc.kernel." + std::to_string(kernel);
}

} // namespace kernelc
