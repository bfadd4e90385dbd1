// Reading, writing and giving away objects, and what unseen code may do to them.

#include "Evaluator.h"

#include "clang/AST/StmtCXX.h"
#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace kernelc::ownership {

Evaluator::Evaluator(Checker &checker, const FunctionDecl &function, const Outline &outline)
    : memory(checker.terms), checker(checker), ast(checker.ast), terms(checker.terms),
      types(checker.types), function(function), outline(outline) {
  for (auto [position, param] : llvm::enumerate(function.parameters()))
    memory.store(
        getLocal(param),
        terms.make(Kind::Parameter,
                   param->getType()->isReferenceType() ? ArrayRef(terms.yes) : ArrayRef<Value>(),
                   static_cast<int64_t>(position), param));
  memory.store(getLocal(&function), terms.unknown());
  self = terms.make(Kind::Parameter, terms.yes, -1, &function);
  const auto *method = dyn_cast<CXXMethodDecl>(&function);
  if (!method || !method->getParent()->isLambda())
    return;
  closure = self;
  FieldDecl *outerThis = nullptr;
  method->getParent()->getCaptureFields(captures, outerThis);
  if (outerThis) {
    const Value field = terms.inner(closure, getKey(*outerThis));
    self = outerThis->getType()->isPointerType() ? memory.load(field) : field;
  }
}

Summary Evaluator::finish(bool returns) {
  Summary summary;
  // A struct's own move may carry a member along that was given away before.
  const auto *method = dyn_cast<CXXMethodDecl>(&function);
  const auto *constructor = dyn_cast<CXXConstructorDecl>(&function);
  if (!(method && method->isMoveAssignmentOperator()) &&
      !(constructor && constructor->isMoveConstructor()) && getPlainName(function) != "swap")
    summary.obligations = std::move(obligations);
  summary.indirectCalls = std::move(indirectCalls);
  summary.escapedValues.assign(escapedValues.begin(), escapedValues.end());
  llvm::copy_if(escapedPlaces, std::back_inserter(summary.escapedPlaces),
                [](Value place) { return !getRoot(place)->is(Kind::Local); });
  summary.runsUnseenCode = runsUnseenCode;
  summary.returns = returns ? memory.reached : terms.no;
  summary.result = returns ? memory.load(getLocal(&function)) : terms.unknown();
  if (returns)
    for (auto [root, value] : memory.getEntries())
      if (!root->is(Kind::Local) && !(value->is(Kind::Initial) && value->operand(0) == root))
        summary.writes.emplace_back(root, value);
  return summary;
}

static bool isCallers(Value place) {
  const Value root = getRoot(place);
  return root->hasInput && !root->hasUnknown() && !root->is(Kind::Choice);
}

Value Evaluator::loadOwner(Value place) {
  Value value = memory.load(place);
  constexpr size_t maxWritten = 8;
  if (!isCallers(place) || writtenOwners.contains(place) || writtenOwners.size() > maxWritten)
    return value;
  for (const Value written : writtenOwners)
    if (getRoot(written) != getRoot(place))
      value = terms.choose(terms.coincide(place, written), memory.load(written), value);
  return value;
}

void Evaluator::store(Value place, Value value, QualType type) {
  const Value root = getRoot(place);
  if (root->hasUnknown() && !root->is(Kind::Heap) && !root->is(Kind::Choice)) {
    if (root->is(Kind::Offset))
      escapePlace(root->operand(0));
    for (const Value lost : lostPlaces) {
      memory.store(lost, terms.unknown());
      if (isCallers(lost))
        escapePlace(lost);
    }
    forgetEscaped();
  }
  if (isCallers(place) &&
      (types.isOwner(type) || value->is(Kind::Moved) || value->is(Kind::Storage)))
    writtenOwners.insert(place);
  // The element exists, so a later loop over the container gets to it.
  if (value->is(Kind::Moved) && place->is(Kind::Inner) && !place->operand(1)->is(Kind::Member)) {
    const Value length = memory.load(terms.inner(place->operand(0), terms.length));
    if (const Value exists = terms.less(place->operand(1), length);
        exists != terms.no && !exists->isInformed) {
      markIncidental(exists);
      memory.reached = terms.both(memory.reached, exists);
    }
  }
  memory.store(place, value);
}

Value Evaluator::read(const Expr *expr) {
  const Value value = getValue(expr);
  if (!expr->isGLValue() || expr->getType()->isFunctionType())
    return value;
  if (expr->getType().isVolatileQualified())
    return terms.unknown();
  return types.isOwner(expr->getType()) ? loadOwner(value) : memory.load(value);
}

bool Evaluator::isInTry(const Expr *site) const {
  return llvm::any_of(outline.tries, [&](const CXXTryStmt *attempt) {
    const Stmt *block = attempt->getTryBlock();
    return ast.getSourceManager().isPointWithin(site->getExprLoc(), block->getBeginLoc(),
                                                block->getEndLoc());
  });
}

