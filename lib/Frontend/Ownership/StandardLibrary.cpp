// The model of the standard library. A container's or tuple's elements are its parts, and an
// optional is a container of at most one. Smart pointers and iterators are pointers.

#include "Evaluator.h"

using namespace clang;

namespace kernelc::ownership {

static bool isAnyOf(StringRef name, std::initializer_list<StringRef> names) {
  return llvm::is_contained(names, name);
}

Value Evaluator::build(QualType type, ArrayRef<const Expr *> arguments) {
  if (type.isNull())
    return terms.unknown();
  const Family family = types.getFamily(type);
  if (arguments.size() == 1) {
    const Expr *argument = arguments[0];
    const QualType given = argument->getType();
    const Family givenFamily = types.getFamily(given);
    if (type->isReferenceType())
      return givenFamily == Family::Cursor ? read(argument) : getValue(argument);
    if (ASTContext::hasSameUnqualifiedType(type, given) ||
        (family == givenFamily && (family == Family::Tensor || family == Family::SmartPointer ||
                                   family == Family::Cursor || family == Family::String)))
      return take(argument);
    if (family == Family::Slice && types.isOwner(given))
      return use(argument);
    if ((type->isIntegerType() && given->isIntegerType() && !type->isBooleanType()) ||
        (type->isPointerType() && given->isNullPtrType()))
      return wrap(read(argument), type);
  }
  if (const Value object = constructLibraryObject(type, arguments))
    return object;
  for (const Expr *argument : arguments)
    passToUnseen(argument, /*mayKeep=*/true);
  return terms.unknown();
}

Value Evaluator::constructLibraryObject(QualType type, ArrayRef<const Expr *> arguments) {
  while (!arguments.empty() && isa<CXXDefaultArgExpr>(arguments.back()))
    arguments.consume_back();
  const Expr *only = arguments.size() == 1 ? arguments[0] : nullptr;
  const QualType given = arguments.empty() ? QualType() : arguments[0]->getType();
  const CXXRecordDecl *givenRecord = arguments.empty() ? nullptr : given->getAsCXXRecordDecl();
  const StringRef givenName = givenRecord ? getPlainName(*givenRecord) : "";
  const Family givenFamily = types.getFamily(given);
  const bool isText = only && isa<StringLiteral>(only->IgnoreParenImpCasts());

  switch (types.getFamily(type)) {
  case Family::Sequence:
    if (only && given->isIntegerType())
      return terms.with(terms.unknown(), terms.length, read(only));
    if (only && givenName == "initializer_list")
      return read(only);
    return arguments.empty() ? makeObject({}) : nullptr;
  case Family::Optional:
    if (arguments.empty() || givenName == "nullopt_t")
      return makeObject({});
    if (givenFamily == Family::Optional)
      return nullptr;
    return makeObject(
        build(getTypeArgument(type), arguments.drop_front(givenName == "in_place_t")));
  case Family::Tuple: {
    const size_t size = getTemplateArguments(type).size();
    if (arguments.size() != size || givenName == "piecewise_construct_t")
      return nullptr;
    SmallVector<Value> elements;
    for (auto [index, argument] : llvm::enumerate(arguments))
      elements.push_back(build(getTypeArgument(type, index), argument));
    return makeObject(elements);
  }
  case Family::SmartPointer:
    if (arguments.empty())
      return terms.no;
    return only && (given->isPointerType() || givenFamily == Family::SmartPointer) ? take(only)
                                                                                   : nullptr;
  case Family::Cursor:
    if (arguments.empty())
      return nullptr;
    if (givenFamily == Family::Cursor)
      return read(arguments[0]);
    if (getPlainName(*type->getAsCXXRecordDecl()) == "reference_wrapper")
      return getValue(arguments[0]);
    if (givenFamily == Family::Sequence || givenFamily == Family::Array || given->isArrayType())
      return terms.inner(getValue(arguments[0]), terms.no);
    return given->isPointerType() ? read(arguments[0]) : nullptr;
  case Family::Function:
    if (const FunctionDecl *target = only ? findTarget(only) : nullptr)
      return isa<CXXMethodDecl>(target) && givenRecord
                 ? terms.make(Kind::Callable, take(only), 0, target)
                 : read(only);
    return nullptr;
  case Family::String:
    return isText ? getValue(only) : nullptr;
  default:
    return types.isOwner(type) && arguments.empty() ? terms.no : nullptr;
  }
}

Value Evaluator::assignTuple(const Call &call, QualType type) {
  const Expr *source = call.arguments[0];
  const Value from = take(source);
  for (const int64_t index : llvm::seq<int64_t>(getTemplateArguments(type).size())) {
    const Value key = terms.constant(index);
    const QualType wanted = getTypeArgument(type, index);
    const QualType given = getTypeArgument(source->getType(), index);
    Value place = terms.inner(call.self, key), value = terms.part(from, key);
    if (wanted->isReferenceType())
      place = memory.load(place);
    const bool isExact = !given.isNull() && !given->isReferenceType() &&
                         ASTContext::hasSameUnqualifiedType(wanted.getNonReferenceType(), given);
    store(place, isExact ? value : terms.unknown(), wanted.getNonReferenceType());
  }
  return call.self;
}

Value Evaluator::callContainerMember(const Call &call, QualType type) {
  const Family family = types.getFamily(type);
  const StringRef name = call.getName();
  const OverloadedOperatorKind symbol = call.callee->getOverloadedOperator();
  const Value lengthPlace = terms.inner(call.self, terms.length);
  const Value length =
      family == Family::Array
          ? terms.constant(getTemplateArguments(type)[1].getAsIntegral().getExtValue())
          : memory.load(lengthPlace);
  auto getElement = [&](Value index) { return terms.inner(call.self, index); };

  if (symbol == OO_Subscript || name == "at")
    return call.site->isGLValue() ? getElement(read(call.arguments[0])) : nullptr;
  if (family == Family::Map) {
    if (name != "try_emplace")
      return nullptr;
    // It takes the value only if the key is new.
    for (const Expr *argument : call.arguments)
      if (argument->isXValue())
        store(getValue(argument), terms.unknown());
    escapePlace(call.self);
    store(call.self, terms.unknown());
    return terms.unknown();
  }
  if (name == "size")
    return length;
  if (name == "empty")
    return terms.equal(length, terms.no);
  if (name == "has_value" || isa<CXXConversionDecl>(call.callee))
    return terms.truth(length);
  if (isAnyOf(name, {"reserve", "shrink_to_fit", "capacity"}))
    return terms.unknown();
  if (isAnyOf(name, {"clear", "reset"})) {
    store(call.self, makeObject({}));
    return terms.no;
  }
  if (name == "pop_back") {
    store(lengthPlace, terms.subtract(length, terms.yes));
    return terms.no;
  }
  if (isAnyOf(name, {"push_back", "emplace_back"}) ||
      (family == Family::Optional && name == "emplace")) {
    const Value index = family == Family::Optional ? terms.no : length;
    store(getElement(index), build(getTypeArgument(type), call.arguments));
    store(lengthPlace, terms.add(index, terms.yes));
    return getElement(index);
  }
  if (family == Family::Optional && symbol == OO_Equal) {
    store(call.self, build(type, call.arguments));
    return call.self;
  }
  // The iterators of a deque and the elements of a vector<bool> are classes of their own.
  const QualType result = call.site->getType();
  if (!call.site->isGLValue() && !result->isPointerType() &&
      types.getFamily(result) != Family::Cursor)
    return nullptr;
  if (symbol == OO_Star || symbol == OO_Arrow ||
      isAnyOf(name, {"value", "front", "data", "begin", "cbegin"}))
    return getElement(terms.no);
  if (name == "back")
    return getElement(terms.subtract(length, terms.yes));
  return isAnyOf(name, {"end", "cend"}) ? getElement(length) : nullptr;
}

Value Evaluator::callPointerMember(const Call &call, QualType type) {
  const StringRef name = call.getName();
  const OverloadedOperatorKind symbol = call.callee->getOverloadedOperator();
  const Value pointer = memory.load(call.self);
  const bool hasCount = call.arguments.size() == 1 && call.arguments[0]->getType()->isIntegerType();
  if (isa<CXXConversionDecl>(call.callee))
    return call.site->isGLValue() ? pointer : terms.truth(pointer);
  if (call.arguments.empty() &&
      (symbol == OO_Star || symbol == OO_Arrow || isAnyOf(name, {"get", "data", "front", "begin"})))
    return pointer;
  if (hasCount && (symbol == OO_Subscript || symbol == OO_Plus))
    return terms.offset(pointer, read(call.arguments[0]));
  if (symbol == OO_PlusPlus || symbol == OO_MinusMinus) {
    store(call.self, terms.offset(pointer, terms.constant(symbol == OO_PlusPlus ? 1 : -1)));
    return hasCount ? pointer : call.self;
  }
  if (symbol == OO_Equal) {
    store(call.self, build(type, call.arguments));
    return call.self;
  }
  return isAnyOf(name, {"size", "empty", "end"}) ? terms.unknown() : nullptr;
}

Value Evaluator::callLibraryFunction(const Call &call) {
  const StringRef name = call.getName();
  const ArrayRef<const Expr *> arguments = call.arguments;
  const QualType result = call.site->getType();
  if (isAnyOf(name, {"make_unique", "make_shared"}) && !getTypeArgument(result)->isArrayType()) {
    const Value place = terms.make(Kind::Heap, terms.unknown());
    memory.store(place, build(getTypeArgument(result), arguments));
    return place;
  }
  if (arguments.empty())
    return nullptr;
  const QualType given = arguments[0]->getType();
  const Family family = types.getFamily(given);
  const Value first = getValue(arguments[0]);

  if (isAnyOf(name, {"make_tuple", "make_pair", "make_optional", "tie", "forward_as_tuple", "ref",
                     "cref"}))
    return constructLibraryObject(result, arguments);
  if (name == "__builtin_expect")
    return first;
  if (arguments.size() == 1) {
    if (isAnyOf(name, {"move", "forward", "as_const", "addressof", "move_if_noexcept"}))
      return first;
    const TemplateArgumentList *list = call.callee->getTemplateSpecializationArgs();
    if (name == "get" && family == Family::Other && call.site->isLValue() && types.isOwner(result))
      return terms.inner(first, getBaseKey(result)); // A variant's.
    if (name == "get" && (family == Family::Tuple || family == Family::Array) && list &&
        list->get(0).getKind() == TemplateArgument::Integral) {
      const int64_t index = list->get(0).getAsIntegral().getExtValue();
      const Value place = terms.inner(first, terms.constant(index));
      return family == Family::Tuple && getTypeArgument(given, index)->isReferenceType()
                 ? memory.load(place)
                 : place;
    }
  }
  if (arguments.size() == 2) {
    const OverloadedOperatorKind symbol = call.callee->getOverloadedOperator();
    const bool isPointer = family == Family::Cursor || family == Family::SmartPointer;
    if (isPointer && (symbol == OO_EqualEqual || symbol == OO_ExclaimEqual)) {
      const Value same = terms.same(read(arguments[0]), read(arguments[1]));
      return symbol == OO_EqualEqual ? same : terms.negate(same);
    }
    if (name == "swap" && arguments[0]->isLValue() && family != Family::Tuple) {
      const Value left = read(arguments[0]), right = read(arguments[1]);
      store(first, right, given);
      store(getValue(arguments[1]), left, given);
      return terms.no;
    }
    if (name == "exchange") {
      const Value former = types.isOwner(given) ? use(arguments[0]) : read(arguments[0]);
      store(first, build(given, arguments[1]), given);
      return former;
    }
    if (isAnyOf(name, {"min", "max"}) && given->isIntegerType()) {
      const Value left = read(arguments[0]), right = read(arguments[1]);
      const Value isSecond = name == "min" ? terms.less(right, left) : terms.less(left, right);
      memory.store(getLocal(call.site), terms.choose(isSecond, right, left));
      return getLocal(call.site);
    }
  }
  if (const FunctionDecl *target = name == "invoke" ? findTarget(arguments[0]) : nullptr)
    return forward({call.site, target, arguments.drop_front(), first});
  return nullptr;
}

Value Evaluator::forward(const Call &call) {
  const Summary *summary =
      types.getOrigin(*call.callee) == Origin::User ? checker.getSummary(*call.callee) : nullptr;
  if (!summary || call.callee->getNumParams() != call.arguments.size() ||
      call.callee->getReturnType()->isReferenceType() != call.site->isGLValue())
    return nullptr;
  SmallVector<Value> inputs{call.self};
  for (auto [param, argument] : llvm::zip(call.callee->parameters(), call.arguments)) {
    const QualType type = param->getType();
    if (type->isReferenceType() && argument->isPRValue()) {
      memory.store(getLocal(argument), getValue(argument));
      inputs.push_back(getLocal(argument));
    } else {
      inputs.push_back(build(type, argument));
    }
  }
  return applySummary(*summary, call, inputs, Timing::Now);
}

Value Evaluator::callLibrary(const Call &call) {
  const auto *method = dyn_cast<CXXMethodDecl>(call.callee);
  const QualType type = method ? ast.getCanonicalTagType(method->getParent()) : QualType();
  const Family family = types.getFamily(type);
  Value result = nullptr;
  if (!method) {
    result = callLibraryFunction(call);
  } else if (isa<CXXConstructorDecl>(method)) {
    result = constructLibraryObject(type, call.arguments);
  } else if (!call.self) {
    return nullptr;
  } else if (call.getName() == "swap" && family != Family::Other && family != Family::Tuple) {
    const Value ours = memory.load(call.self);
    store(call.self, read(call.arguments[0]));
    store(getValue(call.arguments[0]), ours);
    return terms.no;
  } else if (family >= Family::Sequence && family <= Family::Optional) {
    return callContainerMember(call, type);
  } else if (family == Family::SmartPointer || family == Family::Cursor) {
    return callPointerMember(call, type);
  } else if (family == Family::Tuple && method->getOverloadedOperator() == OO_Equal) {
    return assignTuple(call, type);
  } else if (family == Family::Function && method->getOverloadedOperator() == OO_Call) {
    const Value held = memory.load(call.self);
    if (!held->is(Kind::Callable)) {
      postpone(call, held);
      return nullptr;
    }
    const Value closure = getLocal(call.site);
    memory.store(closure, held->operands.empty() ? terms.no : held->operand(0));
    const auto *target = static_cast<const FunctionDecl *>(held->entity);
    result = forward({call.site, target, call.arguments, closure});
    if (result && !held->operands.empty())
      store(call.self, terms.make(Kind::Callable, memory.load(closure), 0, target));
    return result;
  }
  // A thread or an algorithm runs the function that it is given.
  const bool runs = method ? isAnyOf(getPlainName(*method->getParent()), {"thread", "jthread"})
                           : isAnyOf(call.getName(), {"async", "for_each", "apply", "call_once"});
  if (!result && runs)
    for (const Expr *argument : call.arguments)
      if (findCallOperator(argument->getType()))
        invoke(call.site, argument, {}, Timing::Later);
  return result;
}

} // namespace kernelc::ownership
