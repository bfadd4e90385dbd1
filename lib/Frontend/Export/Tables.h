// Writes the structs of <kc/exports.h> into the host's module.
#pragma once

#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"

#include <string>
#include <variant>
#include <vector>

namespace kernelc {

// The annotations of <kc/host/specialize.h>. The front end adds the first again, with a number.
inline constexpr llvm::StringLiteral siteAnnotation = "kc.site",
                                     callerAnnotation = "kc.specialized";

struct ExportTables {
  enum class Purpose : std::uint8_t { Program, PythonModule, Specialization };
  struct Site {
    std::string name, place;
  };
  /// A kernel's number, or the symbol of a host function.
  using Entry = std::variant<size_t, std::string>;

  Purpose purpose = Purpose::Program;
  std::vector<Site> sites;
  std::vector<Entry> entries;
  /// Whether the function with `callerAnnotation` is the last entry.
  bool exportsCaller = false;
  std::string manifest, stubs, snapshot, compiler;
};

void addExportTables(llvm::Module &module, const ExportTables &tables);

/// Leaves only what a specialisation's exports need, and has it call the runtime through imports.
void pruneToExports(llvm::Module &module, llvm::ModuleAnalysisManager &analyses);

} // namespace kernelc
