// Machine arithmetic, as terms.

#include "Logic/Digits.h"
#include "Search/Integers.h"
#include "Trace/Enumerate.h"
#include "Trace/Tracer.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;
using Predicate = arith::CmpIPredicate;

namespace kernelc::prover {

/// Past these sizes a term is replaced by an unknown, which keeps all work on terms bounded.
static constexpr unsigned maxDepth = 160;
static constexpr size_t maxMonomials = 128;
static constexpr size_t maxDegree = 6;

static unsigned getWidth(Value value) { return value.getType().getIntOrFloatBitWidth(); }

static Number toNumber(const APInt &bits, bool isSigned) {
  if (bits.getBitWidth() <= 64 && (isSigned || bits.isNonNegative() || bits.getBitWidth() < 64))
    return Number(isSigned ? bits.getSExtValue() : static_cast<int64_t>(bits.getZExtValue()));
  return Number(isSigned ? bits.sext(bits.getBitWidth() + 1) : bits.zext(bits.getBitWidth() + 1));
}

Interval Tracer::getTypeRange(Value value) const {
  if (!value.getType().isInteger())
    return Interval::ofType(64, false);
  return Interval::ofType(getWidth(value), getWidth(value) > 1 && integers.isSigned(value));
}

Term Tracer::asValue(Term number, Type type) {
  return type.isInteger(1) ? terms.lt(terms.number(0), number) : number;
}

Term Tracer::asNumber(Term value) {
  return value->isCondition() ? terms.choice(value, terms.number(1), terms.number(0)) : value;
}

Term Tracer::makeUnknown(Role role, const std::string &name, const Interval &range, Level level,
                         ArrayRef<Term> operands) {
  SmallVector<Term> all(operands);
  llvm::append_range(all, launch.getIds(level));
  llvm::append_range(all, counters);
  return terms.apply(terms.declare({role, name, range}), all);
}

Term Tracer::makeUnknown(Value value, Role role, Level level) {
  return asValue(makeUnknown(role, "value", getTypeRange(value), level), value.getType());
}

Term Tracer::pin(Term input) {
  if (!input->isInput())
    return input;
  input = launch.synonyms.lookup_or(input, input);
  const Interval range = terms.getRange(input);
  return range.low == range.high ? terms.number(range.low) : input;
}

Term Tracer::get(Value value) {
  Term term = values.lookup(value);
  while (term && term->kind == Kind::Choice) {
    const std::optional<bool> decided = terms.decide(term->operands[0]);
    if (!decided)
      break;
    term = term->operands[*decided ? 1 : 2];
  }
  return term;
}

Term Tracer::convert(Term term, Type type, bool fromSigned, bool toSigned) {
  if (!term || fromSigned == toSigned || !type.isInteger() || type.isInteger(1))
    return term;
  const unsigned width = type.getIntOrFloatBitWidth();
  const Term modulus = terms.number(powerOfTwo(width));
  if (toSigned)
    return terms.choice(terms.lt(term, terms.number(powerOfTwo(width - 1))), term,
                        terms.sub(term, modulus));
  return terms.choice(terms.le(terms.number(0), term), term, terms.add(term, modulus));
}

Term Tracer::read(Value value, bool isSigned) {
  Term term = get(value);
  if (!term)
    term = makeUnknown(value, Role::Opaque, Level::Thread);
  return convert(term, value.getType(), integers.isSigned(value), isSigned);
}

Term Tracer::pass(Value from, Value to) {
  return convert(get(from), from.getType(), integers.isSigned(from), integers.isSigned(to));
}

void Tracer::define(Value value, Term term, bool isSigned) {
  term = convert(term, value.getType(), isSigned, integers.isSigned(value));
  if (term && (term->depth > maxDepth ||
               (term->kind == Kind::Sum && term->operands.size() > maxMonomials))) {
    const Interval range = terms.getRange(term).meet(term->range);
    term = asValue(makeUnknown(term->has(HasData) ? Role::Derived : Role::Opaque, "value",
                               range.low <= range.high ? range : term->range, term->level),
                   value.getType());
  }
  values[value] = term;
  if (policy.recordsDefinitions && !isProbing)
    trace.definitions.push_back({value, term, term ? terms.getRange(term) : Interval()});
}

void Tracer::redefine(Value value, Term term) {
  if (policy.recordsDefinitions && !isProbing)
    trace.definitions.pop_back();
  define(value, term);
}

/// Whether `op` gives all threads the same results for the same operands.
static bool isFunction(Operation *op) {
  const StringRef dialect = op->getName().getDialectNamespace();
  return op->hasTrait<OpTrait::ConstantLike>() || isa<simt::MathOp, simt::ApproximateOp>(op) ||
         (op->getNumOperands() > 0 &&
          !isa<LLVM::InlineAsmOp, LLVM::CallIntrinsicOp, LLVM::CallOp>(op) &&
          llvm::is_contained({"arith", "llvm", "math", "vector"}, dialect));
}

/// Whether `op` is a function of integers that the host can compute too, for any operands.
static bool isPortable(Operation *op) {
  auto isInteger = llvm::IsaPred<IntegerType>;
  return isa<LLVM::LLVMDialect>(op->getDialect()) && isPure(op) && op->getNumResults() == 1 &&
         llvm::all_of(op->getOperandTypes(), isInteger) && isInteger(op->getResult(0).getType());
}

void Tracer::traceOpaque(Operation *op, std::optional<Interval> range) {
  if (!isFunction(op)) {
    // Any lanes may really run together, so a witness may choose them.
    const Role role = isa<simt::ActiveLanesOp>(op) ? Role::Derived : Role::Opaque;
    for (const Value result : op->getResults())
      define(result, makeUnknown(result, role, Level::Thread));
    return;
  }
  const SmallVector<Term> operands =
      llvm::map_to_vector(op->getOperands(), [&](Value v) { return asNumber(read(v)); });
  // A sum may be fused with a product in one copy of the code and not in another. So it is a
  // function of its operands only if that is forbidden, which is worth it where threads agree.
  if (isa<arith::AddFOp, arith::SubFOp>(op) && policy.enforcesChecks) {
    const Value sum = op->getResult(0);
    const bool seesData = llvm::any_of(operands, [](Term term) { return term->has(HasData); });
    if (llvm::any_of(operands, [](Term term) { return term->level == Level::Thread; }))
      return define(sum, makeUnknown(sum, seesData ? Role::Derived : Role::Opaque, Level::Thread));
    if (!isProbing)
      trace.bindings.unfused.insert(op);
  }
  // A float that is a constant or comes of parameters is as free as data, for all that is known of
  // it.
  const bool isDerived =
      (!isPortable(op) &&
       llvm::all_of(operands, [](Term term) { return term->level == Level::Launch; })) ||
      llvm::any_of(operands,
                   [](Term term) { return term->has(HasData) && term->level > Level::Launch; });
  for (const Value result : op->getResults()) {
    const Symbol *function = launch.getFunction(result, isDerived, [&] {
      return Symbol{.role = isDerived ? Role::Derived : Role::Opaque,
                    .name = op->getName().stripDialect().str(),
                    .range = range.value_or(getTypeRange(result)),
                    .definition = isPortable(op) ? op : nullptr};
    });
    define(result, asValue(terms.apply(function, operands), result.getType()));
  }
}

Term Tracer::traceComparison(arith::CmpIOp compare) {
  Value lhs = compare.getLhs(), rhs = compare.getRhs();
  const Predicate predicate = compare.getPredicate();
  if (predicate <= Predicate::ne) {
    const Term equal = terms.eq(read(lhs), read(rhs, integers.isSigned(lhs)));
    return predicate == Predicate::eq ? equal : terms.negate(equal);
  }
  // Everything else is `lhs < rhs`, or its opposite.
  const bool isSigned = predicate <= Predicate::sge;
  const bool isOpposite = llvm::is_contained(
      {Predicate::sle, Predicate::sge, Predicate::ule, Predicate::uge}, predicate);
  if (llvm::is_contained({Predicate::sgt, Predicate::sle, Predicate::ugt, Predicate::ule},
                         predicate))
    std::swap(lhs, rhs);
  const Term zero = terms.number(0), a = read(lhs), b = read(rhs);
  Term less = nullptr;
  if (a->isCondition())
    less = isSigned ? terms.all({a, terms.negate(b)}) : terms.all({terms.negate(a), b});
  else if (!isSigned && terms.isNatural(b) && integers.isSigned(rhs) && integers.isSigned(lhs))
    less = terms.all({terms.le(zero, a), terms.lt(a, b)});
  else if (!isSigned && terms.isNatural(a) && integers.isSigned(rhs) && integers.isSigned(lhs))
    less = terms.any({terms.lt(b, zero), terms.lt(a, b)});
  else
    less = terms.lt(read(lhs, isSigned), read(rhs, isSigned));
  return isOpposite ? terms.negate(less) : less;
}

bool Tracer::traceBoolean(Operation *op) {
  const Value result = op->getResult(0);
  if (auto select = dyn_cast<arith::SelectOp>(op);
      select && select.getCondition().getType().isInteger()) {
    const Term then = pass(select.getTrueValue(), result),
               otherwise = pass(select.getFalseValue(), result);
    define(result, then && otherwise ? terms.choice(read(select.getCondition()), then, otherwise)
                   : then            ? then
                                     : otherwise);
    return true;
  }
  if (isa<LLVM::FreezeOp>(op)) {
    traceFreeze(op);
    return true;
  }
  if (!result.getType().isInteger(1))
    return false;
  auto operand = [&](unsigned number) { return read(op->getOperand(number)); };
  const Term term =
      llvm::TypeSwitch<Operation *, Term>(op)
          .Case([&](arith::CmpIOp compare) { return traceComparison(compare); })
          .Case([&](arith::ConstantOp) { return terms.truth(!matchPattern(result, m_Zero())); })
          .Case([&](arith::AndIOp) { return terms.all({operand(0), operand(1)}); })
          .Case([&](arith::OrIOp) { return terms.any({operand(0), operand(1)}); })
          .Case([&](arith::XOrIOp) { return terms.ne(operand(0), operand(1)); })
          .Case(
              [&](arith::TruncIOp) { return terms.lt(terms.number(0), terms.bits(operand(0), 0)); })
          .Default([](Operation *) { return nullptr; });
  if (term)
    define(result, term);
  return term != nullptr;
}

/// A shift by the width or more gives any value.
void Tracer::traceFreeze(Operation *op) {
  const Value result = op->getResult(0);
  Term term = read(op->getOperand(0), integers.isSigned(result));
  if (Operation *shift = getFrozenShift(op); shift && !term->isCondition()) {
    Term isDefined =
        terms.within(read(shift->getOperand(1)), Interval::of(0, getWidth(result) - 1));
    if (!isDefined->isTrue() && fitToLanes(terms, launch, isDefined, [](const Number &holds) {
                                  return holds;
                                }) == terms.number(1))
      isDefined = terms.truth(true);
    // Unchecked, a GPU goes on after such a shift, so only a launch can be taken to avoid it.
    const bool isAssumed =
        policy.enforcesChecks || (isDefined->isKnownAtLaunch() && !isDefined->isFalse());
    if (integers.isRuledOut(op) && !isContract && isAssumed) {
      addObligation(op, isDefined);
      term = terms.simplify(term);
    } else if (!isDefined->isTrue() && !isContract) {
      const Term any =
          makeUnknown(Role::Data, "shifted too far", getTypeRange(result), Level::Launch,
                      {read(shift->getOperand(0)), read(shift->getOperand(1))});
      term = terms.wrapping(op, term, terms.choice(isDefined, term, any));
    }
  }
  define(result, term);
}

/// Whether `op` is a plain part of some access's index, where a hash would first be cut to size.
static bool isPartOfIndex(Operation *op, unsigned depth = 8) {
  return llvm::any_of(op->getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (auto access = dyn_cast<simt::AccessOpInterface>(user))
      return llvm::is_contained(access.getIndices(), use.get());
    const bool scales = isa<arith::ShRSIOp>(user) && user->getResult(0).getType().isInteger(64);
    return depth > 0 &&
           (scales || isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ExtSIOp>(user)) &&
           isPartOfIndex(user, depth - 1);
  });
}

