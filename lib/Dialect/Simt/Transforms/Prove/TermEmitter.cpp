#include "TermEmitter.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace kernelc::prover;
using Predicate = arith::CmpIPredicate;

namespace kernelc::simt {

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

Value TermEmitter::readAs(Term term, Value bits) {
  return term->range.low < 0
             ? bits
             : make<arith::ExtUIOp>(builder.getIntegerType(2 * getWidth(bits)), bits);
}

Value TermEmitter::emitExtent(const Symbol &symbol) {
  auto slices = builder.getBlock()->getParent()->getParentOfType<KernelOp>().getOps<SliceOp>();
  const auto known = llvm::find_if(slices, [&](SliceOp slice) {
    return slice.getNumber() == cast<SliceOp>(symbol.op).getNumber();
  });
  Operation *slice = known == slices.end() ? builder.clone(*symbol.op) : *known;
  return ExtentOp::create(builder, slice->getResult(0), symbol.position);
}

Value TermEmitter::emitSymbol(Term term) {
  const Symbol &symbol = *term->symbol;
  const auto axis = static_cast<Axis>(symbol.position);
  switch (symbol.role) {
  case Symbol::Role::GridSize:
    return GridDimOp::create(builder, axis);
  case Symbol::Role::BlockSize:
    return BlockDimOp::create(builder, axis);
  case Symbol::Role::BlockId:
    return BlockIdOp::create(builder, axis);
  case Symbol::Role::ThreadId:
    return ThreadIdOp::create(builder, axis);
  case Symbol::Role::SharedBytes:
    return LaunchSharedOp::create(builder);
  case Symbol::Role::Extent:
    return emitExtent(symbol);
  case Symbol::Role::Param: {
    auto load = cast<LoadOp>(symbol.op);
    const Value param = builder.clone(*load.getBuffer().getDefiningOp())->getResult(0);
    return readAs(term, LoadOp::create(builder, load.getType(), param, ValueRange(),
                                       constant(Number(symbol.position), 64), load.getAlignment()));
  }
  default:
    return symbol.definition ? emitFunction(term) : emitOther(term);
  }
}

Value TermEmitter::emitFunction(Term term) {
  Operation *op = term->symbol->definition;
  IRMapping mapping;
  if (auto load = dyn_cast<LoadOp>(op)) {
    // The term means the load only where that is inside its buffer.
    const Value offset = emit(term->operands.back(), 64);
    const int64_t places =
        load.getBuffer().getType().getBytes() - getStoredBytes(load.getType()) + 1;
    if (places <= 0)
      return constant(Number(0), 64);
    const Value isInside =
        make<arith::CmpIOp>(Predicate::ult, offset, constant(Number(places), 64));
    mapping.map(load.getOffset(), make<arith::SelectOp>(isInside, offset, constant(Number(0), 64)));
    builder.clone(*load.getBuffer().getDefiningOp(), mapping);
  } else {
    for (auto [operand, value] : llvm::zip(op->getOperands(), term->operands))
      mapping.map(operand, emit(value, getWidth(operand)));
  }
  return readAs(term, builder.clone(*op, mapping)->getResult(0));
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
    return emitSymbol(term);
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

} // namespace kernelc::simt
