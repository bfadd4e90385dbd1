// Calls: by the callee's summary, by a model of the library, or as unseen code.

#include "Evaluator.h"

#include "clang/AST/StmtCXX.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace clang;

namespace kernelc::ownership {

/// The instantiated call operators of a class, or nothing if it is not one.
static SmallVector<const FunctionDecl *, 2> getCallOperators(const ASTContext &ast, QualType type) {
  SmallVector<const FunctionDecl *, 2> found;
  if (const CXXRecordDecl *record = type->getAsCXXRecordDecl(); record && record->hasDefinition())
    for (const NamedDecl *member :
         record->lookup(ast.DeclarationNames.getCXXOperatorName(OO_Call))) {
      if (const auto *generic = dyn_cast<FunctionTemplateDecl>(member))
        llvm::append_range(found, generic->specializations());
      else if (const auto *plain = dyn_cast<FunctionDecl>(member))
        found.push_back(plain);
    }
  llvm::erase_if(found, [](const FunctionDecl *candidate) { return !candidate->hasBody(); });
  return found;
}

const FunctionDecl *Evaluator::findCallOperator(QualType type) {
  const auto operators = getCallOperators(ast, type);
  return operators.size() == 1 && types.getOrigin(*operators[0]) == Origin::User ? operators[0]
                                                                                 : nullptr;
}

const FunctionDecl *Evaluator::findTarget(const Expr *callable) {
  const Value value = read(callable);
  return value->is(Kind::Callable) && value->operands.empty()
             ? static_cast<const FunctionDecl *>(value->entity)
             : findCallOperator(callable->getType());
}

Value Evaluator::invoke(const Expr *site, const Expr *callable, ArrayRef<Value> arguments,
                        Timing timing) {
  const FunctionDecl *callee = findTarget(callable);
  const Summary *summary =
      callee && types.getOrigin(*callee) == Origin::User ? checker.getSummary(*callee) : nullptr;
  if (!summary) {
    passToUnseen(callable, /*mayKeep=*/false);
    forgetEscaped();
    return terms.unknown();
  }
  auto materialise = [&](const void *identity, Value value) {
    memory.store(getLocal(identity), value);
    return getLocal(identity);
  };
  SmallVector<Value> inputs{callable->isGLValue() ? getValue(callable)
                                                  : materialise(callable, getValue(callable))};
  for (auto [param, value] : llvm::zip(callee->parameters(), arguments))
    inputs.push_back(param->getType()->isReferenceType() ? materialise(param, value) : value);
  const Value result = applySummary(*summary, {site, callee, {}}, inputs, timing);
  return callee->getReturnType()->isReferenceType() ? memory.load(result) : result;
}

Value Evaluator::callUnseen(const Call &call) {
  const auto *method = dyn_cast_or_null<CXXMethodDecl>(call.callee);
  const bool constructs = isa<CXXConstructExpr>(call.site);
  const QualType result = call.site->getType();
  const bool isLibrary = call.callee && types.getOrigin(*call.callee) == Origin::Library;
  const bool mayKeep = constructs || call.site->isGLValue() || result->isPointerType() ||
                       (types.reachesHost(result) && !types.holdsOwners(result)) ||
                       (isLibrary && result->isRecordType() && !types.holdsOwners(result));
  bool isInformed = call.selfSource && types.reachesHost(call.selfSource->getType());
  for (const Expr *argument : call.arguments)
    isInformed |=
        types.reachesHost(argument->getType()) || argument->getType()->isVoidPointerType();

  // The same question about unchanged objects has the same answer.
  const bool asks = method ? method->isConst() && !method->isOverloadedOperator()
                           : isLibrary && call.callee->isOverloadedOperator();
  auto isUnchanged = [&](const Expr *argument) {
    return argument->isGLValue() ? argument->getType().isConstQualified()
                                 : argument->getType()->isArithmeticType() ||
                                       isa<StringLiteral>(argument->IgnoreParenImpCasts());
  };
  if (asks && !isInformed && call.site->isPRValue() && result->isArithmeticType() &&
      llvm::all_of(call.arguments, isUnchanged)) {
    auto operands =
        llvm::map_to_vector(call.arguments, [&](const Expr *argument) { return read(argument); });
    if (call.self)
      operands.push_back(memory.load(call.self));
    return terms.make(Kind::Query, operands, 0, call.callee->getCanonicalDecl());
  }

  const size_t escapedBefore = escapedPlaces.size();
  for (const Expr *argument : call.arguments)
    passToUnseen(argument, mayKeep);
  if (call.self && !constructs) {
    escape(memory.load(call.self));
    if (!method || !method->isConst()) {
      store(call.self, terms.unknown());
      if (mayKeep)
        escapePlace(call.self);
    }
  }
  // The library runs the user's code only if it is given some, holds some or waits for a thread.
  const bool isSelfContained =
      isLibrary && !isInformed && escapedPlaces.size() == escapedBefore &&
      call.callee->getOverloadedOperator() != OO_Call &&
      !llvm::is_contained({"join", "get", "wait", "invoke"}, call.getName());
  if (!isSelfContained)
    forgetEscaped(call.site);
  // The library's algorithms are done with their arguments when they return.
  if (isLibrary && !method && (result->isVoidType() || call.getName() == "for_each"))
    while (escapedPlaces.size() > escapedBefore)
      escapedPlaces.pop_back();
  return terms.unknown(isInformed);
}

Value Evaluator::dispatch(const Call &call) {
  if (!call.callee)
    return callUnseen(call);
  const auto *method = dyn_cast<CXXMethodDecl>(call.callee);
  const Origin origin = types.getOrigin(*call.callee);
  if (method && (origin != Origin::User || !method->isUserProvided()) &&
      (method->isCopyAssignmentOperator() || method->isMoveAssignmentOperator()) &&
      types.getFamily(ast.getCanonicalTagType(method->getParent())) != Family::Tuple) {
    store(call.self, take(call.arguments[0]), call.arguments[0]->getType());
    return call.self;
  }

  Value result = nullptr;
  if (origin == Origin::HostApi) {
    result = callHostApi(call);
  } else if (origin == Origin::Library) {
    result = callLibrary(call);
  } else if (!isa_and_nonnull<CoroutineBodyStmt>(call.callee->getBody())) {
    if (const Summary *summary = checker.getSummary(*call.callee)) {
      SmallVector<Value> inputs{call.self};
      for (const Expr *argument : call.arguments)
        inputs.push_back(getValue(argument));
      result = applySummary(*summary, call, inputs, Timing::Now);
      if (isa<CXXConstructorDecl>(call.callee))
        result = memory.load(call.self);
    }
  }
  return result ? result : callUnseen(call);
}

Value Evaluator::evaluateCall(const CallExpr &expr) {
  Call call{&expr, expr.getDirectCallee(), {expr.getArgs(), expr.getNumArgs()}};
  const auto *method = dyn_cast_or_null<CXXMethodDecl>(call.callee);
  if (const auto *member = dyn_cast<CXXMemberCallExpr>(&expr)) {
    call.selfSource = member->getImplicitObjectArgument();
  } else if (isa<CXXOperatorCallExpr>(expr) && method &&
             !method->isExplicitObjectMemberFunction()) {
    call.selfSource = call.arguments.consume_front();
  } else if (!call.callee) {
    if (const Value target = getValue(expr.getCallee()); target->is(Kind::Callable))
      call.callee = static_cast<const FunctionDecl *>(target->entity);
    else
      postpone(call, target);
  }
  if (call.selfSource)
    call.self = getValue(call.selfSource);
  if (method && method->isVirtual() && call.selfSource) {
    const auto *access = dyn_cast<MemberExpr>(expr.getCallee()->IgnoreParens());
    if ((!access || !access->hasQualifier()) &&
        method->getDevirtualizedMethod(call.selfSource, /*IsAppleKext=*/false) != method)
      call.callee = nullptr;
  }
  return dispatch(call);
}

Value Evaluator::evaluateConstruction(const CXXConstructExpr &expr) {
  const CXXConstructorDecl *constructor = expr.getConstructor();
  if (expr.getType()->isArrayType())
    return nullptr;
  const bool isUsers = types.getOrigin(*constructor) == Origin::User;
  if (constructor->isCopyOrMoveConstructor() && !(isUsers && constructor->isUserProvided()))
    return take(expr.getArg(0));
  if (constructor->isTrivial())
    return nullptr;
  const Value destination = destinations.lookup(&expr);
  const Call call{&expr,
                  constructor,
                  {expr.getArgs(), expr.getNumArgs()},
                  destination ? destination : getLocal(&expr)};
  if (isUsers && call.self != self)
    memory.store(call.self, terms.unknown());
  const Value object = dispatch(call);
  if (!destination)
    memory.erase(call.self);
  return object;
}

void Evaluator::destroy(const VarDecl &variable) {
  const CXXDestructorDecl *destructor = types.getUserDestructor(variable.getType());
  if (!destructor || !variable.hasInit())
    return;
  const Value place = getLocal(&variable);
  if (const Summary *summary = checker.getSummary(*destructor))
    return (void)applySummary(*summary, {variable.getInit(), destructor, {}}, place, Timing::Now);
  escape(memory.load(place));
  forgetEscaped();
}

} // namespace kernelc::ownership
