// The meaning of statements and of expressions other than calls.

#include "Evaluator.h"

#include "clang/AST/IgnoreExpr.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace kernelc::ownership {

/// Longer lists are data, and are not followed element by element.
constexpr size_t maxListSize = 64;

Value Evaluator::getKey(const FieldDecl &field) {
  const QualType type = field.getType();
  if (field.getParent()->isInStdNamespace() && getPlainName(*field.getParent()) == "pair")
    return terms.constant(field.getFieldIndex());
  const Content content = type->isPointerOrReferenceType() ? Content::Pointer
                          : types.holdsOwners(type)        ? Content::Owners
                                                           : Content::Plain;
  return terms.make(Kind::Member, {}, static_cast<int64_t>(content), &field);
}

Value Evaluator::getBaseKey(QualType base) {
  const Content content = types.holdsOwners(base) ? Content::Owners : Content::Plain;
  return terms.make(Kind::Member, {}, static_cast<int64_t>(content),
                    base->getAsCXXRecordDecl()->getCanonicalDecl());
}

Value Evaluator::makeObject(ArrayRef<Value> elements) {
  Value object = terms.unknown();
  for (auto [index, element] : llvm::enumerate(elements.take_front(maxListSize)))
    object = terms.with(object, terms.constant(static_cast<int64_t>(index)), element);
  return terms.with(object, terms.length, terms.constant(static_cast<int64_t>(elements.size())));
}

Value Evaluator::wrap(Value integer, QualType type) {
  if (!integer->is(Kind::Constant) || !type->isIntegralOrEnumerationType())
    return integer;
  const unsigned width = ast.getIntWidth(type);
  if (width >= 64)
    return integer->number < 0 && type->isUnsignedIntegerType() ? terms.unknown() : integer;
  return terms.constant(type->isUnsignedIntegerOrEnumerationType()
                            ? integer->number & ((int64_t{1} << width) - 1)
                            : llvm::SignExtend64(integer->number, width));
}

/// Null if `expr` does more than pass its operand on.
static const Expr *getWrapped(const Expr *expr) {
  if (const auto *full = dyn_cast<FullExpr>(expr))
    return full->getSubExpr();
  if (const auto *bound = dyn_cast<CXXBindTemporaryExpr>(expr))
    return bound->getSubExpr();
  if (const auto *opaque = dyn_cast<OpaqueValueExpr>(expr))
    return opaque->getSourceExpr();
  if (const auto *rewritten = dyn_cast<CXXRewrittenBinaryOperator>(expr))
    return rewritten->getSemanticForm();
  if (const auto *substituted = dyn_cast<SubstNonTypeTemplateParmExpr>(expr))
    return substituted->getReplacement();
  if (const auto *cast = dyn_cast<CastExpr>(expr))
    if (llvm::is_contained({CK_NoOp, CK_ConstructorConversion, CK_UserDefinedConversion,
                            CK_FunctionToPointerDecay, CK_BitCast, CK_LValueBitCast},
                           cast->getCastKind()))
      return cast->getSubExpr();
  const Expr *inner = IgnoreParensSingleStep(const_cast<Expr *>(expr));
  return inner == expr ? nullptr : inner;
}

static const Expr *unwrap(const Expr *expr) {
  while (const Expr *inner = getWrapped(expr))
    expr = inner;
  return expr;
}

Value Evaluator::getValue(const Expr *expr) {
  expr = unwrap(expr);
  // The CFG turns these into branches.
  if (const auto *binary = dyn_cast<BinaryOperator>(expr); binary && binary->isLogicalOp()) {
    const Value left = terms.truth(getValue(binary->getLHS()));
    const Value right = terms.truth(getValue(binary->getRHS()));
    return binary->getOpcode() == BO_LAnd ? terms.both(left, right) : terms.either(left, right);
  }
  Value &value = values[expr];
  return value ? value : value = terms.unknown();
}

Value Evaluator::evaluateTree(const Expr *expr) {
  expr = unwrap(expr);
  if (const auto *lambda = dyn_cast<LambdaExpr>(expr)) {
    for (const Expr *init : lambda->capture_inits())
      if (init)
        evaluateTree(init);
  } else if (!isa<UnaryExprOrTypeTraitExpr>(expr)) {
    for (const Stmt *child : expr->children())
      if (const auto *operand = dyn_cast_or_null<Expr>(child))
        evaluateTree(operand);
  }
  run(*expr);
  return getValue(expr);
}

void Evaluator::placeVariable(const VarDecl &variable) {
  if (variable.hasInit() && variable.hasLocalStorage() && !variable.getType()->isReferenceType())
    destinations[unwrap(variable.getInit())] = getLocal(&variable);
}

