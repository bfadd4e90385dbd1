// [kc-host-pointer]: finds what in a kernel's parameter would lead back to the host's memory.

#include "Types.h"

#include "kernelc/Frontend/Diagnostics.h"
#include "kernelc/Frontend/Ownership.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/TypeLoc.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Lex/Lexer.h"

using namespace clang;

namespace kernelc::ownership {
namespace {

/// A parameter, a field or a capture.
struct Member {
  QualType type;
  /// The way from the parameter, such as "args.weights".
  std::string path;
  const DeclaratorDecl *decl;
  /// If it is a capture, the lambda's class.
  const CXXRecordDecl *closure = nullptr;
  const LambdaCapture *capture = nullptr;
};

class PointerFinder {
public:
  explicit PointerFinder(const ASTContext &ast) : ast(ast) {}

  /// The innermost member of the user's that is or hides a pointer.
  std::optional<Member> find(const Member &member);
  void report(const Member &member, const FunctionDecl &kernel, const ParmVarDecl &param);

private:
  bool canBeCopied(QualType type);
  std::string print(QualType type) const { return type.getAsString(ast.getPrintingPolicy()); }
  std::string getSliceType(QualType type);
  std::string describeCapture(const Member &member);
  std::string describe(const Member &member);
  FixItHint fixCapture(const Member &member);
  FixItHint fixDeclaration(const Member &member);

