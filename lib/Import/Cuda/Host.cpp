#include "Host.h"

#include "kernelc/Import/HostRecords.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Operator.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/CallPromotionUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/GlobalStatus.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace kernelc::cuda {
namespace {

constexpr unsigned maxHelperSize = 400, maxSpareSize = 2000, maxFunctionSize = 50'000,
                   maxRounds = 8;
constexpr StringLiteral registrarName = "__cuda_register_globals";

class HostCode {
public:
  HostCode(Program &program, Module &host, SourceContext &sources);
  std::vector<LaunchSite> run();

private:
  void findLaunchers();
  void rewriteRuntimeCall(CallBase &call);
  void rewriteLaunch(CallBase &call, Kernel &kernel);
  void splitByCallee(CallBase &call);
  void splitByKernel(CallBase &call);
  bool isHelper(Function &function);
  bool isWorthInlining(CallBase &call);
  bool repeatsLaunches(Function &function) const;
  void flatten(Function &function);
  CallBase *findConfiguration(CallBase &launch, const DominatorTree &dominators);
  bool isNeverCalled(Function &function) const;
  bool leavesFile(Function &stub) const;
  bool isOtherFilesLaunch(const CallBase &call) const;
  bool isUsedUp(CallBase &configuration) const;
  bool launchesUnknownKernel(bool countsOtherFiles) const;

  Module &host;
  import::Importer importer;
  MapVector<Function *, Kernel *> stubs;
  MapVector<Function *, Kernel *> launchMarkers;
  Function *configure;
  /// Whether the host may read memory that counts as the device's.
  bool sharesMemory = false;
  /// The stubs, and all the functions that lead to one.
  SetVector<Function *> launchers;
  DenseMap<Function *, bool> helpers;
  /// False while the function is being flattened.
  DenseMap<Function *, bool> flattened;
  /// The functions of which no call is left.
  DenseSet<Function *> superseded;
};

} // namespace

/// The objects that calls of `registrar` announce, with their names on the device.
static SmallVector<std::pair<Value *, StringRef>> getRegistered(Module &host, StringRef registrar) {
  SmallVector<std::pair<Value *, StringRef>> found;
  if (Function *function = host.getFunction(registrar))
    for (User *user : function->users())
      if (StringRef name; isa<CallBase>(user) && user->getNumOperands() > 3 &&
                          getConstantStringInfo(user->getOperand(2), name))
        found.emplace_back(user->getOperand(1)->stripPointerCasts(), name);
  return found;
}

StringSet<> findUsedVariables(Module &host) {
  StringSet<> names;
  for (auto [variable, name] : getRegistered(host, "__cudaRegisterVar"))
    if (!variable->hasOneUse())
      names.insert(name);
  return names;
}

Shadows findShadows(const Program &program, Module &host) {
  Shadows shadows;
  for (auto [shadow, name] : getRegistered(host, "__cudaRegisterVar"))
    if (GlobalVariable *variable = program.device->getGlobalVariable(name, /*AllowInternal=*/true))
      shadows[shadow] = variable;
  return shadows;
}

Function *declareOpaque(Module &module, const Twine &name, Type *result, ArrayRef<Type *> params) {
  Function *function = Function::Create(FunctionType::get(result, params, false),
                                        Function::ExternalLinkage, name, module);
  function->setOnlyAccessesInaccessibleMemory();
  function->setDoesNotThrow();
  function->setNoSync();
  function->addFnAttr(Attribute::NoCallback);
  return function;
}

