#include "Manifest.h"

#include "Names.h"
#include "kernelc/Frontend/Attributes.h"
#include "clang/AST/Mangle.h"
#include "clang/AST/RecordLayout.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace clang;
using kc::abi::Scalar;
namespace json = llvm::json;

namespace kernelc {

/// Of a scalar, a name that is the same for each of its typedefs, and valid in C++.
static StringRef getScalarName(Scalar scalar) {
  static constexpr StringRef names[] = {"",
                                        "bool",
                                        "std::int8_t",
                                        "std::int16_t",
                                        "std::int32_t",
                                        "std::int64_t",
                                        "std::uint8_t",
                                        "std::uint16_t",
                                        "std::uint32_t",
                                        "std::uint64_t",
                                        "kc::f8e4m3",
                                        "kc::f8e5m2",
                                        "kc::f16",
                                        "kc::bf16",
                                        "float",
                                        "double"};
  return names[static_cast<size_t>(scalar)];
}

static json::Value toText(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

/// How many scalars of one type make up `type`, with no padding; otherwise its bytes.
static std::pair<Scalar, int64_t> getLanes(const ASTContext &ast, QualType type) {
  Scalar lane = Scalar::other;
  int64_t laneBytes = 0;
  auto isUniform = [&](auto &&self, QualType part) -> bool {
    part = ast.getBaseElementType(part);
    if (const auto *complex = part->getAs<ComplexType>())
      part = complex->getElementType();
    if (const Scalar scalar = getScalar(ast, part); scalar != Scalar::other) {
      laneBytes = ast.getTypeSizeInChars(part).getQuantity();
      return llvm::is_contained({Scalar::other, scalar}, std::exchange(lane, scalar));
    }
    const CXXRecordDecl *record = part->getAsCXXRecordDecl();
    return record &&
           llvm::all_of(record->bases(),
                        [&](const CXXBaseSpecifier &base) { return self(self, base.getType()); }) &&
           llvm::all_of(record->fields(), [&](const FieldDecl *field) {
             return !field->isBitField() && self(self, field->getType());
           });
  };
  const int64_t bytes = ast.getTypeSizeInChars(type).getQuantity();
  if (isUniform(isUniform, type) && laneBytes > 0 && bytes % laneBytes == 0)
    return {lane, bytes / laneBytes};
  return {Scalar::u8, bytes};
}

json::Object Manifest::describeArray(QualType element, int64_t rank, bool writes) const {
  const auto [scalar, lanes] = getLanes(ast, element);
  return json::Object{
      {"kind", "array"}, {"scalar", getScalarName(scalar)},
      {"lanes", lanes},  {"alignment", ast.getTypeAlignInChars(element).getQuantity()},
      {"rank", rank},    {"writes", writes}};
}

void Manifest::addFields(const CXXRecordDecl &record, int64_t offset, json::Array &fields) const {
  const ASTRecordLayout &layout = ast.getASTRecordLayout(&record);
  for (const CXXBaseSpecifier &base : record.bases()) {
    const CXXRecordDecl *part = base.getType()->getAsCXXRecordDecl();
    const int64_t start = offset + layout.getBaseClassOffset(part).getQuantity();
    if (!getSliceBase(base.getType())) {
      addFields(*part, start, fields);
      continue;
    }
    json::Object field = describeType(base.getType());
    field["name"] = part->getNameAsString();
    field["offset"] = start;
    fields.push_back(std::move(field));
  }
  for (const FieldDecl *member : record.fields()) {
    if (member->isZeroSize(ast))
      continue;
    json::Object field = describeType(member->getType());
    field["name"] = member->getNameAsString();
    field["offset"] =
        offset + static_cast<int64_t>(layout.getFieldOffset(member->getFieldIndex()) / 8);
    if (member->isBitField())
      field["kind"] = "bits";
    fields.push_back(std::move(field));
  }
}

static json::Object asOptional(json::Object array) {
  array["optional"] = true;
  return array;
}

json::Object Manifest::describeType(QualType type) const {
  if (const QualType value = getOptionalValue(type); !value.isNull() && getSliceBase(value))
    return asOptional(describeType(value));
  if (const ClassTemplateSpecializationDecl *slice = getSliceBase(type)) {
    const TemplateArgumentList &arguments = slice->getTemplateArgs();
    const int64_t guarantee = arguments[3].getAsIntegral().getExtValue();
    if (guarantee == static_cast<int64_t>(kc::abi::Guarantee::zeroed))
      return json::Object{{"kind", "fresh"}, {"guarantee", guarantee}};
    json::Object array =
        describeArray(arguments[0].getAsType(), arguments[1].getAsIntegral().getExtValue(),
                      !arguments[2].getAsIntegral().isZero());
    array["guarantee"] = guarantee;
    array["accumulates"] =
        asOurTemplate(type, "AtomicSlice") || asOurTemplate(type, "ScatterSlice");
    json::Array tile;
    if (const auto *piece = asOurTemplate(type, "TileOut"))
      for (const TemplateArgument &extent : piece->getTemplateArgs()[1].pack_elements())
        tile.push_back(extent.getAsIntegral().getExtValue());
    array["tile"] = std::move(tile);
    return array;
  }
  if (const Scalar scalar = getScalar(ast, type); scalar != Scalar::other)
    return json::Object{{"kind", "scalar"}, {"scalar", getScalarName(scalar)}};

  const int64_t size = ast.getTypeSizeInChars(type).getQuantity();
  auto describeList = [&](QualType element, int64_t count) {
    return json::Object{
        {"kind", "list"}, {"size", size}, {"count", count}, {"element", describeType(element)}};
  };
  if (const ConstantArrayType *array = ast.getAsConstantArrayType(type))
    return describeList(array->getElementType(), array->getSExtSize());
  if (const auto *complex = type->getAs<ComplexType>())
    return describeList(complex->getElementType(), 2);
  if (const CXXRecordDecl *record = type->getAsCXXRecordDecl(); record && !record->isUnion()) {
    json::Array fields;
    addFields(*record, 0, fields);
    renameForPython(fields);
    auto isOfKind = [](const json::Value &field, StringRef kind) {
      return field.getAsObject()->getString("kind") == kind;
    };
    // As std::array and std::complex are.
    if (fields.size() == 1 && isOfKind(fields[0], "list"))
      return std::move(*fields[0].getAsObject());
    if (llvm::none_of(fields, [&](const json::Value &field) { return isOfKind(field, "bits"); }))
      return json::Object{{"kind", "struct"}, {"fields", std::move(fields)}};
  }
  return json::Object{{"kind", "bytes"}, {"size", size}};
}

static const TemplateSpecializationType *asTemplate(QualType type) {
  return type.getNonReferenceType()->getAsNonAliasTemplateSpecializationType();
}

static std::string getTemplateName(const TemplateSpecializationType *type) {
  const TemplateDecl *decl = type ? type->getTemplateName().getAsTemplateDecl() : nullptr;
  return decl ? decl->getQualifiedNameAsString() : "";
}

/// Only what a template's instances all have in common.
static json::Object describeDependentType(QualType type) {
  const std::string name = getTemplateName(asTemplate(type));
  if (name == "std::optional") {
    json::Object value =
        describeDependentType(asTemplate(type)->template_arguments()[0].getAsType());
    return value.get("writes") ? asOptional(std::move(value)) : std::move(value);
  }
  if (name == "kc::detail::CheckedSlice")
    return json::Object{{"kind", "array"}, {"writes", false}, {"checked", true}};
  if (!llvm::is_contained(
          {"kc::Slice", "kc::DisjointSlice", "kc::ScatterSlice", "kc::AtomicSlice", "kc::TileOut"},
          name))
    return json::Object{{"kind", "unknown"}};
  return json::Object{{"kind", "array"},
                      {"template", name},
                      {"writes", name != "kc::Slice"},
                      {"accumulates", name == "kc::AtomicSlice" || name == "kc::ScatterSlice"}};
}

/// The `kc::Tensor` that a host function's parameter is, or may hold.
static QualType findTensor(const ParmVarDecl &param) {
  QualType type = param.getType().getNonReferenceType();
  if (const QualType value = getOptionalValue(type); !value.isNull())
    type = type.isConstQualified() ? value.withConst() : value;
  return asOurTemplate(type, "Tensor") ? type : QualType();
}

static bool isNullopt(const Expr &value) {
  const CXXRecordDecl *type = value.IgnoreUnlessSpelledInSource()->getType()->getAsCXXRecordDecl();
  const auto *list = dyn_cast<InitListExpr>(&value);
  const auto *construction = dyn_cast<CXXConstructExpr>(value.IgnoreImplicit());
  return (type && type->isInStdNamespace() && type->getName() == "nullopt_t") ||
         (list && list->getNumInits() == 0) || (construction && construction->getNumArgs() == 0);
}

json::Object Manifest::describeParam(const ParmVarDecl &param) const {
  const QualType type = param.getType().getNonReferenceType();
  json::Object result;
  if (const QualType tensor = findTensor(param); !tensor.isNull()) {
    const TemplateArgumentList &arguments = asOurTemplate(tensor, "Tensor")->getTemplateArgs();
    const QualType element = arguments[0].getAsType();
    result = describeArray(element, arguments[1].getAsIntegral().getExtValue(),
                           !tensor.isConstQualified() && !element.isConstQualified());
    if (!getOptionalValue(type).isNull())
      result = asOptional(std::move(result));
  } else if (type->isDependentType() || !sema.isCompleteType(param.getLocation(), type)) {
    result = describeDependentType(type);
  } else {
    result = describeType(type);
  }
  result["name"] = param.getNameAsString();
  if (param.isParameterPack())
    result["variadic"] = true;

  const Expr *fallback = param.hasUninstantiatedDefaultArg() ? param.getUninstantiatedDefaultArg()
                         : param.hasDefaultArg()             ? param.getDefaultArg()
                                                             : nullptr;
  if (fallback && result.get("optional") && isNullopt(*fallback))
    result["default"] = "None";
  Expr::EvalResult constant;
  if (!fallback || fallback->isValueDependent() || !fallback->EvaluateAsRValue(constant, ast))
    return result;
  if (constant.Val.isInt())
    result["default"] = toString(constant.Val.getInt(), 10);
  if (constant.Val.isFloat() && constant.Val.getFloat().isFinite()) {
    SmallString<32> digits;
    constant.Val.getFloat().toString(digits);
    result["default"] = digits.str().str();
  } else if (constant.Val.isFloat() && constant.Val.getFloat().isInfinity()) {
    result["default"] = constant.Val.getFloat().isNegative() ? "-inf" : "inf";
  }
  return result;
}

json::Object Manifest::describe(StringRef kind, const FunctionDecl &function,
                                const NamedDecl &name) const {
  std::string doc;
  llvm::raw_string_ostream stream(doc);
  stream << function.getNameAsString() << '(';
  llvm::interleaveComma(function.parameters(), stream, [&](const ParmVarDecl *param) {
    param->getType().print(stream, ast.getPrintingPolicy(), param->getName());
  });
  stream << ')';
  if (const RawComment *comment = ast.getRawCommentForAnyRedecl(&function))
    stream << "\n\n" << comment->getFormattedText(ast.getSourceManager(), ast.getDiagnostics());

  json::Array params;
  for (const ParmVarDecl *param : function.parameters().drop_front(kind == "function" ? 1 : 0))
    params.push_back(describeParam(*param));
  renameForPython(params);
  return json::Object{{"kind", kind},
                      {"path", getPath(name)},
                      {"python_path", getPythonPath(name)},
                      {"doc", toText(doc)},
                      {"params", std::move(params)}};
}

static void addArguments(const ASTContext &ast, ArrayRef<TemplateArgument> arguments,
                         json::Array &texts) {
  for (const TemplateArgument &argument : arguments) {
    if (argument.getKind() == TemplateArgument::Pack) {
      addArguments(ast, argument.pack_elements(), texts);
      continue;
    }
    std::string text;
    if (argument.getKind() == TemplateArgument::Type && !argument.getAsType()->isEnumeralType())
      text = getScalarName(getScalar(ast, argument.getAsType()));
    if (llvm::raw_string_ostream stream(text); text.empty())
      argument.print(ast.getPrintingPolicy(), stream, /*IncludeType=*/false);
    texts.push_back(toText(text));
  }
}

/// The `T` of a parameter `T`, `const T &` or `T...`.
static const TemplateTypeParmType *getBareType(const ParmVarDecl &param) {
  return param.getType()
      .getNonPackExpansionType()
      .getNonReferenceType()
      ->getAs<TemplateTypeParmType>();
}

/// Marks each of `params` whose type is a template parameter that no array can deduce. They are
/// those of `function`, which is the template's pattern or an instance.
void Manifest::markDeducedNumbers(const FunctionTemplateDecl &generic, const FunctionDecl &function,
                                  json::Array &params) const {
  const ArrayRef<ParmVarDecl *> patterns = generic.getTemplatedDecl()->parameters();
  const TemplateParameterList &templateParams = *generic.getTemplateParameters();
  SmallVector<TemplateArgument> otherTypes;
  for (const ParmVarDecl *pattern : patterns)
    if (!getBareType(*pattern))
      otherTypes.emplace_back(pattern->getType().getNonPackExpansionType());
  llvm::SmallBitVector deducedElsewhere(templateParams.size());
  sema.MarkUsedTemplateParameters(*TemplateArgumentList::CreateCopy(ast, otherTypes),
                                  /*OnlyDeduced=*/true, templateParams.getDepth(),
                                  deducedElsewhere);

  // Only a last pack is deduced, and it takes all the remaining parameters.
  for (const size_t position : llvm::seq(params.size())) {
    const size_t own = std::min(position, patterns.size() - 1);
    if (patterns[own]->isParameterPack() && own + 1 < patterns.size())
      return;
    const TemplateTypeParmType *bare = getBareType(*patterns[own]);
    if (!bare || bare->getDepth() != templateParams.getDepth() ||
        deducedElsewhere[bare->getIndex()])
      continue;
    // A number takes the template's default type, if there is one.
    const auto *declared = cast<TemplateTypeParmDecl>(templateParams.getParam(bare->getIndex()));
    if (declared->hasDefaultArgument() &&
        ASTContext::hasSameUnqualifiedType(
            declared->getDefaultArgument().getArgument().getAsType(),
            function.getParamDecl(position)->getType().getNonReferenceType()))
      continue;
    (*params[position].getAsObject())["deduces"] = bare->getIndex() + position - own;
  }
}

void Manifest::addKernel(const Kernel &kernel, size_t number, const NamedDecl &name) {
  json::Object item = describe("kernel", *kernel.decl, name);
  for (auto [param, info] : llvm::zip(*item.getArray("params"), kernel.info.params))
    (*param.getAsObject())["offset"] = info.offset;
  item["takes_shape"] = !kernel.info.findPartition();
  item["entry"] = entries.size();
  entries.emplace_back(number);
  if (FunctionTemplateDecl *generic = kernel.decl->getPrimaryTemplate()) {
    markDeducedNumbers(*generic, *kernel.decl, *item.getArray("params"));
    json::Array arguments;
    addArguments(ast, kernel.decl->getTemplateSpecializationArgs()->asArray(), arguments);
    llvm::SmallBitVector deduced;
    sema.MarkDeducedTemplateParameters(generic, deduced);
    const int last = deduced.find_last_unset();
    // Unless a pack comes earlier, this many arguments must be given to be sure of this instance.
    const bool isPlain =
        llvm::none_of(generic->getTemplateParameters()->asArray().take_front(last + 1),
                      [](const NamedDecl *param) { return param->isParameterPack(); });
    item["undeduced"] = isPlain ? static_cast<size_t>(last + 1) : arguments.size();
    item["arguments"] = std::move(arguments);
  }
  items.push_back(std::move(item));
}

static bool hasDefault(const NamedDecl &param) {
  if (const auto *type = dyn_cast<TemplateTypeParmDecl>(&param))
    return type->hasDefaultArgument();
  const auto *value = dyn_cast<NonTypeTemplateParmDecl>(&param);
  return !value || value->hasDefaultArgument();
}

/// Gives each `TileOut` among `params` the template parameters that nothing but a partition
/// deduces.
static void markPartitions(Sema &sema, const FunctionTemplateDecl &generic, json::Array &params) {
  const TemplateParameterList &templateParams = *generic.getTemplateParameters();
  auto findDeduced = [&](ArrayRef<TemplateArgument> arguments) {
    llvm::SmallBitVector deduced(templateParams.size());
    sema.MarkUsedTemplateParameters(*TemplateArgumentList::CreateCopy(sema.Context, arguments),
                                    /*OnlyDeduced=*/true, templateParams.getDepth(), deduced);
    return deduced;
  };
  SmallVector<TemplateArgument> others;
  SmallVector<std::pair<json::Object *, ArrayRef<TemplateArgument>>> outputs;
  for (auto [param, decl] : llvm::zip(params, generic.getTemplatedDecl()->parameters())) {
    const TemplateSpecializationType *type = asTemplate(decl->getType());
    if (getTemplateName(type) != "kc::TileOut") {
      others.emplace_back(decl->getType().getNonPackExpansionType());
      continue;
    }
    outputs.emplace_back(param.getAsObject(), type->template_arguments());
  }
  for (auto [param, arguments] : outputs) {
    json::Array positions;
    const llvm::SmallBitVector own = findDeduced(arguments).reset(findDeduced(others));
    for (const unsigned position : own.set_bits())
      if (!hasDefault(*templateParams.getParam(position)))
        positions.push_back(position);
    (*param)["partition_deduces"] = std::move(positions);
  }
}

void Manifest::addTemplate(FunctionTemplateDecl &generic, const NamedDecl &name) {
  const FunctionDecl *definition = generic.getTemplatedDecl()->getDefinition();
  if (!definition || !isKernel(*definition) || getPath(name).empty() ||
      !templates.try_emplace(generic.getCanonicalDecl(), &name).second)
    return;
  json::Object item = describe("template", *definition, name);
  markDeducedNumbers(generic, *definition, *item.getArray("params"));
  markPartitions(sema, generic, *item.getArray("params"));
  items.push_back(std::move(item));
}

static bool takesStream(const FunctionDecl &function) {
  const CXXRecordDecl *first = function.param_empty()
                                   ? nullptr
                                   : function.getParamDecl(0)->getType()->getPointeeCXXRecordDecl();
  return first && first->getQualifiedNameAsString() == "kc::Stream";
}

void Manifest::addFunction(const FunctionDecl &function) {
  std::string obstacle;
  const QualType result = function.getReturnType();
  if (!result->isVoidType() && getScalar(ast, result) == Scalar::other)
    obstacle = "it returns neither void nor a number";
  for (const ParmVarDecl *param : function.parameters().drop_front())
    if (findTensor(*param).isNull() && getScalar(ast, param->getType()) == Scalar::other)
      obstacle = "'" + param->getNameAsString() + "' is neither a tensor nor a number by value";
  if (function.isVariadic())
    obstacle = "it takes a C-style '...'";
  if (ast.GetGVALinkageForFunction(&function) != GVA_StrongExternal)
    obstacle = "it is static or inline";

  json::Object item = describe(obstacle.empty() ? "function" : "unusable", function, function);
  if (obstacle.empty()) {
    item["result"] = getScalarName(result->isVoidType() ? Scalar::other : getScalar(ast, result));
    item["entry"] = entries.size();
    entries.emplace_back(ASTNameGenerator(ast).getName(&function));
  } else {
    item["obstacle"] = obstacle;
  }
  items.push_back(std::move(item));
}

void Manifest::visit(Decl &decl, const SourceFiles &files) {
  if (!isa<NamespaceDecl, LinkageSpecDecl, CXXRecordDecl, FunctionTemplateDecl, UsingDecl,
           FunctionDecl>(decl) ||
      !files.isUsers(decl.getLocation()))
    return;
  if (auto *generic = dyn_cast<FunctionTemplateDecl>(&decl)) {
    addTemplate(*generic, *generic);
  } else if (const auto *alias = dyn_cast<UsingDecl>(&decl)) {
    for (const UsingShadowDecl *shadow : alias->shadows())
      if (auto *target = dyn_cast<FunctionTemplateDecl>(shadow->getTargetDecl()))
        addTemplate(*target, *alias);
  } else if (const auto *function = dyn_cast<FunctionDecl>(&decl)) {
    if (function->getKind() == Decl::Function && function->getIdentifier() &&
        function->doesThisDeclarationHaveABody() && !function->getPrimaryTemplate() &&
        takesStream(*function))
      addFunction(*function);
  } else {
    for (Decl *inner : cast<DeclContext>(decl).noload_decls())
      visit(*inner, files);
  }
}

void Manifest::addModule(ArrayRef<Decl *> decls, ArrayRef<Kernel> kernels,
                         const SourceFiles &files) {
  // An inline function of a namespace is reported by itself, too.
  for (Decl *decl : llvm::SetVector<Decl *>(decls.begin(), decls.end()))
    if (decl->getLexicalDeclContext()->isTranslationUnit())
      visit(*decl, files);
  for (auto [number, kernel] : llvm::enumerate(kernels)) {
    const FunctionDecl &decl = *kernel.decl;
    const FunctionTemplateDecl *generic = decl.getPrimaryTemplate();
    const NamedDecl *name = generic ? templates.lookup(generic->getCanonicalDecl()) : nullptr;
    if (!name && (files.isUsers(decl.getLocation()) ||
                  decl.getTemplateSpecializationKind() == TSK_ExplicitInstantiationDefinition))
      name = &decl;
    if (name && !getPath(*name).empty())
      addKernel(kernel, number, *name);
  }
}

} // namespace kernelc
