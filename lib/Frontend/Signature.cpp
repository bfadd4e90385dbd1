// Lays out a kernel's parameters, and finds the slices in them.

#include "kernelc/Frontend/Diagnostics.h"
#include "kernelc/Frontend/Kernels.h"
#include "kernelc/Frontend/Ownership.h"

#include "clang/AST/RecordLayout.h"
#include "clang/Sema/Sema.h"

using namespace clang;
using kc::abi::Scalar;

namespace kernelc {

const ClassTemplateSpecializationDecl *asOurTemplate(QualType type, StringRef name) {
  const auto *record =
      dyn_cast_or_null<ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
  if (!record || record->getName() != name)
    return nullptr;
  return StringRef(record->getQualifiedNameAsString()).starts_with("kc::") ? record : nullptr;
}

const ClassTemplateSpecializationDecl *getSliceBase(QualType type) {
  const CXXRecordDecl *record = type->getAsCXXRecordDecl();
  if (record && record->hasDefinition() && record->getNumBases() == 1 && record->field_empty())
    if (const auto *base = asOurTemplate(record->bases_begin()->getType(), "SliceBase"))
      return base;
  return asOurTemplate(type, "SliceBase");
}

QualType getOptionalValue(QualType type) {
  const auto *record =
      dyn_cast_or_null<ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
  return record && record->isInStdNamespace() && record->getName() == "optional"
             ? record->getTemplateArgs()[0].getAsType()
             : QualType();
}

static int64_t getIntegerArgument(const TemplateArgument &argument) {
  return argument.getAsIntegral().getExtValue();
}

Scalar getScalar(const ASTContext &ast, QualType type) {
  for (const StringRef name : {"Half", "Float8"})
    if (const auto *narrow = asOurTemplate(type, name))
      return static_cast<Scalar>(getIntegerArgument(narrow->getTemplateArgs()[0]));
  if (type->isBooleanType())
    return Scalar::boolean;
  if (type->isIntegralOrEnumerationType() && ast.getTypeSize(type) <= 64) {
    const Scalar byte = type->isSignedIntegerOrEnumerationType() ? Scalar::i8 : Scalar::u8;
    return static_cast<Scalar>(static_cast<unsigned>(byte) +
                               llvm::Log2_64(ast.getTypeSize(type) / 8));
  }
  const std::pair<QualType, Scalar> floats[] = {{ast.Float16Ty, Scalar::f16},
                                                {ast.BFloat16Ty, Scalar::bf16},
                                                {ast.FloatTy, Scalar::f32},
                                                {ast.DoubleTy, Scalar::f64}};
  for (auto [known, scalar] : floats)
    if (ASTContext::hasSameUnqualifiedType(type, known))
      return scalar;
  return Scalar::other;
}

namespace {

/// Walks the members of one parameter.
class ParamReader {
public:
  ParamReader(const ParmVarDecl &param, KernelInfo &info)
      : param(param), ast(param.getASTContext()), info(info) {}

  /// `loc` is where the member called `path` is declared.
  bool read(QualType type, const std::string &path, int64_t offset, SourceLocation loc);

private:
  void addSlice(QualType type, const ClassTemplateSpecializationDecl &base, const std::string &path,
                int64_t offset);
  bool readRecord(const CXXRecordDecl &record, const std::string &path, int64_t offset,
                  SourceLocation loc);
  bool readOptional(QualType value, const std::string &path, int64_t offset, SourceLocation loc);
  bool refuse(SourceLocation loc, const Twine &message);

