// The kinds of diagnostic. docs/errors.md explains each.
#pragma once

#include "llvm/ADT/Twine.h"

#include <cstdint>
#include <string>

namespace kernelc {

enum class Tag : std::uint8_t {
  Race,
  PossibleRace,
  Divergence,
  Unproved,
  Bounds,
  SameValue,
  Alias,
  Moved,
  HostPointer,
  Contract,
  Slow,
  Unsupported,
};

inline llvm::StringLiteral getSpelling(Tag tag) {
  constexpr llvm::StringLiteral spellings[] = {"kc-race",     "kc-possible-race", "kc-divergence",
                                               "kc-unproved", "kc-bounds",        "kc-same-value",
                                               "kc-alias",    "kc-moved",         "kc-host-pointer",
                                               "kc-contract", "kc-slow",          "kc-unsupported"};
  static_assert(std::size(spellings) == static_cast<size_t>(Tag::Unsupported) + 1);
  return spellings[static_cast<size_t>(tag)];
}

/// A message as users see it: "... [kc-race]". Nothing reads the tag back out of this.
inline std::string appendTag(const llvm::Twine &message, Tag tag) {
  return (message + " [" + getSpelling(tag) + "]").str();
}

} // namespace kernelc
