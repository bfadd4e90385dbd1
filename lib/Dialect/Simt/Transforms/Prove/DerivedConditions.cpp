// Compiles the prover's terms into a launch check. Each value has as many bits as its range needs,
// so the arithmetic is exact.

#include "Prove.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/SymbolTable.h"

using namespace mlir;
using namespace kernelc::prover;
using Predicate = arith::CmpIPredicate;

namespace kernelc::simt {
namespace {

class TermEmitter {
public:
  explicit TermEmitter(KernelOp check)
      : builder(check.getLoc(), check.getBody().front().getTerminator()) {
    for (Operation &op : check.getBody().front())
      if (auto slice = dyn_cast<SliceOp>(op))
        slices[slice.getNumber()] = slice;
  }

  Value emit(Term term);
  /// The nearest 64-bit number.
  Value emitClamped(Term term);

  ImplicitLocOpBuilder builder;

private:
  Value emitInput(const Symbol &symbol);
  Value emitFunction(Term term);
  Value emitDivision(Term term, unsigned width);
  Value emitUncached(Term term);
  Value emit(Term term, unsigned width) { return resize(emit(term), width); }
  Value resize(Value value, unsigned width);
  Value constant(const Number &number, unsigned width);
  Value compareWithZero(Predicate predicate, Value value);
  template <typename Op, typename... Args> Value make(Args... args) {
    return builder.createOrFold<Op>(args...);
  }