  const ParmVarDecl &param;
  const ASTContext &ast;
  KernelInfo &info;
};

} // namespace

bool ParamReader::refuse(SourceLocation loc, const Twine &message) {
  reportError(ast, loc, Tag::Unsupported, message);
  if (loc != param.getLocation())
    reportNote(ast, param.getLocation(), "it is part of this parameter of '" + info.name + "'");
  return false;
}

void ParamReader::addSlice(QualType type, const ClassTemplateSpecializationDecl &base,
                           const std::string &path, int64_t offset) {
  const TemplateArgumentList &arguments = base.getTemplateArgs();
  const QualType element = arguments[0].getAsType();
  SliceInfo &slice = info.slices.emplace_back();
  slice.name = path;
  slice.param = param.getFunctionScopeIndex();
  slice.offset = offset;
  slice.rank = getIntegerArgument(arguments[1]);
  slice.elementSize = ast.getTypeSizeInChars(element).getQuantity();
  slice.elementAlignment = ast.getTypeAlignInChars(element).getQuantity();
  slice.elementType = getScalar(ast, element);
  slice.access = static_cast<kc::abi::Access>(getIntegerArgument(arguments[2]));
  slice.guarantee = static_cast<kc::abi::Guarantee>(getIntegerArgument(arguments[3]));
  if (const auto *tile = asOurTemplate(type, "TileOut"))
    for (auto [extent, argument] :
         llvm::zip(slice.tile, tile->getTemplateArgs()[1].pack_elements()))
      extent = static_cast<int32_t>(getIntegerArgument(argument));
}

bool ParamReader::readRecord(const CXXRecordDecl &record, const std::string &path, int64_t offset,
                             SourceLocation loc) {
  const ASTRecordLayout &layout = ast.getASTRecordLayout(&record);
  const size_t slices = info.slices.size();
  for (const CXXBaseSpecifier &base : record.bases())
    if (!read(base.getType(), path,
              offset +
                  layout.getBaseClassOffset(base.getType()->getAsCXXRecordDecl()).getQuantity(),
              loc))
      return false;

  const LambdaCapture *capture = record.isLambda() ? record.captures_begin() : nullptr;
  for (const FieldDecl *field : record.fields()) {
    std::string name = field->getName().str();
    SourceLocation own = field->getLocation();
    if (capture) {
      name = capture->capturesVariable() ? capture->getCapturedVar()->getName().str() : "this";
      own = capture++->getLocation();
    }
    if (own.isInvalid() || ast.getSourceManager().isInSystemHeader(own))
      own = loc;
    const CharUnits start = ast.toCharUnitsFromBits(
        static_cast<int64_t>(layout.getFieldOffset(field->getFieldIndex())));
    if (!read(field->getType(), name.empty() ? path : path + "." + name,
              offset + start.getQuantity(), own))
      return false;
  }
  if (asOurTemplate(ast.getCanonicalTagType(&record), "RaggedOut")) {
    info.slices[slices].isRagged = true;
    info.slices[slices].name = path;
  }
  if (record.isUnion() && info.slices.size() > slices)
    return refuse(loc, "'" + path +
                           "' holds a slice in a union, so a launch cannot tell whether to check "
                           "it");
  return true;
}

bool ParamReader::readOptional(QualType value, const std::string &path, int64_t offset,
                               SourceLocation loc) {
  const size_t first = info.slices.size();
  const bool hasGrid = info.findPartition().has_value();
  if (!read(value, path, offset, loc))
    return false;
  if (info.slices.size() == first)
    return true;
  SliceInfo &slice = info.slices[first];
  if (!getSliceBase(value) || slice.guarantee == kc::abi::Guarantee::zeroed)
    return refuse(loc, "'" + path +
                           "' cannot be optional: only a single slice or kc::TileOut that takes a "
                           "tensor can");
  if (slice.access == kc::abi::Access::tile && !hasGrid)
    return refuse(loc, "'" + path +
                           "' cannot be optional, since the first kc::TileOut fixes the grid; put "
                           "another before it");
  slice.isOptional = true;
  return true;
}

bool ParamReader::read(QualType type, const std::string &path, int64_t offset, SourceLocation loc) {
  if (const ClassTemplateSpecializationDecl *base = getSliceBase(type)) {
    addSlice(type, *base, path, offset);
    return true;
  }
  if (const QualType value = getOptionalValue(type); !value.isNull())
    return readOptional(value, path, offset, loc);
  if (const CXXRecordDecl *record = type->getAsCXXRecordDecl())
    return readRecord(*record, path, offset, loc);
  if (const ConstantArrayType *array = ast.getAsConstantArrayType(type)) {
    const int64_t size = ast.getTypeSizeInChars(array->getElementType()).getQuantity();
    for (const int64_t index : llvm::seq(array->getSExtSize()))
      if (!read(array->getElementType(), path + "[" + std::to_string(index) + "]",
                offset + index * size, loc))
        return false;
  }
  return true;
}

/// The value of `kc::enable_bitwise_copy<type>`.
static bool optsIntoBitwiseCopy(Sema &sema, QualType type, SourceLocation loc) {
  ASTContext &ast = sema.Context;
  const auto *ours =
      ast.getTranslationUnitDecl()->lookup(&ast.Idents.get("kc")).find_first<NamespaceDecl>();
  auto *trait =
      ours ? ours->lookup(&ast.Idents.get("enable_bitwise_copy")).find_first<VarTemplateDecl>()
           : nullptr;
  if (!trait)
    return false;
  TemplateArgumentListInfo arguments(loc, loc);
  arguments.addArgument(
      {type.getUnqualifiedType(), ast.getTrivialTypeSourceInfo(type.getUnqualifiedType(), loc)});
  const DeclResult found =
      sema.CheckVarTemplateId(trait, loc, loc, arguments, /*SetWrittenArgs=*/false);
  auto *instance = found.isUsable() ? cast<VarTemplateSpecializationDecl>(found.get()) : nullptr;
  if (instance && !instance->hasInit() &&
      instance->getSpecializationKind() != TSK_ExplicitSpecialization) {
    instance->setTemplateSpecializationKind(TSK_ImplicitInstantiation, loc);
    sema.InstantiateVariableDefinition(loc, instance);
  }
  bool value = false;
  return instance && instance->hasInit() &&
         instance->getInit()->EvaluateAsBooleanCondition(value, ast) && value;
}

bool readSignature(Sema &sema, const FunctionDecl &kernel, KernelInfo &info) {
  const ASTContext &ast = kernel.getASTContext();
  for (const ParmVarDecl *decl : kernel.parameters()) {
    const QualType type = decl->getType();
    ParamInfo param;
    param.name = decl->getName().empty() ? "parameter " + std::to_string(info.params.size() + 1)
                                         : decl->getName().str();
    if (!checkHostPointers(kernel, *decl, param.name))
      return false;
    param.alignment = ast.getTypeAlignInChars(type).getQuantity();
    param.offset = llvm::alignTo(info.getArgumentBytes(), param.alignment);
    param.type = getScalar(ast, type);
    const int64_t size = std::max<int64_t>(ast.getTypeSizeInChars(type).getQuantity(), 1);
    if (param.offset + size > kc::abi::max_param_bytes) {
      reportError(ast, decl->getLocation(), Tag::Unsupported,
                  "with '" + param.name + "', the parameters take " + Twine(param.offset + size) +
                      " bytes, but a kernel may have at most " + Twine(kc::abi::max_param_bytes) +
                      "; pass large data in a slice");
      return false;
    }
    param.size = size;
    info.params.push_back(param);
    if (!ParamReader(*decl, info).read(type, param.name, 0, decl->getLocation()))
      return false;
    if ((!type.isTriviallyCopyConstructibleType(ast) || type.isDestructedType()) &&
        !optsIntoBitwiseCopy(sema, type, decl->getLocation())) {
      reportError(ast, decl->getLocation(), Tag::Unsupported,
                  "'" + param.name + "' has the type '" +
                      type.getAsString(ast.getPrintingPolicy()) +
                      "', which is not trivially copyable and so cannot go to a GPU");
      reportNote(
          ast, decl->getLocation(),
          "if a copy of its bytes is a copy of it, specialise kc::enable_bitwise_copy as true");
      return false;
    }
  }
  return true;
}

} // namespace kernelc