/// In CUDA nothing checks the assumption that an operation does not wrap, and one that few threads
/// meet would excuse all that follows it. So it is not made of what wraps with small arguments.
bool Tracer::wrapsInOrdinaryLaunch(Operation *op, Term ideal) {
  const Value result = op->getResult(0);
  if (dependsOnlyOnThread(ideal))
    return true;
  if (isSignedArithmetic(op) && isPartOfIndex(op))
    return false;
  const Number value = ordinary.evaluate(ideal, [&](Term symbol) {
    if (symbol->is(Role::BlockId) &&
        launch.gridSize[llvm::find(launch.block, symbol) - launch.block.begin()]->isConstant())
      return symbol->range.high;
    const bool isOfBlock = symbol->is(Role::ThreadId) || symbol->is(Role::BlockSize);
    const Interval range = symbol->isInput() ? terms.getRange(symbol) : symbol->range;
    return std::max(range.low, std::min(range.high, Number(isOfBlock ? 127 : 7)));
  });
  return !getTypeRange(result).contains({value, value});
}

/// `range` is what the operands' ranges say of `ideal`.
void Tracer::defineWrapping(Operation *op, Term ideal, const Interval &range) {
  const Value result = op->getResult(0);
  const Interval type = getTypeRange(result);
  terms.assume(ideal, range);
  // The launch computes these exactly, or refuses.
  constexpr unsigned maxExactWidth = 512;
  static const Interval exactRange = Interval::ofType(maxExactWidth, /*isSigned=*/true);
  const bool isExact =
      isContract && exactRange.contains(ideal->range) &&
      (isSignedArithmetic(op) || (!policy.enforcesChecks && integers.isRuledOut(op)) ||
       (!integers.isSigned(result) && isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op)));
  const bool fits = type.contains(terms.getRange(ideal).meet(range));
  const bool isMeantToWrap =
      !policy.enforcesChecks && !fits && !isContract && wrapsInOrdinaryLaunch(op, ideal);
  if (isMeantToWrap)
    markAsHashing(op);
  const bool isRuledOut = integers.isRuledOut(op) && !isContract && !isMeantToWrap;
  trace.ranges.emplace_back(op, fits || isRuledOut);
  if (!fits && isRuledOut)
    addObligation(op, terms.within(ideal, type));
  if (fits || isExact || isRuledOut)
    return define(result, ideal);
  define(result, terms.wrapping(op, ideal, terms.reduce(ideal, type)));
  if (!policy.enforcesChecks && ideal->has(HasOpaque))
    return;
  state.path.checks = &trace.steps.emplace_back(
      Step{supposeUnlessOverflow(op, terms.within(ideal, type)), state.path.checks});
}