  DenseMap<Term, Value> values;
  DenseMap<unsigned, Value> slices;
};

} // namespace

static unsigned getWidth(Term term) {
  return llvm::PowerOf2Ceil(
      std::max({getSignedWidth(term->range.low), getSignedWidth(term->range.high), 64U}));
}

static unsigned getWidth(Value value) { return value.getType().getIntOrFloatBitWidth(); }

Value TermEmitter::resize(Value value, unsigned width) {
  if (width == getWidth(value))
    return value;
  Type type = builder.getIntegerType(width);
  return width < getWidth(value) ? make<arith::TruncIOp>(type, value)
                                 : make<arith::ExtSIOp>(type, value);
}

Value TermEmitter::constant(const Number &number, unsigned width) {
  const APInt bits(std::max(width, getSignedWidth(number) + 1), toString(number), 10);
  return arith::ConstantOp::create(
      builder, builder.getIntegerAttr(builder.getIntegerType(width), bits.trunc(width)));
}

Value TermEmitter::compareWithZero(Predicate predicate, Value value) {
  return make<arith::CmpIOp>(predicate, value, constant(Number(0), getWidth(value)));
}

Value TermEmitter::emitInput(const Symbol &symbol) {
  switch (symbol.role) {
  case Symbol::Role::GridSize:
    return GridDimOp::create(builder, static_cast<Axis>(symbol.position));
  case Symbol::Role::BlockSize:
    return BlockDimOp::create(builder, static_cast<Axis>(symbol.position));
  case Symbol::Role::SharedBytes:
    return LaunchSharedOp::create(builder);
  case Symbol::Role::Extent: {
    Value &slice = slices[cast<SliceOp>(symbol.op).getNumber()];
    if (!slice)
      slice = builder.clone(*symbol.op)->getResult(0);
    return ExtentOp::create(builder, slice, symbol.position);
  }
  default: {
    auto load = cast<LoadOp>(symbol.op);
    const Value param = builder.clone(*load.getBuffer().getDefiningOp())->getResult(0);
    const Value value = LoadOp::create(builder, load.getType(), param, ValueRange(),
                                       constant(Number(symbol.position), 64), load.getAlignment());
    return symbol.range.low < 0
               ? value
               : make<arith::ExtUIOp>(builder.getIntegerType(2 * getWidth(value)), value);
  }
  }
}

Value TermEmitter::emitFunction(Term term) {
  Operation *op = term->symbol->definition;
  IRMapping mapping;
  if (auto load = dyn_cast<LoadOp>(op)) {
    // The term means the load only where that is inside its buffer.
    const Value offset = emit(term->operands.back(), 64);
    const int64_t places = load.getBuffer().getType().getBytes() - getStoredBytes(load.getType()) + 1;
    if (places <= 0)
      return constant(Number(0), 64);
    const Value isInside = make<arith::CmpIOp>(Predicate::ult, offset, constant(Number(places), 64));
    mapping.map(load.getOffset(), make<arith::SelectOp>(isInside, offset, constant(Number(0), 64)));
    builder.clone(*load.getBuffer().getDefiningOp(), mapping);
  } else {
    for (auto [operand, value] : llvm::zip(op->getOperands(), term->operands))
      mapping.map(operand, emit(value, getWidth(operand)));
  }
  const Value result = builder.clone(*op, mapping)->getResult(0);
  return term->range.low < 0
             ? result
             : make<arith::ExtUIOp>(builder.getIntegerType(2 * getWidth(result)), result);
}

Value TermEmitter::emitDivision(Term term, unsigned width) {
  // One more bit keeps the least number divided by -1 from trapping.
  const bool roundsDown = term->kind == Kind::Div || term->kind == Kind::Mod;
  if (!roundsDown && term->operands[0]->range.low == -powerOfTwo(width - 1))
    width *= 2;
  const Value a = emit(term->operands[0], width), b = emit(term->operands[1], width);
  const Value zero = constant(Number(0), width), one = constant(Number(1), width);
  const Value isDefined = compareWithZero(roundsDown ? Predicate::sgt : Predicate::ne, b);
  const Value divisor = make<arith::SelectOp>(isDefined, b, one);
  Value quotient = make<arith::DivSIOp>(a, divisor);
  auto getRest = [&] { return make<arith::SubIOp>(a, make<arith::MulIOp>(quotient, divisor)); };
  if (roundsDown && term->operands[0]->range.low < 0)
    quotient = make<arith::SubIOp>(
        quotient, make<arith::SelectOp>(compareWithZero(Predicate::slt, getRest()), one, zero));
  return make<arith::SelectOp>(
      isDefined, term->kind == Kind::Div || term->kind == Kind::Quot ? quotient : getRest(), zero);
}

Value TermEmitter::emitUncached(Term term) {
  const ArrayRef<Term> operands = term->operands;
  // Sums and products may wrap on the way, as long as the result fits.
  const unsigned width = getWidth(term);
  unsigned widest = width;
  for (const Term operand : operands)
    widest = std::max(widest, getWidth(operand));
  Value result;
  switch (term->kind) {
  case Kind::Sum:
    result = constant(term->constant, width);
    for (auto [operand, coefficient] : llvm::zip(operands, term->coefficients))
      result = make<arith::AddIOp>(
          make<arith::MulIOp>(emit(operand, width), constant(coefficient, width)), result);
    return result;
  case Kind::Product:
    for (const Term operand : operands)
      result = result ? make<arith::MulIOp>(result, emit(operand, width)) : emit(operand, width);
    return result;
  case Kind::Symbol:
    return term->isInput() ? emitInput(*term->symbol) : emitFunction(term);
  case Kind::Div:
  case Kind::Mod:
  case Kind::Quot:
  case Kind::Rem:
    return emitDivision(term, widest);
  case Kind::BitAnd:
    return make<arith::AndIOp>(emit(operands[0], widest), emit(operands[1], widest));
  case Kind::BitXor:
    return make<arith::XOrIOp>(emit(operands[0], widest), emit(operands[1], widest));
  case Kind::Power:
    result = make<arith::MaxSIOp>(emit(operands[0], widest), constant(Number(0), widest));
    return make<arith::ShLIOp>(constant(Number(1), widest),
                               make<arith::MinSIOp>(result, emit(operands[1], widest)));
  case Kind::Choice:
    return make<arith::SelectOp>(emit(operands[0]), emit(operands[1], width),
                                 emit(operands[2], width));
  case Kind::Wrapping:
    return emit(operands[1]);
  case Kind::AtMostZero:
    return compareWithZero(Predicate::sle, emit(operands[0]));
  case Kind::IsZero:
    return compareWithZero(Predicate::eq, emit(operands[0]));
  case Kind::NonZero:
    return compareWithZero(Predicate::ne, emit(operands[0]));
  case Kind::All:
  case Kind::Any:
    result = arith::ConstantIntOp::create(builder, term->kind == Kind::All ? 1 : 0, 1);
    for (const Term operand : operands)
      result = term->kind == Kind::All ? make<arith::AndIOp>(emit(operand), result)
                                       : make<arith::OrIOp>(emit(operand), result);
    return result;
  }
  llvm_unreachable("unknown kind of term");
}

Value TermEmitter::emit(Term term) {
  if (const Value known = values.lookup(term))
    return known;
  const Value value = emitUncached(term);
  return values[term] = term->isCondition() ? value : resize(value, getWidth(term));
}

Value TermEmitter::emitClamped(Term term) {
  Value value = emit(term);
  if (const unsigned width = getWidth(value); width > 64)
    value = make<arith::MinSIOp>(make<arith::MaxSIOp>(value, constant(Number(INT64_MIN), width)),
                                 constant(Number(INT64_MAX), width));
  return resize(value, 64);
}

static KernelOp getOrCreateLaunchCheck(KernelOp kernel) {
  if (auto next = dyn_cast_or_null<KernelOp>(kernel->getNextNode());
      next && next.getLaunchCheck() == kernel.getSymName())
    return next;
  OpBuilder builder(kernel->getContext());
  builder.setInsertionPointAfter(kernel);
  auto check = cast<KernelOp>(builder.cloneWithoutRegions(*kernel));
  check.setSymName((kernel.getSymName() + "$check").str());
  check.setLaunchCheck(kernel.getSymName());
  builder.createBlock(&check.getBody());
  ReturnOp::create(builder, kernel.getLoc());
  return check;
}

void addDerivedConditions(KernelOp kernel, const Proof &proof) {
  if (proof.requirements.empty() && proof.launchConditions.empty())
    return;
  TermEmitter emitter(getOrCreateLaunchCheck(kernel));
  for (const LaunchCondition &condition : proof.requirements)
    CheckOp::create(emitter.builder, condition.op->getLoc(), emitter.emit(condition.holds),
                    Fault::require, cast<RequireOp>(condition.op).getTextAttr(), ValueRange());
  for (const LaunchCondition &condition : proof.launchConditions) {
    const Value holds = emitter.emit(condition.holds);
    const SmallVector<Value> report =
        llvm::map_to_vector(condition.report, [&](Term term) { return emitter.emitClamped(term); });
    auto original = dyn_cast<CheckOp>(condition.op);
    CheckOp::create(emitter.builder, condition.op->getLoc(), holds,
                    original ? original.getFault() : Fault::overflow,
                    original ? original.getWhatAttr() : describeOverflow(condition.op), report);
  }
}

} // namespace kernelc::simt
