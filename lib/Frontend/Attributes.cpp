#include "kernelc/Frontend/Attributes.h"

#include "kernelc/Frontend/Diagnostics.h"
#include "clang/Sema/EnterExpressionEvaluationContext.h"
#include "clang/Sema/ParsedAttr.h"
#include "clang/Sema/Sema.h"

using namespace clang;

namespace kernelc {
namespace {

struct Grammar {
  const char *spelling;
  unsigned leastArguments, mostArguments;
};

/// In the order of `Attribute`.
constexpr Grammar grammars[] = {{"kc::kernel", 0, 0},
                                {"kc::tile_kernel", 0, 0},
                                {"kc::block", 1, 3},
                                {"kc::domain", 1, 1},
                                {"kc::launch_bounds", 1, 2},
                                {"kc::warps", 1, 1},
                                {"kc::stages", 1, 1},
                                {"kc::split", 0, 1},
                                {"kc::spread", 1, 1},
                                {"kc::fastest_form_only", 0, 0},
                                {"kc::general_form_only", 0, 0},
                                {"kc::hopper_only", 0, 1},
                                {"kc::device", 0, 0}};

} // namespace

static const Grammar &getGrammar(Attribute attribute) {
  return grammars[static_cast<size_t>(attribute)];
}

StringRef getSpelling(Attribute attribute) { return getGrammar(attribute).spelling; }

SmallVector<const AnnotateAttr *, 1> findAttributes(const FunctionDecl &function,
                                                    Attribute attribute) {
  SmallVector<const AnnotateAttr *, 1> found;
  for (const AnnotateAttr *annotation : function.specific_attrs<AnnotateAttr>())
    if (annotation->getAnnotation() == getSpelling(attribute))
      found.push_back(annotation);
  return found;
}

bool isKernel(const FunctionDecl &function) {
  return !findAttributes(function, Attribute::Kernel).empty() ||
         !findAttributes(function, Attribute::TileKernel).empty();
}

bool isDeviceFunction(const FunctionDecl &function) {
  return !findAttributes(function, Attribute::Device).empty();
}

// Clang's parser looks a plugin's attribute up without its scope, and else drops its arguments.
AttributeInfoBase::AttributeInfoBase(Attribute attribute)
    : attribute(attribute),
      spellings{{{ParsedAttr::AS_CXX11, getGrammar(attribute).spelling},
                 {ParsedAttr::AS_CXX11, getGrammar(attribute).spelling + strlen("kc::")}}} {
  Spellings = spellings;
  HasCustomParsing = 1;
}

/// The parser leaves a first argument that is a lone name unresolved.
static ExprResult getArgument(Sema &sema, const ParsedAttr &parsed, unsigned position) {
  if (parsed.isArgExpr(position))
    return parsed.getArgAsExpr(position);
  const IdentifierLoc &name = *parsed.getArgAsIdent(position);
  UnqualifiedId id;
  id.setIdentifier(name.getIdentifierInfo(), name.getLoc());
  CXXScopeSpec scope;
  const EnterExpressionEvaluationContext constant(
      sema, Sema::ExpressionEvaluationContext::ConstantEvaluated);
  return sema.ActOnIdExpression(sema.getCurScope(), scope, SourceLocation(), id,
                                /*HasTrailingLParen=*/false, /*IsAddressOfOperand=*/false);
}

ParsedAttrInfo::AttrHandling
AttributeInfoBase::handleDeclAttribute(Sema &sema, Decl *decl, const ParsedAttr &parsed) const {
  const Grammar &grammar = getGrammar(attribute);
  auto refuse = [&](const Twine &why) {
    reportError(sema.Context, parsed.getLoc(), Tag::Contract,
                "'" + Twine(grammar.spelling) + "' " + why);
    return AttributeNotApplied;
  };
  if (!parsed.hasScope())
    return refuse("must be spelled with its 'kc::'");
  if (!isa<FunctionDecl>(decl))
    return refuse("applies only to a function");
  if (parsed.getNumArgs() < grammar.leastArguments || parsed.getNumArgs() > grammar.mostArguments) {
    std::string count = std::to_string(grammar.leastArguments);
    if (grammar.mostArguments > grammar.leastArguments)
      count += " to " + std::to_string(grammar.mostArguments);
    return refuse("takes " + count + (grammar.mostArguments == 1 ? " argument" : " arguments") +
                  ", but has " + Twine(parsed.getNumArgs()));
  }

  SmallVector<Expr *> arguments;
  for (const unsigned position : llvm::seq(parsed.getNumArgs())) {
    const ExprResult argument = getArgument(sema, parsed, position);
    if (!argument.isUsable() || argument.get()->containsErrors())
      return AttributeNotApplied;
    if (!argument.get()->isValueDependent() && !argument.get()->isIntegerConstantExpr(sema.Context))
      return refuse("takes integer constants");
    arguments.push_back(argument.get());
  }

  // Clang's own errors about an instantiated argument print the name.
  Attr *annotation = sema.CreateAnnotationAttr(
      AttributeCommonInfo(&sema.Context.Idents.get("annotate"), parsed.getRange(),
                          AttributeCommonInfo::Form::GNU()),
      grammar.spelling, arguments);
  if (!annotation)
    return AttributeNotApplied;
  decl->addAttr(annotation);
  return AttributeApplied;
}

} // namespace kernelc
