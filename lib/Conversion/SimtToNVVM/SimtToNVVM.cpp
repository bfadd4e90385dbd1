#include "../SimtToLLVM/Lines.h"
#include "GPULowering.h"

#include "kc/abi.h"
#include "kernelc/Conversion/Passes.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Support/KernelInfo.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc {

#define GEN_PASS_DEF_SIMTTONVVMPASS
#include "kernelc/Conversion/Passes.h.inc"

LLVM::LLVMFuncOp GPULowering::createFunction() {
  SmallVector<int32_t> sizes(kernel.getParamSizes()), alignments(kernel.getParamAlignments());
  auto addParam = [&](size_t size, size_t alignment) {
    sizes.push_back(static_cast<int32_t>(size));
    alignments.push_back(static_cast<int32_t>(alignment));
  };
  const size_t firstMap = sizes.size(), maps = resources.tensorMaps.size();
  for (size_t map = 0; map < maps; ++map)
    addParam(kc::abi::tensor_map_bytes, kc::abi::tensor_map_alignment);
  if (resources.takesGrid)
    addParam(3 * sizeof(int32_t), alignof(int32_t));
  else if (resources.record.bytes > 0)
    addParam(sizeof(kc::abi::Workspace), alignof(kc::abi::Workspace));
  if (resources.precomputation)
    addParam(resources.precomputation->getNumResults() * sizeof(uint64_t), alignof(uint64_t));
  const SmallVector<Type> params(sizes.size(), getPointerType());
  auto entry = LLVM::LLVMFuncOp::create(
      builder, loc, kernel.getSymName(),
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(), params));
  entry->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  entry.setConvergent(true);
  entry.setNoUnwind(true);
  // Without this, a tensor map would be copied to local memory, where the TMA unit cannot see it.
  for (const size_t map : llvm::seq(firstMap, firstMap + maps))
    entry.setArgAttr(map, NVVM::NVVMDialect::getGridConstantAttrName(), builder.getUnitAttr());
  for (auto [param, size, alignment] : llvm::enumerate(sizes, alignments)) {
    entry.setArgAttr(param, LLVM::LLVMDialect::getByValAttrName(),
                     TypeAttr::get(LLVM::LLVMArrayType::get(builder.getI8Type(), size)));
    entry.setArgAttr(param, LLVM::LLVMDialect::getAlignAttrName(),
                     builder.getI64IntegerAttr(alignment));
  }
  if (const DenseI32ArrayAttr block = kernel.getBlockAttr())
    entry->setAttr(NVVM::NVVMDialect::getReqntidAttrName(), block);
  else if (const std::optional<uint32_t> threads = kernel.getMaxThreads())
    entry->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(),
                   builder.getDenseI32ArrayAttr(static_cast<int32_t>(*threads)));
  if (const IntegerAttr blocks = kernel.getMinBlocksAttr())
    entry->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(), blocks);
  if (const Attribute cluster = kernel.getClusterAttr())
    entry->setAttr(NVVM::NVVMDialect::getClusterDimAttrName(), cluster);
  if (!resources.waitPoints.empty())
    entry.setPassthroughAttr(builder.getStrArrayAttr({startsEarlyAttribute}));
  builder.setInsertionPointToStart(entry.addEntryBlock(builder));
  if (maps > 0)
    prefetchTensorMaps(ValueRange(entry.getArguments()).slice(firstMap, maps));
  return entry;
}

Value GPULowering::getSharedMemory() {
  if (resources.needsDynamicShared())
    return getGlobal("kc_dynamic_shared", 0, 1024, sharedSpace,
                     [](LLVM::GlobalOp global) { global.setLinkage(LLVM::Linkage::External); });
  unsigned alignment = kc::abi::vector_bytes;
  for (Operation *shared : llvm::make_first_range(resources.sharedOffsets))
    alignment = std::max(alignment, cast<simt::SharedOp>(shared).getAlignment());
  return getGlobal((kernel.getSymName() + "$shared").str(), resources.sharedBytes, alignment,
                   sharedSpace, [](LLVM::GlobalOp) {});
}

