// The model of include/kc/host. A partition, a slice and a read-only view have the value of their
// tensor, and a lazy operation or a future has the value that it will yield.

#include "Evaluator.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace clang;

namespace kernelc::ownership {

static std::optional<int64_t> getAxis(Value axis, int64_t rank) {
  const std::optional<int64_t> number = axis->getConstant();
  return number && *number >= 0 && *number < rank ? number : std::nullopt;
}

/// Of a tensor, its base class or a partition.
static int64_t getRank(const CXXRecordDecl &record, QualType type) {
  const auto arguments = getTemplateArguments(type);
  return getPlainName(record) == "Partition" ? static_cast<int64_t>(arguments.size()) - 1
                                             : arguments.back().getAsIntegral().getExtValue();
}

Value Evaluator::callTensorMember(const Call &call, Value tensor) {
  const CXXRecordDecl &record = *cast<CXXMethodDecl>(call.callee)->getParent();
  const int64_t rank = getRank(record, ast.getCanonicalTagType(&record));
  const StringRef name = call.getName();
  SmallVector<Value, 5> operands{tensor};
  for (const Expr *argument : call.arguments)
    operands.push_back(read(argument));

  if (isa<CXXConversionDecl>(call.callee) || name == "partition" || name == "unpartition" ||
      (name == "view" && call.arguments.empty()))
    return tensor;
  if (name == "view")
    return terms.view(Kind::Reshape, operands);
  if (name == "permute" &&
      llvm::all_of(llvm::drop_begin(operands), [&](Value axis) { return getAxis(axis, rank); }))
    return terms.view(Kind::Permute, operands);
  if (name == "size") {
    Value size = terms.yes;
    for (const int64_t axis : llvm::seq(rank))
      size = terms.compute(Operation::Multiply, size, terms.extent(tensor, axis));
    return size;
  }
  if (name == "slice" && call.arguments.size() == 2)
    return terms.view(Kind::Slice, operands);
  if (const auto axis = call.arguments.empty() ? std::nullopt : getAxis(operands[1], rank)) {
    operands.erase(operands.begin() + 1);
    if (name == "extent")
      return terms.extent(tensor, *axis);
    for (auto [known, kind] :
         {std::pair("slice", Kind::Slice), {"step", Kind::Step}, {"broadcast", Kind::Broadcast}})
      if (name == known)
        return terms.view(kind, operands, *axis);
  }
  return terms.unknown();
}

Value Evaluator::callLazyMember(const Call &call, Value yield) {
  const StringRef name = call.getName();
  const CXXRecordDecl *record = cast<CXXMethodDecl>(call.callee)->getParent();
  const QualType type = getTypeArgument(ast.getCanonicalTagType(record));
  if (name == "first")
    return terms.part(yield, terms.no);
  if (name == "get" && call.callee->getTemplateSpecializationArgs())
    return terms.part(
        yield,
        terms.constant(
            call.callee->getTemplateSpecializationArgs()->get(0).getAsIntegral().getExtValue()));
  if (llvm::is_contained({"get", "partition", "unpartition", "sync_on", "async_on"}, name))
    return yield;
  if (name != "then")
    return terms.unknown();

  SmallVector<Value> arguments{yield};
  const FunctionDecl *target = findTarget(call.arguments[0]);
  if (target && types.getFamily(type) == Family::Tuple &&
      (target->getNumParams() != 1 ||
       types.getFamily(target->getParamDecl(0)->getType().getNonReferenceType()) != Family::Tuple))
    arguments = llvm::map_to_vector(llvm::seq<int64_t>(target->getNumParams()), [&](int64_t index) {
      return terms.part(yield, terms.constant(index));
    });
  return invoke(call.site, call.arguments[0], arguments, Timing::Later);
}

Value Evaluator::makeTensor(const Call &call) {
  QualType type = call.site->getType();
  if (types.getFamily(type) == Family::Lazy)
    type = getTypeArgument(type);
  const int64_t rank = getRank(*type->getAsCXXRecordDecl(), type);
  const StringRef name = call.getName();
  const auto arguments =
      llvm::map_to_vector(call.arguments, [&](const Expr *argument) { return use(argument); });
  // The extents come last, unless they are the source's.
  const bool hasExtents = name != "clone" && (name != "upload" || arguments.size() > 1);
  SmallVector<Value, 5> operands{terms.unknown()};
  for (const int64_t axis : llvm::seq(rank))
    operands.push_back(hasExtents        ? ArrayRef(arguments).take_back(rank)[axis]
                       : name == "clone" ? terms.extent(arguments[0], axis)
                                         : terms.part(arguments[0], terms.length));
  return terms.make(Kind::Storage, operands);
}

/// Whether an argument says how to launch, rather than being one of the kernel's.
static bool isShape(const Expr *argument) {
  const CXXRecordDecl *record = argument->getType()->getAsCXXRecordDecl();
  return record &&
         llvm::is_contained({"Grid", "Config", "Cover", "Prepared"}, getPlainName(*record)) &&
         getOutermostNamespace(*record) == "kc";
}

Value Evaluator::callHostApi(const Call &call) {
  const StringRef name = call.getName();
  const auto *method = dyn_cast<CXXMethodDecl>(call.callee);
  const QualType parent = method ? ast.getCanonicalTagType(method->getParent()) : QualType();
  const Family family = types.getFamily(parent);
  ArrayRef<const Expr *> arguments = call.arguments;

  if (isa<CXXConstructorDecl>(call.callee) && types.isOwner(parent))
    return arguments.empty()       ? terms.no
           : arguments.size() == 1 ? take(arguments[0])
                                   : terms.unknown();
  if (types.isOwner(parent) && call.selfSource) {
    if (name == "has_storage")
      return terms.hasStorage(loadOwner(call.self));
    if (isa<CXXConversionDecl>(method) && call.site->isGLValue())
      return call.self;
    const Value value = useOwner(call.self, call.selfSource);
    if (method->getRefQualifier() == RQ_RValue)
      giveAway(call.self, call.selfSource);
    if (family == Family::Tensor || family == Family::Partition)
      return callTensorMember(call, value);
    return family == Family::Pinned ? terms.unknown() : callLazyMember(call, value);
  }

  if (name == "launch" || name == "call" || name == "zip") {
    if (name != "zip" && !arguments.empty() && isShape(arguments[0]))
      arguments.consume_front();
    const auto values = llvm::map_to_vector(arguments, [&](const Expr *argument) {
      return name == "launch" ? use(argument) : take(argument);
    });
    if (name != "zip")
      launch(call, arguments, values);
    return name == "launch" ? terms.no : makeObject(values);
  }
  if (name == "prepare")
    findKernel(call, {});
  if (name == "partition" || name == "lazy")
    return take(arguments[0]);
  if (name == "defer" || (name == "capture" && family == Family::Stream)) {
    const bool defers = name == "defer";
    const Value result = invoke(call.site, arguments[0], {}, defers ? Timing::Later : Timing::Now);
    return defers ? result : terms.unknown();
  }
  if (llvm::is_contained({"allocate", "zeros", "ones", "full", "upload", "clone", "arange", "ramp",
                          "random_uniform", "random_normal"},
                         name) &&
      types.isOwner(call.site->getType()))
    return makeTensor(call);
  if (name == "ceil_div" && arguments.size() == 2 && call.site->getType()->isIntegerType()) {
    const Value divisor = read(arguments[1]);
    return terms.compute(Operation::Divide,
                         terms.add(read(arguments[0]), terms.subtract(divisor, terms.yes)),
                         divisor);
  }
  // The rest borrows its arguments, and keeps none.
  for (const Expr *argument : arguments)
    use(argument);
  return terms.unknown();
}

} // namespace kernelc::ownership
