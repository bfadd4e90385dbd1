// The ops on several elements at once become ops on each.

#include "CPULowering.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"

using namespace mlir;

namespace kernelc {

static Value extract(ImplicitLocOpBuilder &builder, Value vector, int64_t position) {
  return LLVM::ExtractElementOp::create(builder, vector,
                                        arith::ConstantIntOp::create(builder, position, 32));
}

/// A float has the digits for the second rounding to change nothing.
static void expand(simt::PairOp pair) {
  ImplicitLocOpBuilder builder(pair.getLoc(), pair);
  auto halves = VectorType::get(2, pair.getElement());
  auto widen = [&](Value word) -> Value {
    return arith::ExtFOp::create(builder, VectorType::get(2, builder.getF32Type()),
                                 Value(LLVM::BitcastOp::create(builder, halves, word)));
  };
  const Value lhs = widen(pair.getLhs()), rhs = widen(pair.getRhs());
  Value exact;
  if (pair.getKind() == simt::PairKind::add)
    exact = arith::AddFOp::create(builder, lhs, rhs);
  else if (pair.getKind() == simt::PairKind::sub)
    exact = arith::SubFOp::create(builder, lhs, rhs);
  else
    exact = arith::MulFOp::create(builder, lhs, rhs);
  pair.replaceAllUsesWith(LLVM::BitcastOp::create(builder, pair.getType(),
                                                  arith::TruncFOp::create(builder, halves, exact))
                              .getResult());
  pair.erase();
}

static void expand(simt::AtomicRunOp run) {
  ImplicitLocOpBuilder builder(run.getLoc(), run);
  const VectorType type = run.getValue().getType();
  const auto bytes = static_cast<uint32_t>(simt::getStoredBytes(type.getElementType()));
  const Value none = arith::ConstantIntOp::create(builder, 0, 64);
  for (const int64_t position : llvm::seq(type.getNumElements())) {
    SmallVector<Value> indices(run.getIndices());
    indices.back() = arith::AddIOp::create(builder, indices.back(),
                                           arith::ConstantIntOp::create(builder, position, 64));
    const Value element = extract(builder, run.getValue(), position);
    Operation *access = nullptr;
    if (run.getAdds())
      access = simt::AtomicUpdateOp::create(builder, LLVM::AtomicBinOp::fadd, element,
                                            run.getBuffer(), indices, none, bytes,
                                            LLVM::AtomicOrdering::monotonic, simt::Scope::device);
    else
      access = simt::AtomicStoreOp::create(builder, element, run.getBuffer(), indices, none, bytes,
                                           LLVM::AtomicOrdering::monotonic, simt::Scope::device);
    access->setDiscardableAttrs(run->getDiscardableAttrDictionary());
  }
  run.erase();
}

void expandVectorOps(ModuleOp module) {
  module.walk([](simt::PairOp pair) { expand(pair); });
  module.walk([](simt::AtomicRunOp run) { expand(run); });
}

} // namespace kernelc
