// CUDA passes each struct as one `byval` pointer and returns it as one value. The host spreads a
// small struct over scalars, eight bytes to each, and returns a large one through `sret`. A bridge
// has one convention and calls a function that has the other.

#include "kernelc/Import/Adopt.h"

#include "Importer.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace kernelc {
using namespace import;

/// The most that the host passes in registers, and the bytes in each.
static constexpr uint64_t maxSpreadBytes = 16, pieceBytes = 8;

namespace {

class Bridge {
public:
  Bridge(Function &bridge, Function &target, bool targetIsCuda)
      : bridge(bridge), target(target), cuda(targetIsCuda ? target : bridge),
        host(targetIsCuda ? bridge : target), layout(bridge.getDataLayout()),
        builder(BasicBlock::Create(bridge.getContext(), "", &bridge)) {}

  bool define(const DebugLoc &loc);

private:
  Value *createSlot(ArrayRef<Type *> types);
  bool passSpread(Argument &whole, unsigned &next);
  bool pass(Argument &parameter, unsigned &next);

  Function &bridge, &target, &cuda, &host;
  const DataLayout &layout;
  IRBuilder<> builder;
  SmallVector<Value *> arguments;
};

} // namespace

/// Room for any of `types`, and for the last piece of one, which may be wider than what is left.
Value *Bridge::createSlot(ArrayRef<Type *> types) {
  uint64_t bytes = maxSpreadBytes;
  for (Type *type : types)
    if (type && type->isSized())
      bytes = std::max<uint64_t>(bytes, layout.getTypeAllocSize(type));
  AllocaInst *slot = builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), bytes));
  slot->setAlignment(Align(128));
  return slot;
}

/// Passes the struct `whole`, which the host has in its parameters from `next` on.
bool Bridge::passSpread(Argument &whole, unsigned &next) {
  const uint64_t bytes = layout.getTypeAllocSize(whole.getParamByValType());
  Value *slot = createSlot({});
  if (&cuda == &bridge)
    builder.CreateMemCpy(slot, Align(1), &whole, Align(1), bytes);
  else
    arguments.push_back(slot);
  for (uint64_t offset = 0; offset < bytes; ++next) {
    if (next == host.arg_size() || host.getArg(next)->hasByValAttr())
      return false;
    Argument *piece = host.getArg(next);
    Value *place = builder.CreatePtrAdd(slot, builder.getInt64(offset));
    if (&cuda == &bridge)
      arguments.push_back(builder.CreateAlignedLoad(piece->getType(), place, Align(pieceBytes)));
    else
      builder.CreateAlignedStore(piece, place, Align(pieceBytes));
    offset += alignTo(layout.getTypeStoreSize(piece->getType()), pieceBytes);
  }
  return true;
}

/// Passes a `parameter` of CUDA's, and moves `next` past the host's parameters for it.
bool Bridge::pass(Argument &parameter, unsigned &next) {
  if (next == host.arg_size())
    return false;
  Argument &counterpart = *host.getArg(next);
  if (parameter.hasByValAttr() && !counterpart.hasByValAttr() &&
      layout.getTypeAllocSize(parameter.getParamByValType()) <= maxSpreadBytes)
    return passSpread(parameter, next);
  ++next;
  arguments.push_back(&cuda == &bridge ? &parameter : &counterpart);
  return parameter.getType() == counterpart.getType();
}

bool Bridge::define(const DebugLoc &loc) {
  builder.SetCurrentDebugLocation(loc);
  Value *result = bridge.hasStructRetAttr()
                      ? bridge.getArg(0)
                      : createSlot({bridge.getReturnType(), target.getReturnType(),
                                    target.getParamStructRetType(0)});
  if (target.hasStructRetAttr())
    arguments.push_back(result);
  unsigned next = host.hasStructRetAttr() ? 1 : 0;
  for (Argument &parameter : drop_begin(cuda.args(), cuda.hasStructRetAttr() ? 1 : 0))
    if (!pass(parameter, next))
      return false;
  if (next != host.arg_size() || target.isVarArg())
    return false;

  CallInst *call = builder.CreateCall(&target, arguments);
  call->setAttributes(target.getAttributes().removeFnAttributes(call->getContext()));
  if (!call->getType()->isVoidTy())
    builder.CreateAlignedStore(call, result, Align(1));
  if (bridge.getReturnType()->isVoidTy())
    builder.CreateRetVoid();
  else
    builder.CreateRet(call->getType() == bridge.getReturnType()
                          ? cast<Value>(call)
                          : builder.CreateAlignedLoad(bridge.getReturnType(), result, Align(1)));
  return true;
}

bool import::defineBridge(Function &bridge, Function &target, bool targetIsCuda,
                          const DebugLoc &loc) {
  if (Bridge(bridge, target, targetIsCuda).define(loc))
    return true;
  bridge.deleteBody();
  return false;
}

std::string import::describeUnbridged(StringRef function) {
  return "the parameters of '" + demangle(function) +
         "' cannot pass between CUDA and C++; pass an empty or over-aligned struct by reference";
}

static bool needsBridge(const CallBase &call, const Function &callee) {
  return call.getFunctionType() != callee.getFunctionType() ||
         any_of(callee.args(), [&](const Argument &parameter) {
           return parameter.hasByValAttr() !=
                  call.getAttributes().hasParamAttr(parameter.getArgNo(), Attribute::ByVal);
         });
}

void bridgeCalls(Module &module) {
  SmallVector<CallBase *> calls;
  for (Function &function : module)
    for (Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<CallBase>(&instruction))
        if (const auto *callee = dyn_cast<Function>(call->getCalledOperand());
            callee && !callee->isDeclaration() &&
            callee->hasMetadata(cudaFunctionKind) != function.hasMetadata(cudaFunctionKind) &&
            needsBridge(*call, *callee))
          calls.push_back(call);
  for (CallBase *call : calls) {
    auto &callee = *cast<Function>(call->getCalledOperand());
    Function *bridge =
        Function::Create(call->getFunctionType(), Function::InternalLinkage, "kc.bridge", module);
    bridge->setAttributes(call->getAttributes().removeFnAttributes(module.getContext()));
    if (!defineBridge(*bridge, callee, callee.hasMetadata(cudaFunctionKind), {}))
      bridge->setName(unbridgedPrefix + callee.getName() + ".");
    call->setCalledFunction(bridge);
  }
}

} // namespace kernelc
