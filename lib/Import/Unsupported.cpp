// Finds what a GPU cannot run, in a kernel where everything else has been inlined.

#include "Importer.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace kernelc::import {

/// Whether both back ends have the intrinsic, or a later step removes it.
static bool isSupported(const IntrinsicInst &call) {
  if (isa<MemIntrinsic, MinMaxIntrinsic, CmpIntrinsic, BinaryOpIntrinsic>(call))
    return true;
  return is_contained({Intrinsic::abs,        Intrinsic::bitreverse,
                       Intrinsic::bswap,      Intrinsic::canonicalize,
                       Intrinsic::ceil,       Intrinsic::copysign,
                       Intrinsic::ctlz,       Intrinsic::ctpop,
                       Intrinsic::cttz,       Intrinsic::fabs,
                       Intrinsic::fake_use,   Intrinsic::floor,
                       Intrinsic::fma,        Intrinsic::fmuladd,
                       Intrinsic::fshl,       Intrinsic::fshr,
                       Intrinsic::is_fpclass, Intrinsic::maximum,
                       Intrinsic::maxnum,     Intrinsic::minimum,
                       Intrinsic::minnum,     Intrinsic::nearbyint,
                       Intrinsic::rint,       Intrinsic::round,
                       Intrinsic::roundeven,  Intrinsic::sqrt,
                       Intrinsic::trunc,      Intrinsic::vector_reduce_and},
                      call.getIntrinsicID());
}

static constexpr const char *noHeap = "a kernel cannot use the heap";

static bool usesHeap(StringRef function) {
  for (const StringRef prefix : {"_Znw", "_Zna", "_Zdl", "_Zda"})
    if (function.starts_with(prefix))
      return true;
  return is_contained({"malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "free"},
                      function);
}

/// A virtual call loads its target from a table that it loaded from the object.
static bool isVirtualCall(const CallInst &call) {
  const auto *target = dyn_cast<LoadInst>(call.getCalledOperand());
  if (!target)
    return false;
  const StringRef table = target->getPointerOperand()->stripInBoundsOffsets()->getName();
  return table.starts_with("vtable") || table.starts_with("_ZTV") ||
         target->getPointerOperand()->getName().starts_with("vfn");
}

static std::string describeFunction(const Function &function) {
  return "'" + demangle(function.getName()) + "'";
}

static std::optional<std::string> findProblem(const CallInst &call) {
  if (call.isInlineAsm())
    return "a kernel cannot contain the host's assembly code";
  const Function *callee = call.getCalledFunction();
  if (!callee)
    return isVirtualCall(call) ? "a kernel cannot call a virtual function"
                               : "a kernel cannot call through a function pointer";
  if (const std::optional<Marker> marker = getMarker(&call))
    return marker == Marker::forged
               ? std::optional("a kernel cannot make a pointer from an integer")
               : std::nullopt;
  if (const auto *intrinsic = dyn_cast<IntrinsicInst>(&call)) {
    // The array that these belong to is the better one to report.
    if (isSupported(*intrinsic) ||
        is_contained({Intrinsic::stacksave, Intrinsic::stackrestore}, call.getIntrinsicID()))
      return std::nullopt;
    return "a kernel cannot use the built-in '" +
           Intrinsic::getBaseName(call.getIntrinsicID()).drop_front(strlen("llvm.")).str() + "'";
  }
  if (isMathFunction(*callee))
    return std::nullopt;
  if (StringRef what = callee->getName(); what.consume_front(unknownCudaPrefix))
    return ("kernelc cannot prove a kernel with " + what +
            "; call the CUDA function through kc::unsafe_call")
        .str();
  if (StringRef name = callee->getName(); name.consume_front(unbridgedPrefix))
    return describeUnbridged(name.split('.').first);
  if (Inliner::isRecursive(call))
    return "a kernel cannot use recursion, and " + describeFunction(*callee) + " is recursive";
  if (usesHeap(callee->getName()))
    return noHeap;
  if (callee->getName().starts_with("__cxa_guard") || callee->getName() == "__cxa_atexit")
    return "a kernel cannot have a static variable that is initialised at run time";
  if (callee->getName() == "__dynamic_cast")
    return "a kernel cannot use 'dynamic_cast'";
  if (!callee->isDeclaration())
    return "a kernel cannot call the variadic function " + describeFunction(*callee);
  return "a kernel cannot call " + describeFunction(*callee) +
         ", which has no body here; a function of another file needs [[kc::device]] where it is "
         "declared, and must be compiled by kernelc into the same program or library";
}

static bool isTooWide(const Value *value) {
  const Type *type = value->getType()->getScalarType();
  return type->isFloatingPointTy() && type->getPrimitiveSizeInBits() > 64;
}

static std::optional<std::string> findProblem(const Instruction &instruction) {
  const auto *call = dyn_cast<CallInst>(&instruction);
  if (call && call->getIntrinsicID() == Intrinsic::fake_use)
    return std::nullopt;
  if (isTooWide(&instruction) || any_of(instruction.operand_values(), isTooWide))
    return "a kernel cannot use 'long double', or any floating-point type wider than 'double'";
  if (call)
    return findProblem(*call);
  if (const auto *variable = dyn_cast<AllocaInst>(&instruction))
    if (!isa<ConstantInt>(variable->getArraySize()))
      return "a kernel cannot have an array whose size is not a constant";
  if (isa<CallBrInst>(instruction))
    return "a kernel cannot contain the host's assembly code";
  if (isa<IndirectBrInst>(instruction))
    return "a kernel cannot use a computed 'goto'";
  return std::nullopt;
}

/// Eigen is the one library whose host-only paths most programs meet without asking for them.
static StringRef getCure(const CallChain &chain) {
  const StringRef file = chain.front().file;
  if (!file.contains("/Eigen/src/"))
    return "";
  return file.contains("/arch/")
             ? "; define EIGEN_DONT_VECTORIZE before Eigen's headers"
             : "; with Eigen, use fixed sizes, and solve for one column at a time";
}

/// One mistake shows in many instructions. So each kind of problem and each line is reported once,
/// and of the problems inside libraries, such as all those of a std::string, only the chief one.
void rejectUnsupported(Importer &importer, Function &entry) {
  StringSet<> reported;
  auto report = [&](const Instruction &instruction, const std::string &problem) {
    const CallChain chain = importer.getCallChain(instruction);
    const Frame *frame = find_if(drop_end(chain), [&](const Frame &each) {
      return !importer.sources.isLibraryFile(each.file);
    });
    if (reported.insert(problem).second &&
        reported.insert(frame->file + ":" + std::to_string(frame->line)).second)
      importer.unsupported(instruction, problem + getCure(chain));
  };
  const Instruction *inLibrary = nullptr;
  std::string libraryProblem;
  for (const Instruction &instruction : instructions(entry)) {
    const std::optional<std::string> problem = findProblem(instruction);
    if (!problem)
      continue;
    if (!importer.sources.isLibraryFile(importer.getCallChain(instruction).front().file)) {
      report(instruction, *problem);
    } else if (!inLibrary || (*problem == noHeap && libraryProblem != noHeap)) {
      inLibrary = &instruction;
      libraryProblem = *problem;
    }
  }
  if (inLibrary)
    report(*inLibrary, libraryProblem);
}

} // namespace kernelc::import
