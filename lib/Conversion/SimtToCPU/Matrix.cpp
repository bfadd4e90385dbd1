// Asynchronous copies and the tensor cores' instructions.

#include "CPULowering.h"

#include "kc/abi.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc {

static constexpr int64_t rowBytes = 16;

void CPULowering::lowerLoadMatrix(simt::LoadMatrixOp op) {
  auto times = [&](Value value, int64_t factor) -> Value {
    return arith::MulIOp::create(builder, loc, value, constant(factor, 32));
  };
  const Value row = getAddress(op.getBuffer(), {}, op.getOffset());
  const Value rows = gather(op, load(VectorType::get(rowBytes, builder.getI8Type()), row, 0));
  const Value lane = getLane();
  const Value group = arith::ShRUIOp::create(builder, loc, lane, constant(2, 32));
  const Value pair = arith::AndIOp::create(builder, loc, lane, constant(3, 32));
  const int64_t alongPair = op.getTransposed() ? rowBytes : 2;
  const Value first = offsetBy(offsetBy(rows, times(group, op.getTransposed() ? 2 : rowBytes)),
                               times(pair, 2 * alongPair));

  SmallVector<Value> words;
  for (const int64_t matrix : llvm::seq<int64_t>(op.getNumResults())) {
    auto half = [&](int64_t which) -> Value {
      return arith::ExtUIOp::create(
          builder, loc, builder.getI32Type(),
          load(builder.getI16Type(), first, matrix * 8 * rowBytes + which * alongPair));
    };
    const Value high = arith::ShLIOp::create(builder, loc, half(1), constant(16, 32));
    words.push_back(arith::OrIOp::create(builder, loc, half(0), high));
  }
  builder.replaceOp(op, words);
}

Value CPULowering::getFormat(simt::MatrixFormat format) {
  using enum kc::abi::Scalar;
  // In the order of simt::MatrixFormat.
  constexpr kc::abi::Scalar scalars[] = {f16, bf16, f32, f8e4m3, f8e5m2, i8, u8};
  static_assert(std::size(scalars) == simt::getMaxEnumValForMatrixFormat() + 1);
  return constant(static_cast<int64_t>(scalars[static_cast<size_t>(format)]), 32);
}

void CPULowering::lowerMma(Operation *op, StringRef function, ValueRange formats) {
  const unsigned sums = op->getNumResults();
  const int64_t bytes = simt::getStoredBytes(op->getResult(0).getType());
  SmallVector<Value> arguments{gather(op, op->getOperands().drop_back(sums)), getLane()};
  // The gather has read its buffer, which can now hold the sums.
  for (auto [position, value] : llvm::enumerate(op->getOperands().take_back(sums)))
    LLVM::StoreOp::create(builder, loc, value,
                          offsetBy(gatherBuffer, bytes * static_cast<int64_t>(position)));
  llvm::append_range(arguments, formats);
  arguments.push_back(gatherBuffer);
  call(function, nullptr, arguments);
  builder.replaceOp(op, llvm::map_to_vector(op->getResults(), [&](OpResult result) {
                      return load(result.getType(), gatherBuffer, bytes * result.getResultNumber());
                    }));
}

LogicalResult CPULowering::lowerMatrixOp(Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](simt::AsyncCopyOp copy) {
        const Value source = copy.getSource().getType().isReadOnly()
                                 ? LLVM::ZeroOp::create(builder, loc, getPointerType())
                                 : getName(copy.getSource());
        builder.replaceOp(
            op, call("kc_cpu_async_copy", nullptr,
                     {getThread(), getSite(op), getName(copy.getTarget()),
                      getAddress(copy.getTarget(), {}, copy.getOffset()), source,
                      getAddress(copy.getSource(), copy.getIndices(), constant(copy.getSkip())),
                      constant(copy.getSize(), 32), copy.getBytes()}));
      })
      .Case([&](simt::AsyncCommitOp) {
        builder.replaceOp(op, call("kc_cpu_async_commit", nullptr, getThread()));
      })
      .Case([&](simt::AsyncWaitOp wait) {
        builder.replaceOp(
            op, call("kc_cpu_async_wait", nullptr, {getThread(), constant(wait.getPending(), 32)}));
      })
      .Case([&](simt::LoadMatrixOp load) { lowerLoadMatrix(load); })
      .Case([&](simt::MmaOp mma) {
        lowerMma(op, "kc_cpu_mma", {getFormat(mma.getAFormat()), getFormat(mma.getBFormat())});
      })
      .Case([&](simt::DoubleMmaOp) { lowerMma(op, "kc_cpu_double_mma", {}); })
      .Default([&](Operation *) { known = succeeded(lowerHopperOp(op)); });
  return success(known);
}

} // namespace kernelc
