// `[[kc::device]]` functions for the kernels of nvcc. There is no kernel to prove, so they stay
// LLVM IR, with the pointers that their callers pass.

#include "kernelc/Import/Adopt.h"

#include "Importer.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace kernelc {
using namespace import;

static Value *readRegister(IRBuilderBase &builder, CallInst &call, StringRef name) {
  SmallVector<unsigned> axes{0, 1, 2};
  return selectByObject(builder, call.getArgOperand(0), axes, [&](unsigned axis) {
    const Intrinsic::ID id = Intrinsic::lookupIntrinsicID(
        ("llvm.nvvm.read.ptx.sreg." + name + "." + Twine("xyz"[axis])).str());
    return builder.CreateZExt(builder.CreateIntrinsic(id, {}), call.getType());
  });
}

static Value *approximate(IRBuilderBase &builder, CallInst &call) {
  // In the order of kc::detail::Approximation.
  constexpr StringLiteral instructions[] = {"ex2.approx.ftz",   "lg2.approx.ftz", "sin.approx.ftz",
                                            "cos.approx.ftz",   "tanh.approx",    "sqrt.approx.ftz",
                                            "rsqrt.approx.ftz", "rcp.approx.ftz"};
  const std::optional<uint64_t> function = getConstantArgument(call, 0);
  if (!function || *function >= std::size(instructions))
    return nullptr;
  CallInst *result =
      builder.CreateCall(InlineAsm::get(FunctionType::get(call.getType(), call.getType(), false),
                                        (instructions[*function] + ".f32 $0, $1;").str(), "=f,f",
                                        /*hasSideEffects=*/false),
                         call.getArgOperand(1));
  result->setDoesNotAccessMemory();
  return result;
}

/// What stands for the marker; null if it means something only in a kernel of ours.
static Value *lowerMarker(CallInst &call, Marker marker) {
  IRBuilder<> builder(&call);
  switch (marker) {
  case Marker::check:
  case Marker::expect:
  case Marker::require:
    builder.SetInsertPoint(
        SplitBlockAndInsertIfElse(call.getArgOperand(0), &call, /*Unreachable=*/true));
    return builder.CreateIntrinsic(Intrinsic::trap, {});
  case Marker::max_domain:
  case Marker::text:
    return builder.getInt32(0);
  case Marker::thread_idx:
    return readRegister(builder, call, "tid");
  case Marker::block_dim:
    return readRegister(builder, call, "ntid");
  case Marker::block_idx:
    return readRegister(builder, call, "ctaid");
  case Marker::grid_dim:
    return readRegister(builder, call, "nctaid");
  case Marker::approximate:
    return approximate(builder, call);
  case Marker::scoped: // The widest scope serves for any.
    return call.getArgOperand(0);
  default:
    return nullptr;
  }
}

static void lowerMarkers(Importer &importer, Function &function) {
  SmallVector<std::pair<CallInst *, Marker>> markers;
  for (Instruction &instruction : instructions(function)) {
    if (const std::optional<Marker> marker = getMarker(&instruction))
      markers.emplace_back(cast<CallInst>(&instruction), *marker);
    for (const Value *operand : instruction.operand_values())
      if (const auto *global = dyn_cast<GlobalVariable>(getUnderlyingObject(operand));
          global && !(global->isConstant() && global->hasDefinitiveInitializer()))
        return importer.unsupported(instruction,
                                    "a device function cannot use the global variable " +
                                        describeVariable(*global, "") +
                                        ", unless it is a constant of this file");
  }
  for (const auto &[call, marker] : markers) {
    Value *replacement = lowerMarker(*call, marker);
    if (!replacement)
      return importer.unsupported(*call,
                                  "a function for nvcc's kernels cannot use slices, shared arrays, "
                                  "tiles, collectives or inline PTX; give it pointers and values");
    if (!call->use_empty())
      call->replaceAllUsesWith(replacement);
    call->eraseFromParent();
  }
}

/// Gives the body of `info` to the declaration that has its CUDA signature.
static Function &defineForCuda(Importer &importer, Inliner &inliner, const KernelInfo &info) {
  Function &source = *importer.module.getFunction(info.function);
  Function &exported = *importer.module.getFunction(getCudaSignatureName(info.function));
  importer.kernel = &info;
  importer.entry = &exported;
  const AttributeList convention = exported.getAttributes();
  const unsigned errors = importer.getErrorCount();
  if (!defineBridge(exported, source, /*targetIsCuda=*/false, createScope(exported, source)))
    importer.unsupported(source.front().front(), describeUnbridged(info.function));
  else if (!inliner.flatten(exported))
    importer.unsupported(source.front().front(), "'" + info.name + "' has more than " +
                                                     Twine(maxInstructions) +
                                                     " instructions once its calls are inlined");
  else
    rejectUnsupported(importer, exported);
  if (importer.getErrorCount() == errors)
    lowerMarkers(importer, exported);
  exported.setAttributes(convention);
  return exported;
}

bool exportDeviceFunctions(Module &module, ArrayRef<KernelInfo> functions, SourceContext &sources) {
  linkDeviceLibrary(module);
  Importer importer(module, sources);
  Inliner inliner(importer);
  const auto exported = map_to_vector(
      functions, [&](const KernelInfo &info) { return &defineForCuda(importer, inliner, info); });
  if (importer.getErrorCount() > 0)
    return false;

  StripDebugInfo(module);
  for (GlobalObject &global : make_early_inc_range(module.global_objects())) {
    global.setComdat(nullptr);
    if (global.hasAppendingLinkage())
      global.eraseFromParent();
    else if (!global.isDeclaration() && !is_contained(exported, &global))
      global.setLinkage(GlobalValue::InternalLinkage);
  }
  for (GlobalAlias &alias : module.aliases())
    alias.setLinkage(GlobalValue::InternalLinkage);
  ModuleAnalysisManager unused;
  GlobalDCEPass().run(module, unused);
  for (Function &function : module)
    if (isMathFunction(function))
      function.setName("__nv_" + function.getName());
  for (const auto [function, info] : zip(exported, functions))
    function->setName(info.function);
  return true;
}

} // namespace kernelc
