// Math reaches Import as library calls or as intrinsics, depending on the user's flags. Here each
// function gets one form: an intrinsic if every target has an instruction for it, else a call.

#include "Importer.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace kernelc::import {

/// The signature of the double version, result first: 'f' is the floating-point type, 'i' is int
/// and 'l' is long long. Empty unless both libdevice and the C library have the function.
static StringRef getSignature(StringRef name) {
  return StringSwitch<StringRef>(name)
      .Cases({"acos", "acosh",  "asin", "asinh",  "atan",  "atanh", "cbrt",  "cos",
              "cosh", "erf",    "erfc", "exp",    "exp10", "exp2",  "expm1", "j0",
              "j1",   "lgamma", "log",  "log10",  "log1p", "log2",  "logb",  "sin",
              "sinh", "tan",    "tanh", "tgamma", "y0",    "y1"},
             "ff")
      .Cases({"atan2", "fdim", "fmod", "hypot", "nextafter", "pow", "remainder"}, "fff")
      .Cases({"ldexp", "scalbn"}, "ffi")
      .Cases({"jn", "yn"}, "fif")
      .Case("ilogb", "if")
      .Cases({"llrint", "llround"}, "lf")
      .Default("");
}

static Intrinsic::ID getInstruction(StringRef name) {
  return StringSwitch<Intrinsic::ID>(name)
      .Case("ceil", Intrinsic::ceil)
      .Case("copysign", Intrinsic::copysign)
      .Case("fabs", Intrinsic::fabs)
      .Case("floor", Intrinsic::floor)
      .Case("fma", Intrinsic::fma)
      .Case("fmax", Intrinsic::maxnum)
      .Case("fmin", Intrinsic::minnum)
      .Cases({"nearbyint", "rint"}, Intrinsic::rint)
      .Case("round", Intrinsic::round)
      .Case("sqrt", Intrinsic::sqrt)
      .Case("trunc", Intrinsic::trunc)
      .Default(Intrinsic::not_intrinsic);
}

/// The floating-point type that a function works on, and its name without the suffix for that.
static std::pair<Type *, StringRef> splitName(StringRef name, const FunctionType *function) {
  const auto *type =
      find_if(function->params(), [](Type *param) { return param->isFloatingPointTy(); });
  if (type == function->param_end() ||
      !((*type)->isDoubleTy() || ((*type)->isFloatTy() && name.consume_back("f"))))
    return {nullptr, ""};
  return {*type, name};
}

static FunctionType *getFunctionType(StringRef signature, Type *real) {
  auto types = map_to_vector(signature, [&](char letter) -> Type * {
    return letter == 'f' ? real : IntegerType::get(real->getContext(), letter == 'i' ? 32 : 64);
  });
  return FunctionType::get(types.front(), ArrayRef(types).drop_front(), false);
}

static bool isLibraryMath(StringRef fullName, FunctionType *type) {
  auto [real, name] = splitName(fullName, type);
  const StringRef signature = getSignature(name);
  return !signature.empty() && type == getFunctionType(signature, real);
}

bool isMathFunction(const Function &function) {
  return function.isDeclaration() && isLibraryMath(function.getName(), function.getFunctionType());
}

bool isStandardMath(StringRef name, FunctionType *type) {
  return isLibraryMath(name, type) ||
         getInstruction(splitName(name, type).second) != Intrinsic::not_intrinsic;
}

/// Calls the version of `name` for the type of `real`, through float if that is narrower.
static Value *createLibraryCall(IRBuilderBase &builder, StringRef name, Type *real,
                                ArrayRef<Value *> operands) {
  Type *wide = real->isDoubleTy() ? real : builder.getFloatTy();
  FunctionCallee callee = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      (name + (wide->isFloatTy() ? "f" : "")).str(), getFunctionType(getSignature(name), wide));
  auto arguments = map_to_vector(operands, [&](Value *operand) {
    return operand->getType() == real ? builder.CreateFPExt(operand, wide) : operand;
  });
  Value *result = builder.CreateCall(callee, arguments);
  return result->getType() == wide ? builder.CreateFPTrunc(result, real) : result;
}