HostCode::HostCode(Program &program, Module &host, SourceContext &sources)
    : host(host), importer(host, sources) {
  importer.isCuda = true;
  for (auto [stub, name] : getRegistered(host, "__cudaRegisterFunction"))
    for (Kernel &kernel : program.kernels)
      if (kernel.function->getName() == name && isa<Function>(stub))
        stubs[cast<Function>(stub)] = &kernel;
  // The host's copy of a `__managed__` variable stands for one that kernels change too.
  for (auto [object, name] : getRegistered(host, "__cudaRegisterVar")) {
    if (auto *variable = dyn_cast<GlobalVariable>(object); variable && !variable->isConstant()) {
      variable->setInitializer(nullptr);
      variable->setLinkage(GlobalValue::ExternalLinkage);
      variable->setComdat(nullptr);
      sharesMemory |= any_of(variable->users(), IsaPred<LoadInst, GEPOperator>);
    }
  }
  sharesMemory |= any_of(std::array{"cudaMallocManaged", "cudaHostGetDevicePointer",
                                    "cudaHostRegister", "cudaHostAlloc"},
                         [&](StringRef name) { return host.getFunction(name); });
  if (Function *registrar = host.getFunction(registrarName))
    registrar->deleteBody();
  configure =
      declareOpaque(host, "kc.configure", Type::getVoidTy(host.getContext()),
                    SmallVector<Type *>(FirstFieldOperand, Type::getInt32Ty(host.getContext())));
}

void HostCode::findLaunchers() {
  SetVector<Value *> reached(llvm::from_range, make_first_range(stubs));
  for (size_t next = 0; next < reached.size(); ++next) {
    if (auto *function = dyn_cast<Function>(reached[next]))
      launchers.insert(function);
    for (User *user : reached[next]->users())
      reached.insert(isa<Instruction>(user) ? cast<Instruction>(user)->getFunction() : user);
  }
}

/// The host's calling convention passes a `dim3` as 64 bits and 32, and the grid comes first.
static SmallVector<Value *> unpackConfiguration(IRBuilderBase &builder, CallBase &call,
                                                unsigned first, unsigned sharedBytes) {
  SmallVector<Value *> extents;
  for (const unsigned at : {first + 2, first}) {
    Value *pair = call.getArgOperand(at);
    append_values(extents, builder.CreateTrunc(pair, builder.getInt32Ty()),
                  builder.CreateTrunc(builder.CreateLShr(pair, 32), builder.getInt32Ty()),
                  call.getArgOperand(at + 1));
  }
  append_values(extents, builder.CreateTrunc(call.getArgOperand(sharedBytes), builder.getInt32Ty()),
                builder.getInt32(call.getCalledOperand()->getName().contains("Cooperative")));
  return extents;
}

/// Only the steps of `<<<...>>>` are sure to succeed.
static void removeCall(CallBase &call, bool succeeds) {
  CallBase *plain = isa<InvokeInst>(call) ? changeToCall(cast<InvokeInst>(&call)) : &call;
  Value *status = Constant::getNullValue(plain->getType());
  if (!succeeds && !plain->use_empty())
    status = IRBuilder<>(plain).CreateCall(
        declareOpaque(*plain->getModule(), "kc.status", plain->getType(), {}));
  plain->replaceAllUsesWith(status);
  plain->eraseFromParent();
}

/// `cudaLaunchConfig_t` starts with the grid, the block and its shared memory. An attribute may
/// make the launch cooperative.
static SmallVector<Value *> loadConfiguration(IRBuilderBase &builder, Value *configuration) {
  SmallVector<Value *> operands;
  for (const int member : {3, 4, 5, 0, 1, 2, 6})
    operands.push_back(builder.CreateLoad(
        builder.getInt32Ty(),
        builder.CreateConstGEP1_64(builder.getInt32Ty(), configuration, member)));
  operands.push_back(builder.getInt32(1));
  return operands;
}

