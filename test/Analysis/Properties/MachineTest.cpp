// The tracer reads each integer operation as APInt computes it: at every width, under every choice
// of signs, and whether or not overflow is ruled out.

#include "Reference.h"

#include "Prove/Prove.h"
#include "Trace/Trace.h"

#include "mlir/IR/Matchers.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace kernelc;
using namespace kernelc::prover;
using namespace kernelc::prover::test;

namespace {

struct Case {
  std::string name;
  std::function<Value(ImplicitLocOpBuilder &, Value, Value)> create;
  /// Nothing where a check or a freeze keeps the operation from running.
  std::function<std::optional<APInt>(const APInt &, const APInt &)> compute;
};

} // namespace

template <typename Op, typename Compute> static Case binary(Compute compute) {
  return {Op::getOperationName().str(),
          [](ImplicitLocOpBuilder &builder, Value a, Value b) { return Op::create(builder, a, b); },
          compute};
}

template <typename Op>
static Case division(APInt (APInt::*divide)(const APInt &) const, bool isSigned) {
  return binary<Op>([=](const APInt &a, const APInt &b) {
    const bool traps = b.isZero() || (isSigned && a.isMinSignedValue() && b.isAllOnes());
    return traps ? std::nullopt : std::optional((a.*divide)(b));
  });
}

template <typename Op> static Case shift(APInt (APInt::*move)(unsigned) const) {
  return binary<Op>([=](const APInt &a, const APInt &b) {
    return b.uge(a.getBitWidth()) ? std::nullopt : std::optional((a.*move)(b.getZExtValue()));
  });
}

template <typename Op, typename Compute, typename... Flags>
static Case unary(Compute compute, Flags... flags) {
  return {Op::getOperationName().str(),
          [=](ImplicitLocOpBuilder &builder, Value a, Value) {
            return Op::create(builder, a.getType(), a, flags...);
          },
          [=](const APInt &a, const APInt &) { return compute(a); }};
}

template <typename Op> static Case conversion(int change, APInt (APInt::*convert)(unsigned) const) {
  auto getWidth = [=](unsigned from) {
    return change > 0 ? from + change : std::max<int>(static_cast<int>(from) + change, 1);
  };
  return {Op::getOperationName().str(),
          [=](ImplicitLocOpBuilder &builder, Value a, Value) {
            return Op::create(
                builder, builder.getIntegerType(getWidth(a.getType().getIntOrFloatBitWidth())), a);
          },
          [=](const APInt &a, const APInt &) { return (a.*convert)(getWidth(a.getBitWidth())); }};
}

static std::vector<Case> listCases() {
  auto counting = [](unsigned (APInt::*count)() const) {
    return [=](const APInt &a) { return APInt(32, (a.*count)()).zextOrTrunc(a.getBitWidth()); };
  };
  std::vector<Case> cases = {
      binary<arith::AddIOp>(std::plus<>()),
      binary<arith::SubIOp>(std::minus<>()),
      binary<arith::MulIOp>(std::multiplies<>()),
      binary<arith::AndIOp>(std::bit_and<>()),
      binary<arith::OrIOp>(std::bit_or<>()),
      binary<arith::XOrIOp>(std::bit_xor<>()),
      binary<arith::MinSIOp>(llvm::APIntOps::smin),
      binary<arith::MaxSIOp>(llvm::APIntOps::smax),
      binary<arith::MinUIOp>(llvm::APIntOps::umin),
      binary<arith::MaxUIOp>(llvm::APIntOps::umax),
      division<arith::DivSIOp>(&APInt::sdiv, true),
      division<arith::RemSIOp>(&APInt::srem, true),
      division<arith::DivUIOp>(&APInt::udiv, false),
      division<arith::RemUIOp>(&APInt::urem, false),
      shift<arith::ShLIOp>(&APInt::shl),
      shift<arith::ShRSIOp>(&APInt::ashr),
      shift<arith::ShRUIOp>(&APInt::lshr),
      conversion<arith::TruncIOp>(-1, &APInt::trunc),
      conversion<arith::TruncIOp>(-32, &APInt::trunc),
      conversion<arith::ExtSIOp>(7, &APInt::sext),
      conversion<arith::ExtUIOp>(1, &APInt::zext),
      unary<LLVM::AbsOp>([](const APInt &a) { return a.abs(); }, false),
      unary<LLVM::BitReverseOp>([](const APInt &a) { return a.reverseBits(); }),
      unary<LLVM::CtPopOp>(counting(&APInt::popcount)),
      unary<LLVM::CountLeadingZerosOp>(counting(&APInt::countl_zero), false),
      unary<LLVM::CountTrailingZerosOp>(counting(&APInt::countr_zero), false)};
  for (uint64_t number = 0; number <= arith::getMaxEnumValForCmpIPredicate(); ++number) {
    const auto predicate = static_cast<arith::CmpIPredicate>(number);
    cases.push_back({("cmpi " + stringifyEnum(predicate)).str(),
                     [=](ImplicitLocOpBuilder &builder, Value a, Value b) {
                       return arith::CmpIOp::create(builder, predicate, a, b);
                     },
                     [=](const APInt &a, const APInt &b) {
                       return APInt(1, arith::applyCmpPredicate(predicate, a, b));
                     }});
  }
  return cases;
}

