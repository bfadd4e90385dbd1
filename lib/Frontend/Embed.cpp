#include "kernelc/Frontend/Embed.h"

#include "clang/AST/Attr.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

namespace kernelc {

static constexpr StringLiteral tagPrefix = "kc::kernel#";

void tagKernel(clang::FunctionDecl &kernel, size_t number) {
  // The host's generator reads the annotations of whichever declaration it saw last.
  for (clang::FunctionDecl *decl : kernel.redecls())
    decl->addAttr(clang::AnnotateAttr::CreateImplicit(kernel.getASTContext(),
                                                      (tagPrefix + Twine(number)).str(), nullptr, 0,
                                                      kernel.getLocation()));
}

/// Takes our annotations out of the module, where they would keep unused kernels alive.
static MapVector<Function *, size_t> takeKernels(Module &module) {
  MapVector<Function *, size_t> kernels;
  GlobalVariable *annotations = module.getGlobalVariable("llvm.global.annotations");
  if (!annotations)
    return kernels;
  SmallVector<Constant *> others;
  for (Value *entry : annotations->getInitializer()->operand_values()) {
    auto *fields = cast<Constant>(entry);
    StringRef text;
    getConstantStringInfo(fields->getOperand(1), text);
    size_t number = 0;
    if (!text.starts_with("kc::"))
      others.push_back(fields);
    else if (text.consume_front(tagPrefix) && !text.getAsInteger(10, number))
      kernels[cast<Function>(fields->getOperand(0))] = number;
  }
  if (others.empty())
    annotations->eraseFromParent();
  else
    annotations->replaceInitializer(
        ConstantArray::get(ArrayType::get(others[0]->getType(), others.size()), others));
  return kernels;
}

/// Replaces the body by one that packs the arguments and hands them to the runtime.
static void makeStub(Function &function, const KernelInfo &kernel, size_t number) {
  Module &module = *function.getParent();
  const GlobalValue::LinkageTypes linkage = function.getLinkage();
  function.deleteBody();
  function.setLinkage(linkage);
  for (const Attribute::AttrKind claim :
       {Attribute::NoUnwind, Attribute::NoReturn, Attribute::Memory})
    function.removeFnAttr(claim);

  IRBuilder<> builder(BasicBlock::Create(module.getContext(), "", &function));
  // A coerced argument may be wider than its parameter; the next parameter overwrites the excess.
  constexpr unsigned slack = 16;
  AllocaInst *buffer =
      builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), kernel.getArgumentBytes() + slack));
  Align alignment(kc::abi::vector_bytes);
  for (const ParamInfo &param : kernel.params) {
    alignment = std::max(alignment, Align(param.alignment));
    for (const ArgumentPiece &piece : param.pieces) {
      Value *argument = function.getArg(piece.argument);
      Value *slot = builder.CreatePtrAdd(buffer, builder.getInt64(param.offset + piece.offset));
      if (argument->getType()->isIntegerTy(1))
        argument = builder.CreateZExt(argument, builder.getInt8Ty());
      if (piece.indirect)
        builder.CreateMemCpy(slot, Align(1), argument, Align(1), param.size);
      else
        builder.CreateAlignedStore(argument, slot, Align(1));
    }
  }
  buffer->setAlignment(alignment);
  builder.CreateCall(
      module.getOrInsertFunction("kc_kernel_called", builder.getVoidTy(), builder.getPtrTy(),
                                 builder.getPtrTy()),
      {module.getOrInsertGlobal(getDescriptorName(number), builder.getInt8Ty()), buffer});
  builder.CreateRetVoid();
}

/// The host compiles a kernel's helpers too, and their markers must link.
static void defineMarkers(Module &module) {
  constexpr StringLiteral markers[] = {
#define KC_MARKER(name, ...) ("__kc_" #name),
#include "kc/device/markers.def"
  };
  for (const StringRef name : markers) {
    Function *marker = module.getFunction(name);
    if (!marker || !marker->isDeclaration())
      continue;
    marker->setLinkage(GlobalValue::InternalLinkage);
    marker->setSubprogram(nullptr);
    IRBuilder<> builder(BasicBlock::Create(module.getContext(), "", marker));
    builder.CreateCall(module.getOrInsertFunction("kc_device_code_called", builder.getVoidTy(),
                                                  builder.getPtrTy()),
                       builder.CreateGlobalString(name));
    builder.CreateUnreachable();
  }
}

static void embed(Module &module, const Embedding &embedding) {
  for (auto [function, number] : takeKernels(module))
    if (!function->isDeclaration())
      makeStub(*function, embedding.kernels[number], number);
  defineMarkers(module);
  if (embedding.bitcode.empty())
    return;
  std::unique_ptr<Module> compiled = cantFail(
      parseBitcodeFile(MemoryBufferRef(embedding.bitcode, "kernels"), module.getContext()));
  Linker::linkModules(module, std::move(compiled), Linker::LinkOnlyNeeded);
  for (const size_t number : seq(embedding.kernels.size()))
    if (GlobalValue *descriptor = module.getNamedValue(getDescriptorName(number)))
      descriptor->setLinkage(GlobalValue::InternalLinkage);
}

namespace {

struct EmbedPass : PassInfoMixin<EmbedPass> {
  explicit EmbedPass(std::shared_ptr<const Embedding> embedding)
      : embedding(std::move(embedding)) {}

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) const {
    embed(module, *embedding);
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }

  std::shared_ptr<const Embedding> embedding;
};

} // namespace

void scheduleEmbedding(clang::CompilerInstance &compiler,
                       std::shared_ptr<const Embedding> embedding) {
  compiler.getCodeGenOpts().PassBuilderCallbacks.emplace_back(
      [embedding = std::move(embedding)](PassBuilder &builder) {
        builder.registerPipelineStartEPCallback(
            [embedding](ModulePassManager &passes, OptimizationLevel) {
              passes.addPass(EmbedPass(embedding));
            });
      });
}

} // namespace kernelc