/// In a stub, the extents are 0, since they come from an earlier call.
void HostCode::rewriteLaunch(CallBase &call, Kernel &kernel) {
  IRBuilder<> builder(&call);
  const bool isExtended = call.arg_size() == 3;
  SmallVector<Value *> operands = isExtended ? loadConfiguration(builder, call.getArgOperand(0))
                                  : stubs.contains(call.getFunction())
                                      ? SmallVector<Value *>(FirstFieldOperand, builder.getInt32(0))
                                      : unpackConfiguration(builder, call, 1, 6);
  for (const auto [number, param] : enumerate(kernel.params)) {
    Value *start =
        builder.CreateLoad(builder.getPtrTy(),
                           builder.CreateConstGEP1_64(
                               builder.getPtrTy(), call.getArgOperand(isExtended ? 2 : 5), number));
    for (const Field &field : param.fields)
      operands.push_back(builder.CreateLoad(
          field.kind == Field::Kind::Pointer ? static_cast<Type *>(builder.getPtrTy())
                                             : builder.getIntNTy(8 * field.bytes),
          builder.CreatePtrAdd(start, builder.getInt64(field.offset))));
  }
  Function *marker = declareOpaque(host, "kc.launch", builder.getVoidTy(),
                                   map_to_vector(operands, std::mem_fn(&Value::getType)));
  launchMarkers[marker] = &kernel;
  builder.CreateCall(marker, operands);
  removeCall(call, /*succeeds=*/stubs.contains(call.getFunction()));
}

/// Before a call that takes a `cudaKernelNodeParams` last, adds the launch that the node stands
/// for. That struct has the kernel, the grid, the block and its shared memory, and at byte 40 the
/// arguments.
static void launchNode(CallBase &call) {
  Function &function = *call.getFunction();
  IRBuilder<> builder(&call);
  Type *pointer = builder.getPtrTy();
  auto at = [&](uint64_t offset) {
    return builder.CreatePtrAdd(call.getArgOperand(call.arg_size() - 1), builder.getInt64(offset));
  };
  // With a copy, the struct's own address does not escape, and so its kernel can be seen.
  Type *extents = ArrayType::get(builder.getInt32Ty(), SharedBytesOperand + 1);
  Value *shape = IRBuilder<>(&function.front().front()).CreateAlloca(extents);
  builder.CreateMemCpy(shape, Align(4), at(8), Align(4),
                       call.getDataLayout().getTypeAllocSize(extents));
  builder.CreateCall(
      function.getParent()->getOrInsertFunction("cudaLaunchKernelExC", call.getType(), pointer,
                                                pointer, pointer),
      {shape, builder.CreateLoad(pointer, at(0)), builder.CreateLoad(pointer, at(40))});
  // The call stays for what else it does, such as to set the node.
  call.setArgOperand(call.arg_size() - 1, Constant::getNullValue(pointer));
}

static bool isAllocation(StringRef name) {
  return is_contained({"cudaMalloc", "cudaMallocManaged", "cudaMallocAsync", "cudaMallocPitch",
                       "cudaMalloc3D", "cudaMallocHost", "cudaHostAlloc",
                       "cudaHostGetDevicePointer"},
                      name);
}