Term Tracer::supposeUnlessOverflow(Operation *op, Term holds) {
  if (!vacuous)
    vacuous = terms.variable({Role::Auxiliary, "vacuous", Interval::of(0, 1)});
  return terms.lt(terms.number(0), terms.wrapping(op, terms.indicator(holds), vacuous));
}

/// Two to the power of the amount of `shift`, wherever that is below the width. The narrow types
/// share one cap, so that they share their powers.
Term Tracer::readShiftFactor(Operation *shift) {
  const unsigned width = getWidth(shift->getResult(0));
  return terms.power(read(shift->getOperand(1)), std::max(width, 64U) - 1);
}

void Tracer::traceRing(Operation *op) {
  const bool isSigned = integers.isSigned(op->getResult(0));
  auto operand = [&](unsigned number) {
    OpOperand &use = op->getOpOperand(number);
    // The launch takes every operand of an unsigned operation for unsigned.
    const bool isConverted = isContract && !isSigned && !matchPattern(use.get(), m_Constant());
    return read(use.get(), !isConverted && integers.readsAsSigned(use));
  };
  const Term a = operand(0), b = isa<arith::ShLIOp>(op) ? readShiftFactor(op) : operand(1);
  const Interval left = terms.getRange(a), right = terms.getRange(b);
  if (isa<arith::AddIOp>(op))
    return defineWrapping(op, terms.add(a, b), left + right);
  if (isa<arith::SubIOp>(op)) {
    // A flat index is taken apart by its remainders, whose ranges are known.
    const Term difference = terms.sub(a, b);
    return defineWrapping(op,
                          policy.hasFlatBuffers ? contractRemainder(terms, difference) : difference,
                          left - right);
  }
  if (getDegree(a) + getDegree(b) <= maxDegree &&
      Polynomial(a).parts.size() * Polynomial(b).parts.size() <= maxMonomials)
    return defineWrapping(op, terms.mul(a, b), left * right);
  const Interval range = a->range * b->range;
  defineWrapping(op, makeUnknown(Role::Opaque, "product", range, Level::Launch, {a, b}),
                 left * right);
}

