#include "kernelc/Target/CudaCalls.h"

#include "kernelc/Support/Linking.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace llvm;

namespace kernelc {

static std::unique_ptr<Module> readFile(StringRef bitcode, Module &into) {
  std::unique_ptr<Module> file =
      cantFail(parseBitcodeFile(MemoryBufferRef(bitcode, "CUDA file"), into.getContext()));
  StripDebugInfo(*file);
  file->setTargetTriple(into.getTargetTriple());
  file->setDataLayout(into.getDataLayout());
  for (Function &function : *file) {
    // The file was compiled without optimisation, and for the oldest of the targets.
    function.removeFnAttr(Attribute::NoInline);
    for (const StringRef name : {"target-cpu", "target-features", "frame-pointer"})
      function.removeFnAttr(name);
  }
  return file;
}

/// Between a register of inline PTX and the parameter or result that it stands for.
static Value *convert(IRBuilderBase &builder, Value *value, Type *type) {
  if (type->isIntegerTy() && value->getType()->isIntegerTy())
    return builder.CreateZExtOrTrunc(value, type);
  return builder.CreateBitOrPointerCast(value, type);
}

static Error checkGlobal(const GlobalValue &global) {
  const std::string name = "'" + demangle(global.getName()) + "'";
  // Another module would have its own copy, and so would not see this one's writes.
  if (const auto *variable = dyn_cast<GlobalVariable>(&global);
      variable && !variable->hasExternalWeakLinkage() &&
      variable->getAddressSpace() != NVPTXAS::ADDRESS_SPACE_SHARED &&
      (!variable->isConstant() || !variable->hasDefinitiveInitializer()))
    return createStringError("a function for kc::unsafe_call cannot use the global variable " +
                             name + "; pass it a pointer");
  if (isa<Function>(global) && global.isDeclaration() && !global.getName().starts_with("llvm.") &&
      !global.getName().starts_with("__nv") &&
      !is_contained({"vprintf", "malloc", "free", "__assertfail"}, global.getName()))
    return createStringError("a function for kc::unsafe_call calls " + name +
                             ", which no CUDA file of this program defines");
  return Error::success();
}

Error linkCudaCalls(Module &module, ArrayRef<std::string> files) {
  SmallVector<std::pair<CallInst *, StringRef>> calls;
  for (Function &function : module)
    for (Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<CallInst>(&instruction); call && call->isInlineAsm())
        if (StringRef name = cast<InlineAsm>(call->getCalledOperand())->getAsmString();
            name.consume_front(cudaCallPrefix))
          calls.emplace_back(call, name);
  if (calls.empty())
    return Error::success();

  const DenseSet<GlobalValue *> own(from_range, make_pointer_range(module.global_values()));
  std::unique_ptr<Module> all = readFile(files.front(), module);
  for (const std::string &file : files.drop_front())
    Linker::linkModules(*all, readFile(file, module), Linker::OverrideFromSrc);
  for (const auto &[call, name] : calls)
    module.getOrInsertFunction(name, all->getFunction(name)->getFunctionType());
  Linker::linkModules(module, std::move(all), Linker::LinkOnlyNeeded);

  for (const auto &[call, name] : calls) {
    Function *callee = module.getFunction(name);
    IRBuilder<> builder(call);
    SmallVector<Value *> arguments;
    for (auto [word, type] : zip(call->args(), callee->getFunctionType()->params()))
      arguments.push_back(convert(builder, word, type));
    CallInst *direct = builder.CreateCall(callee, arguments);
    direct->setAttributes(callee->getAttributes());
    if (!call->getType()->isVoidTy())
      call->replaceAllUsesWith(convert(builder, direct, call->getType()));
    call->eraseFromParent();
  }
  for (GlobalValue &global : module.global_values()) {
    if (own.contains(&global))
      continue;
    if (Error error = checkGlobal(global))
      return error;
    if (!global.isDeclaration())
      global.setLinkage(GlobalValue::InternalLinkage);
  }
  return Error::success();
}

} // namespace kernelc