void HostCode::rewriteRuntimeCall(CallBase &call) {
  StringRef name = call.getCalledOperand()->getName();
  name.consume_back("_ptsz");
  IRBuilder<> builder(&call);
  if (name == "__cudaPushCallConfiguration" && call.arg_size() == 6) {
    builder.CreateCall(configure, unpackConfiguration(builder, call, 0, 4));
    removeCall(call, /*succeeds=*/true);
  } else if (name == "__cudaPopCallConfiguration") {
    removeCall(call, /*succeeds=*/true);
  } else if (is_contained({"cudaLaunchKernel", "cudaLaunchCooperativeKernel"}, name) &&
             call.arg_size() == 8) {
    if (Kernel *kernel = stubs.lookup(dyn_cast<Function>(call.getArgOperand(0))))
      rewriteLaunch(call, *kernel);
  } else if (name == "cudaLaunchKernelExC" && call.arg_size() == 3) {
    if (Kernel *kernel = stubs.lookup(dyn_cast<Function>(call.getArgOperand(1))))
      rewriteLaunch(call, *kernel);
  } else if (is_contained({"cudaGraphAddKernelNode", "cudaGraphKernelNodeSetParams",
                           "cudaGraphExecKernelNodeSetParams"},
                          name) &&
             call.arg_size() > 0 &&
             !isa<ConstantPointerNull>(call.getArgOperand(call.arg_size() - 1))) {
    launchNode(call);
  } else if (name == "cudaGetSymbolAddress" && call.arg_size() == 2) {
    builder.CreateStore(call.getArgOperand(1), call.getArgOperand(0));
    removeCall(call, /*succeeds=*/false);
  } else if (constexpr uint64_t warpSizeAttribute = 10;
             name == "cudaDeviceGetAttribute" && call.arg_size() == 3 &&
             import::getConstantArgument(call, 1) == warpSizeAttribute) {
    builder.CreateStore(builder.getInt32(kc::abi::warp_size), call.getArgOperand(0));
    removeCall(call, /*succeeds=*/false);
  } else if (name == "cudaMemcpy" && call.arg_size() == 4) {
    constexpr uint64_t hostToDevice = 1, deviceToDevice = 3;
    const std::optional<uint64_t> kind = import::getConstantArgument(call, 3);
    if (!sharesMemory && (kind == hostToDevice || kind == deviceToDevice))
      call.setMemoryEffects(MemoryEffects::inaccessibleMemOnly() |
                            MemoryEffects::argMemOnly(ModRefInfo::Ref));
  } else if (isAllocation(name) && call.arg_size() >= 2) {
    // Once its address no longer escapes, the pointer can be followed to the launch.
    Function *fresh = declareOpaque(host, "kc.fresh", builder.getPtrTy(), {});
    // Memory that both sides use may have another address too.
    if (!name.contains("Host") && !name.contains("Managed"))
      fresh->setReturnDoesNotAlias();
    builder.CreateStore(builder.CreateCall(fresh), call.getArgOperand(0));
    auto createPitch = [&](Value *row) {
      return builder.CreateCall(declareOpaque(host, pitchName, row->getType(), row->getType()),
                                row);
    };
    if (name == "cudaMallocPitch" && call.arg_size() == 4)
      builder.CreateStore(createPitch(call.getArgOperand(2)), call.getArgOperand(1));
    if (name == "cudaMalloc3D" && call.isByValArgument(1)) {
      // After the pointer come the pitch, and the first two of the extents.
      Type *size = builder.getInt64Ty();
      auto member = [&](unsigned argument, unsigned number) {
        return builder.CreateConstGEP1_64(size, call.getArgOperand(argument), number);
      };
      builder.CreateStore(createPitch(builder.CreateLoad(size, member(1, 0))), member(0, 1));
      for (const unsigned axis : {0, 1})
        builder.CreateStore(builder.CreateLoad(size, member(1, axis)), member(0, 2 + axis));
    }
    removeCall(call, /*succeeds=*/false);
  }
}

/// The functions among which `pointer` chooses. Empty if it may be anything else.
static SmallVector<Function *> findChoices(Value *pointer) {
  SmallVector<const Value *> choices;
  if (isa<PHINode, SelectInst>(pointer) && pointer->getType()->isPointerTy())
    getUnderlyingObjects(pointer, choices);
  erase_if(choices, IsaPred<ConstantData>);
  if (!all_of(choices, IsaPred<Function>))
    return {};
  return map_to_vector(
      choices, [](const Value *choice) { return const_cast<Function *>(cast<Function>(choice)); });
}

/// A kernel or a launching function is often picked in a `switch`, and called after it.
void HostCode::splitByCallee(CallBase &call) {
  const SmallVector<Function *> callees = findChoices(call.getCalledOperand());
  if (any_of(
          callees,
          [&](Function *callee) { return callee->getFunctionType() != call.getFunctionType(); }) ||
      none_of(callees, [&](Function *callee) { return launchers.contains(callee); }))
    return;
  for (Function *callee : drop_end(callees))
    promoteCallWithIfThenElse(call, callee);
  promoteCall(call, callees.back());
}

