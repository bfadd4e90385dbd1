// What a cache entry was made from, and whether that has changed.
#pragma once

#include "Files.h"

#include <cstdint>

namespace kc::detail {

/// How much must be as it was when an entry was made. Each level includes those before it.
enum class Match : std::uint8_t { sources, environment, toolchain };

/// Where and how the compiler runs.
struct Compilation {
  Path compiler;
  /// What relative paths start from.
  Path folder;
  /// If false, CPATH and its kin are hidden from the compiler.
  bool reads_include_variables;

  /// As `environ` has them.
  std::vector<std::string> environment() const;
  /// The list for an entry, from the report of a compiler that started at `start`.
  std::string list_dependencies(std::string_view report, ChangeTime start) const;
  bool is_current(std::string_view dependencies, Match match) const;
};

} // namespace kc::detail
