// The `kc::` attributes. Each is kept on its function as an annotation, which Clang carries through
// redeclarations and template instantiation.
#pragma once

#include "clang/AST/Attr.h"
#include "clang/Basic/ParsedAttrInfo.h"

namespace kernelc {

enum class Attribute : std::uint8_t {
  Kernel,
  TileKernel,
  Block,
  Domain,
  LaunchBounds,
  Warps,
  Stages,
  Split,
  Spread,
  FastestFormOnly,
  GeneralFormOnly,
  HopperOnly,
  Device
};

/// "kc::kernel", which is also the annotation's text.
llvm::StringRef getSpelling(Attribute attribute);

/// Every use of `attribute` on `function` and on its earlier declarations.
llvm::SmallVector<const clang::AnnotateAttr *, 1>
findAttributes(const clang::FunctionDecl &function, Attribute attribute);

/// Whether `function` is a kernel of either track.
bool isKernel(const clang::FunctionDecl &function);

/// Whether kernels of other files may call `function`.
bool isDeviceFunction(const clang::FunctionDecl &function);

class AttributeInfoBase : public clang::ParsedAttrInfo {
public:
  explicit AttributeInfoBase(Attribute attribute);
  AttrHandling handleDeclAttribute(clang::Sema &sema, clang::Decl *decl,
                                   const clang::ParsedAttr &parsed) const override;

private:
  Attribute attribute;
  std::array<Spelling, 2> spellings;
};

template <Attribute Kind> struct AttributeInfo : AttributeInfoBase {
  AttributeInfo() : AttributeInfoBase(Kind) {}
};

} // namespace kernelc
