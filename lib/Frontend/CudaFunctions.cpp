#include "kernelc/Frontend/CudaFunctions.h"

#include "kernelc/Frontend/Diagnostics.h"
#include "kernelc/Import/Adopt.h"
#include "kernelc/Pipeline/Unit.h"
#include "kernelc/Support/Linking.h"
#include "clang/AST/Mangle.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/IRBuilder.h"

using namespace clang;

namespace kernelc {

static llvm::StringSet<> findLibraryFiles(const llvm::Module &builtIns,
                                          const llvm::Module &device) {
  llvm::DebugInfoFinder finder;
  finder.processModule(builtIns);
  finder.processModule(device);
  llvm::StringSet<> files;
  for (const llvm::DISubprogram *function : finder.subprograms())
    files.insert(function->getFilename());
  if (const llvm::NamedMDNode *own = device.getNamedMetadata(userFilesName))
    for (const llvm::MDNode *file : own->operands())
      files.erase(cast<llvm::MDString>(file->getOperand(0))->getString());
  return files;
}

void adoptCudaFile(ASTContext &ast, StringRef path, llvm::Module &builtIns,
                   const CompileOptions &options, Embedding &embedding) {
  auto file = llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(path));
  auto device = file ? llvm::parseBitcodeFile(**file, builtIns.getContext()) : file.takeError();
  if (!device)
    return (void)reportError(ast, {},
                             "cannot read '" + path + "': " + toString(device.takeError()));
  ClangSources sources(ast, findLibraryFiles(builtIns, **device));
  embedding.cudaFunctions = adoptCudaFunctions(builtIns, std::move(*device));
  embedding.unit = writeUnit(builtIns, {}, options, sources);
}

namespace {

/// Builds a function's type and attributes as NVIDIA's calling convention has them.
class CudaSignature {
public:
  CudaSignature(const ASTContext &ast, llvm::LLVMContext &context) : ast(ast), builder(context) {}

  /// Null if some type has no counterpart in CUDA.
  llvm::Function *declare(const FunctionDecl &function, const Twine &name, llvm::Module &module);

private:
  llvm::Type *getScalar(QualType type);
  /// Bytes with the size and the alignment of `type`.
  llvm::Type *getBytes(QualType type);
  void addParameter(QualType type);
  void extend(unsigned index, QualType type);

  const ASTContext &ast;
  llvm::IRBuilder<> builder;
  SmallVector<llvm::Type *> parameters;
  llvm::AttributeList attributes;
};

} // namespace

llvm::Type *CudaSignature::getScalar(QualType type) {
  if (type->isPointerOrReferenceType())
    return builder.getPtrTy();
  if (type->isIntegralOrEnumerationType() && ast.getTypeSize(type) <= 64)
    return builder.getIntNTy(ast.getIntWidth(type));
  if (type->isSpecificBuiltinType(BuiltinType::Float))
    return builder.getFloatTy();
  if (type->isSpecificBuiltinType(BuiltinType::Double))
    return builder.getDoubleTy();
  return type->isVoidType() ? builder.getVoidTy() : nullptr;
}

llvm::Type *CudaSignature::getBytes(QualType type) {
  const unsigned alignment = ast.getTypeAlign(type);
  llvm::Type *word = builder.getIntNTy(std::min(alignment, 64U));
  if (alignment > 64)
    word = llvm::FixedVectorType::get(word, alignment / 64);
  return llvm::ArrayType::get(word, ast.getTypeSize(type) / alignment);
}

void CudaSignature::extend(unsigned index, QualType type) {
  if (type->isIntegralOrEnumerationType() && ast.getTypeSize(type) < 32)
    attributes = attributes.addAttributeAtIndex(
        builder.getContext(), index,
        type->isSignedIntegerOrEnumerationType() ? llvm::Attribute::SExt : llvm::Attribute::ZExt);
}

void CudaSignature::addParameter(QualType type) {
  const RecordDecl *record = type->getAsRecordDecl();
  extend(llvm::AttributeList::FirstArgIndex + parameters.size(), type);
  if (record && record->canPassInRegisters())
    attributes = attributes.addParamAttributes(builder.getContext(), parameters.size(),
                                               llvm::AttrBuilder(builder.getContext())
                                                   .addByValAttr(getBytes(type))
                                                   .addAlignmentAttr(ast.getTypeAlign(type) / 8));
  parameters.push_back(record ? builder.getPtrTy() : getScalar(type));
}

llvm::Function *CudaSignature::declare(const FunctionDecl &function, const Twine &name,
                                       llvm::Module &module) {
  const QualType returned = function.getReturnType();
  llvm::Type *result = getScalar(returned);
  extend(llvm::AttributeList::ReturnIndex, returned);
  if (const RecordDecl *record = returned->getAsRecordDecl();
      record && record->canPassInRegisters()) {
    result = getBytes(returned);
  } else if (record) {
    result = builder.getVoidTy();
    parameters.push_back(builder.getPtrTy());
    attributes = attributes.addParamAttribute(
        builder.getContext(), 0,
        llvm::Attribute::getWithStructRetType(builder.getContext(), getBytes(returned)));
  }
  if (const auto *method = dyn_cast<CXXMethodDecl>(&function);
      method && method->isImplicitObjectMemberFunction())
    parameters.push_back(builder.getPtrTy());
  for (const ParmVarDecl *parameter : function.parameters())
    addParameter(parameter->getType());
  if (!result || llvm::is_contained(parameters, nullptr))
    return nullptr;
  auto *declared = llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                                          llvm::Function::ExternalLinkage, name, module);
  declared->setAttributes(attributes);
  return declared;
}

std::vector<KernelInfo> declareCudaSignatures(ArrayRef<const FunctionDecl *> functions,
                                              llvm::Module &module) {
  std::vector<KernelInfo> declared;
  for (const FunctionDecl *function : functions) {
    ASTContext &ast = function->getASTContext();
    KernelInfo &info = declared.emplace_back();
    info.name = function->getQualifiedNameAsString();
    info.function = ASTNameGenerator(ast).getName(function);
    const PresumedLoc place = ast.getSourceManager().getPresumedLoc(function->getLocation());
    info.place = {place.getFilename(), place.getLine(), place.getColumn(), info.name};
    if (!module.getFunction(info.function) ||
        !CudaSignature(ast, module.getContext())
             .declare(*function, getCudaSignatureName(info.function), module))
      reportError(ast, function->getLocation(), Tag::Unsupported,
                  "CUDA cannot call '" + info.name +
                      "': it must be a function that takes and returns numbers of up to 64 bits, "
                      "pointers, references and structs");
  }
  return declared;
}

} // namespace kernelc