namespace {

/// A kernel that computes one operation of two parameters, or of a parameter and a constant.
class Trial {
public:
  Trial(MLIRContext &context, const Case &tested, unsigned width, World &world);
  void compare();

private:
  Value createOperand(unsigned number);
  /// Whether the kernel's overflow check passes, by MLIR's folders.
  bool passesOverflowCheck(ArrayRef<APInt> bits);
  APInt read(Value value, const APInt &bits) const {
    return bits.getBitWidth() > 1 && integers.isSigned(value) ? bits.sext(exactWidth)
                                                              : bits.zext(exactWidth);
  }

  const Case &tested;
  unsigned width;
  World &world;
  ImplicitLocOpBuilder builder;
  OwningOpRef<simt::KernelOp> kernel;
  IntegerModel integers;
  std::array<Value, 2> operands;
  std::optional<APInt> constant;
  Value result;
};

} // namespace

Value Trial::createOperand(unsigned number) {
  constexpr int64_t bytes = maxMachineWidth / 8;
  const Value param = simt::ParamOp::create(
      builder, builder.getType<simt::BufferType>(simt::Memory::param, ArrayRef<int64_t>(), bytes),
      number == 0 ? "a" : "b", bytes, number, /*aggregate=*/false, /*fields=*/nullptr);
  const Value loaded =
      simt::LoadOp::create(builder, builder.getIntegerType(llvm::alignTo(width, 8)), param,
                           ValueRange(), arith::ConstantIntOp::create(builder, 0, 64), bytes);
  return width % 8 == 0 ? loaded
                        : arith::TruncIOp::create(builder, builder.getIntegerType(width), loaded);
}

Trial::Trial(MLIRContext &context, const Case &tested, unsigned width, World &world)
    : tested(tested), width(width), world(world), builder(UnknownLoc::get(&context), &context),
      kernel(simt::KernelOp::create(builder, "trial")) {
  builder.createBlock(&kernel->getBody());
  operands[0] = createOperand(0);
  if (world.below(3) == 0)
    constant = drawBits(world.random, width);
  operands[1] = constant ? arith::ConstantIntOp::create(builder, operands[0].getType(), *constant)
                         : createOperand(1);
  result = tested.create(builder, operands[0], operands[1]);
  // This makes the result matter to a proof.
  simt::CheckOp::create(builder,
                        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, result, result),
                        simt::Fault::trap, "", {});
  simt::ReturnOp::create(builder);

  for (const Value value : getAllValues(*kernel))
    if (world.below(2) == 0)
      integers.unsignedValues.insert(value);
  Operation *op = result.getDefiningOp();
  if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) && world.below(3) == 0)
    op->setAttr("overflowFlags",
                arith::IntegerOverflowFlagsAttr::get(&context, arith::IntegerOverflowFlags::nsw));
  if (world.below(2) == 0)
    integers.ruledOut.insert(op);
}

