// The wording of [kc-alias] and [kc-moved].

#include "Summary.h"

#include "kernelc/Frontend/Diagnostics.h"
#include "clang/AST/ExprCXX.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Lex/Lexer.h"

using namespace clang;

namespace kernelc::ownership {

/// Leaves out `std::move` and its like, and the `&` of a pointer argument.
static const Expr *strip(const Expr *expr) {
  expr = expr->IgnoreUnlessSpelledInSource();
  const auto *call = dyn_cast<CallExpr>(expr);
  const FunctionDecl *callee = call ? call->getDirectCallee() : nullptr;
  if (callee && callee->isInStdNamespace() && call->getNumArgs() == 1 &&
      llvm::is_contained({"move", "forward", "as_const"}, getPlainName(*callee)))
    return strip(call->getArg(0));
  const auto *unary = dyn_cast<UnaryOperator>(expr);
  return unary && unary->getOpcode() == UO_AddrOf ? strip(unary->getSubExpr()) : expr;
}

static std::string getText(const ASTContext &ast, const Expr *expr) {
  expr = strip(expr);
  std::string text = Lexer::getSourceText(CharSourceRange::getTokenRange(expr->getSourceRange()),
                                          ast.getSourceManager(), ast.getLangOpts())
                         .str();
  if (text.empty()) {
    llvm::raw_string_ostream stream(text);
    expr->printPretty(stream, nullptr, ast.getPrintingPolicy());
  }
  constexpr size_t maxLength = 60;
  const size_t length = std::min(text.find('\n'), maxLength);
  return length < text.size() ? text.substr(0, length) + "..." : text;
}

static std::string describe(const FunctionDecl &function) {
  const auto *method = dyn_cast<CXXMethodDecl>(&function);
  return method && method->getParent()->isLambda() ? "the lambda"
                                                   : "'" + function.getNameAsString() + "'";
}

/// Notes each call on the way down, and returns the use or launch at the bottom.
static const Obligation &noteCalls(const ASTContext &ast, const Obligation &obligation,
                                   StringRef last) {
  const Obligation *step = &obligation;
  for (; step->cause; step = step->cause) {
    const Obligation &next = *step->cause;
    const std::string action = next.cause ? "calls " + describe(*next.callee) : last.str();
    reportNote(ast, next.site->getExprLoc(), describe(*step->callee) + " " + action + " here")
        << next.site->getSourceRange();
  }
  return *step;
}

static std::string describe(const ASTContext &ast, const Subject &subject, bool withPath) {
  return "'" + getText(ast, subject.source) + (withPath ? subject.slice->path : "") + "'";
}

static void noteParam(const ASTContext &ast, const SliceParam &slice) {
  const ParmVarDecl &param = *slice.param;
  const std::string name = param.getName().empty()
                               ? "parameter " + std::to_string(param.getFunctionScopeIndex() + 1)
                               : "'" + param.getName().str() + slice.path + "'";
  reportNote(ast, param.getLocation(),
             describe(*slice.kernel) + (slice.writes ? " writes " : " reads ") + name);
}

void reportOverlap(const ASTContext &ast, const Obligation &obligation) {
  const Obligation *launch = &obligation;
  while (launch->cause)
    launch = launch->cause;
  const Subject &first = obligation.first, &second = obligation.second;
  auto getName = [&](const Subject &subject, const Subject &atLaunch) {
    return describe(ast, subject,
                    subject.source == atLaunch.source &&
                        isa<DeclRefExpr, MemberExpr>(strip(subject.source)));
  };
  const std::string output = getName(first, launch->first);
  std::string message = "the output " + output + " overlaps itself";
  if (second.value) {
    const std::string other = getName(second, launch->second);
    if (other != output)
      message = "the output " + output + " overlaps " + other;
    else if (second.slice->writes)
      message = output + " is written through two arguments";
    else
      message = output + " is both read and written";
  }
  {
    DiagnosticBuilder error = reportError(ast, obligation.site->getExprLoc(), Tag::Alias, message);
    for (const Subject *subject : {&first, &second})
      if (subject->value)
        error << subject->source->getSourceRange();
  }
  noteCalls(ast, obligation, "launches " + describe(*first.slice->kernel));
  for (const Subject *subject : {&first, &second})
    if (subject->value)
      noteParam(ast, *subject->slice);
}

void reportMoved(const ASTContext &ast, const Obligation &obligation, Value moved, bool isCertain) {
  const SourceLocation use = obligation.site->getExprLoc();
  reportError(ast, use, Tag::Moved,
              describe(ast, obligation.first, false) + " is used after it " +
                  (isCertain ? "was" : "may have been") + " given away")
      << obligation.first.source->getSourceRange();
  noteCalls(ast, obligation, "uses it");

  const auto *site = static_cast<const Expr *>(moved->entity);
  const auto innermost = SourceLocation::getFromRawEncoding(moved->number);
  const bool isInCall = innermost != site->getExprLoc();
  // Only a loop leads from a move back to itself, or to a use on an earlier line.
  const SourceManager &sources = ast.getSourceManager();
  const bool isLater =
      site == obligation.site ||
      (sources.isBeforeInTranslationUnit(use, site->getExprLoc()) &&
       sources.getExpansionLineNumber(use) != sources.getExpansionLineNumber(site->getExprLoc()));
  reportNote(ast, site->getExprLoc(),
             Twine("it was given away ") + (isInCall ? "in this call" : "here") +
                 (isLater ? ", in an earlier pass of the loop" : ""))
      << site->getSourceRange();
  if (isInCall)
    reportNote(ast, innermost, "the move is here");
}

} // namespace kernelc::ownership