void Evaluator::placeMember(const CXXCtorInitializer &initializer) {
  Value place = self;
  if (const FieldDecl *field = initializer.getAnyMember())
    place = terms.inner(self, getKey(*field));
  else if (initializer.isBaseInitializer())
    place = terms.inner(self, getBaseKey(QualType(initializer.getBaseClass(), 0)));
  destinations[unwrap(initializer.getInit())] = place;
}

void Evaluator::initialise(const CXXCtorInitializer &initializer) {
  const Expr *init = unwrap(initializer.getInit());
  const auto *standard = dyn_cast<CXXDefaultInitExpr>(init);
  memory.store(destinations.lookup(init),
               standard ? evaluateTree(standard->getExpr()) : getValue(init));
}

void Evaluator::run(const Stmt &stmt) {
  if (const auto *expr = dyn_cast<Expr>(&stmt)) {
    if (getWrapped(expr))
      return;
    const Value value = evaluate(*expr);
    values[expr] = value ? value : terms.unknown();
  } else if (const auto *group = dyn_cast<DeclStmt>(&stmt)) {
    for (const Decl *decl : group->decls())
      if (const auto *variable = dyn_cast<VarDecl>(decl); variable && variable->hasLocalStorage())
        memory.store(getLocal(variable),
                     variable->hasInit() ? getValue(variable->getInit()) : terms.unknown());
  } else if (const auto *exit = dyn_cast<ReturnStmt>(&stmt); exit && exit->getRetValue()) {
    memory.store(getLocal(&function), getValue(exit->getRetValue()));
  }
}

Value Evaluator::evaluateName(const ValueDecl &decl) {
  if (const FieldDecl *field = captures.lookup(&decl)) {
    const Value place = terms.inner(closure, getKey(*field));
    return field->getType()->isReferenceType() ? memory.load(place) : place;
  }
  if (const auto *named = dyn_cast<FunctionDecl>(&decl))
    return terms.make(Kind::Callable, {}, 0, named);
  if (const auto *binding = dyn_cast<BindingDecl>(&decl))
    return binding->getBinding() ? evaluateTree(binding->getBinding()) : nullptr;
  const auto *variable = dyn_cast<VarDecl>(&decl);
  if (!variable)
    return nullptr;
  Value place = getLocal(variable);
  const VarDecl *definition = nullptr;
  const QualType type = variable->getType();
  if (type.isConstQualified() && type->isIntegralOrEnumerationType() &&
      variable->getAnyInitializer(definition) && variable->isUsableInConstantExpressions(ast))
    if (const APValue *known = definition->evaluateValue(); known && known->isInt())
      if (const std::optional<int64_t> number = known->getInt().tryExtValue()) {
        memory.store(place, terms.constant(*number));
        return place;
      }
  if (!variable->hasLocalStorage())
    place = terms.make(Kind::Global, {}, 0, variable->getCanonicalDecl());
  return type->isReferenceType() ? memory.load(place) : place;
}

Value Evaluator::evaluateCast(const CastExpr &cast) {
  const Expr *operand = cast.getSubExpr();
  Value value = getValue(operand);
  auto getObjectType = [](QualType type) {
    return type->isPointerType() ? type->getPointeeType() : type;
  };
  switch (cast.getCastKind()) {
  case CK_LValueToRValue:
    return read(operand);
  case CK_IntegralCast:
    return wrap(value, cast.getType());
  case CK_IntegralToBoolean:
  case CK_PointerToBoolean:
    return terms.truth(value);
  case CK_NullToPointer:
    return terms.no;
  case CK_ArrayToPointerDecay:
    return isa<StringLiteral>(unwrap(operand)) ? value : terms.inner(value, terms.no);
  case CK_DerivedToBase:
  case CK_UncheckedDerivedToBase: {
    QualType derived = getObjectType(operand->getType());
    for (const CXXBaseSpecifier *base : cast.path()) {
      // A class that is modelled as a whole has no parts.
      if (types.getFamily(derived) != Family::Other)
        break;
      derived = base->getType();
      value = terms.inner(value, getBaseKey(derived));
    }
    return value;
  }
  case CK_BaseToDerived:
    for (const CXXBaseSpecifier *base : llvm::reverse(cast.path()))
      value = terms.outer(value, getBaseKey(base->getType())->entity);
    return value;
  case CK_Dynamic:
  case CK_PointerToIntegral:
    escapePlace(value);
    return terms.unknown(/*isInformed=*/true);
  case CK_FloatingCast:
  case CK_IntegralToFloating:
    return terms.make(Kind::Query, value, 0, cast.getType().getCanonicalType().getTypePtr());
  default:
    return nullptr;
  }
}

