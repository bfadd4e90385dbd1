// The places where a kernel can fail, as `simt-number-sites` records them.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"
#include "mlir/IR/BuiltinOps.h"

namespace kernelc::simt {

inline constexpr llvm::StringLiteral sitesAttrName = "simt.sites";
inline constexpr llvm::StringLiteral siteAttrName = "simt.site";

struct Site {
  llvm::StringRef kernel, file, what;
  uint32_t line;
  Fault fault;

  mlir::Attribute toAttribute(mlir::MLIRContext *context) const;
  static Site fromAttribute(mlir::Attribute attribute);
};

/// The number of a check's or a collective's site.
uint32_t getSiteNumber(mlir::Operation *op);

} // namespace kernelc::simt
