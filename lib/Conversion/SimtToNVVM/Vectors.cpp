// Instructions that work on several elements at once, as inline PTX.

#include "GPULowering.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;

namespace kernelc {

static StringRef getPairName(Type element) { return element.isF16() ? "f16x2" : "bf16x2"; }

/// A multiply-add, since that is all that Ampere has for bf16, and since nothing fuses with one.
void GPULowering::lowerPair(simt::PairOp pair) {
  constexpr int64_t signs = 0x80008000;
  const int64_t ones = pair.getElement().isF16() ? 0x3c003c00 : 0x3f803f80;
  auto word = [&](int64_t bits) { return constant(static_cast<int32_t>(bits), 32); };
  SmallVector<Value, 3> operands{pair.getLhs(), pair.getRhs(), word(signs)};
  if (pair.getKind() != simt::PairKind::mul)
    operands = {pair.getRhs(), word(pair.getKind() == simt::PairKind::add ? ones : ones | signs),
                pair.getLhs()};
  const Value result = createAssembly(
      pair.getType(), formatv("fma.rn.{0} $0, $1, $2, $3;", getPairName(pair.getElement())).str(),
      "=r,r,r,r", operands);
  result.getDefiningOp<LLVM::InlineAsmOp>().setHasSideEffects(false);
  builder.replaceOp(pair, result);
}

void GPULowering::lowerAtomicRun(simt::AtomicRunOp run) {
  const Type element = run.getValue().getType().getElementType();
  // A store may not tear an element, so its words are no narrower than those.
  const unsigned wordBits = std::max(element.getIntOrFloatBitWidth(), 32U);
  const int64_t count = 8 * simt::getStoredBytes(run.getValue().getType()) / wordBits;
  const Value words = LLVM::BitcastOp::create(
      builder, loc, VectorType::get(count, builder.getIntegerType(wordBits)), run.getValue());
  SmallVector<Value> operands{
      LLVM::PtrToIntOp::create(builder, loc, builder.getI64Type(),
                               getAddress(run.getBuffer(), run.getIndices(), constant(0)))};
  for (const int64_t word : llvm::seq(count))
    operands.push_back(LLVM::ExtractElementOp::create(builder, loc, words, constant(word, 32)));

  const std::string vector = count > 1 ? ".v" + std::to_string(count) : "";
  std::string text = formatv("st.relaxed.gpu.global{0}.b{1}", vector, wordBits);
  if (run.getAdds())
    text = element.isF32()
               ? formatv("red.relaxed.gpu.global.add{0}.f32", vector).str()
               : formatv("red.relaxed.gpu.global.add.noftz{0}.{1}", vector, getPairName(element))
                     .str();
  replaceWithAssembly(run, text + " [$0], " + (count > 1 ? listOperands(1, count) : "$1") + ";",
                      operands);
}

} // namespace kernelc
