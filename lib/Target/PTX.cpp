#include "kernelc/Target/PTX.h"

#include "kc/abi.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/IPO/Internalize.h"

using namespace llvm;

namespace kernelc {

static const Target &getTarget(const Triple &triple) {
  static const Target *const target = [&] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    // 32-bit addresses for shared and local memory save registers. LLVM offers only an option.
    if (cl::Option *option = cl::getRegisteredOptions().lookup("nvptx-short-ptr"))
      static_cast<cl::opt<bool> *>(option)->setValue(true);
    std::string error;
    return TargetRegistry::lookupTarget(triple, error);
  }();
  return *target;
}

PTXOptions::PTXOptions() {
  // The back end would call a library to convert between __int128 and floats.
  if (cl::Option *option = cl::getRegisteredOptions().lookup("expand-fp-convert-bits"))
    expandWideConversions.emplace(static_cast<cl::opt<unsigned> *>(option)->getValue(), 64);
}

PTXTarget::PTXTarget(Architecture architecture, unsigned ptxVersion, bool contract) {
  const Triple triple("nvptx64-nvidia-cuda");
  TargetOptions options;
  options.AllowFPOpFusion = contract ? FPOpFusion::Fast : FPOpFusion::Strict;
  machine.reset(getTarget(triple).createTargetMachine(
      triple, architecture.name(), "+ptx" + std::to_string(ptxVersion), options, std::nullopt,
      std::nullopt, CodeGenOptLevel::Aggressive));
}

bool hasWideAtomics(const Function &function) {
  return any_of(instructions(function), [](const Instruction &instruction) {
    return instruction.isAtomic() && instruction.getAccessType() &&
           instruction.getAccessType()->isIntegerTy(128);
  });
}

static bool hasLargeParams(const Function &function) {
  uint64_t bytes = 0;
  for (const Argument &argument : function.args()) {
    Type *type = argument.hasByValAttr() ? argument.getParamByValType() : argument.getType();
    bytes =
        alignTo(bytes,
                argument.getParamAlign().value_or(function.getDataLayout().getABITypeAlign(type))) +
        function.getDataLayout().getTypeAllocSize(type);
  }
  return function.getCallingConv() == CallingConv::PTX_Kernel &&
         bytes > kc::abi::portable_param_bytes;
}

static bool hasAssemblyWith(const Module &module, StringRef part) {
  for (const Function &function : module)
    for (const Instruction &instruction : instructions(function))
      if (const auto *call = dyn_cast<CallInst>(&instruction))
        if (const auto *text = dyn_cast<InlineAsm>(call->getCalledOperand());
            text && text->getAsmString().contains(part))
          return true;
  return false;
}

unsigned PTXTarget::neededVersion(const Module &module, Architecture architecture) {
  // fence.proxy.tensormap, the tensormap instructions and 16-byte atomics. Files without them stay
  // fit for CUDA 12.0.
  constexpr unsigned firstWithTensorMapFences = 83;
  if (any_of(module, hasWideAtomics))
    return std::max(architecture.ptxVersion(), firstWithTensorMapFences);
  if (hasAssemblyWith(module, "tensormap"))
    return std::max(architecture.ptxVersion(), firstWithTensorMapFences);
  const bool addsVectors = hasAssemblyWith(module, "red.relaxed.gpu.global.add");
  constexpr unsigned firstWithLargeParamsAndVectorSums = 81;
  return std::max(architecture.ptxVersion(), any_of(module, hasLargeParams) || addsVectors
                                                 ? firstWithLargeParamsAndVectorSums
                                                 : 0);
}

bool PTXTarget::needsLibdevice(const Module &module) {
  return any_of(module, [](const Function &function) {
    return function.isDeclaration() && function.getName().starts_with("__nv_");
  });
}

static Error linkLibdevice(Module &module, StringRef path) {
  auto unreadable = [&](Error error) { return createFileError(path, std::move(error)); };
  Expected<std::unique_ptr<MemoryBuffer>> file = errorOrToExpected(MemoryBuffer::getFile(path));
  if (!file)
    return unreadable(file.takeError());
  Expected<std::unique_ptr<Module>> library =
      getOwningLazyBitcodeModule(std::move(*file), module.getContext());
  if (!library)
    return unreadable(library.takeError());
  (*library)->setTargetTriple(module.getTargetTriple());
  (*library)->setDataLayout(module.getDataLayout());
  const bool failed =
      Linker::linkModules(module, std::move(*library), Linker::LinkOnlyNeeded,
                          [](Module &linked, const StringSet<> &added) {
                            internalizeModule(linked, [&](const GlobalValue &value) {
                              return !added.contains(value.getName());
                            });
                          });
  if (failed)
    return createStringError("cannot link '" + path + "'");
  return Error::success();
}

Error PTXTarget::optimize(Module &module, StringRef libdevice) {
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  makeOrderingExplicit(module);
  widenPackedHalves(module);
  if (needsLibdevice(module))
    if (Error error = linkLibdevice(module, libdevice))
      return error;

  // Every lane must reach these together, but not all of them say so.
  for (Function &function : module) {
    if (function.getName().starts_with("llvm.nvvm.mma.") ||
        function.getName().starts_with("llvm.nvvm.ldmatrix."))
      function.setConvergent();
    for (Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<CallInst>(&instruction); call && call->isInlineAsm())
        call->setConvergent();
  }

  veilGuardedLoads(module);

  PipelineTuningOptions tuning;
  tuning.SLPVectorization = true; // Pairs up 16-bit arithmetic.
  PassBuilder builder(machine.get(), tuning);
  chooseUnrollCounts(builder);
  rotateWideLoopsFirst(builder);

  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.buildPerModuleDefaultPipeline(OptimizationLevel::O3).run(module, modules);
  unveilGuardedLoads(module);
  selectPairs(module);
  rebaseMasks(module);
  zeroSumsOnce(module);
  closeSwitches(module);
  keepEndlessLoops(module);
  keepLoadsBehindWaits(module);
  return Error::success();
}

Expected<std::string> PTXTarget::emit(Module &module) {
  // Without a handler, an error in the back end would end the process.
  std::string errors;
  module.getContext().setDiagnosticHandlerCallBack(
      [](const DiagnosticInfo *info, void *text) {
        raw_string_ostream stream(*static_cast<std::string *>(text));
        DiagnosticPrinterRawOStream printer(stream);
        if (info->getSeverity() == DS_Error)
          info->print(printer);
      },
      &errors);

  SmallString<0> text;
  raw_svector_ostream stream(text);
  legacy::PassManager passes;
  passes.add(new TargetLibraryInfoWrapperPass(module.getTargetTriple()));
  machine->addPassesToEmitFile(passes, stream, nullptr, CodeGenFileType::AssemblyFile);
  passes.run(module);
  module.getContext().setDiagnosticHandlerCallBack(nullptr);
  if (!errors.empty())
    return createStringError(errors);
  return std::string(text);
}

} // namespace kernelc