bool Trial::passesOverflowCheck(ArrayRef<APInt> bits) {
  Block scratch;
  builder.setInsertionPointToStart(&scratch);
  const Value holds = simt::createNoOverflow(builder, result.getDefiningOp(), integers);
  IRMapping constants;
  for (auto [operand, value] : llvm::zip(operands, bits))
    constants.map(operand, arith::ConstantIntOp::create(builder, operand.getType(), value));
  for (Operation &op :
       llvm::make_range(scratch.begin(), std::next(holds.getDefiningOp()->getIterator()))) {
    SmallVector<Value> folded;
    Operation *copy = builder.clone(op, constants);
    if (succeeded(builder.tryFold(copy, folded)) && !folded.empty())
      constants.map(op.getResult(0), folded.front());
  }
  APInt passes;
  EXPECT_TRUE(matchPattern(constants.lookup(holds), m_ConstantInt(&passes)));
  return passes.isOne();
}

void Trial::compare() {
  Policy policy = Policy::forKernelc();
  policy.recordsDefinitions = true;
  Launch launch(world.terms, *kernel, policy);
  const Trace trace = traceKernel(*kernel, world.terms, launch, integers, {});
  const auto definition = llvm::find_if(
      trace.definitions, [&](const Definition &each) { return each.value == result; });
  ASSERT_NE(definition, trace.definitions.end());
  const auto obligation = llvm::find_if(
      trace.obligations, [&](const Obligation &each) { return each.op == result.getDefiningOp(); });
  SmallVector<Term> params;
  bool isOpaque = false;
  for (const Definition &each : trace.definitions)
    forEachSubterm(each.term, [&](Term inner) {
      if (inner->isInput() && !llvm::is_contained(params, inner))
        params.push_back(inner);
      isOpaque |= inner->symbol && inner->symbol->definition;
    });

  for (unsigned point = 0; point < 8; ++point) {
    std::array<APInt, 2> bits{drawBits(world.random, width),
                              constant.value_or(drawBits(world.random, width))};
    if (!constant && world.below(4) == 0)
      bits[1] = world.below(2) == 0 ? bits[0] : APInt(8, world.below(width)).zextOrTrunc(width);
    const std::optional<APInt> expected = tested.compute(bits[0], bits[1]);
    if (!expected)
      continue;
    world.variables.clear();
    for (const Term param : params) {
      const APInt &own = bits[param->symbol->name == "b"];
      world.variables.push_back(
          {param, param->range.low < 0 ? own.sext(exactWidth) : own.zext(exactWidth)});
    }
    world.redraw([](Term) { return true; });
    auto describe = [&] {
      return tested.name + " of " + show(bits[0]) + " and " + show(bits[1]) + " as " +
             toString(definition->term);
    };
    if (obligation != trace.obligations.end()) {
      const bool holds = !world.evaluate(obligation->condition).isZero();
      ASSERT_EQ(passesOverflowCheck(bits), holds) << describe();
      if (!holds)
        continue;
    }
    const APInt value = read(result, *expected);
    ASSERT_TRUE(contains(definition->range, value)) << describe();
    ASSERT_TRUE(isOpaque || world.evaluate(definition->term) == value) << describe();
  }
}

TEST(Tracer, ReadsIntegerOperationsAsTheMachineDoes) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<simt::SimtDialect>();
  uint64_t seed = 0;
  for (const Case &tested : listCases()) {
    for (unsigned width = 2; width <= maxMachineWidth && !HasFailure(); ++width) {
      for (unsigned round = 0; round < (llvm::isPowerOf2_32(width) ? 24 : 1); ++round) {
        SCOPED_TRACE(width);
        World world(++seed);
        Trial(context, tested, width, world).compare();
      }
    }
  }
}
