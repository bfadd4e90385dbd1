// Finds the functions that deal with tensors, and summarises each once, callees first.

#include "Summary.h"

#include "kernelc/Frontend/Attributes.h"
#include "kernelc/Frontend/Diagnostics.h"
#include "kernelc/Frontend/Ownership.h"
#include "clang/AST/DeclFriend.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/StmtCXX.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Basic/Stack.h"

using namespace clang;

namespace kernelc::ownership {

/// In syntax nodes. Functions without tensors matter only if they compute a bound or a guard.
constexpr unsigned maxPlainFunctionSize = 80;
/// How far such functions are followed into each other.
constexpr unsigned maxPlainDepth = 3;

static void addToOutline(const Stmt *stmt, Types &types, Outline &outline,
                         SmallVectorImpl<const Stmt *> &pending) {
  ++outline.size;
  if (const auto *expr = dyn_cast<Expr>(stmt)) {
    const QualType type = expr->getType();
    if (!type.isNull() && !type->isBuiltinType()) {
      outline.usesHost = outline.usesHost || types.reachesHost(type);
      outline.usesSlices = outline.usesSlices || types.reachesSlices(type);
    }
  }
  if (const auto *lambda = dyn_cast<LambdaExpr>(stmt)) {
    outline.lambdas.push_back(lambda);
    llvm::append_range(pending, lambda->capture_inits());
    return;
  }
  if (isa<UnaryExprOrTypeTraitExpr, CXXNoexceptExpr>(stmt))
    return;
  if (const auto *call = dyn_cast<CallExpr>(stmt)) {
    const FunctionDecl *callee = call->getDirectCallee();
    if (callee && callee->hasAttrs() && isKernel(*callee))
      outline.kernelCalls.push_back(call);
  } else if (const auto *attempt = dyn_cast<CXXTryStmt>(stmt)) {
    outline.tries.push_back(attempt);
  } else if (const auto *group = dyn_cast<DeclStmt>(stmt)) {
    for (const Decl *decl : group->decls())
      if (const auto *variable = dyn_cast<VarDecl>(decl))
        outline.hasDestructors |= types.getUserDestructor(variable->getType()) != nullptr;
  }
  for (const Stmt *child : stmt->children())
    pending.push_back(child);
}

Checker::Function &Checker::getFunction(const FunctionDecl &definition) {
  std::unique_ptr<Function> &function = functions[&definition];
  if (function)
    return *function;
  function = std::make_unique<Function>();
  SmallVector<const Stmt *, 64> pending{definition.getBody()};
  if (const auto *constructor = dyn_cast<CXXConstructorDecl>(&definition))
    for (const CXXCtorInitializer *initializer : constructor->inits())
      pending.push_back(initializer->getInit());
  while (!pending.empty())
    if (const Stmt *stmt = pending.pop_back_val())
      addToOutline(stmt, types, function->outline, pending);
  return *function;
}

const Summary *Checker::summarise(const FunctionDecl &definition, Function &function) {
  std::optional<Summary> summary = analyse(*this, definition, function.outline);
  if (summary && function.callsItself) {
    // The first round took the recursive calls to do nothing. In the second they have the first's
    // obligations, and leave anything in the objects that it wrote.
    for (auto &[place, value] : summary->writes)
      value = terms.unknown();
    summary->result = terms.unknown();
    summary->returns = terms.yes;
    for (Obligation &obligation : summary->obligations)
      obligation.guard = terms.both(obligation.context, obligation.guard);
    function.summary = &summaries.emplace_back(std::move(*summary));
    summary = analyse(*this, definition, function.outline);
  }
  if (!summary)
    return nullptr;
  const auto *method = dyn_cast<CXXMethodDecl>(&definition);
  summary->obligations = settle(summary->obligations, method && method->getParent()->isLambda());
  return &summaries.emplace_back(std::move(*summary));
}

const Summary *Checker::getSummary(const FunctionDecl &declaration) {
  const FunctionDecl *definition = nullptr;
  if (!declaration.hasBody(definition) || !definition->getBody() || definition->isInvalidDecl() ||
      definition->isDependentContext() || isKernel(*definition))
    return nullptr;
  Function &function = getFunction(*definition);
  if (!active.empty() && active.back() == &function && !std::exchange(function.callsItself, true)) {
    Summary &nothing = summaries.emplace_back();
    nothing.result = terms.unknown();
    nothing.returns = terms.yes;
    return function.summary = &nothing;
  }
  if (function.isVisited)
    return active.empty() || active.back() == &function || !llvm::is_contained(active, &function)
               ? function.summary
               : nullptr;

  auto isPlain = [](const Function *candidate) {
    return !candidate->outline.usesHost && !candidate->outline.usesSlices;
  };
  if (isPlain(&function) && (function.outline.size > maxPlainFunctionSize ||
                             (active.size() > maxPlainDepth &&
                              llvm::all_of(ArrayRef(active).take_back(maxPlainDepth), isPlain))))
    return nullptr;
  function.isVisited = true;
  active.push_back(&function);
  // A callee's work does not count against its caller's limit.
  const uint64_t work = std::exchange(terms.work, 0);
  runWithSufficientStackSpace([] {}, [&] { function.summary = summarise(*definition, function); });
  terms.work = work;
  active.pop_back();
  return function.summary;
}

void Checker::checkFunction(const FunctionDecl &definition) {
  if (!definition.doesThisDeclarationHaveABody() || definition.isDependentContext() ||
      types.getOrigin(definition) != Origin::User || isKernel(definition))
    return;
  Function &function = getFunction(definition);
  if (std::exchange(function.isChecked, true))
    return;
  if (function.outline.usesHost)
    getSummary(definition);
  // Any other function might be called by a kernel.
  if (function.outline.usesHost || definition.isMain())
    for (const CallExpr *call : function.outline.kernelCalls)
      if (claimError(call)) {
        const std::string name = call->getDirectCallee()->getNameAsString();
        reportError(ast, call->getExprLoc(), Tag::Contract,
                    "host code cannot call the kernel '" + name + "'; write 'stream.launch<" +
                        name + ">(...)'")
            << call->getSourceRange();
      }
  for (const LambdaExpr *lambda : function.outline.lambdas)
    checkFunction(*lambda->getCallOperator());
}

void Checker::check(const Decl &decl) {
  if (const auto *function = dyn_cast<FunctionDecl>(&decl)) {
    checkFunction(*function);
  } else if (const auto *variable = dyn_cast<VarDecl>(&decl)) {
    const CXXRecordDecl *closure = variable->getType()->getAsCXXRecordDecl();
    if (closure && closure->isLambda())
      checkFunction(*closure->getLambdaCallOperator());
  } else if (const auto *befriended = dyn_cast<FriendDecl>(&decl)) {
    if (const NamedDecl *inner = befriended->getFriendDecl())
      check(*inner);
  } else if (isa<NamespaceDecl, LinkageSpecDecl, ExportDecl, CXXRecordDecl>(decl) &&
             !ast.getSourceManager().isInSystemHeader(decl.getLocation())) {
    for (const Decl *inner : cast<DeclContext>(decl).noload_decls())
      check(*inner);
  }
}

} // namespace kernelc::ownership

void kernelc::checkOwnership(ASTContext &ast, ArrayRef<Decl *> decls) {
  if (ast.getTranslationUnitDecl()->lookup(&ast.Idents.get("kc")).empty())
    return;
  ownership::Checker checker(ast);
  for (const Decl *decl : decls)
    checker.check(*decl);
}
