// The passes between dialects.
#pragma once

#include "mlir/Pass/Pass.h"

namespace kernelc {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "kernelc/Conversion/Passes.h.inc"

} // namespace kernelc