/// The same for a kernel that goes to `cudaLaunchKernel` or one of its other forms.
void HostCode::splitByKernel(CallBase &call) {
  const StringRef name = call.getCalledOperand()->getName();
  const unsigned position = name.starts_with("cudaLaunchKernelExC");
  if (!name.starts_with("cudaLaunch") || position >= call.arg_size())
    return;
  Value *pointer = call.getArgOperand(position);
  const SmallVector<Function *> kernels = findChoices(pointer);
  if (kernels.empty() || !all_of(kernels, [&](Function *each) { return stubs.contains(each); }))
    return;
  CallBase *last = isa<InvokeInst>(call) ? changeToCall(cast<InvokeInst>(&call)) : &call;
  for (Function *kernel : drop_end(kernels)) {
    Instruction *then = nullptr, *otherwise = nullptr, *next = last->getNextNode();
    SplitBlockAndInsertIfThenElse(IRBuilder<>(last).CreateICmpEQ(pointer, kernel),
                                  last->getIterator(), &then, &otherwise);
    auto *own = cast<CallBase>(last->clone());
    own->setArgOperand(position, kernel);
    own->insertBefore(then->getIterator());
    last->moveBefore(otherwise->getIterator());
    PHINode *status = IRBuilder<>(next).CreatePHI(last->getType(), 2);
    last->replaceAllUsesWith(status);
    status->addIncoming(own, own->getParent());
    status->addIncoming(last, last->getParent());
  }
  last->setArgOperand(position, kernels.back());
}

/// Whether `function` is short, and does little but compute.
bool HostCode::isHelper(Function &function) {
  if (function.isDeclaration())
    return function.isIntrinsic() || function.doesNotReturn() ||
           function.getName().starts_with("cuda") || function.getName().starts_with("kc.") ||
           is_contained({"printf", "fprintf", "log2", "log2f", "pow", "sqrt"}, function.getName());
  if (auto [known, isNew] = helpers.try_emplace(&function, false); !isNew)
    return known->second;
  const bool holds =
      function.getInstructionCount() <= maxHelperSize &&
      all_of(instructions(function), [&](Instruction &instruction) {
        auto *call = dyn_cast<CallBase>(&instruction);
        Function *callee = call ? call->getCalledFunction() : nullptr;
        // A long table of cases may stay a call, which then loses only its own result.
        return !call || (callee && (callee->doesNotAccessMemory() || isHelper(*callee)));
      });
  return helpers[&function] = holds;
}

bool HostCode::isWorthInlining(CallBase &call) {
  // A constructor is often an alias.
  auto *callee = dyn_cast<Function>(call.getCalledOperand()->stripPointerCastsAndAliases());
  if (!callee || callee->isDeclaration() || callee->isVarArg() ||
      callee->getFunctionType() != call.getFunctionType())
    return false;
  call.setCalledFunction(callee);
  auto isLauncher = [&](Value *value) { return launchers.contains(dyn_cast<Function>(value)); };
  return isLauncher(callee) || isHelper(*callee) || any_of(call.args(), [&](Value *value) {
           return isLauncher(value) || any_of(findChoices(value), isLauncher);
         });
}

/// Helpers that each call the next twice would double the launches at every level.
bool HostCode::repeatsLaunches(Function &function) const {
  constexpr unsigned maxCopies = 64;
  DenseMap<Kernel *, unsigned> counts;
  return any_of(instructions(function), [&](Instruction &instruction) {
    auto *call = dyn_cast<CallBase>(&instruction);
    Kernel *kernel = call ? launchMarkers.lookup(call->getCalledFunction()) : nullptr;
    return kernel && ++counts[kernel] > maxCopies;
  });
}

/// Every GPU has the same, wherever the struct has been since the runtime filled it in.
static void foldWarpSize(Function &function) {
  for (Instruction &instruction : instructions(function)) {
    auto *member = dyn_cast_or_null<GetElementPtrInst>(
        isa<LoadInst>(instruction) ? instruction.getOperand(0) : nullptr);
    auto *record = member ? dyn_cast<StructType>(member->getSourceElementType()) : nullptr;
    if (record && record->hasName() && record->getName() == "struct.cudaDeviceProp" &&
        member->getName().rtrim("0123456789") == "warpSize" && instruction.getType()->isIntegerTy())
      instruction.replaceAllUsesWith(ConstantInt::get(instruction.getType(), kc::abi::warp_size));
  }
}

