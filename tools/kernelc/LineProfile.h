// Sums up Nsight Compute's counters for each source line.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/raw_ostream.h"

namespace kernelc {

/// `csv` is ncu's source page, with both source and SASS. Prints nothing if it has no lines.
void printLineProfile(llvm::StringRef csv, llvm::raw_ostream &out);

} // namespace kernelc
