#include "Types.h"

#include "kernelc/Frontend/Kernels.h"
#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "llvm/ADT/StringSwitch.h"

using namespace clang;

namespace kernelc::ownership {

SmallVector<TemplateArgument, 4> getTemplateArguments(QualType type) {
  SmallVector<TemplateArgument, 4> arguments;
  if (const auto *record =
          dyn_cast_or_null<ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl()))
    for (const TemplateArgument &argument : record->getTemplateArgs().asArray())
      llvm::append_range(arguments, argument.getKind() == TemplateArgument::Pack
                                        ? argument.pack_elements()
                                        : ArrayRef(argument));
  return arguments;
}

QualType getTypeArgument(QualType type, size_t position) {
  const auto arguments = getTemplateArguments(type);
  return position < arguments.size() && arguments[position].getKind() == TemplateArgument::Type
             ? arguments[position].getAsType()
             : QualType();
}

StringRef getOutermostNamespace(const Decl &decl) {
  StringRef outer;
  for (const DeclContext *context = decl.getDeclContext(); context; context = context->getParent())
    if (const auto *space = dyn_cast<NamespaceDecl>(context))
      outer = space->getName();
  return outer;
}

static Family computeFamily(const CXXRecordDecl &record, QualType type) {
  const StringRef space = getOutermostNamespace(record);
  if (space == "kc")
    return llvm::StringSwitch<Family>(getPlainName(record))
        .Cases({"Tensor", "TensorBase"}, Family::Tensor)
        .Case("Partition", Family::Partition)
        .Case("Lazy", Family::Lazy)
        .Case("Future", Family::Future)
        .Case("Pinned", Family::Pinned)
        .Case("Stream", Family::Stream)
        .Default(getSliceBase(type) ? Family::Slice : Family::Other);
  if (space != "std" && space != "__gnu_cxx")
    return Family::Other;
  return llvm::StringSwitch<Family>(getPlainName(record))
      .Cases({"vector", "deque", "list", "queue", "initializer_list"}, Family::Sequence)
      .Case("array", Family::Array)
      .Cases({"map", "unordered_map"}, Family::Map)
      .Case("optional", Family::Optional)
      .Cases({"tuple", "pair"}, Family::Tuple)
      .Cases({"unique_ptr", "shared_ptr", "__shared_ptr", "__shared_ptr_access"},
             Family::SmartPointer)
      .Cases({"__normal_iterator", "__wrap_iter", "span", "reference_wrapper"}, Family::Cursor)
      .Case("function", Family::Function)
      .Cases({"basic_string", "basic_string_view"}, Family::String)
      .Default(Family::Other);
}

Family Types::getFamily(QualType type) {
  const CXXRecordDecl *record = type.isNull() ? nullptr : type->getAsCXXRecordDecl();
  if (!record)
    return Family::Other;
  auto [entry, isNew] = families.try_emplace(record);
  if (isNew)
    entry->second = computeFamily(*record, type);
  return entry->second;
}

static Origin computeOrigin(const FunctionDecl &function) {
  const StringRef space = getOutermostNamespace(function);
  if (space == "std")
    return Origin::Library;
  const SourceManager &sources = function.getASTContext().getSourceManager();
  if (space != "kc")
    return function.getBuiltinID() || sources.isInSystemHeader(function.getLocation())
               ? Origin::Library
               : Origin::User;
  // What is built on top of the host API, such as a ready-made kernel's launcher, is read as usual.
  const StringRef file = sources.getFilename(sources.getExpansionLoc(function.getLocation()));
  return file.contains("kc/host/") || file.contains("kc/device/") ? Origin::HostApi : Origin::User;
}

Origin Types::getOrigin(const FunctionDecl &function) {
  auto [entry, isNew] = origins.try_emplace(&function);
  if (isNew)
    entry->second = computeOrigin(function);
  return entry->second;
}

const CXXDestructorDecl *Types::getUserDestructor(QualType type) {
  const CXXRecordDecl *record = reachesHost(type) ? type->getAsCXXRecordDecl() : nullptr;
  const CXXDestructorDecl *destructor =
      record && record->hasDefinition() ? record->getDestructor() : nullptr;
  return destructor && destructor->isUserProvided() && getOrigin(*destructor) == Origin::User
             ? destructor
             : nullptr;
}

unsigned Types::computeReach(const CXXRecordDecl &record, QualType type) {
  const Family family = getFamily(type);
  if (isOwner(type))
    return HoldsOwners | ReachesHost;
  if (family == Family::Stream)
    return ReachesHost;
  if (family == Family::Slice) {
    const auto access = static_cast<kc::abi::Access>(
        getSliceBase(type)->getTemplateArgs()[2].getAsIntegral().getExtValue());
    return access == kc::abi::Access::read ? ReachesSlices : ReachesSlices | Writes;
  }
  unsigned reach = 0;
  if (record.getASTContext().getSourceManager().isInSystemHeader(record.getLocation())) {
    for (const TemplateArgument &argument : getTemplateArguments(type))
      if (argument.getKind() == TemplateArgument::Type)
        reach |= getReach(argument.getAsType());
    const bool contains = family >= Family::Sequence && family <= Family::Tuple;
    return contains ? reach : reach & ~HoldsOwners;
  }
  if (!record.hasDefinition())
    return 0;
  for (const CXXBaseSpecifier &base : record.bases())
    reach |= getReach(base.getType());
  for (const FieldDecl *field : record.fields())
    reach |= getReach(field->getType());
  return reach;
}

unsigned Types::getReach(QualType type) {
  if (type.isNull())
    return 0;
  const Type *canonical = type->getCanonicalTypeInternal().getTypePtr();
  if (isa<PointerType, ReferenceType>(canonical))
    return getReach(canonical->getPointeeType()) & ~HoldsOwners;
  if (const auto *array = dyn_cast<ArrayType>(canonical))
    return getReach(array->getElementType());
  const CXXRecordDecl *record = canonical->getAsCXXRecordDecl();
  if (!record)
    return 0;
  if (auto [entry, isNew] = reaches.try_emplace(record, 0); !isNew)
    return entry->second;
  const unsigned reach = computeReach(*record, QualType(canonical, 0));
  return reaches[record] = reach;
}

} // namespace kernelc::ownership
