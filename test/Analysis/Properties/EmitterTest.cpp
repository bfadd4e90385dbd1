// The code for a launch condition computes its term exactly. MLIR's folders stand in for the
// machine.

#include "Reference.h"

#include "Prove/TermEmitter.h"

#include "mlir/IR/Matchers.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace kernelc::prover;
using namespace kernelc::prover::test;

TEST(TermEmitter, ComputesTermsExactly) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<arith::ArithDialect>();
  for (uint64_t seed = 0; seed < 6 * maxMachineWidth && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    // Inputs would be read from a kernel.
    for (Sample &variable : world.variables)
      variable.term = world.terms.variable(
          {Symbol::Role::Auxiliary, variable.term->symbol->name, variable.term->range});
    Block block;
    ImplicitLocOpBuilder builder(UnknownLoc::get(&context), &context);
    builder.setInsertionPointToStart(&block);
    kernelc::simt::TermEmitter emitter(builder, [&](Term symbol) {
      const APInt value = world.evaluate(symbol);
      const APInt bits = value.trunc(std::max(value.getSignificantBits(), 2U));
      return arith::ConstantIntOp::create(builder, builder.getIntegerType(bits.getBitWidth()),
                                          bits);
    });
    for (unsigned round = 0; round < 6; ++round) {
      const Sample sample = round % 3 == 0 ? world.drawCondition(2) : world.drawInteger(2);
      APInt found;
      ASSERT_TRUE(matchPattern(emitter.emit(sample.term), m_ConstantInt(&found)))
          << toString(sample.term) << " traps, or gives poison";
      const bool isCondition = sample.term->isCondition();
      ASSERT_TRUE((isCondition ? found.zext(exactWidth) : found.sextOrTrunc(exactWidth)) ==
                  sample.value)
          << toString(sample.term);
      if (!isCondition && matchPattern(emitter.emitClamped(sample.term), m_ConstantInt(&found)))
        EXPECT_EQ(found.getSExtValue(), sample.value.truncSSat(64).getSExtValue());
    }
  }
}
