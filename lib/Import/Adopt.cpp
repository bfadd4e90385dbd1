// A CUDA file's `__device__` functions become ordinary code: each built-in and each piece of inline
// PTX turns into a call of its equivalent in <kc/device/cuda_builtins.h>. A kernel that calls them
// is then inlined, proved and checked like any other, and runs on both devices.

#include "kernelc/Import/Adopt.h"

#include "Importer.h"
#include "kc/device/markers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/NVPTXAddrSpace.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"

using namespace llvm;

namespace kernelc {
using namespace import;

static constexpr StringLiteral nativeCodeName = "kernelc.native", sharedSection = "kc.shared";

/// The words of a built-in's name or of PTX, joined by underscores; the operand `$1` is `r1`. Empty
/// for PTX with signs that would be lost, such as those of a negation or an address.
static std::string getEquivalentName(StringRef text) {
  SmallVector<StringRef> words;
  SplitString(text, words, " \t\n{}.,;_");
  std::string name = "kc_cuda_" + join(words, "_");
  replace(name, '$', 'r');
  return all_of(name, [](char letter) { return isAlnum(letter) || letter == '_'; }) ? name : "";
}

static FunctionCallee declareUnknown(Module &module, const Twine &what, FunctionType *type) {
  return module.getOrInsertFunction((unknownCudaPrefix + what).str(), type);
}

static void replaceBuiltIn(CallInst &call) {
  Module &module = *call.getModule();
  const auto *assembly = dyn_cast<InlineAsm>(call.getCalledOperand());
  const StringRef spelling =
      assembly ? assembly->getAsmString().trim() : call.getCalledOperand()->getName();
  StringRef name = spelling;
  const bool isLibrary = !assembly && name.consume_front("__nv_");
  if (!assembly && !isLibrary && !name.consume_front("llvm.nvvm."))
    return;
  call.setAttributes({});
  FunctionType *type = call.getFunctionType();
  if (Function *equivalent = module.getFunction(getEquivalentName(name));
      equivalent && equivalent->getFunctionType() == type)
    call.setCalledFunction(equivalent);
  else if (isLibrary && isStandardMath(name, type))
    call.setCalledFunction(module.getOrInsertFunction(name, type));
  else if (assembly)
    call.setCalledFunction(
        declareUnknown(module, "the inline PTX '" + spelling.split('\n').first + "'", type));
  else
    call.setCalledFunction(declareUnknown(module, "CUDA's built-in '" + name + "'", type));
}

/// `__ldg` loads through a cast to the global address space.
static void removeCast(AddrSpaceCastInst &cast) {
  for (User *user : make_early_inc_range(cast.users()))
    if (auto *load = dyn_cast<LoadInst>(user))
      load->setOperand(LoadInst::getPointerOperandIndex(), cast.getPointerOperand());
  if (IRBuilder<> builder(&cast); !cast.use_empty())
    cast.replaceAllUsesWith(
        builder.CreateCall(declareUnknown(*cast.getModule(), "a conversion between address spaces",
                                          FunctionType::get(cast.getType(), false))));
  cast.eraseFromParent();
}

/// Clang gives sequential consistency to `atomicAdd` and its kin, which are relaxed in CUDA.
static void relax(Instruction &instruction) {
  if (auto *update = dyn_cast<AtomicRMWInst>(&instruction))
    update->setOrdering(AtomicOrdering::Monotonic);
  if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
    exchange->setSuccessOrdering(AtomicOrdering::Monotonic);
    exchange->setFailureOrdering(AtomicOrdering::Monotonic);
  }
  if (instruction.isAtomic())
    setAtomicSyncScopeID(&instruction, instruction.getContext().getOrInsertSyncScopeID("device"));
}

static void translateBody(Function &function) {
  const DISubprogram *source = function.getSubprogram();
  const bool isClangsWrapper =
      source && source->getFilename().ends_with("__clang_cuda_device_functions.h");
  for (Instruction &instruction : make_early_inc_range(instructions(function))) {
    if (auto *call = dyn_cast<CallInst>(&instruction))
      replaceBuiltIn(*call);
    else if (auto *cast = dyn_cast<AddrSpaceCastInst>(&instruction))
      removeCast(*cast);
    else if (isClangsWrapper)
      relax(instruction);
  }
}

static void removeAddressSpace(GlobalVariable &global) {
  Module &module = *global.getParent();
  const bool isShared = global.getAddressSpace() == NVPTXAS::ADDRESS_SPACE_SHARED;
  // The host may write a `__constant__` variable, so its initial value says nothing.
  auto *plain = new GlobalVariable(
      module, global.getValueType(), global.isConstant() && !global.isExternallyInitialized(),
      global.getLinkage(), global.hasInitializer() ? global.getInitializer() : nullptr);
  plain->takeName(&global);
  plain->setAlignment(global.getPointerAlignment(module.getDataLayout()));
  if (isShared)
    plain->setSection(sharedSection);
  global.replaceAllUsesWith(ConstantExpr::getAddrSpaceCast(plain, global.getType()));
  global.eraseFromParent();
}

