// What the checker needs to know of types and declarations.
#pragma once

#include "clang/AST/DeclTemplate.h"

namespace kernelc::ownership {

enum class Family : std::uint8_t {
  Other,
  // kc's. Those from `Tensor` to `Pinned` are owners: they can be given away.
  Tensor,
  Partition,
  Lazy,
  Future,
  Pinned,
  Stream,
  Slice,
  // The standard library's.
  Sequence, ///< vector, and the like.
  Array,
  Map,
  Optional,
  Tuple, ///< Also pair.
  SmartPointer,
  Cursor, ///< Contiguous iterators, span and reference_wrapper: pointers by another name.
  Function,
  String,
};

/// Where a declaration comes from. The checker reads only `User` functions' bodies.
enum class Origin : std::uint8_t { User, HostApi, Library };

/// Empty for an operator or a constructor.
inline llvm::StringRef getPlainName(const clang::NamedDecl &decl) {
  return decl.getIdentifier() ? decl.getName() : "";
}

llvm::StringRef getOutermostNamespace(const clang::Decl &decl);

/// The template arguments of a class, with packs spread out.
llvm::SmallVector<clang::TemplateArgument, 4> getTemplateArguments(clang::QualType type);
/// Null if there is no such argument, or it is not a type.
clang::QualType getTypeArgument(clang::QualType type, size_t position = 0);

class Types {
public:
  Family getFamily(clang::QualType type);
  Origin getOrigin(const clang::FunctionDecl &function);

  /// The destructor that the user wrote for a `type` that can reach tensors, or null.
  const clang::CXXDestructorDecl *getUserDestructor(clang::QualType type);

  bool isOwner(clang::QualType type) {
    const Family family = getFamily(type);
    return family >= Family::Tensor && family <= Family::Pinned;
  }
  /// Of a slice type: whether a kernel may write through it.
  bool isOutput(clang::QualType type) { return getReach(type) & Writes; }
  /// Whether moving a `type` gives an owner away.
  bool holdsOwners(clang::QualType type) { return getReach(type) & HoldsOwners; }
  /// Whether an owner or a stream can be reached from a `type`. Only host code has such types.
  bool reachesHost(clang::QualType type) { return getReach(type) & ReachesHost; }
  bool reachesSlices(clang::QualType type) { return getReach(type) & ReachesSlices; }

private:
  enum Reach : std::uint8_t { HoldsOwners = 1, ReachesHost = 2, ReachesSlices = 4, Writes = 8 };
  unsigned getReach(clang::QualType type);
  unsigned computeReach(const clang::CXXRecordDecl &record, clang::QualType type);

  llvm::DenseMap<const clang::CXXRecordDecl *, Family> families;
  llvm::DenseMap<const clang::CXXRecordDecl *, unsigned> reaches;
  llvm::DenseMap<const clang::FunctionDecl *, Origin> origins;
};

} // namespace kernelc::ownership
