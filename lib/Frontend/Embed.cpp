#include "kernelc/Frontend/Embed.h"

#include "kernelc/Support/Linking.h"
#include "clang/AST/Attr.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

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

static void defineAsDeviceOnly(Function &function, GlobalValue::LinkageTypes linkage) {
  function.setLinkage(linkage);
  function.setSubprogram(nullptr);
  IRBuilder<> builder(BasicBlock::Create(function.getContext(), "", &function));
  builder.CreateCall(function.getParent()->getOrInsertFunction(
                         "kc_device_code_called", builder.getVoidTy(), builder.getPtrTy()),
                     builder.CreateGlobalString(function.getName()));
  builder.CreateUnreachable();
}

/// The host compiles a kernel's helpers too, and their markers must link.
static void defineMarkers(Module &module) {
  constexpr StringLiteral markers[] = {
#define KC_MARKER(name, ...) ("__kc_" #name),
#include "kc/device/markers.def"
  };
  for (const StringRef name : markers) {
    Function *marker = module.getFunction(name);
    // The runtime has this one, so that the host can call what kernels compute with.
    if (marker && marker->isDeclaration() && name != "__kc_approximate")
      defineAsDeviceOnly(*marker, GlobalValue::InternalLinkage);
  }
}

static void addUnit(Module &module, const Embedding &embedding) {
  LLVMContext &context = module.getContext();
  auto keep = [&](Constant *value, StringRef name) {
    appendToUsed(module, new GlobalVariable(module, value->getType(), /*isConstant=*/true,
                                            GlobalValue::InternalLinkage, value, name));
  };
  keep(ConstantDataArray::getString(context, embedding.unit, /*AddNull=*/false), "kc.unit");
  // They are weak, since nvcc's object of the same file may define them too.
  for (const std::string &name : embedding.cudaFunctions)
    defineAsDeviceOnly(
        *cast<Function>(module.getOrInsertFunction(name, Type::getVoidTy(context)).getCallee()),
        GlobalValue::WeakAnyLinkage);
  if (embedding.foreignCallees.empty())
    return;
  // These make the linker take the functions' objects from their libraries.
  SmallVector<Constant *> needed{module.getOrInsertGlobal(linkGuard, Type::getInt8Ty(context))};
  for (const std::string &name : embedding.foreignCallees)
    needed.push_back(
        cast<Constant>(module.getOrInsertFunction(name, Type::getVoidTy(context)).getCallee()));
  keep(ConstantStruct::getAnon(needed), "kc.needed");
}

static void embed(Module &module, const Embedding &embedding) {
  for (auto [function, number] : takeKernels(module))
    if (!function->isDeclaration())
      makeStub(*function, embedding.kernels[number], number);
  defineMarkers(module);
  if (!embedding.unit.empty())
    addUnit(module, embedding);
  for (const auto &[number, kernel] : enumerate(embedding.kernels))
    if (GlobalValue *descriptor =
            embedding.finishesOthers ? nullptr : module.getNamedValue(getDescriptorName(number)))
      descriptor->setName(kernel.descriptor);
  for (const std::string &bitcode : embedding.bitcodes)
    Linker::linkModules(
        module,
        cantFail(parseBitcodeFile(MemoryBufferRef(bitcode, "kernels"), module.getContext())),
        embedding.finishesOthers ? Linker::None : Linker::LinkOnlyNeeded);
  for (const KernelInfo &kernel : embedding.kernels) {
    GlobalValue *descriptor = module.getNamedValue(kernel.descriptor);
    if (!descriptor)
      continue;
    if (descriptor->isDeclaration()) // The first of the two links does without it.
      descriptor->setLinkage(GlobalValue::ExternalWeakLinkage);
    else if (!embedding.finishesOthers)
      descriptor->setLinkage(GlobalValue::InternalLinkage);
    if (!descriptor->hasLocalLinkage())
      descriptor->setVisibility(GlobalValue::HiddenVisibility);
  }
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