/// Exact for 0 and 1, since a count of 1 is how `std::has_single_bit` tests for a power of two.
void Tracer::tracePopulation(Operation *op, Term bits) {
  const Value result = op->getResult(0);
  traceOpaque(op, Interval::of(0, getWidth(result)));
  const Term isSingle = terms.isZero(terms.bitAnd(bits, terms.add(bits, -1)));
  const Term several = terms.max(read(result, false), terms.number(2));
  redefine(result, terms.choice(terms.isZero(bits), terms.number(0),
                                terms.choice(isSingle, terms.number(1), several)));
}

bool Tracer::traceIntrinsic(Operation *op) {
  const Value result = op->getResult(0);
  const unsigned width = getWidth(result);
  if (isa<LLVM::AbsOp>(op)) {
    const Term a = read(op->getOperand(0), true);
    define(result, terms.max(a, terms.neg(a)), false);
    return true;
  }
  if (!isa<LLVM::BitReverseOp, LLVM::CtPopOp, LLVM::CountLeadingZerosOp,
           LLVM::CountTrailingZerosOp>(op))
    return false;
  const Term a = read(op->getOperand(0), false);
  const unsigned used = std::min(width, getSignedWidth(terms.getRange(a).high) - 1);
  constexpr unsigned maxCountedBits = 12;
  if (!isa<LLVM::BitReverseOp>(op) && used > maxCountedBits && !a->isConstant()) {
    // A group's size and a lane's rank in it are counted in masks.
    auto count = [&](const Number &bits) {
      return Number(
          llvm::popcount(static_cast<uint32_t>(static_cast<int64_t>(mod(bits, powerOfTwo(32))))));
    };
    if (const Term fitted =
            isa<LLVM::CtPopOp>(op) && width == 32 ? fitToLanes(terms, launch, a, count) : nullptr)
      define(result, fitted, false);

    else if (isa<LLVM::CtPopOp>(op) && a->isKnownAtLaunch())
      tracePopulation(op, a);
    else
      traceOpaque(op, Interval::of(0, width));
    if (!isa<LLVM::CtPopOp>(op) && !a->isKnownAtLaunch())
      addInvariant(terms.eq(terms.isZero(a), terms.eq(read(result, false), terms.number(width))),
                   get(result)->symbol);
    return true;
  }
  Term total = terms.number(isa<LLVM::BitReverseOp, LLVM::CtPopOp>(op) ? 0 : width);
  for (const unsigned bit : llvm::seq(used)) {
    const Term place = terms.number(powerOfTwo(bit));
    if (isa<LLVM::CountLeadingZerosOp>(op))
      total = terms.choice(terms.le(place, a), terms.number(width - 1 - bit), total);
    else if (isa<LLVM::CountTrailingZerosOp>(op))
      total = terms.choice(terms.isZero(terms.bits(a, used - 1 - bit)), total,
                           terms.number(used - 1 - bit));
    else
      total =
          terms.add(total, terms.scale(terms.bits(a, bit),
                                       powerOfTwo(isa<LLVM::CtPopOp>(op) ? 0 : width - 1 - bit)));
  }
  define(result, total, false);
  return true;
}

