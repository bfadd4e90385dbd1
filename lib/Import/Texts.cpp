// The strings that the compiler itself reads: formats of `printf`, and inline PTX.

#include "Importer.h"

#include "kernelc/Import/Adopt.h"
#include "kernelc/Support/Architecture.h"
#include "kernelc/Support/Linking.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

using namespace llvm;

namespace kernelc::import {

/// A GPU's `printf` reads no more.
static constexpr unsigned maxPrintArguments = 32;

static std::optional<StringRef> getLiteral(const Value *pointer) {
  StringRef bytes;
  if (getConstantStringInfo(pointer, bytes, /*TrimAtNul=*/false) && bytes.contains('\0'))
    return bytes.split('\0').first;
  return std::nullopt;
}

static bool isAlwaysLiteral(Value *pointer) {
  SmallSetVector<Value *, 4> sources;
  sources.insert(pointer);
  for (unsigned next = 0; next < sources.size(); ++next) {
    if (auto *phi = dyn_cast<PHINode>(sources[next]))
      sources.insert_range(phi->incoming_values());
    else if (auto *select = dyn_cast<SelectInst>(sources[next]))
      sources.insert_range(drop_begin(select->operands()));
    else if (!getLiteral(sources[next]))
      return false;
  }
  return true;
}

namespace {

/// Matches a format against its arguments, and respells it in the forms that both devices know.
class FormatReader {
public:
  FormatReader(CallInst &call, unsigned firstArgument)
      : builder(&call), rest(call.arg_begin() + firstArgument, call.arg_end()) {}

  Error read(StringRef text);

  std::string format;
  SmallVector<Value *> arguments;

private:
  Error readConversion(StringRef &text);
  Value *convert(Value *argument, StringRef length, char letter);

