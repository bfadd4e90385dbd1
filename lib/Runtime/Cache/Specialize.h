// Compiles one kernel of a file again, for a device, and loads it.
#pragma once

#include "Libraries.h"

namespace kc::detail {

struct Specialization {
  /// Completes "cannot compile ...".
  std::string what;
  const abi::Source *source;
  /// The `kernelc` to prefer.
  Path compiler;
  /// An `abi::Origin::site`, or "appended" if the code below calls the kernel.
  std::string site;
  /// What KC_SPECIALIZED_WORDS stands for.
  std::string words;
  /// Code to put after the file's.
  std::string after;
};

/// The library stays loaded until the process ends.
const abi::Exports &load_specialization(const Specialization &request, const std::string &target);

} // namespace kc::detail