bool Tracer::traceInteger(Operation *op) {
  const Value result = op->getResult(0);
  if (!result.getType().isInteger() || getWidth(result) == 1)
    return false;
  const bool own = integers.isSigned(result);
  auto binary = [&](Term (Terms::*combine)(Term, Term), bool isSigned) {
    define(result,
           (terms.*combine)(read(op->getOperand(0), isSigned), read(op->getOperand(1), isSigned)),
           isSigned);
  };
  auto shiftRight = [&](bool isSigned) {
    define(result, terms.div(read(op->getOperand(0), isSigned), readShiftFactor(op)), isSigned);
  };
  auto id = [&](auto op, ArrayRef<Term> axes) {
    define(result, pin(axes[static_cast<unsigned>(op.getAxis())]));
  };
  bool isKnown = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](arith::ConstantOp constant) {
        define(result,
               terms.number(toNumber(cast<IntegerAttr>(constant.getValue()).getValue(), own)));
      })
      .Case([&](simt::ThreadIdOp op) { id(op, launch.thread); })
      .Case([&](simt::BlockIdOp op) { id(op, launch.block); })
      .Case([&](simt::BlockDimOp op) { id(op, launch.blockSize); })
      .Case([&](simt::GridDimOp op) { id(op, launch.gridSize); })
      .Case([&](simt::LaunchSharedOp) { define(result, launch.sharedBytes); })
      .Case([&](simt::ExtentOp op) {
        define(result, pin(launch.getExtent(op.getBuffer(), op.getAxis())));
      })
      .Case<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp>(
          [&](Operation *) { traceRing(op); })
      .Case([&](arith::TruncIOp trunc) {
        const Term wide = read(trunc.getIn(), integers.readsAsSigned(op->getOpOperand(0)));
        defineWrapping(op, wide, terms.getRange(wide));
      })
      .Case([&](arith::ExtUIOp extend) {
        define(result, asNumber(read(extend.getIn(), false)), false);
      })
      .Case([&](arith::ExtSIOp extend) {
        const Term narrow = read(extend.getIn(), true);
        define(result, narrow->isCondition() ? terms.neg(asNumber(narrow)) : narrow, true);
      })
      .Case([&](arith::DivSIOp) { binary(&Terms::quot, true); })
      .Case([&](arith::RemSIOp) { binary(&Terms::rem, true); })
      .Case([&](arith::DivUIOp) { binary(&Terms::div, false); })
      .Case([&](arith::RemUIOp) { binary(&Terms::mod, false); })
      .Case([&](arith::MinSIOp) { binary(&Terms::min, true); })
      .Case([&](arith::MaxSIOp) { binary(&Terms::max, true); })
      .Case([&](arith::MinUIOp) { binary(&Terms::min, false); })
      .Case([&](arith::MaxUIOp) { binary(&Terms::max, false); })
      .Case([&](arith::AndIOp) { binary(&Terms::bitAnd, own); })
      .Case([&](arith::OrIOp) { binary(&Terms::bitOr, own); })
      .Case([&](arith::XOrIOp) { binary(&Terms::bitXor, own); })
      .Case([&](arith::ShRSIOp) { shiftRight(true); })
      .Case([&](arith::ShRUIOp) { shiftRight(false); })
      .Default([&](Operation *) { isKnown = traceIntrinsic(op); });
  // The result is in range, even where the ranges of its parts do not show it.
  if (const Term term = isKnown && !isContract ? values.lookup(result) : nullptr)
    terms.assume(term, getTypeRange(result));
  return isKnown;
}

} // namespace kernelc::prover
