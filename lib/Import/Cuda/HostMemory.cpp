// Two reads of a size count as one only if nothing between them can change it. LLVM decides that,
// once it knows what each call does with memory.

#include "Host.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/ConstantRange.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

namespace kernelc::cuda {

static void runPipeline(Module &host, StringRef pipeline) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder;
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(host, modules);
}

static bool mentionsAny(StringRef name, std::initializer_list<StringLiteral> words) {
  return any_of(words, [&](StringRef word) { return name.contains(word); });
}

/// At each call, since `scanf` has no parameters for what it fills in.
static void forbidCaptures(Function &function) {
  const Attribute none = Attribute::getWithCaptureInfo(function.getContext(), CaptureInfo::none());
  for (Use &use : function.uses())
    if (auto *call = dyn_cast<CallBase>(use.getUser()); call && call->isCallee(&use))
      for (const Use &argument : call->args())
        // A stream's operator returns the stream.
        if (argument->getType()->isPointerTy() &&
            (argument.getOperandNo() > 0 || !call->getType()->isPointerTy()))
          call->addParamAttr(argument.getOperandNo(), none);
}

/// Not by "cuda" alone, with which users' names start too.
static bool isRuntimeFunction(StringRef name) {
  constexpr StringLiteral starts[] = {"CreateChannelDesc",
                                      "CreateSurfaceObject",
                                      "CreateTextureObject",
                                      "DeviceGet",
                                      "DeviceSet",
                                      "DeviceSynchronize",
                                      "Event",
                                      "Free",
                                      "FuncGet",
                                      "FuncSet",
                                      "GetDevice",
                                      "GetError",
                                      "GetLastError",
                                      "GetSymbol",
                                      "HostAlloc",
                                      "LaunchCooperativeKernel",
                                      "LaunchKernel",
                                      "Malloc",
                                      "MemAdvise",
                                      "MemGetInfo",
                                      "MemPrefetch",
                                      "Memcpy",
                                      "Memset",
                                      "Occupancy",
                                      "PeekAtLastError",
                                      "SetDevice",
                                      "StreamCreate",
                                      "StreamDestroy",
                                      "StreamQuery",
                                      "StreamSynchronize",
                                      "StreamWaitEvent"};
  return name.ends_with("CallConfiguration")
             ? name.starts_with("__cuda")
             : name.consume_front("cuda") &&
                   any_of(starts, [&](StringRef start) { return name.starts_with(start); });
}

static void describeRuntimeFunction(Function &function) {
  const StringRef name = function.getName();
  function.addFnAttr(Attribute::NoCallback);
  function.setNoSync();
  if (mentionsAny(name, {"Async", "Launch", "Configuration"}))
    return;
  forbidCaptures(function);
  // A wait is where the host sees what kernels and earlier copies have written.
  if (!mentionsAny(name, {"Synchronize", "Query", "Memcpy", "Free"}))
    function.setOnlyAccessesInaccessibleMemOrArgMem();
}

static bool isStreamOperator(StringRef name) {
  return any_of(std::array{"_ZNSirsER", "_ZNSolsE", "_ZStlsISt11char_traitsIcEE", "_ZSt4endl",
                           "_ZSt16__ostream_insert"},
                [&](StringRef start) { return name.starts_with(start); });
}

void inferMemoryEffects(Module &host, bool isWhole) {
  const TargetLibraryInfoImpl known(host.getTargetTriple());
  const TargetLibraryInfo library(known);
  for (Function &function : host) {
    LibFunc which = NotLibFunc;
    if (!function.isDeclaration()) {
      // Another file's copy of an inline function does the same, though LLVM will not count on it.
      if (function.hasLinkOnceODRLinkage()) {
        function.setLinkage(GlobalValue::InternalLinkage);
        function.setComdat(nullptr);
      }
    } else if (isRuntimeFunction(function.getName())) {
      describeRuntimeFunction(function);
    } else if (isStreamOperator(function.getName()) || function.getName().starts_with("__isoc") ||
               (library.getLibFunc(function, which) && which != LibFunc_qsort)) {
      function.addFnAttr(Attribute::NoCallback);
      function.setNoSync();
      if (function.getName().starts_with("_ZNSirsER") || function.getName().contains("scanf"))
        forbidCaptures(function);
    }
  }
  for (GlobalVariable &global : host.globals())
    if (isWhole && global.hasExternalLinkage() && global.hasInitializer())
      global.setLinkage(GlobalValue::InternalLinkage);
  runPipeline(host, "inferattrs,function(mem2reg),cgscc(function-attrs)");
}