StringRef GPULowering::getSyncScope(simt::Scope scope) const {
  return scope == simt::Scope::system ? "" : simt::stringifyScope(scope);
}

Value GPULowering::createAssembly(Type result, StringRef text, StringRef constraints,
                                  ValueRange operands) {
  return LLVM::InlineAsmOp::create(builder, loc, result ? TypeRange(result) : TypeRange(), operands,
                                   text, constraints, /*has_side_effects=*/true,
                                   /*is_align_stack=*/false, LLVM::TailCallKind::None,
                                   LLVM::AsmDialectAttr(), ArrayAttr())
      .getRes();
}

template <typename X, typename Y, typename Z>
void GPULowering::lowerId(Operation *op, simt::Axis axis) {
  Type type = builder.getI32Type();
  Value id;
  if (axis == simt::Axis::x)
    id = X::create(builder, loc, type);
  else if (axis == simt::Axis::y)
    id = Y::create(builder, loc, type);
  else
    id = Z::create(builder, loc, type);
  if (op->getResult(0).getType() != type)
    id = arith::ExtUIOp::create(builder, loc, op->getResult(0).getType(), id);
  builder.replaceOp(op, id);
}

Value GPULowering::getInBlock(Value address, Value rank) {
  return LLVM::CallIntrinsicOp::create(
             builder, loc, getPointerType(), builder.getStringAttr("llvm.nvvm.mapa"),
             ValueRange{LLVM::AddrSpaceCastOp::create(builder, loc, getPointerType(), address),
                        rank})
      .getResult(0);
}

void GPULowering::createWideStore(simt::AtomicStoreOp store, Value address) {
  const unsigned space = cast<LLVM::LLVMPointerType>(address.getType()).getAddressSpace();
  const auto [low, high] = splitHalves(store.getValue());
  const std::string text = std::string("st.relaxed.") +
                           (space == sharedSpace   ? "cta.shared"
                            : space == globalSpace ? "gpu.global"
                                                   : "gpu") +
                           ".v2.b64 [$0], {$1, $2};";
  createAssembly(
      nullptr, text, space == sharedSpace ? "r,l,l,~{memory}" : "l,l,l,~{memory}",
      {LLVM::PtrToIntOp::create(builder, loc,
                                builder.getIntegerType(space == sharedSpace ? 32 : 64), address),
       low, high});
}

LogicalResult GPULowering::lowerTargetOp(Operation *op) {
  using namespace NVVM;
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](simt::ThreadIdOp id) {
        lowerId<ThreadIdXOp, ThreadIdYOp, ThreadIdZOp>(op, id.getAxis());
      })
      .Case([&](simt::BlockDimOp id) {
        lowerId<BlockDimXOp, BlockDimYOp, BlockDimZOp>(op, id.getAxis());
      })
      .Case([&](simt::BlockIdOp id) {
        lowerId<BlockIdXOp, BlockIdYOp, BlockIdZOp>(op, id.getAxis());
      })
      .Case([&](simt::GridDimOp id) {
        lowerId<GridDimXOp, GridDimYOp, GridDimZOp>(op, id.getAxis());
      })
      .Case([&](simt::OpaqueOp opaque) {
        builder.replaceOp(
            op, createAssembly(opaque.getType(), "mov.b32 $0, $1;", "=r,r", opaque.getValue()));
      })
      .Default([&](Operation *) { known = succeeded(lowerCollective(op)); });
  return success(known);
}

/// LLVM joins accesses last of all. Until then, it would move the first and last of a run out of
/// their block if the path for a tensor's edge has them too.
static void fenceInRuns(Block *block) {
  llvm::MapVector<Operation *, SmallVector<Operation *>> runs;
  for (simt::AccessOpInterface access : block->getOps<simt::AccessOpInterface>())
    if (auto slice = access.getBuffer().getDefiningOp<simt::SliceOp>(); slice && slice.getAligned())
      runs[slice].push_back(access);
  for (ArrayRef<Operation *> run : llvm::make_second_range(runs)) {
    if (run.size() < 2)
      continue;
    for (Operation *next : {run.front(), run.back()->getNextNode()}) {
      OpBuilder builder(next);
      LLVM::CallIntrinsicOp::create(builder, next->getLoc(),
                                    builder.getStringAttr("llvm.sideeffect"), ValueRange());
    }
  }
}