/// A stub's list of arguments is allocated by a count, and SROA splits only arrays. The structs
/// that the list points to would stay in memory with it.
static void foldAllocationCounts(Function &function) {
  for (Instruction &instruction : function.front()) {
    auto *list = dyn_cast<AllocaInst>(&instruction);
    auto *count = list ? dyn_cast<ConstantInt>(list->getArraySize()) : nullptr;
    if (!count || count->isOne())
      continue;
    list->setAllocatedType(ArrayType::get(list->getAllocatedType(), count->getZExtValue()));
    list->setOperand(0, ConstantInt::get(count->getType(), 1));
  }
}

/// A dispatcher of many instances would be copied into each level of its callers. Those tell little
/// if they pass only distinct pointers, such as to the descriptors of tensors.
static bool isDispatch(const CallBase &call) {
  constexpr unsigned leastSize = 20'000;
  SmallPtrSet<const Value *, 8> objects;
  return call.getCalledFunction()->getInstructionCount() >= leastSize &&
         all_of(call.args(), [&](const Value *argument) {
           return argument->getType()->isPointerTy() &&
                  (isa<ConstantPointerNull>(argument) ||
                   objects.insert(getUnderlyingObject(argument)).second);
         });
}

void HostCode::flatten(Function &function) {
  if (!flattened.try_emplace(&function, false).second)
    return;
  foldAllocationCounts(function);
  if (launchers.contains(&function)) {
    import::simplify(importer, function);
    keepVectorsInLists(function);
  }
  auto getCalls = [&] {
    SmallVector<CallBase *> calls;
    for (Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<CallBase>(&instruction))
        calls.push_back(call);
    return calls;
  };
  bool changed = true;
  for (unsigned round = 0; round < maxRounds && (std::exchange(changed, false) || round < 2);
       ++round) {
    for (CallBase *call : getCalls())
      splitByCallee(*call);
    for (CallBase *call : getCalls())
      splitByKernel(*call);
    for (CallBase *call : getCalls())
      rewriteRuntimeCall(*call);
    unsigned size = function.getInstructionCount();
    const SmallVector<CallBase *> calls = getCalls();
    for (CallBase *call : reverse(calls)) {
      if (!isWorthInlining(*call))
        continue;
      Function &callee = *call->getCalledFunction();
      flatten(callee);
      if (!flattened[&callee] || size + callee.getInstructionCount() > maxFunctionSize ||
          repeatsLaunches(callee) || isDispatch(*call))
        continue;
      size += callee.getInstructionCount();
      InlineFunctionInfo info;
      changed |= InlineFunction(*call, info, false, nullptr, /*InsertLifetime=*/false).isSuccess();
    }
    import::simplify(importer, function);
  }
  if (launchers.contains(&function)) {
    dropSelfReferences(function);
    import::ObjectTable none{KernelInfo()};
    import::forwardCopies(function, none);
    importer.runPass(EarlyCSEPass(/*UseMemorySSA=*/true), function);
    import::simplify(importer, function);
  }
  flattened[&function] = true;
}

/// Whether a launch has yet to get its configuration from an earlier call.
static bool isOpen(CallBase &launch) { return import::getConstantArgument(launch, 0) == 0; }

/// The arguments of a launch may hold whole launches themselves.
CallBase *HostCode::findConfiguration(CallBase &launch, const DominatorTree &dominators) {
  if (!isOpen(launch))
    return &launch;
  unsigned open = 1;
  for (const DomTreeNode *node = dominators.getNode(launch.getParent()); node;
       node = node->getIDom()) {
    BasicBlock *block = node->getBlock();
    for (Instruction *at = block == launch.getParent() ? launch.getPrevNode() : &block->back(); at;
         at = at->getPrevNode()) {
      auto *call = dyn_cast<CallBase>(at);
      if (call && launchMarkers.contains(call->getCalledFunction()) && isOpen(*call))
        ++open;
      else if (call && call->getCalledFunction() == configure && --open == 0)
        return call;
    }
  }
  return nullptr;
}