/// Leaves the `__device__` functions, with only line tables.
static void dropKernels(Module &device) {
  for (GlobalVariable &global : make_early_inc_range(device.globals()))
    if (global.hasAppendingLinkage())
      global.eraseFromParent();
  for (Function &function : device) {
    function.setComdat(nullptr);
    if (function.getCallingConv() == CallingConv::PTX_Kernel)
      function.deleteBody();
  }
  for (NamedMDNode &node : make_early_inc_range(device.named_metadata()))
    if (node.getName() != "llvm.dbg.cu")
      node.eraseFromParent();
  ModuleAnalysisManager unused;
  GlobalDCEPass().run(device, unused);
  stripNonLineTableDebugInfo(device);
}

std::vector<std::string> adoptCudaFunctions(Module &module, std::unique_ptr<Module> device) {
  LLVMContext &context = module.getContext();
  dropKernels(*device);
  device->addModuleFlag(Module::Warning, "Debug Info Version", DEBUG_METADATA_VERSION);
  std::string native;
  raw_string_ostream stream(native);
  WriteBitcodeToFile(*device, stream);
  module.getOrInsertNamedMetadata(nativeCodeName)
      ->addOperand(MDTuple::get(context, MDString::get(context, native)));

  for (GlobalVariable &global : make_early_inc_range(device->globals()))
    if (global.getAddressSpace() != 0)
      removeAddressSpace(global);
  std::vector<std::string> visible;
  for (Function &function : *device) {
    if (function.isDeclaration())
      continue;
    function.setMetadata(
        cudaFunctionKind,
        MDTuple::get(
            context,
            MDString::get(context, function.getFnAttribute("target-cpu").getValueAsString())));
    if (!function.isDiscardableIfUnused())
      visible.push_back(function.getName().str());
  }
  device->setTargetTriple(module.getTargetTriple());
  device->setDataLayout(module.getDataLayout());
  Linker::linkModules(module, std::move(device));
  for (Function &function : module)
    if (function.hasMetadata(cudaFunctionKind))
      translateBody(function);
  return visible;
}

std::vector<std::string> takeNativeCode(Module &module) {
  std::vector<std::string> files;
  if (NamedMDNode *list = module.getNamedMetadata(nativeCodeName)) {
    for (const MDNode *file : list->operands())
      files.push_back(cast<MDString>(file->getOperand(0))->getString().str());
    list->eraseFromParent();
  }
  return files;
}

/// The address of a new shared array that can stand for `global`.
static Value *createSharedArray(IRBuilderBase &builder, GlobalVariable &global) {
  const DataLayout &layout = global.getDataLayout();
  Type *element = global.getValueType();
  while (element->isArrayTy())
    element = element->getArrayElementType();
  const uint64_t bytes = layout.getTypeAllocSize(element);
  Value *signature = builder.getInt64(kc::detail::signature(kc::detail::shared_memory, 1, bytes));
  SmallVector<Value *> arguments{
      signature, builder.getInt32(global.getAlign().valueOrOne().value()),
      builder.getInt32(global.isDeclaration()
                           ? kc::detail::dynamic_extent
                           : layout.getTypeAllocSize(global.getValueType()) / bytes)};
  arguments.append(kc::abi::max_rank - 1, builder.getInt32(1));
  arguments.push_back(builder.getFalse());
  CallInst *array = createMarker(builder, Marker::shared, builder.getInt64Ty(), arguments);
  LLVMContext &context = builder.getContext();
  const std::string name = describeVariable(global, "a shared array");
  const StringRef local = StringRef(name).rsplit(")::").second;
  array->setMetadata(
      sharedNameKind,
      MDNode::get(context, MDString::get(context, local.empty() ? name : "'" + local.str())));

  arguments.assign({array, signature});
  arguments.append(kc::abi::max_rank, builder.getInt64(0));
  return createMarker(builder, Marker::element, builder.getPtrTy(), arguments);
}

void import::placeCudaShared(Function &entry) {
  for (GlobalVariable &global : entry.getParent()->globals()) {
    if (global.getSection() != sharedSection)
      continue;
    convertUsersOfConstantsToInstructions(&global, &entry);
    auto isInEntry = [&](const Use &use) {
      const auto *user = dyn_cast<Instruction>(use.getUser());
      return user && user->getFunction() == &entry;
    };
    const auto first = find_if(global.uses(), isInEntry);
    if (first == global.use_end())
      continue;
    IRBuilder<> builder(&entry.front(), entry.front().getFirstNonPHIOrDbgOrAlloca());
    builder.SetCurrentDebugLocation(cast<Instruction>(first->getUser())->getDebugLoc());
    global.replaceUsesWithIf(createSharedArray(builder, global), isInEntry);
  }
}

} // namespace kernelc