/// Neither LLVM nor ptxas fuses an addition that names its rounding. A 16-bit sum is the same
/// whether it is rounded at once or by way of a float.
static Value createUnfusedSum(OpBuilder &builder, Location loc, Value a, Value b) {
  const Type type = a.getType();
  if (auto vector = dyn_cast<VectorType>(type)) {
    Value sums = a;
    for (const int64_t number : llvm::seq(vector.getNumElements())) {
      const Value at = arith::ConstantIntOp::create(builder, loc, number, 32);
      const Value sum =
          createUnfusedSum(builder, loc, LLVM::ExtractElementOp::create(builder, loc, a, at),
                           LLVM::ExtractElementOp::create(builder, loc, b, at));
      sums = LLVM::InsertElementOp::create(builder, loc, sums, sum, at);
    }
    return sums;
  }
  if (type.getIntOrFloatBitWidth() < 32) {
    auto widen = [&](Value value) {
      return arith::ExtFOp::create(builder, loc, builder.getF32Type(), value);
    };
    return arith::TruncFOp::create(builder, loc, type,
                                   createUnfusedSum(builder, loc, widen(a), widen(b)));
  }
  const StringAttr name =
      builder.getStringAttr(type.isF32() ? "llvm.nvvm.add.rn.f" : "llvm.nvvm.add.rn.d");
  return LLVM::CallIntrinsicOp::create(builder, loc, type, name, ValueRange{a, b}).getResult(0);
}

static void lowerUnfused(Operation *op) {
  if (!simt::hasMark<simt::UnfusedMark>(op))
    return;
  IRRewriter rewriter(op);
  Value addend = op->getOperand(1);
  if (isa<arith::SubFOp>(op))
    addend = arith::NegFOp::create(rewriter, op->getLoc(), addend);
  rewriter.replaceOp(op, createUnfusedSum(rewriter, op->getLoc(), op->getOperand(0), addend));
}

/// A pointer may outlive a distributed array's closing barrier, so no block may exit before the
/// others.
static void outlastCluster(simt::KernelOp kernel) {
  bool isDistributed = false;
  kernel.walk([&](simt::SharedOp shared) { isDistributed |= shared.getDistributed(); });
  if (!isDistributed)
    return;
  kernel.walk([](simt::ReturnOp end) {
    OpBuilder builder(end);
    auto last = dyn_cast_or_null<simt::BarrierOp>(end->getPrevNode());
    if (!last || last.getScope() != simt::CollectiveScope::cluster)
      simt::BarrierOp::create(builder, end.getLoc(), simt::CollectiveScope::cluster);
  });
}

namespace {

struct SimtToNVVMPass : impl::SimtToNVVMPassBase<SimtToNVVMPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (simt::KernelOp kernel : llvm::make_early_inc_range(module.getOps<simt::KernelOp>()))
      if (kernel.getLaunchCheck())
        kernel.erase();
    module.walk(lowerUnfused);
    if (contract)
      module.walk([](arith::ArithFastMathInterface op) {
        if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op))
          op->setAttr(
              op.getFastMathAttrName(),
              arith::FastMathFlagsAttr::get(op.getContext(), arith::FastMathFlags::contract));
      });
    module.walk(fenceInRuns);
    module.walk(outlastCluster);
    module.walk(freeRegisters);
    saturateConversions(module, /*forGPU=*/true);
    if (failed(lowerToBranches(module)))
      return signalPassFailure();
    for (const simt::KernelOp kernel : llvm::to_vector(module.getOps<simt::KernelOp>()))
      if (failed(GPULowering(kernel).run()))
        return signalPassFailure();
    if (lines) {
      // With any more than directives, ptxas would stop optimising.
      LineTable table(LLVM::DIEmissionKind::DebugDirectivesOnly);
      for (const LLVM::LLVMFuncOp function : module.getOps<LLVM::LLVMFuncOp>())
        table.keepOnlyLines(function);
    } else {
      dropDebugInfo(module);
    }
    if (failed(finishLowering(module)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kernelc
