#pragma once

#include <kc/abi.h>

#include <vector>

namespace kc::detail {

/// The images that a GPU of this architecture can run, best first: cubins, which need no compiling,
/// before PTX, and the newest of each first.
std::vector<const abi::Image *> usable_images(const abi::Module &module, int arch);

} // namespace kc::detail
