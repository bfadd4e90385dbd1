// What every user of the pipelines starts with.
#pragma once

#include "kernelc/Support/Diagnostic.h"
#include "mlir/IR/MLIRContext.h"

namespace kernelc {

/// Loads the dialects that Import makes, and sends diagnostics to `sources`.
void prepareContext(mlir::MLIRContext &context, SourceContext &sources);

} // namespace kernelc