  const ASTContext &ast;
  Types types;
};

} // namespace

std::optional<Member> PointerFinder::find(const Member &member) {
  const QualType type = member.type;
  if (type->isPointerOrReferenceType() || type->isMemberFunctionPointerType())
    return member;
  if (const auto *atomic = type->getAs<AtomicType>())
    return find({atomic->getValueType(), member.path, member.decl, member.closure, member.capture});
  if (const ArrayType *array = ast.getAsArrayType(type))
    return find({array->getElementType(), member.path + "[0]", member.decl, member.closure,
                 member.capture});
  const CXXRecordDecl *record = type->getAsCXXRecordDecl();
  const Family family = types.getFamily(type);
  if (!record || !record->hasDefinition() || family == Family::Slice)
    return std::nullopt;
  if (record->isDynamicClass() || types.isOwner(type) || family == Family::Stream)
    return member;

  std::optional<Member> found;
  for (const CXXBaseSpecifier &base : record->bases())
    if (!found)
      found = find({base.getType(), member.path, member.decl, member.closure, member.capture});
  const LambdaCapture *capture = record->isLambda() ? record->captures_begin() : nullptr;
  const bool isLibrary = ast.getSourceManager().isInSystemHeader(record->getLocation());
  for (const FieldDecl *field : record->fields()) {
    StringRef name = isLibrary ? "" : field->getName();
    if (capture)
      name = capture->capturesVariable() ? capture->getCapturedVar()->getName() : "this";
    if (!found)
      found = find({field->getType(), name.empty() ? member.path : member.path + "." + name.str(),
                    field, capture ? record : nullptr, capture});
    if (capture)
      ++capture;
  }
  // A library's members mean nothing to the user.
  if (found && isLibrary &&
      (found->decl == member.decl ||
       ast.getSourceManager().isInSystemHeader(found->decl->getLocation())))
    return member;
  return found;
}

bool PointerFinder::canBeCopied(QualType type) {
  return type->isObjectType() && !type->isIncompleteType() &&
         type.isTriviallyCopyConstructibleType(ast) && !type.isDestructedType() &&
         !find({type, "", nullptr});
}

/// The slice that would stand for a pointer or a tensor, or nothing.
std::string PointerFinder::getSliceType(QualType type) {
  const QualType object = type.getNonReferenceType();
  if (types.getFamily(object) == Family::Tensor) {
    const QualType element = getTypeArgument(object);
    const int64_t rank = getTemplateArguments(object)[1].getAsIntegral().getExtValue();
    const bool writes = !element.isConstQualified() && !object.isConstQualified();
    return (writes ? "kc::DisjointSlice<" : "kc::Slice<") + print(element.getUnqualifiedType()) +
           (rank == 1 ? "" : ", " + std::to_string(rank)) + ">";
  }
  if (!type->isPointerType() || !canBeCopied(type->getPointeeType()))
    return "";
  const QualType element = type->getPointeeType();
  return (element.isConstQualified() ? "kc::Slice<" : "kc::DisjointSlice<") +
         print(element.getUnqualifiedType()) + ">";
}

std::string PointerFinder::describeCapture(const Member &member) {
  if (member.capture->getCaptureKind() == LCK_This)
    return "the lambda captures 'this', a pointer into the host's memory, which a kernel cannot "
           "follow; capture copies of the members that it needs";
  if (member.capture->getCaptureKind() != LCK_ByRef)
    return "";
  const bool canCopy = canBeCopied(member.type.getNonReferenceType());
  return "the lambda captures '" + member.capture->getCapturedVar()->getName().str() +
         "' by reference, which a kernel cannot follow into the host's memory; " +
         (canCopy ? "capture it by value" : "pass its data in a slice");
}

std::string PointerFinder::describe(const Member &member) {
  if (const std::string text = member.capture ? describeCapture(member) : ""; !text.empty())
    return text;
  const QualType type = member.type;
  const std::string name = "'" + member.path + "'";
  const std::string slice = getSliceType(type);
  const std::string cure = slice.empty() ? "a value or a slice" : "a '" + slice + "'";
  if (type->isFunctionPointerType() || type->isMemberFunctionPointerType())
    return name + " is a pointer to the host's code, which a kernel cannot call; pass a lambda";
  if (type->isPointerOrReferenceType())
    return name + " is a " + (type->isPointerType() ? "pointer" : "reference") +
           " into the host's memory, which a kernel cannot follow; pass " + cure;
  const std::string typed = name + " has the type '" + print(type) + "', which ";
  if (type->getAsCXXRecordDecl()->isDynamicClass())
    return typed + "points to a virtual table in the host's memory; use a template instead";
  return typed + "holds a pointer into the host's memory; pass " + cure;
}

FixItHint PointerFinder::fixCapture(const Member &member) {
  const LambdaCapture &capture = *member.capture;
  if (!member.type->isPointerOrReferenceType() || member.closure->getLocation().isMacroID() ||
      !canBeCopied(member.type->getPointeeType()))
    return {};
  const SourceManager &sources = ast.getSourceManager();
  const LangOptions &language = ast.getLangOpts();
  // The `&` or `=` that opens the list.
  const std::optional<Token> first =
      Lexer::findNextToken(member.closure->getLocation(), sources, language);
  if (!first)
    return {};
  if (capture.getCaptureKind() == LCK_This)
    return capture.isExplicit() ? FixItHint::CreateInsertion(capture.getLocation(), "*")
                                : FixItHint::CreateInsertion(first->getEndLoc(), ", *this");
  if (capture.getCaptureKind() != LCK_ByRef)
    return {};
  const LambdaCaptureDefault rule = member.closure->getLambdaCaptureDefault();
  if (capture.isImplicit())
    return FixItHint::CreateInsertion(first->getEndLoc(),
                                      ", " + capture.getCapturedVar()->getName().str());
  const std::optional<Token> ampersand =
      Lexer::findPreviousToken(capture.getLocation(), sources, language, false);
  // After `=`, a plain name is not allowed.
  return ampersand && ampersand->is(tok::amp) && rule != LCD_ByCopy
             ? FixItHint::CreateRemoval(ampersand->getLocation())
             : FixItHint();
}

FixItHint PointerFinder::fixDeclaration(const Member &member) {
  const TypeSourceInfo *written = member.decl->getTypeSourceInfo();
  // In an instantiation, the text also stands for other types.
  const DeclContext *context = member.decl->getDeclContext();
  const auto *function = dyn_cast<FunctionDecl>(context);
  if (!written || member.decl->getType() != member.type || member.decl->getLocation().isMacroID() ||
      isa<ClassTemplateSpecializationDecl>(context) ||
      (function && function->isTemplateInstantiation()))
    return {};
  const TypeLoc type = written->getTypeLoc().getUnqualifiedLoc();
  if (const std::string slice = getSliceType(member.type); !slice.empty()) {
    const auto *field = dyn_cast<FieldDecl>(member.decl);
    const bool sharesText =
        field && llvm::count_if(field->getParent()->fields(), [&](const FieldDecl *other) {
                   return other->getBeginLoc() == field->getBeginLoc();
                 }) > 1;
    if (sharesText || member.decl->getName().empty() ||
        ast.getSourceManager().isBeforeInTranslationUnit(member.decl->getLocation(),
                                                         type.getEndLoc()))
      return {};
    return FixItHint::CreateReplacement(
        CharSourceRange::getCharRange(member.decl->getBeginLoc(), member.decl->getLocation()),
        slice + " ");
  }
  const auto reference = type.getAs<LValueReferenceTypeLoc>();
  const QualType object = member.type.getNonReferenceType();
  const bool isRead = object.isConstQualified() || types.getFamily(object) == Family::Slice;
  return reference && isRead && !object->isArrayType() && canBeCopied(object)
             ? FixItHint::CreateRemoval(reference.getAmpLoc())
             : FixItHint();
}

void PointerFinder::report(const Member &member, const FunctionDecl &kernel,
                           const ParmVarDecl &param) {
  SourceLocation loc = member.capture ? member.capture->getLocation() : member.decl->getLocation();
  if (loc.isInvalid())
    loc = member.decl->getLocation();
  const FixItHint fix = member.capture ? fixCapture(member) : fixDeclaration(member);
  reportError(ast, loc, Tag::HostPointer, describe(member)) << fix;
  const std::string name = "'" + kernel.getNameAsString() + "'";
  if (member.decl != &param)
    reportNote(ast, param.getLocation(), "it is part of this parameter of " + name);
  if (kernel.isTemplateInstantiation() && kernel.getPointOfInstantiation().isValid())
    reportNote(ast, ast.getSourceManager().getFileLoc(kernel.getPointOfInstantiation()),
               name + " is given that type here");
}

} // namespace kernelc::ownership

bool kernelc::checkHostPointers(const FunctionDecl &kernel, const ParmVarDecl &param,
                                const std::string &name) {
  ownership::PointerFinder finder(kernel.getASTContext());
  const std::optional<ownership::Member> found = finder.find({param.getType(), name, &param});
  if (found)
    finder.report(*found, kernel, param);
  return !found;
}
