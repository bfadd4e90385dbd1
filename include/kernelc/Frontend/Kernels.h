// Finds a file's kernels, and reads their contracts and signatures.
#pragma once

#include "kernelc/Support/KernelInfo.h"
#include "clang/AST/DeclTemplate.h"

namespace clang {
class Sema;
} // namespace clang

namespace kernelc {

struct Kernel {
  clang::FunctionDecl *decl;
  KernelInfo info;
};

/// The kernels that `decls` define, at any depth. Reports those that are malformed.
std::vector<Kernel> findKernels(clang::Sema &sema, llvm::ArrayRef<clang::Decl *> decls);

/// The `[[kc::device]]` functions that this file defines for other files.
std::vector<const clang::FunctionDecl *> findDeviceFunctions(llvm::ArrayRef<clang::Decl *> decls);

/// Fills in the parameters and slices, or reports one that cannot go to a GPU.
bool readSignature(clang::Sema &sema, const clang::FunctionDecl &kernel, KernelInfo &info);

/// The `kc::detail::SliceBase` that `type` is or derives from directly, or null.
const clang::ClassTemplateSpecializationDecl *getSliceBase(clang::QualType type);

/// The instance of the template `kc::...::name` that `type` is, or null.
const clang::ClassTemplateSpecializationDecl *asOurTemplate(clang::QualType type,
                                                            llvm::StringRef name);

/// The `T` of a `std::optional<T>`, or null.
clang::QualType getOptionalValue(clang::QualType type);

kc::abi::Scalar getScalar(const clang::ASTContext &ast, clang::QualType type);

} // namespace kernelc
