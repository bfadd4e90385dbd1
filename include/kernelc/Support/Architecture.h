// The GPU architectures that the compiler targets.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <compare>
#include <string>

namespace kernelc {

struct Architecture {
  /// Ten times the compute capability: 90 for sm_90.
  unsigned number = 0;
  /// The "a" suffix: the code may use this very chip's features, and runs on no other.
  bool specific = false;

  std::string name() const;

  /// Ten times the oldest PTX ISA version, from 8.0 on, that knows this architecture.
  unsigned ptxVersion() const;

  /// Reads a name such as "sm_90a". The error lists the supported names.
  static llvm::Expected<Architecture> parse(llvm::StringRef name);

  friend auto operator<=>(const Architecture &, const Architecture &) = default;
};

} // namespace kernelc