Value Evaluator::evaluateUnary(const UnaryOperator &unary) {
  const Expr *operand = unary.getSubExpr();
  const Value value = getValue(operand);
  const QualType type = operand->getType();
  if (unary.isIncrementDecrementOp()) {
    const Value before = read(operand);
    const BinaryOperatorKind opcode = unary.isIncrementOp() ? BO_Add : BO_Sub;
    store(value, wrap(apply(opcode, before, type, terms.yes, ast.IntTy), type));
    return unary.isPrefix() ? value : before;
  }
  switch (unary.getOpcode()) {
  case UO_AddrOf:
  case UO_Deref:
  case UO_Plus:
    return value;
  case UO_Minus:
    return wrap(apply(BO_Sub, terms.no, type, value, type), type);
  case UO_LNot:
    return terms.negate(terms.truth(value));
  default:
    return nullptr;
  }
}

Value Evaluator::apply(BinaryOperatorKind opcode, Value left, QualType leftType, Value right,
                       QualType rightType) {
  if (leftType->isPointerType() && rightType->isIntegerType())
    return terms.offset(left, terms.add(terms.no, right, opcode == BO_Sub ? -1 : 1));
  if (rightType->isPointerType() && opcode == BO_Add)
    return terms.offset(right, left);
  if (leftType->isPointerType() && (opcode == BO_EQ || opcode == BO_NE))
    return opcode == BO_EQ ? terms.same(left, right) : terms.negate(terms.same(left, right));
  if (leftType->isPointerType())
    return terms.unknown(/*isInformed=*/true);
  if (!leftType->isIntegralOrEnumerationType() || !rightType->isIntegralOrEnumerationType())
    return terms.make(Kind::Query, {left, right}, opcode);
  switch (opcode) {
  case BO_Add:
    return terms.add(left, right);
  case BO_Sub:
    return terms.subtract(left, right);
  case BO_Mul:
    return terms.compute(Operation::Multiply, left, right);
  case BO_Div:
    return terms.compute(Operation::Divide, left, right);
  case BO_Rem:
    return terms.compute(Operation::Remainder, left, right);
  case BO_And:
    return terms.compute(Operation::And, left, right);
  case BO_Or:
    return terms.compute(Operation::Or, left, right);
  case BO_Xor:
    return terms.compute(Operation::Xor, left, right);
  case BO_Shr:
    return terms.compute(Operation::ShiftRight, left, right);
  case BO_Shl:
    return right->is(Kind::Constant) && right->number >= 0 && right->number < 62
               ? terms.add(terms.no, left, int64_t{1} << right->number)
               : terms.unknown();
  case BO_EQ:
    return terms.equal(left, right);
  case BO_NE:
    return terms.negate(terms.equal(left, right));
  case BO_LT:
    return terms.less(left, right);
  case BO_GT:
    return terms.less(right, left);
  case BO_LE:
    return terms.negate(terms.less(right, left));
  case BO_GE:
    return terms.negate(terms.less(left, right));
  default:
    return terms.unknown();
  }
}

Value Evaluator::evaluateBinary(const BinaryOperator &binary) {
  const Expr *left = binary.getLHS(), *right = binary.getRHS();
  BinaryOperatorKind opcode = binary.getOpcode();
  if (binary.isLogicalOp())
    return nullptr;
  if (binary.isPtrMemOp()) {
    escapePlace(getValue(left));
    return nullptr;
  }
  Value result = getValue(right);
  if (opcode == BO_Comma)
    return result;
  if (binary.isCompoundAssignmentOp())
    opcode = BinaryOperator::getOpForCompoundAssignment(opcode);
  if (opcode != BO_Assign) {
    result = apply(opcode, read(left), left->getType(), result, right->getType());
    result =
        binary.getType()->isBooleanType() ? terms.truth(result) : wrap(result, binary.getType());
  }
  if (!binary.isAssignmentOp())
    return result;
  store(getValue(left), result);
  return getValue(left);
}

Value Evaluator::evaluateList(const Expr &list, ArrayRef<Expr *> inits) {
  const QualType type = list.getType();
  const CXXRecordDecl *record = type->getAsCXXRecordDecl();
  if (type->isArrayType())
    return makeObject(llvm::map_to_vector(inits, [&](Expr *init) { return getValue(init); }));
  const auto *braces = dyn_cast<InitListExpr>(&list);
  if (!record || (braces && braces->isTransparent()) || types.getFamily(type) == Family::Array)
    return inits.empty() ? (record ? nullptr : terms.no) : getValue(inits[0]);
  if (record->isUnion())
    return nullptr;

  SmallVector<Value> keys;
  for (const CXXBaseSpecifier &base : record->bases())
    keys.push_back(getBaseKey(base.getType()));
  for (const FieldDecl *field : record->fields())
    if (!field->isUnnamedBitField())
      keys.push_back(getKey(*field));
  // A default member initialiser may name the members before it.
  const Value destination = destinations.lookup(&list);
  const Value place = destination ? destination : getLocal(&list);
  memory.store(place, terms.unknown());
  for (auto [key, init] : llvm::zip(keys, inits)) {
    const llvm::SaveAndRestore inside(self, place);
    const auto *standard = dyn_cast<CXXDefaultInitExpr>(init);
    memory.store(terms.inner(place, key),
                 standard ? evaluateTree(standard->getExpr()) : getValue(init));
  }
  const Value object = memory.load(place);
  if (!destination)
    memory.erase(place);
  return object;
}