void Evaluator::demand(Obligation obligation) {
  const Value guard = obligation.guard ? obligation.guard : terms.yes;
  obligation.context = loopContext ? loopContext : memory.reached;
  obligation.guard = loopContext ? terms.both(memory.reached, guard) : guard;
  obligation.isCaught |= isInTry(obligation.site);
  obligations.push_back(obligation);
}

Value Evaluator::useOwner(Value place, const Expr *source) {
  const Value value = loadOwner(place);
  if (!value->isView() && !value->is(Kind::Storage))
    demand({Obligation::Rule::Owned, {value, source}, {}, source});
  // One error for one mistake: the result does not carry the move along.
  return value->is(Kind::Moved) ? terms.unknown() : value;
}

Value Evaluator::use(const Expr *expr) {
  return expr->isGLValue() && types.isOwner(expr->getType()) ? useOwner(getValue(expr), expr)
                                                             : read(expr);
}

void Evaluator::giveAway(Value place, const Expr *source) {
  QualType type = source->getType();
  // An owner's former value is of no more use, but a struct's has members that stay.
  const Value former = types.isOwner(type) ? terms.no : memory.load(place);
  store(place, terms.make(Kind::Moved, former, source->getExprLoc().getRawEncoding(), source),
        type);
}

Value Evaluator::take(const Expr *expr) {
  const Value value = use(expr);
  const QualType type = expr->getType();
  if (!expr->isXValue() || type.isConstQualified() || isa<MaterializeTemporaryExpr>(expr))
    return value;
  if (types.holdsOwners(type))
    giveAway(getValue(expr), expr);
  else if (types.getFamily(type) == Family::SmartPointer)
    store(getValue(expr), terms.no);
  else if (types.getFamily(type) != Family::Other && !type.isTriviallyCopyableType(ast))
    store(getValue(expr), terms.unknown());
  return value;
}

void Evaluator::escapePlace(Value place) {
  if (place->is(Kind::Choice)) {
    escapePlace(place->operand(1));
    return escapePlace(place->operand(2));
  }
  // From one element, a pointer can get to the others.
  if (place->is(Kind::Inner) && !place->operand(1)->is(Kind::Member))
    place = place->operand(0);
  if (!place->is(Kind::Constant) && escapedPlaces.insert(place))
    escape(memory.load(place));
}

void Evaluator::escape(Value value) {
  switch (value->kind) {
  case Kind::Local:
  case Kind::Heap:
  case Kind::Inner:
  case Kind::Offset:
  case Kind::Outer:
    return escapePlace(value);
  case Kind::With: {
    const Value key = value->operand(1);
    if (key->is(Kind::Member) && Content(key->number) == Content::Pointer)
      escapePlace(value->operand(2));
    else
      escape(value->operand(2));
    return escape(value->operand(0));
  }
  case Kind::Choice:
    escape(value->operand(1));
    return escape(value->operand(2));
  case Kind::Callable:
    for (const Value closure : value->operands)
      escape(closure);
    return;
  case Kind::Parameter:
    if (value->number < 0 ||
        static_cast<const ParmVarDecl *>(value->entity)->getType()->isPointerOrReferenceType())
      return escapePlace(value);
    [[fallthrough]];
  case Kind::Initial:
  case Kind::Part:
    if (value->hasInput)
      escapedValues.insert(value);
    return;
  default:
    return;
  }
}

void Evaluator::loseTrack(Value value) {
  auto escaped = std::exchange(escapedPlaces, {});
  auto shown = std::exchange(escapedValues, {});
  escape(value);
  lostPlaces.insert_range(std::exchange(escapedPlaces, std::move(escaped)));
  escapedValues = std::move(shown);
}

void Evaluator::forgetEscaped(const Expr *call) {
  runsUnseenCode = true;
  auto forget = [&](Value place) {
    const Value value = memory.load(place);
    escape(value);
    if (!call || !value->is(Kind::Moved) ||
        !ast.getSourceManager().isPointWithin(
            static_cast<const Expr *>(value->entity)->getExprLoc(), call->getBeginLoc(),
            call->getEndLoc()))
      memory.store(place, terms.unknown());
  };
  // The list grows while it is walked.
  for (size_t position = 0; position < escapedPlaces.size(); ++position)
    forget(escapedPlaces[position]);
  for (size_t position = 0; position < memory.getEntries().size(); ++position)
    if (const Value root = memory.getEntries()[position].first; root->is(Kind::Global))
      forget(root);
}

void Evaluator::passToUnseen(const Expr *argument, bool mayKeep) {
  const QualType type = argument->getType();
  const Value value = getValue(argument);
  if (type->isFunctionType())
    return;
  if (!argument->isGLValue()) {
    if (!type->isPointerType())
      return escape(value);
    if (type->getPointeeType().isConstQualified())
      return escape(memory.load(value));
    return escapePlace(value);
  }
  if (!type->isArithmeticType() && !types.isOwner(type))
    type->isPointerType() ? escapePlace(memory.load(value)) : escape(memory.load(value));
  if (type.isConstQualified() || (argument->isXValue() && types.holdsOwners(type)))
    return (void)take(argument);
  store(value, terms.unknown(), type);
  if (mayKeep && argument->isLValue())
    escapePlace(value);
}

} // namespace kernelc::ownership