/// Whether the code that counts only compares `function`, asks about it, or sets its attributes.
bool HostCode::isNeverCalled(Function &function) const {
  SmallSetVector<Value *, 8> copies;
  copies.insert(&function);
  for (size_t next = 0; next < copies.size(); ++next) {
    for (User *user : copies[next]->users()) {
      if (auto *use = dyn_cast<Instruction>(user); use && superseded.contains(use->getFunction()))
        continue;
      auto *call = dyn_cast<CallBase>(user);
      const StringRef name = call ? call->getCalledOperand()->getName() : "";
      if (isa<PHINode, SelectInst>(user))
        copies.insert(user);
      else if (!isa<ICmpInst>(user) && !name.starts_with("cudaFunc") &&
               !name.starts_with("cudaOccupancy"))
        return false;
    }
  }
  return true;
}

/// Whether the kernel's address goes straight to code or data that other files can reach, or is
/// called in a way that was not followed. Otherwise it is only kept in this file, as a key is.
bool HostCode::leavesFile(Function &stub) const {
  SmallSetVector<Value *, 8> copies;
  copies.insert(&stub);
  for (size_t next = 0; next < copies.size(); ++next) {
    for (Use &use : copies[next]->uses()) {
      auto *user = dyn_cast<Instruction>(use.getUser());
      auto *call = dyn_cast_or_null<CallBase>(user);
      if (user && superseded.contains(user->getFunction()))
        continue;
      // What is computed from the address, such as its hash, cannot be called.
      if (Instruction::isBinaryOp(Operator::getOpcode(use.getUser())))
        continue;
      if (isa<PHINode, SelectInst, PtrToIntOperator>(use.getUser()))
        copies.insert(use.getUser());
      else if (!user || isa<ReturnInst>(user) ||
               (isa<StoreInst>(user) && !isa<AllocaInst>(getUnderlyingObject(user->getOperand(1)))))
        return true;
      else if (const StringRef name = call ? call->getCalledOperand()->getName() : "";
               call && !name.starts_with("cudaFunc") && !name.starts_with("cudaOccupancy") &&
               !name.starts_with("_ZNSt") && !name.starts_with("_ZNKSt"))
        return true;
    }
  }
  return false;
}

/// Another file's stub names its own kernel.
bool HostCode::isOtherFilesLaunch(const CallBase &call) const {
  auto *stub =
      call.getCalledOperand()->getName().starts_with("cudaLaunchKernel") && call.arg_size() == 8
          ? dyn_cast<Function>(call.getArgOperand(0))
          : nullptr;
  return stub && stub->hasFnAttribute(otherFileAttribute) && !stubs.contains(stub);
}

/// Whether a launch of a known kernel takes `configuration` on every path, unless an exception or
/// an abort comes first. Its arguments may hold whole launches themselves.
bool HostCode::isUsedUp(CallBase &configuration) const {
  constexpr unsigned maxOpen = 4;
  auto takesOne = [&](CallBase &call) {
    if (!isOtherFilesLaunch(call))
      return launchMarkers.contains(call.getCalledFunction()) && isOpen(call);
    const DILocation *loc = call.getDebugLoc();
    return loc && loc->getInlinedAt() &&
           loc->getScope()->getSubprogram() ==
               cast<Function>(call.getArgOperand(0))->getSubprogram();
  };
  // Each with the number of configurations that are open, and of calls through pointers up to 1.
  SetVector<std::tuple<Instruction *, unsigned, unsigned>> places;
  places.insert({&configuration, 0, 0});
  for (size_t next = 0; next < places.size(); ++next) {
    auto [at, open, indirect] = places[next];
    if (auto *call = dyn_cast<CallBase>(at)) {
      open += call->getCalledFunction() == configure;
      open -= takesOne(*call);
      indirect |= call->isIndirectCall();
    }
    if (open == 0)
      continue;
    if (open > maxOpen || isa<ReturnInst>(at) || (indirect && isa<UnreachableInst>(at)))
      return false;
    if (!at->isTerminator())
      places.insert({at->getNextNode(), open, indirect});
    else
      for (BasicBlock *block : successors(at))
        if (!block->isLandingPad())
          places.insert({&block->front(), open, indirect});
  }
  return true;
}

