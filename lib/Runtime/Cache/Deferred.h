// Compiles a kernel that was only checked when its module was built.
#pragma once

#include "Libraries.h"

namespace kc::detail {

/// Gives the kernel with its images for `target`, which lasts until the process ends.
const abi::Kernel &compile_deferred(const abi::Kernel &kernel, const std::string &target,
                                    bool every_form);

} // namespace kc::detail
