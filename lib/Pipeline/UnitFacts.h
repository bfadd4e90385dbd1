// All of a unit but its code, as text.
#pragma once

#include "kernelc/Pipeline/Unit.h"

namespace kernelc {

std::string printUnitFacts(Unit &unit);
/// False if another release wrote the text.
bool parseUnitFacts(llvm::StringRef text, Unit &unit);

} // namespace kernelc