/// Whether some launch is left whose kernel is not known.
bool HostCode::launchesUnknownKernel(bool countsOtherFiles) const {
  for (Function &function : host) {
    if (superseded.contains(&function) || stubs.contains(&function) ||
        (!countsOtherFiles && function.hasFnAttribute(otherFileAttribute) &&
         !launchers.contains(&function)))
      continue;
    for (Instruction &instruction : instructions(function)) {
      auto *call = dyn_cast<CallBase>(&instruction);
      if (!call || isOtherFilesLaunch(*call))
        continue;
      const StringRef name = call->getCalledOperand()->getName();
      if (name.starts_with("cudaLaunch") || name.starts_with("cuLaunch") ||
          name.starts_with("cudaGetFuncBySymbol") || name.starts_with("cudaGetKernel") ||
          (call->getCalledFunction() == configure && !isUsedUp(*call)))
        return true;
    }
  }
  return false;
}

std::vector<LaunchSite> HostCode::run() {
  findLaunchers();
  // No other file can name these.
  const DenseSet<Function *> staticStubs(
      llvm::from_range, make_filter_range(stubs.keys(), std::mem_fn(&Function::hasLocalLinkage)));
  // A file with `main` is taken for the whole program.
  const Function *main = host.getFunction("main");
  const bool isWhole = main && !main->isDeclaration();
  for (GlobalVariable &global : host.globals())
    if (GlobalStatus status; global.hasDefinitiveInitializer() &&
                             (isWhole || global.hasLocalLinkage()) &&
                             !GlobalStatus::analyzeGlobal(&global, status) &&
                             status.StoredType == GlobalStatus::NotStored)
      global.setConstant(true);
  const auto inner = filter_to_vector(make_pointer_range(host), [&](Function *function) {
    return stubs.contains(function) || function->isDiscardableIfUnused() ||
           (isWhole && function != main && !function->use_empty() && launchers.contains(function));
  });
  inferMemoryEffects(host, isWhole);
  for_each(host, foldWarpSize);
  foldRecordFields(host);
  for (Function *launcher : launchers)
    if (!launcher->isDeclaration())
      flatten(*launcher);
  for (bool again = true; std::exchange(again, false);)
    for (Function *function : inner) {
      function->removeDeadConstantUsers();
      if (!superseded.contains(function) && isNeverCalled(*function))
        again = superseded.insert(function).second;
    }
  // A large function whose calls were all inlined is not worth refining once more.
  const auto defined = filter_to_vector(launchers, [&](Function *function) {
    return !function->isDeclaration() &&
           (!superseded.contains(function) || function->getInstructionCount() <= maxSpareSize);
  });
  for (Function *setter : findSetters(defined))
    flatten(*setter);
  for (Function *launcher : defined) {
    foldSettledFields(*launcher);
    restorePointers(*launcher);
    separateLoans(*launcher);
    import::simplify(importer, *launcher);
  }
  mergeReads(host);
  for (Function *launcher : defined)
    import::simplify(importer, *launcher);

  std::vector<LaunchSite> sites;
  const bool mayLaunchStatic = launchesUnknownKernel(/*countsOtherFiles=*/false),
             mayLaunchAny = launchesUnknownKernel(/*countsOtherFiles=*/true);
  for (auto [stub, kernel] : stubs)
    if (!isNeverCalled(*stub) &&
        ((staticStubs.contains(stub) ? mayLaunchStatic : mayLaunchAny) || leavesFile(*stub)))
      sites.push_back({kernel, nullptr, nullptr, false, leavesFile(*stub)});
  for (Function &function : host) {
    if (function.isDeclaration() || stubs.contains(&function))
      continue;
    const DominatorTree dominators(function);
    for (Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<CallBase>(&instruction))
        if (Kernel *kernel = launchMarkers.lookup(call->getCalledFunction()))
          sites.push_back(
              {kernel, call, findConfiguration(*call, dominators), superseded.contains(&function)});
  }
  return sites;
}

std::vector<LaunchSite> exposeLaunches(Program &program, Module &host, SourceContext &sources) {
  return HostCode(program, host, sources).run();
}

} // namespace kernelc::cuda