Value Evaluator::evaluate(const Expr &expr) {
  if (const auto *cast = dyn_cast<CastExpr>(&expr))
    return evaluateCast(*cast);
  if (const auto *name = dyn_cast<DeclRefExpr>(&expr); name && name->isGLValue())
    return evaluateName(*name->getDecl());
  if (const auto *call = dyn_cast<CallExpr>(&expr))
    return evaluateCall(*call);
  if (const auto *construction = dyn_cast<CXXConstructExpr>(&expr))
    return evaluateConstruction(*construction);
  if (const auto *unary = dyn_cast<UnaryOperator>(&expr))
    return evaluateUnary(*unary);
  if (const auto *binary = dyn_cast<BinaryOperator>(&expr))
    return evaluateBinary(*binary);
  if (const auto *member = dyn_cast<MemberExpr>(&expr)) {
    const auto *field = dyn_cast<FieldDecl>(member->getMemberDecl());
    if (!field)
      return evaluateName(*member->getMemberDecl());
    if (field->getParent()->isUnion()) {
      escapePlace(getValue(member->getBase()));
      return nullptr;
    }
    const Value place = terms.inner(getValue(member->getBase()), getKey(*field));
    return field->getType()->isReferenceType() ? memory.load(place) : place;
  }
  if (const auto *subscript = dyn_cast<ArraySubscriptExpr>(&expr))
    return terms.offset(getValue(subscript->getBase()), getValue(subscript->getIdx()));
  if (const auto *temporary = dyn_cast<MaterializeTemporaryExpr>(&expr)) {
    memory.store(getLocal(temporary), getValue(temporary->getSubExpr()));
    return getLocal(temporary);
  }
  if (const auto *choice = dyn_cast<AbstractConditionalOperator>(&expr))
    return terms.choose(terms.assuming(terms.truth(getValue(choice->getCond())), memory.reached),
                        getValue(choice->getTrueExpr()), getValue(choice->getFalseExpr()));
  if (const auto *list = dyn_cast<InitListExpr>(&expr))
    return evaluateList(expr, list->inits());
  if (const auto *list = dyn_cast<CXXParenListInitExpr>(&expr))
    return evaluateList(expr, list->getInitExprs());
  if (const auto *list = dyn_cast<CXXStdInitializerListExpr>(&expr))
    return read(list->getSubExpr());
  if (const auto *lambda = dyn_cast<LambdaExpr>(&expr)) {
    Value object = terms.unknown();
    for (auto [field, init] :
         llvm::zip(lambda->getLambdaClass()->fields(), lambda->capture_inits()))
      if (init)
        object = terms.with(object, getKey(*field), getValue(init));
    return object;
  }
  if (const auto *allocation = dyn_cast<CXXNewExpr>(&expr)) {
    const Value place = terms.make(Kind::Heap, terms.unknown());
    if (allocation->getNumPlacementArgs() > 0) {
      passToUnseen(allocation->getPlacementArg(0), /*mayKeep=*/true);
      forgetEscaped();
    }
    if (allocation->hasInitializer())
      memory.store(place, getValue(allocation->getInitializer()));
    return allocation->isArray() ? terms.inner(place, terms.no) : place;
  }
  if (const auto *argument = dyn_cast<CXXDefaultArgExpr>(&expr))
    return evaluateTree(argument->getExpr());
  if (isa<CXXThisExpr>(expr))
    return self;
  if (const auto *text = dyn_cast<StringLiteral>(&expr))
    return terms.make(Kind::Global, {}, 0, &ast.Idents.get(text->getBytes()));
  if (const auto *real = dyn_cast<FloatingLiteral>(&expr))
    return terms.make(Kind::Query, {},
                      llvm::bit_cast<int64_t>(real->getValueAsApproximateDouble()));
  if (isa<CXXNullPtrLiteralExpr>(expr) ||
      (isa<ImplicitValueInitExpr, CXXScalarValueInitExpr>(expr) && expr.getType()->isScalarType()))
    return terms.no;
  Expr::EvalResult result;
  if (expr.isPRValue() && expr.getType()->isIntegralOrEnumerationType() &&
      expr.EvaluateAsInt(result, ast))
    if (const std::optional<int64_t> number = result.Val.getInt().tryExtValue())
      return terms.constant(*number);
  return nullptr;
}

} // namespace kernelc::ownership