/// Whether `variable` is only ever lent, from constant offsets, to the calls that it adds to
/// `loans`.
static bool findLoans(Value &variable, SmallVectorImpl<Use *> &loans) {
  return all_of(variable.uses(), [&](Use &use) {
    User *user = use.getUser();
    if (auto *step = dyn_cast<GetElementPtrInst>(user))
      return step->hasAllConstantIndices() && findLoans(*step, loans);
    auto *call = dyn_cast<CallBase>(user);
    if (!call || isa<MemIntrinsic>(call))
      return call || isa<LoadInst>(user) || (isa<StoreInst>(user) && use.getOperandNo() == 1);
    loans.push_back(&use);
    return call->isArgOperand(&use) && call->doesNotCapture(use.getOperandNo());
  });
}

void separateLoans(Function &function) {
  constexpr uint64_t maxBytes = 256;
  const DataLayout &layout = function.getDataLayout();
  for (Instruction &instruction : make_early_inc_range(function.front())) {
    auto *variable = dyn_cast<AllocaInst>(&instruction);
    const std::optional<TypeSize> bytes =
        variable ? variable->getAllocationSize(layout) : std::nullopt;
    SmallVector<Use *> loans;
    if (!bytes || *bytes > maxBytes || !findLoans(*variable, loans))
      continue;
    for (Use *loan : loans) {
      auto *call = cast<CallBase>(loan->getUser());
      IRBuilder<> builder(call);
      // The copy keeps the pointers in the variable within the callee's reach.
      Instruction *copy = variable->clone();
      copy->insertBefore(variable->getIterator());
      builder.CreateMemCpy(copy, variable->getAlign(), variable, variable->getAlign(), *bytes);
      APInt offset(64, 0);
      (void)loan->get()->stripAndAccumulateConstantOffsets(layout, offset, true);
      loan->set(builder.CreatePtrAdd(copy, builder.getInt(offset)));
      if (call->onlyReadsMemory(loan->getOperandNo()))
        continue;
      Function *fresh = declareOpaque(*function.getParent(), "kc.fresh", builder.getPtrTy(), {});
      builder.CreateMemCpy(variable, variable->getAlign(),
                           builder.CreateCall(fresh, {}, variable->getName()), Align(1), *bytes);
    }
  }
}

namespace {

/// How a variable is used, in ranges of bytes.
struct Uses {
  SmallVector<ConstantRange> reads;
  SmallVector<std::pair<StoreInst *, ConstantRange>> selfReferences;
};

} // namespace

/// False if the address, which is `offset` into `variable`, may go anywhere but into that itself.
static bool findUses(AllocaInst &variable, Value &address, const APInt &offset, Uses &uses) {
  const DataLayout &layout = variable.getDataLayout();
  return all_of(address.uses(), [&](Use &use) {
    User *user = use.getUser();
    if (APInt step(64, 0); isa<GetElementPtrInst>(user))
      return cast<GetElementPtrInst>(user)->accumulateConstantOffset(layout, step) &&
             findUses(variable, *user, offset + step, uses);
    if (auto *store = dyn_cast<StoreInst>(user); store && use.getOperandNo() == 0) {
      APInt place(64, 0);
      const Value *holder =
          store->getPointerOperand()->stripAndAccumulateConstantOffsets(layout, place, true);
      uses.selfReferences.emplace_back(store,
                                       ConstantRange(place, place + layout.getPointerSize()));
      return holder == &variable;
    }
    if (isa<StoreInst>(user) || (isa<MemIntrinsic>(user) && use.getOperandNo() == 0))
      return true;
    const std::optional<uint64_t> bytes =
        isa<LoadInst>(user)          ? layout.getTypeStoreSize(user->getType()).getFixedValue()
        : isa<MemTransferInst>(user) ? import::getConstantArgument(*cast<CallBase>(user), 2)
                                     : std::nullopt;
    if (bytes)
      uses.reads.push_back(ConstantRange::getNonEmpty(offset, offset + *bytes));
    return bytes.has_value();
  });
}

void dropSelfReferences(Function &function) {
  for (Instruction *instruction :
       filter_to_vector(make_pointer_range(function.front()), IsaPred<AllocaInst>)) {
    Uses uses;
    if (!findUses(*cast<AllocaInst>(instruction), *instruction, APInt(64, 0), uses) ||
        any_of(make_second_range(uses.selfReferences), [&](const ConstantRange &pointer) {
          return any_of(uses.reads, [&](const ConstantRange &read) {
            return !read.intersectWith(pointer).isEmptySet();
          });
        }))
      continue;
    for (StoreInst *store : make_first_range(uses.selfReferences))
      store->eraseFromParent();
  }
}

void mergeReads(Module &host) {
  // The defaults suit a compiler in a hurry, and give up within a long `main`.
  for (const StringRef limit : {"memssa-check-limit", "earlycse-mssa-optimization-cap"})
    if (cl::Option *option = cl::getRegisteredOptions().lookup(limit);
        option && option->getNumOccurrences() == 0)
      option->addOccurrence(0, limit, "5000");
  runPipeline(host, "require<globals-aa>,function(invalidate<aa>,early-cse<memssa>)");
}

} // namespace kernelc::cuda