  IRBuilder<> builder;
  ArrayRef<Use> rest;
};

} // namespace

/// Null if the argument does not suit the conversion.
Value *FormatReader::convert(Value *argument, StringRef length, char letter) {
  Type *type = argument->getType();
  if (StringRef("aAeEfFgG").contains(letter))
    return type->isDoubleTy() && (length.empty() || length == "l") ? argument : nullptr;
  if (letter == 's')
    return length.empty() && type->isPointerTy() && isAlwaysLiteral(argument)
               ? createMarker(builder, Marker::address, builder.getInt64Ty(), argument)
               : nullptr;
  if (letter == 'p')
    return type->isPointerTy() ? builder.CreatePtrToInt(argument, builder.getInt64Ty()) : nullptr;
  if (letter != 'c' && is_contained({"l", "ll", "j", "z", "t"}, length)) {
    format += "ll";
    return type->isIntegerTy(64) ? argument : nullptr;
  }
  if (!type->isIntegerTy(32) || !is_contained({"", "h", "hh"}, length))
    return nullptr;
  Value *narrow = builder.CreateTrunc(argument, builder.getIntNTy(32 >> length.size()));
  return builder.CreateIntCast(narrow, type, /*isSigned=*/letter == 'd' || letter == 'i');
}

Error FormatReader::readConversion(StringRef &text) {
  const StringRef whole = text;
  const StringRef layout = text.take_front(text.find_first_not_of("-+ #0123456789.*", 1));
  text = text.drop_front(layout.size());
  const StringRef length = text.take_front(text.find_first_not_of("hljztL"));
  text = text.drop_front(length.size());
  const char letter = text.empty() ? ' ' : text.front();
  text = text.substr(1);
  const std::string name = ("'" + whole.drop_back(text.size()) + "'").str();
  if (!StringRef("diouxXcspaAeEfFgG").contains(letter))
    return createStringError("a kernel's 'printf' has no conversion " + name);

  format += layout;
  for (size_t stars = layout.count('*') + 1; stars-- > 0;) {
    if (rest.empty())
      return createStringError("this 'printf' lacks an argument for " + name);
    Value *argument = rest.consume_front();
    argument = stars > 0 ? convert(argument, "", 'd') : convert(argument, length, letter);
    if (!argument)
      return createStringError(letter == 's' ? "in a kernel, " + name + " prints only literals"
                                             : "this 'printf' has the wrong type for " + name);
    arguments.push_back(argument);
  }
  format += letter == 'F' ? 'f' : letter;
  return Error::success();
}

Error FormatReader::read(StringRef text) {
  while (!text.empty()) {
    const size_t plain = text.starts_with("%%") ? 2 : std::min(text.find('%'), text.size());
    format += text.take_front(plain);
    text = text.drop_front(plain);
    if (plain == 0)
      if (Error error = readConversion(text))
        return error;
  }
  if (arguments.size() > maxPrintArguments)
    return createStringError("a kernel's 'printf' takes at most " + Twine(maxPrintArguments) +
                             " arguments");
  return Error::success();
}

/// What `printf` returns on a GPU: the number of arguments.
static Value *createPrint(Importer &importer, CallInst &call, unsigned formatArgument) {
  IRBuilder<> builder(&call);
  FormatReader reader(call, formatArgument + 1);
  if (const std::optional<StringRef> format = getLiteral(call.getArgOperand(formatArgument));
      !format)
    importer.unsupported(call, "in a kernel, the format of 'printf' must be a literal");
  else if (Error error = reader.read(*format))
    importer.unsupported(call, toString(std::move(error)));
  SmallVector<Value *> operands{importer.addText(reader.format)};
  append_range(operands, reader.arguments);
  FunctionCallee print = importer.module.getOrInsertFunction(
      getMarkerName(Marker::print),
      FunctionType::get(builder.getVoidTy(), builder.getInt32Ty(), /*isVarArg=*/true));
  builder.CreateCall(print, operands);
  return builder.getInt32(reader.arguments.size());
}

/// The text that has the back end call a CUDA file's function. The PTX that gets it needs the
/// architecture that the file was compiled for.
static Value *createCallText(Importer &importer, CallInst &call) {
  const auto *function = dyn_cast<Function>(call.getArgOperand(0));
  const MDNode *origin = function ? function->getMetadata(cudaFunctionKind) : nullptr;
  if (!origin) {
    importer.unsupported(call, "kc::unsafe_call takes a __device__ function of a CUDA file in this "
                               "program, declared here with [[kc::device]]");
    return importer.addText("");
  }
  const Architecture needed =
      cantFail(Architecture::parse(cast<MDString>(origin->getOperand(0))->getString()));
  for (User *user : call.users())
    if (CallInst *ptx = asMarker(user, Marker::ptx))
      ptx->setArgOperand(2, ConstantInt::get(call.getType(), needed.number));
  return importer.addText((cudaCallPrefix + function->getName()).str());
}

static Value *resolveText(Importer &importer, CallInst &call) {
  if (asMarker(&call, Marker::call_text))
    return createCallText(importer, call);
  if (asMarker(&call, Marker::text)) {
    const std::optional<StringRef> text = getLiteral(call.getArgOperand(0));
    if (!text)
      importer.unsupported(call, "inline PTX must be a literal");
    return importer.addText(text.value_or(""));
  }
  const Function *callee = call.getCalledFunction();
  if (!callee || !callee->isDeclaration() || !callee->isVarArg() ||
      !call.getType()->isIntegerTy(32))
    return nullptr;
  if (callee->getName() == "printf" && callee->arg_size() == 1)
    return createPrint(importer, call, 0);
  if (callee->getName() == "__printf_chk" && callee->arg_size() == 2)
    return createPrint(importer, call, 1);
  return nullptr;
}

void resolveTexts(Importer &importer, Function &entry) {
  for (Instruction &instruction : make_early_inc_range(instructions(entry))) {
    auto *call = dyn_cast<CallInst>(&instruction);
    if (Value *result = call ? resolveText(importer, *call) : nullptr) {
      call->replaceAllUsesWith(result);
      call->eraseFromParent();
    }
  }
}

} // namespace kernelc::import
