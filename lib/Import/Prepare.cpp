// The first rewrite of each function, while it still looks as Clang made it.

#include "Importer.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using kc::abi::Fault;

namespace kernelc::import {

static std::string describeThrow(CallInst &allocation) {
  for (User *user : allocation.users()) {
    auto *call = dyn_cast<CallInst>(user);
    if (!call || call->getCalledOperand()->getName() != "__cxa_throw")
      continue;
    const std::string type = demangle(call->getArgOperand(1)->getName());
    return "'" + StringRef(type).rsplit("typeinfo for ").second.str() + "' was thrown";
  }
  return "an exception was thrown";
}

/// What went wrong, if `call` ends the program or starts a throw.
static std::optional<std::string> describeTrap(CallInst &call) {
  const Function *callee = call.getCalledFunction();
  if (!callee)
    return std::nullopt;
  const StringRef name = callee->getName();
  if (name == "__cxa_allocate_exception")
    return describeThrow(call);
  if (is_contained({"__cxa_rethrow", "__cxa_bad_cast", "__cxa_bad_typeid"}, name))
    return "an exception was thrown";
  if (is_contained({"abort", "_ZSt9terminatev"}, name))
    return "'" + demangle(name) + "' was called";
  if (is_contained({Intrinsic::trap, Intrinsic::debugtrap, Intrinsic::ubsantrap},
                   callee->getIntrinsicID()))
    return "a trap was reached";

  const bool isLibraryAssert = name.starts_with("_ZSt21__glibcxx_assert_fail");
  const bool isCudaAssert = name.starts_with("_ZL13__assert_fail") || name == "__assertfail";
  if (name == "__assert_fail" || isLibraryAssert || isCudaAssert) {
    StringRef condition;
    getConstantStringInfo(call.getArgOperand(isLibraryAssert ? 3 : 0), condition);
    return ("assertion '" + condition + "' failed").str();
  }
  if (name.starts_with("_ZSt") && name.contains("__throw_") && callee->doesNotReturn()) {
    const std::string demangled = demangle(name);
    StringRef type = StringRef(demangled).split("__throw_").second.split('(').first;
    type.consume_back("_fmt");
    return ("'std::" + type + "' was thrown").str();
  }
  return std::nullopt;
}

/// Ends each block at its first trap, so that nothing that builds an exception is left.
static void cutAtTraps(Importer &importer, Function &function) {
  for (BasicBlock &block : function)
    if (auto *invoke = dyn_cast<InvokeInst>(block.getTerminator()))
      changeToCall(invoke);

  for (BasicBlock &block : function) {
    for (Instruction &instruction : block) {
      std::optional<std::string> what;
      if (auto *call = dyn_cast<CallInst>(&instruction))
        what = describeTrap(*call);
      // Clang's dispatch between clean-ups has a default block of this name.
      else if (isa<UnreachableInst>(instruction) && block.getName() != "unreachable")
        what = "code that should be unreachable was reached";
      if (!what)
        continue;
      IRBuilder<> builder(&instruction);
      importer.createCheck(builder, builder.getFalse(), Fault::trap, *what);
      changeToUnreachable(&instruction);
      break;
    }
  }
  EliminateUnreachableBlocks(function);
}

/// Whether the address is used as an object, rather than kept as a pointer that may lie one past
/// the end.
static bool isDereferenced(const Value &address) {
  return any_of(address.uses(), [&](const Use &use) {
    const User *user = use.getUser();
    if (const auto *member = dyn_cast<GetElementPtrInst>(user))
      return member->getNumIndices() > 1 && isDereferenced(*member);
    if (const auto *call = dyn_cast<CallBase>(user))
      return isa<MemIntrinsic>(call) ||
             (call->isArgOperand(&use) && call->getParamDereferenceableBytes(use.getOperandNo()));
    if (const auto *exit = dyn_cast<ReturnInst>(user))
      return exit->getFunction()->getAttributes().getRetDereferenceableBytes() != 0;
    return getLoadStorePointerOperand(user) == &address &&
           (!isa<StoreInst>(user) || use.getOperandNo() == StoreInst::getPointerOperandIndex());
  });
}

/// Checks a subscript against its own array, which may be only a part of an object.
static void checkSubscript(Importer &importer, GetElementPtrInst &address) {
  auto *array = dyn_cast<ArrayType>(address.getSourceElementType());
  if (!array || array->getNumElements() == 0 || address.getNumIndices() != 2 ||
      !isDereferenced(address))
    return;
  IRBuilder<> builder(&address);
  importer.createIndexCheck(
      builder, builder.CreateSExtOrTrunc(address.getOperand(2), builder.getInt64Ty()),
      builder.getInt64(array->getNumElements()),
      describeVariable(*getUnderlyingObject(address.getPointerOperand()), "an array"));
}

static void checkDivision(Importer &importer, BinaryOperator &division) {
  IRBuilder<> builder(&division);
  Type *type = division.getType();
  auto inAllLanes = [&](Value *holds) {
    return type->isVectorTy() ? builder.CreateAndReduce(holds) : holds;
  };
  Value *divisor = division.getOperand(1);
  importer.createCheck(builder, inAllLanes(builder.CreateIsNotNull(divisor)), Fault::overflow,
                       "an integer was divided by zero");
  if (!is_contained({Instruction::SDiv, Instruction::SRem}, division.getOpcode()))
    return;
  Value *least = ConstantInt::get(type, APInt::getSignedMinValue(type->getScalarSizeInBits()));
  Value *fits = builder.CreateOr(builder.CreateICmpNE(divisor, Constant::getAllOnesValue(type)),
                                 builder.CreateICmpNE(division.getOperand(0), least));
  importer.createCheck(builder, inAllLanes(fits), Fault::overflow,
                       "the least integer was divided by -1");
}

static void replace(Instruction &instruction, Value *value) {
  instruction.replaceAllUsesWith(value);
  instruction.eraseFromParent();
}

static void prepareIntrinsic(Importer &importer, IntrinsicInst &call) {
  IRBuilder<> builder(&call);
  switch (call.getIntrinsicID()) {
  case Intrinsic::assume:
    // nvcc does not test it, so unlike an assertion it stops no thread.
    importer.createCheck(builder, call.getArgOperand(0),
                         importer.isCuda ? Fault::claim : Fault::trap, "an assumption is false");
    [[fallthrough]];
  case Intrinsic::lifetime_start:
  case Intrinsic::lifetime_end:
  case Intrinsic::invariant_end:
  case Intrinsic::var_annotation:
  case Intrinsic::prefetch:
    call.eraseFromParent();
    return;
  case Intrinsic::expect:
  case Intrinsic::expect_with_probability:
  case Intrinsic::ptr_annotation:
  case Intrinsic::launder_invariant_group:
  case Intrinsic::threadlocal_address:
    return replace(call, call.getArgOperand(0));
  case Intrinsic::is_constant:
    return replace(call, builder.getFalse());
  case Intrinsic::objectsize:
    return replace(call,
                   builder.CreateSExt(builder.CreateNot(call.getArgOperand(1)), call.getType()));
  case Intrinsic::abs:
  case Intrinsic::ctlz:
  case Intrinsic::cttz:
    return call.setArgOperand(1, builder.getFalse()); // No input gives poison.
  default:
    if (!importer.isCuda && !splitLanes(call))
      normaliseMath(call);
  }
}

/// Keeps only the attributes that the calling convention needs: the others are claims.
static AttributeList withoutClaims(LLVMContext &context, AttributeList list, unsigned arguments) {
  AttributeList kept;
  for (unsigned argument = 0; argument < arguments; ++argument)
    for (const Attribute::AttrKind kind :
         {Attribute::ByVal, Attribute::StructRet, Attribute::ElementType})
      if (const Attribute attribute = list.getParamAttr(argument, kind); attribute.isValid()) {
        kept = kept.addParamAttribute(context, argument, attribute);
        if (const MaybeAlign alignment = list.getParamAlignment(argument))
          kept = kept.addParamAttribute(context, argument,
                                        Attribute::getWithAlignment(context, *alignment));
      }
  return kept;
}

static void prepareInstruction(Importer &importer, Instruction &instruction) {
  instruction.dropUnknownNonDebugMetadata(LLVMContext::MD_loop);
  if (isa<FPMathOperator>(instruction))
    instruction.copyFastMathFlags(FastMathFlags());
  IRBuilder<> builder(&instruction);

  // Without races, nothing can tell a volatile access from a plain one. But CUDA kernels poll.
  if (isa<LoadInst, StoreInst>(instruction)) {
    const bool staysVolatile =
        importer.isCuda && instruction.isVolatile() &&
        !isa<AllocaInst>(getUnderlyingObject(getLoadStorePointerOperand(&instruction)));
    if (auto *load = dyn_cast<LoadInst>(&instruction))
      return load->setVolatile(staysVolatile);
    return cast<StoreInst>(instruction).setVolatile(staysVolatile);
  }
  // LLVM would take it that no bit is shifted out by the whole width, and fold a check by that.
  if (mayShiftTooFar(instruction))
    return freezeResult(instruction);
  if (instruction.isIntDivRem())
    return checkDivision(importer, cast<BinaryOperator>(instruction));
  // The casts of the calling convention are harmless, like those that SROA makes later.
  if (isa<IntToPtrInst>(instruction) && !importer.isCuda &&
      !instruction.getName().starts_with("coerce."))
    return replace(instruction, createMarker(builder, Marker::forged, builder.getPtrTy(),
                                             builder.CreateZExtOrTrunc(instruction.getOperand(0),
                                                                       builder.getInt64Ty())));
  // Clang shares one among all computed `goto`s, and gives it no line.
  if (isa<IndirectBrInst>(instruction))
    for (BasicBlock *from : predecessors(instruction.getParent()))
      instruction.setDebugLoc(from->getTerminator()->getDebugLoc());
  auto *call = dyn_cast<CallInst>(&instruction);
  if (!call)
    return importer.isCuda ? void() : normaliseMath(instruction);
  call->setTailCallKind(CallInst::TCK_None);
  if (auto *intrinsic = dyn_cast<IntrinsicInst>(call))
    return prepareIntrinsic(importer, *intrinsic);
  call->setAttributes(withoutClaims(call->getContext(), call->getAttributes(), call->arg_size()));
  if (const std::optional<Marker> marker = getMarker(call)) {
    Function *callee = call->getCalledFunction();
    callee->setAttributes({});
    return setMarkerAttributes(*callee, *marker);
  }
  if (!importer.isCuda)
    normaliseMath(*call);
}

/// Makes an instruction of each cast of a constant to a pointer, which is as forged as any other.
static void exposeConstantAddresses(Function &function) {
  SmallSetVector<Constant *, 4> casts;
  for (Instruction &instruction : instructions(function))
    for (Value *operand : instruction.operand_values())
      if (auto *cast = dyn_cast<ConstantExpr>(operand->stripInBoundsConstantOffsets()))
        if (cast->getOpcode() == Instruction::IntToPtr)
          casts.insert(cast);
  convertUsersOfConstantsToInstructions(casts.getArrayRef(), &function,
                                        /*RemoveDeadConstants=*/false, /*IncludeSelf=*/true);
}

/// A read in the user's code is a race even if nothing uses its value.
static void keepReads(Importer &importer, Function &function) {
  const DISubprogram *source = function.getSubprogram();
  if (!source || importer.sources.isLibraryFile(source->getFilename()))
    return;
  for (Instruction &instruction : instructions(function)) {
    auto *load = dyn_cast<LoadInst>(&instruction);
    if (!load || !load->getType()->isSingleValueType() || load->getType()->isPointerTy() ||
        isa<AllocaInst>(getUnderlyingObject(load->getPointerOperand())))
      continue;
    IRBuilder<> builder(load->getNextNode());
    builder.CreateCall(importer.module.getOrInsertFunction(
                           keepName, FunctionType::get(builder.getVoidTy(), /*isVarArg=*/true)),
                       load);
  }
}

void prepareFunction(Importer &importer, Function &function) {
  cutAtTraps(importer, function);
  if (importer.isCuda) {
    keepReads(importer, function);
  } else {
    exposeConstantAddresses(function);
    for (Instruction &instruction : instructions(function))
      if (auto *address = dyn_cast<GetElementPtrInst>(&instruction))
        checkSubscript(importer, *address);
  }
  for (Instruction &instruction : make_early_inc_range(instructions(function)))
    prepareInstruction(importer, instruction);

  function.setAttributes(
      withoutClaims(function.getContext(), function.getAttributes(), function.arg_size()));
  function.addFnAttr(Attribute::NullPointerIsValid);
  function.setPersonalityFn(nullptr);
}

} // namespace kernelc::import
