// The results, for people and for other programs.
#pragma once

#include "Settings.h"
#include "Sources.h"

namespace kernelc::cuda {

/// In Clang's style, with the line of source.
void printMessage(llvm::raw_ostream &out, const Message &message, Lines &lines);

/// The assumptions, and then a table with a row for each kernel.
void printVerdicts(llvm::raw_ostream &out, llvm::ArrayRef<FileReport> reports);

/// In one line.
void printTotals(llvm::raw_ostream &out, llvm::ArrayRef<FileReport> reports);

/// In SARIF 2.1.0.
void printSarif(llvm::raw_ostream &out, llvm::ArrayRef<Unit> units,
                llvm::ArrayRef<FileReport> reports);

} // namespace kernelc::cuda