/// The intrinsics that return two values, from those that return one.
static Value *expandPair(IRBuilderBase &builder, IntrinsicInst &call) {
  Value *x = call.getArgOperand(0);
  Type *real = x->getType();
  Value *zero = ConstantFP::getZero(real);
  Value *first = nullptr;
  Value *second = nullptr;
  if (call.getIntrinsicID() == Intrinsic::sincos) {
    first = createLibraryCall(builder, "sin", real, x);
    second = createLibraryCall(builder, "cos", real, x);
  } else if (call.getIntrinsicID() == Intrinsic::modf) {
    second = builder.CreateUnaryIntrinsic(Intrinsic::trunc, x);
    Value *whole = builder.CreateFCmpOEQ(x, second);
    first =
        builder.CreateCopySign(builder.CreateSelect(whole, zero, builder.CreateFSub(x, second)), x);
  } else {
    Value *special = builder.createIsFPClass(x, fcZero | fcInf | fcNan);
    Value *exponent =
        builder.CreateAdd(createLibraryCall(builder, "ilogb", real, x), builder.getInt32(1));
    second = builder.CreateSelect(special, builder.getInt32(0), exponent);
    first = createLibraryCall(builder, "scalbn", real, {x, builder.CreateNeg(second)});
  }
  Value *pair = builder.CreateInsertValue(Constant::getNullValue(call.getType()), first, 0);
  return builder.CreateInsertValue(pair, second, 1);
}

static Value *expandIntrinsic(IRBuilderBase &builder, IntrinsicInst &call) {
  const SmallVector<Value *> operands(call.args());
  Type *real = operands.empty() ? nullptr : operands.front()->getType();
  if (!real || !real->isFloatingPointTy() || real->getPrimitiveSizeInBits() > 64)
    return nullptr;
  switch (call.getIntrinsicID()) {
  case Intrinsic::sincos:
  case Intrinsic::modf:
  case Intrinsic::frexp:
    return expandPair(builder, call);
  case Intrinsic::powi:
    return createLibraryCall(builder, "pow", real,
                             {operands[0], builder.CreateSIToFP(operands[1], real)});
  case Intrinsic::lrint:
  case Intrinsic::lround:
    return builder.CreateTrunc(
        createLibraryCall(builder, call.getIntrinsicID() == Intrinsic::lrint ? "llrint" : "llround",
                          real, operands),
        call.getType());
  default:
    const StringRef name =
        Intrinsic::getBaseName(call.getIntrinsicID()).drop_front(strlen("llvm."));
    return getSignature(name).empty() ? nullptr : createLibraryCall(builder, name, real, operands);
  }
}

/// The functions of <kc/device/half.h> are called `__kc_<from>_to_<to>`.
static Value *expandConversion(IRBuilderBase &builder, StringRef name, CallInst &call) {
  auto parse = [&](StringRef type) {
    return StringSwitch<Type *>(type)
        .Case("f16", builder.getHalfTy())
        .Case("bf16", builder.getBFloatTy())
        .Case("f32", builder.getFloatTy())
        .Case("f64", builder.getDoubleTy())
        .Default(nullptr);
  };
  Type *from = parse(name.split("_to_").first);
  Type *to = parse(name.split("_to_").second);
  if (!from || !to)
    return nullptr;
  Value *converted = builder.CreateFPCast(builder.CreateBitCast(call.getArgOperand(0), from), to);
  return builder.CreateBitCast(converted, call.getType());
}

static Value *expandCall(IRBuilderBase &builder, CallInst &call) {
  Function *callee = call.getCalledFunction();
  if (!callee)
    return nullptr;
  if (StringRef name = callee->getName(); name.consume_front("__kc_"))
    return expandConversion(builder, name, call);
  if (isMathFunction(*callee)) {
    callee->setAttributes({});
    callee->setDoesNotAccessMemory();
    callee->setDoesNotThrow();
    callee->setWillReturn();
    return nullptr;
  }
  auto [real, name] = splitName(callee->getName(), callee->getFunctionType());
  const Intrinsic::ID id = getInstruction(name);
  if (!callee->isDeclaration() || id == Intrinsic::not_intrinsic ||
      callee->getFunctionType() != Intrinsic::getType(builder.getContext(), id, real))
    return nullptr;
  return builder.CreateIntrinsic(id, real, SmallVector<Value *>(call.args()));
}

void normaliseMath(Instruction &instruction) {
  IRBuilder<> builder(&instruction);
  Type *type = instruction.getType();
  Value *replacement = nullptr;
  if (auto *intrinsic = dyn_cast<IntrinsicInst>(&instruction))
    replacement = expandIntrinsic(builder, *intrinsic);
  else if (auto *call = dyn_cast<CallInst>(&instruction))
    replacement = expandCall(builder, *call);
  else if (instruction.getOpcode() == Instruction::FRem &&
           (type->isFloatTy() || type->isDoubleTy()))
    replacement = createLibraryCall(builder, "fmod", type,
                                    {instruction.getOperand(0), instruction.getOperand(1)});
  if (replacement) {
    instruction.replaceAllUsesWith(replacement);
    instruction.eraseFromParent();
  }
}

} // namespace kernelc::import
