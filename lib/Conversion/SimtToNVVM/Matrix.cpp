// Asynchronous copies and the tensor cores' instructions.

#include "GPULowering.h"

#include "kernelc/Dialect/Simt/IR/Target.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc {

void GPULowering::replaceWithIntrinsic(Operation *op, const Twine &name, ValueRange arguments) {
  SmallVector<Type> types(op->getResultTypes());
  if (types.size() > 1)
    types = {LLVM::LLVMStructType::getLiteral(builder.getContext(), types)};
  auto call = LLVM::CallIntrinsicOp::create(builder, loc, types,
                                            builder.getStringAttr("llvm.nvvm." + name), arguments,
                                            LLVM::FastmathFlagsAttr::get(builder.getContext(), {}));
  if (op->getNumResults() <= 1)
    return builder.replaceOp(op, call);
  builder.replaceOp(
      op, llvm::map_to_vector(llvm::seq<int64_t>(op->getNumResults()), [&](int64_t field) -> Value {
        return LLVM::ExtractValueOp::create(builder, loc, call.getResults(), field);
      }));
}

static std::string getMmaIntrinsic(simt::MatrixFormat a, simt::MatrixFormat b) {
  if (a == simt::MatrixFormat::f16)
    return "mma.m16n8k16.row.col.f32.f32";
  if (a == simt::MatrixFormat::bf16)
    return "mma.m16n8k16.row.col.bf16";
  if (a == simt::MatrixFormat::tf32)
    return "mma.m16n8k8.row.col.tf32";
  return ("mma.m16n8k32.row.col." + stringifyMatrixFormat(a) +
          (a == b ? "" : "." + stringifyMatrixFormat(b).str()))
      .str();
}

void GPULowering::lowerAsyncCopy(simt::AsyncCopyOp copy) {
  const Value to = getAddress(copy.getTarget(), {}, copy.getOffset());
  const Value from = getAddress(copy.getSource(), copy.getIndices(), constant(copy.getSkip()));
  const uint32_t size = copy.getSize();
  // As for the TMA unit, whole lines come into the L2 cache: a tile's rows soon need the rest.
  if (kernel.getTile() && size == kc::abi::vector_bytes &&
      simt::getTarget(module).has(simt::Capability::async_copy))
    return replaceWithAssembly(
        copy, "cp.async.cg.shared.global.L2::128B [$0], [$1], 16, $2;",
        {getSharedAddress(copy.getTarget(), copy.getOffset()), from, copy.getBytes()});
  if (simt::getTarget(module).has(simt::Capability::async_copy))
    return replaceWithIntrinsic(copy,
                                Twine("cp.async.") + (size == kc::abi::vector_bytes ? "cg" : "ca") +
                                    ".shared.global." + Twine(size) + ".s",
                                {to, from, copy.getBytes()});
  // Only SIMT kernels have copies for such a target, and theirs read all the bytes.
  const Value words = LLVM::LoadOp::create(
      builder, loc, VectorType::get(size / 4, builder.getI32Type()), from, size);
  builder.replaceOpWithNewOp<LLVM::StoreOp>(copy, words, to, size);
}

void GPULowering::lowerDoubleMma(simt::DoubleMmaOp mma) {
  if (simt::getTarget(module).has(simt::Capability::wide_double_products))
    return replaceWithIntrinsic(mma, "mma.m16n8k8.row.col.f64", mma.getFragments());
  // Ampere's instruction has half the rows and half the depth.
  const Type number = builder.getF64Type();
  SmallVector<Value> sums(mma.getSum());
  for (const size_t quarter : llvm::seq(4)) {
    const MutableArrayRef<Value> pair = MutableArrayRef(sums).slice(quarter % 2 * 2, 2);
    auto both = LLVM::CallIntrinsicOp::create(
        builder, loc, LLVM::LLVMStructType::getLiteral(builder.getContext(), {number, number}),
        builder.getStringAttr("llvm.nvvm.mma.m8n8k4.row.col.f64"),
        ValueRange{mma.getA()[quarter], mma.getB()[quarter / 2], pair[0], pair[1]});
    for (auto [field, sum] : llvm::enumerate(pair))
      sum = LLVM::ExtractValueOp::create(builder, loc, both.getResult(0),
                                         static_cast<int64_t>(field));
  }
  builder.replaceOp(mma, sums);
}

LogicalResult GPULowering::lowerMatrixOp(Operation *op) {
  if (isa<simt::AsyncCommitOp, simt::AsyncWaitOp>(op) &&
      !simt::getTarget(module).has(simt::Capability::async_copy)) {
    builder.eraseOp(op);
    return success();
  }
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](simt::AsyncCopyOp copy) { lowerAsyncCopy(copy); })
      .Case([&](simt::DoubleMmaOp mma) { lowerDoubleMma(mma); })
      .Case([&](simt::PairOp pair) { lowerPair(pair); })
      .Case([&](simt::AtomicRunOp run) { lowerAtomicRun(run); })
      .Case([&](simt::AsyncCommitOp) { replaceWithIntrinsic(op, "cp.async.commit.group", {}); })
      .Case([&](simt::AsyncWaitOp wait) {
        replaceWithIntrinsic(op, "cp.async.wait.group", constant(wait.getPending(), 32));
      })
      .Case([&](simt::LoadMatrixOp load) {
        replaceWithIntrinsic(op,
                             "ldmatrix.sync.aligned.m8n8.x" + Twine(load.getNumResults()) +
                                 (load.getTransposed() ? ".trans.b16" : ".b16"),
                             getAddress(load.getBuffer(), {}, load.getOffset()));
      })
      .Case([&](simt::MmaOp mma) {
        SmallVector<Value> arguments(op->getOperands());
        if (mma.getAFormat() == simt::MatrixFormat::f16)
          for (Value &word : MutableArrayRef(arguments).drop_back(mma.getSum().size()))
            word = LLVM::BitcastOp::create(builder, loc, VectorType::get(2, builder.getF16Type()),
                                           word);
        replaceWithIntrinsic(op, getMmaIntrinsic(mma.getAFormat(), mma.getBFormat()), arguments);
      })
      .Default([&](Operation *) { known = succeeded(lowerHopperOp(op)); });
  return success(known);
}

} // namespace kernelc
