// Matches a launch's arguments with its kernel's slices.

#include "Evaluator.h"
#include "Overlap.h"

#include "kernelc/Frontend/Attributes.h"
#include "kernelc/Frontend/Diagnostics.h"

using namespace clang;

namespace kernelc::ownership {

/// Any further slices of one launch are left to the launch.
constexpr size_t maxSlices = 64;

/// The function that a `KC_DEDUCE` lambda calls, or null.
static const FunctionDecl *getForwardingTarget(const FunctionDecl &lambda) {
  const auto *body = dyn_cast_or_null<CompoundStmt>(lambda.getBody());
  const auto *exit = body && body->size() == 1 ? dyn_cast<ReturnStmt>(body->body_front()) : nullptr;
  const Expr *value = exit ? exit->getRetValue() : nullptr;
  const auto *call = value ? dyn_cast<CallExpr>(value->IgnoreImplicit()) : nullptr;
  return call && lambda.getBeginLoc().isMacroID() ? call->getDirectCallee() : nullptr;
}

/// The type that the kernel is given for `argument`.
static QualType getPassedType(Types &types, const Expr *argument) {
  const QualType type = argument->getType();
  return types.getFamily(type) == Family::Lazy ? getTypeArgument(type) : type;
}

/// Nearly always, the lambda of a `KC_DEDUCE` serves one launch and has one instantiation.
static const FunctionDecl *findDeduced(Types &types, const CXXRecordDecl &closure,
                                       ArrayRef<const Expr *> arguments) {
  const FunctionTemplateDecl *generic = closure.getDependentLambdaCallOperator();
  if (!generic)
    return nullptr;
  const FunctionDecl *found = nullptr;
  for (const FunctionDecl *lambda : generic->specializations()) {
    const FunctionDecl *target = getForwardingTarget(*lambda);
    if (!target || lambda->getNumParams() != arguments.size())
      continue;
    const bool fits = llvm::all_of(llvm::zip(lambda->parameters(), arguments), [&](auto pair) {
      const QualType passed = getPassedType(types, std::get<1>(pair));
      return types.isOwner(passed) ||
             ASTContext::hasSameUnqualifiedType(std::get<0>(pair)->getType().getNonReferenceType(),
                                                passed);
    });
    if (fits && found && found->getLocation() != target->getLocation())
      return nullptr;
    if (fits)
      found = target;
  }
  return found;
}

const FunctionDecl *Evaluator::findKernel(const Call &call, ArrayRef<const Expr *> arguments) {
  const TemplateArgumentList *list = call.callee->getTemplateSpecializationArgs();
  if (!list || list->get(0).getKind() != TemplateArgument::Declaration)
    return nullptr;
  const ValueDecl *named = list->get(0).getAsDecl();
  const auto *kernel = dyn_cast<FunctionDecl>(named);
  if (const CXXRecordDecl *closure = named->getType()->getAsCXXRecordDecl())
    kernel = findDeduced(types, *closure, arguments);
  if (!kernel)
    return nullptr;

  const FunctionDecl *definition = kernel->getDefinition();
  if (definition && !isKernel(*kernel->getMostRecentDecl())) {
    if (checker.claimError(call.site)) {
      reportError(ast, call.site->getExprLoc(), Tag::Contract,
                  "'" + kernel->getNameAsString() + "' is not a kernel, so it cannot be launched");
      reportNote(ast, definition->getLocation(),
                 "it is defined without [[kc::kernel]] or [[kc::tile_kernel]]");
    }
    return nullptr;
  }
  return definition ? definition : kernel;
}

void Evaluator::collectSlices(QualType type, Subject subject, const SliceParam &param,
                              SmallVectorImpl<Subject> &slices) {
  if (!types.reachesSlices(type) || slices.size() == maxSlices)
    return;
  auto descend = [&](QualType part, Value key, const Twine &step) {
    SliceParam inner = param;
    inner.path += step.str();
    collectSlices(part, {terms.part(subject.value, key), subject.source}, inner, slices);
  };
  auto descendIntoElements = [&](QualType element, uint64_t count) {
    for (const int64_t index : llvm::seq<int64_t>(std::min<uint64_t>(count, maxSlices)))
      descend(element, terms.constant(index), "[" + Twine(index) + "]");
  };
  const Family family = types.getFamily(type);
  const CXXRecordDecl *record = type->getAsCXXRecordDecl();
  if (family == Family::Slice) {
    SliceParam &slice = checker.sliceParams.emplace_back(param);
    slice.writes = types.isOutput(type);
    slices.push_back({subject.value, subject.source, &slice});
  } else if (family == Family::Array) {
    descendIntoElements(getTypeArgument(type),
                        getTemplateArguments(type)[1].getAsIntegral().getZExtValue());
  } else if (const ConstantArrayType *array = ast.getAsConstantArrayType(type)) {
    descendIntoElements(array->getElementType(), array->getZExtSize());
  } else if (family == Family::Tuple) {
    for (const int64_t index : llvm::seq<int64_t>(getTemplateArguments(type).size()))
      descend(getTypeArgument(type, index), terms.constant(index), "[" + Twine(index) + "]");
  } else if (record && record->hasDefinition() && family == Family::Other) {
    for (const CXXBaseSpecifier &base : record->bases())
      descend(base.getType(), getBaseKey(base.getType()), "");
    const LambdaCapture *capture = record->isLambda() ? record->captures_begin() : nullptr;
    for (const FieldDecl *field : record->fields()) {
      const NamedDecl *named = field;
      if (capture && capture++->capturesVariable())
        named = capture[-1].getCapturedVar();
      descend(field->getType(), getKey(*field), "." + getPlainName(*named));
    }
  }
}

static bool mentions(const Stmt *code, const ParmVarDecl *param) {
  const auto *reference = dyn_cast_or_null<DeclRefExpr>(code);
  return reference ? reference->getDecl() == param
                   : code && llvm::any_of(code->children(),
                                          [&](const Stmt *part) { return mentions(part, param); });
}

/// Whether `code` may name the two in a `kc::may_alias`. Only the launch knows for sure if they get
/// there by other names.
static bool mayNameAliases(const Stmt *code, const SliceParam &input, const SliceParam &output,
                           llvm::SmallPtrSetImpl<const Decl *> &seen) {
  if (!code)
    return false;
  const auto *call = dyn_cast<CallExpr>(code);
  const FunctionDecl *callee = call ? call->getDirectCallee() : nullptr;
  const std::string name = callee ? callee->getQualifiedNameAsString() : "";
  if (name == "kc::may_alias" && call->getNumArgs() == 2) {
    auto mayBe = [](const Expr *argument, const SliceParam &slice) {
      return llvm::none_of(slice.kernel->parameters(),
                           [&](const ParmVarDecl *other) {
                             return other != slice.param && mentions(argument, other);
                           }) ||
             mentions(argument, slice.param);
    };
    return mayBe(call->getArg(0), input) && mayBe(call->getArg(1), output);
  }
  if (callee && !StringRef(name).starts_with("kc::") && !callee->isInStdNamespace() &&
      seen.insert(callee).second && mayNameAliases(callee->getBody(), input, output, seen))
    return true;
  return llvm::any_of(code->children(),
                      [&](const Stmt *part) { return mayNameAliases(part, input, output, seen); });
}

static Obligation::Rule getRule(const SliceParam &output, const SliceParam &other) {
  llvm::SmallPtrSet<const Decl *, 8> seen;
  const Stmt *body = output.kernel->getBody();
  return !other.writes && (!body || mayNameAliases(body, other, output, seen))
             ? Obligation::Rule::ApartOrSame
             : Obligation::Rule::Apart;
}

void Evaluator::launch(const Call &call, ArrayRef<const Expr *> arguments, ArrayRef<Value> values) {
  const FunctionDecl *kernel = findKernel(call, arguments);
  if (!kernel)
    return;
  SmallVector<Subject> slices;
  for (auto [param, argument, value] : llvm::zip(kernel->parameters(), arguments, values)) {
    const QualType passed = getPassedType(types, argument);
    // An optional one that is given a tensor is sure to be there.
    const bool isFilled =
        types.getFamily(param->getType()) == Family::Optional && types.isOwner(passed);
    const QualType wanted = isFilled ? getTypeArgument(param->getType()) : param->getType();
    // A conversion of the user's own happens inside the launch, out of sight.
    if (ASTContext::hasSameUnqualifiedType(wanted, passed) ||
        (types.getFamily(wanted) == Family::Slice && types.isOwner(passed)))
      collectSlices(wanted, {value, argument}, {kernel, param, "", false}, slices);
  }
  for (auto [position, output] : llvm::enumerate(slices)) {
    if (!output.slice->writes)
      continue;
    for (auto [otherPosition, other] : llvm::enumerate(slices))
      if ((!other.slice->writes || otherPosition > position) &&
          mayShareStorage(output.value, other.value))
        demand({getRule(*output.slice, *other.slice), output, other, call.site});
    if (!output.value->is(Kind::Storage))
      demand({Obligation::Rule::Unrepeated, output, {}, call.site});
  }
}

} // namespace kernelc::ownership
