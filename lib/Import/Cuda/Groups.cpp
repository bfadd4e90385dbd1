// Cooperative groups join a grid, or a tile of several warps, with counters in memory. Their
// functions for that are replaced by the barriers that they amount to.

#include "Steps.h"

#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace kernelc::cuda {

/// Leaves `function` an empty body, to be filled in.
static BasicBlock *clear(Function &function) {
  function.deleteBody();
  return BasicBlock::Create(function.getContext(), "", &function);
}

static Value *createTileBarrier(IRBuilderBase &builder, Value *warps) {
  return builder.CreateCall(builder.GetInsertBlock()->getModule()->getOrInsertFunction(
                                tileBarrierName, builder.getInt1Ty(), warps->getType()),
                            warps);
}

/// Its warps arrive at different places, so the one barrier goes ahead of them all.
static void rewriteTileShuffle(Function &function, StringRef name) {
  unsigned threads = 0;
  StringRef size = name.split("multi_warp_tile_base<").second;
  if (size.consumeInteger(10, threads))
    return;
  for (Instruction &instruction : make_early_inc_range(instructions(function)))
    if (auto *call = dyn_cast<CallInst>(&instruction);
        call && call->getType()->isVoidTy() && call->getCalledOperand()->getName().contains("sync"))
      call->eraseFromParent();
  IRBuilder<> builder(&*function.front().getFirstNonPHIOrDbgOrAlloca());
  createTileBarrier(builder, builder.getInt32(threads / kc::abi::warp_size));
}

static void rewrite(Function &function, StringRef name, const Launch &launch) {
  if (name.contains("multi_warp_tile_base<") && name.contains(">::shfl_impl<"))
    return rewriteTileShuffle(function, name);
  name = name.split('(').first.rsplit("cooperative_groups::").second.split("::").second;
  if (name == "grid_group::sync" || name == "details::grid::sync") {
    IRBuilder<> builder(clear(function));
    builder.CreateCall(
        function.getParent()->getOrInsertFunction(gridBarrierName, builder.getVoidTy()));
    builder.CreateRetVoid();
  } else if (name == "grid_group::is_valid") {
    IRBuilder<> builder(clear(function));
    builder.CreateRet(builder.getInt1(launch.mayBeCooperative));
  } else if (is_contained({"details::sync_warps", "details::sync_warps_last_releases"}, name) &&
             function.arg_size() == 3) {
    IRBuilder<> builder(clear(function));
    Value *isLast = createTileBarrier(builder, function.getArg(2));
    function.getReturnType()->isVoidTy() ? builder.CreateRetVoid() : builder.CreateRet(isLast);
  } else if (is_contained({"details::sync_warps_release", "details::sync_warps_reset"}, name)) {
    IRBuilder<>(clear(function)).CreateRetVoid();
  } else if (name == "details::get_scratch_ptr") {
    IRBuilder<> builder(clear(function));
    builder.CreateRet(function.getParent()->getOrInsertGlobal(scratchName, builder.getInt8Ty()));
  }
}

void recogniseGroupBarriers(Module &module, const Launch &launch) {
  for (Function &function : module)
    if (!function.isDeclaration() && function.getName().contains("cooperative_groups"))
      rewrite(function, demangle(function.getName()), launch);
}

} // namespace kernelc::cuda
