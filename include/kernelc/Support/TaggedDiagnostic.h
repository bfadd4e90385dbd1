// MLIR diagnostics for users. Their tag travels as metadata, and an error without one is a fault of
// the compiler.
#pragma once

#include "kernelc/Support/Tag.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Diagnostics.h"

#include <optional>

namespace kernelc {

inline mlir::InFlightDiagnostic withTag(mlir::InFlightDiagnostic diagnostic, Tag tag) {
  if (mlir::Diagnostic *own = diagnostic.getUnderlyingDiagnostic())
    own->getMetadata().emplace_back(static_cast<unsigned>(tag));
  return diagnostic;
}

inline mlir::InFlightDiagnostic emitUserError(mlir::Location loc, Tag tag) {
  return withTag(mlir::emitError(loc), tag);
}

inline mlir::InFlightDiagnostic emitUserWarning(mlir::Location loc, Tag tag) {
  return withTag(mlir::emitWarning(loc), tag);
}

/// Gives a [kc-unproved] its `Diagnostic::reason`.
inline void setReason(mlir::InFlightDiagnostic &diagnostic, const llvm::Twine &reason) {
  if (mlir::Diagnostic *own = diagnostic.getUnderlyingDiagnostic())
    own->getMetadata().emplace_back(mlir::StringAttr::get(own->getLocation().getContext(), reason));
}

/// Sets `Diagnostic::concernsSharedMemory`.
inline void setConcernsSharedMemory(mlir::InFlightDiagnostic &diagnostic) {
  if (mlir::Diagnostic *own = diagnostic.getUnderlyingDiagnostic())
    own->getMetadata().emplace_back(int64_t{1});
}

inline bool concernsSharedMemory(mlir::Diagnostic &diagnostic) {
  return llvm::any_of(diagnostic.getMetadata(), [](const mlir::DiagnosticArgument &entry) {
    return entry.getKind() == mlir::DiagnosticArgument::DiagnosticArgumentKind::Integer;
  });
}

inline std::optional<Tag> getTag(mlir::Diagnostic &diagnostic) {
  for (const mlir::DiagnosticArgument &entry : diagnostic.getMetadata())
    if (entry.getKind() == mlir::DiagnosticArgument::DiagnosticArgumentKind::Unsigned)
      return static_cast<Tag>(entry.getAsUnsigned());
  return std::nullopt;
}

/// Empty if it has none.
inline llvm::StringRef getReason(mlir::Diagnostic &diagnostic) {
  for (const mlir::DiagnosticArgument &entry : diagnostic.getMetadata())
    if (entry.getKind() == mlir::DiagnosticArgument::DiagnosticArgumentKind::Attribute)
      return llvm::cast<mlir::StringAttr>(entry.getAsAttribute());
  return "";
}

} // namespace kernelc
