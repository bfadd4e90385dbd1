// Calls: by the callee's summary, by a model of the library, or as unseen code.

#include "Evaluator.h"

#include "clang/AST/StmtCXX.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace clang;

namespace kernelc::ownership {
namespace {

/// Restates a callee's terms in those of one call.
class Substitution {
public:
  Substitution(Terms &terms, llvm::function_ref<Value(Value)> load, ArrayRef<Value> inputs,
               const Expr *site)
      : terms(terms), load(load), inputs(inputs), site(site) {}

  Value operator()(Value term) {
    if (!term || term->is(Kind::Constant) || term->is(Kind::Member))
      return term;
    if (const Value known = results.lookup(term))
      return known;
    const Value result = translate(term);
    return results[term] = result;
  }

private:
  Value translate(Value term);

  Terms &terms;
  llvm::function_ref<Value(Value)> load;
  ArrayRef<Value> inputs;
  const Expr *site;
  llvm::SmallDenseMap<Value, Value, 32> results;
};

} // namespace

Value Substitution::translate(Value term) {
  if (term->is(Kind::Unknown) || term->is(Kind::Local))
    return terms.unknown(term->isInformed);
  if (term->is(Kind::Parameter)) {
    const auto position = static_cast<size_t>(term->number + 1);
    return position < inputs.size() && inputs[position] ? inputs[position] : terms.unknown();
  }
  const auto operands =
      llvm::map_to_vector<4>(term->operands, [&](Value operand) { return (*this)(operand); });
  if (term->is(Kind::Initial))
    return load(operands[0]);
  if (term->is(Kind::Moved))
    return terms.make(Kind::Moved, operands, term->number, site);
  return terms.rebuild(term, operands);
}

/// The position of the argument that `tensor` is, points to or is a view of.
static std::optional<int64_t> findArgument(Value tensor) {
  while (tensor->isView() || tensor->is(Kind::Choice))
    tensor = tensor->operand(tensor->isView() ? 0 : 2);
  if (tensor->is(Kind::Initial))
    tensor = tensor->operand(0);
  return tensor->is(Kind::Parameter) && tensor->number >= 0 ? std::optional(tensor->number)
                                                            : std::nullopt;
}

static bool encloses(Value outer, Value place) {
  while (place != outer && place->is(Kind::Inner))
    place = place->operand(0);
  return place == outer;
}

/// Appends the parts in which `value` differs from `initial`, the callee's view of `place`.
static void splitWrite(Terms &terms, Value place, Value initial, Value value,
                       SmallVectorImpl<Memory::Entry> &writes) {
  Value base = value;
  while (base->is(Kind::With) && isFixedKey(base->operand(1)))
    base = base->operand(0);
  if (base != initial)
    return (void)writes.emplace_back(place, value);
  for (; value != base; value = value->operand(0)) {
    const Value key = value->operand(1);
    splitWrite(terms, terms.inner(place, key), terms.part(initial, key), value->operand(2), writes);
  }
}

Value Evaluator::applySummary(const Summary &summary, const Call &call, ArrayRef<Value> inputs,
                              Timing timing) {
  auto load = [&](Value place) { return loadOwner(place); };
  Substitution substitute(terms, load, inputs, call.site);
  for (const Obligation &cause : summary.obligations) {
    Obligation obligation = cause;
    obligation.guard = substitute(cause.guard);
    if (obligation.guard == terms.no)
      continue;
    obligation.site = call.site;
    obligation.callee = call.callee;
    obligation.cause = &cause;
    for (Subject *subject : {&obligation.first, &obligation.second}) {
      const auto position = subject->value ? findArgument(subject->value) : std::nullopt;
      if (position && static_cast<size_t>(*position) < call.arguments.size())
        subject->source = call.arguments[*position];
      subject->value = substitute(subject->value);
    }
    demand(obligation);
  }

  // Everything is restated before memory changes.
  SmallVector<Memory::Entry> writes;
  for (auto [root, value] : summary.writes)
    splitWrite(terms, root, terms.make(Kind::Initial, root), value, writes);
  for (auto &[place, value] : writes) {
    place = substitute(place);
    value = substitute(value);
  }
  const auto places = llvm::map_to_vector(summary.escapedPlaces, std::ref(substitute));
  const auto shown = llvm::map_to_vector(summary.escapedValues, std::ref(substitute));
  const Value result = substitute(summary.result), returns = substitute(summary.returns);

  for (const Value place : places)
    escapePlace(place);
  for (const Value value : shown)
    escape(value);
  if (summary.runsUnseenCode)
    forgetEscaped();
  for (const Memory::Entry &write : writes) {
    // The summary does not tell which came last of two writes to what is really one object.
    const bool collides = llvm::any_of(writes, [&](const Memory::Entry &other) {
      return &other != &write &&
             (encloses(other.first, write.first) || encloses(write.first, other.first));
    });
    const bool isExact =
        !collides && (timing == Timing::Now || getRoot(write.first)->is(Kind::Heap));
    store(write.first, isExact ? write.second : terms.unknown());
  }
  if (timing == Timing::Now)
    memory.reached = terms.both(memory.reached, returns);
  return result;
}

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
                       (result->isRecordType() && !types.holdsOwners(result));
  bool isInformed = call.selfSource && types.reachesHost(call.selfSource->getType());
  for (const Expr *argument : call.arguments)
    isInformed |=
        types.reachesHost(argument->getType()) || argument->getType()->isVoidPointerType();

  // Asking an unchanged object the same question twice gives the same answer.
  if (method && method->isConst() && call.self && call.arguments.empty() &&
      call.site->isPRValue() && result->isArithmeticType() && !method->isOverloadedOperator() &&
      !isInformed)
    return terms.make(Kind::Query, memory.load(call.self), 0, method->getCanonicalDecl());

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
  forgetEscaped();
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
