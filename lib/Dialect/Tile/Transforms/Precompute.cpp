#include "Steps.h"

#include "kc/abi.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_PRECOMPUTEPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// An unsigned divisor, as a division by multiplication needs it (Granlund and Montgomery).
struct Reciprocal {
  Value multiplier, firstShift, lastShift;
};

class Precomputation {
public:
  explicit Precomputation(simt::KernelOp form)
      : form(form), host(form.getLoc(), form.getContext()) {
    host.setInsertionPointToStart(body.get());
  }
  void run();

private:
  bool isInvariant(Value value) const { return invariant.contains(value.getDefiningOp()); }
  bool hasRoom(size_t count) const { return exported.size() + count <= kc::abi::max_precomputed; }
  /// The host's copy of an invariant value.
  Value copy(Value value);
  /// What stands in the kernel for a value of the host's.
  Value receive(Value computed);
  std::optional<Reciprocal> invert(ImplicitLocOpBuilder &builder, Value divisor, bool isSigned);
  void replaceDivision(Operation *division);
  void findPassed(Operation *op);
  void finish();

  simt::KernelOp form;
  /// Those that the host could do, and those of them that stay in the kernel.
  DenseSet<Operation *> invariant, kept;
  SmallVector<std::pair<OpOperand *, Value>> replacements;
  std::unique_ptr<Block> body = std::make_unique<Block>();
  ImplicitLocOpBuilder host;
  IRMapping copies;
  DenseMap<std::pair<Value, unsigned>, Reciprocal> reciprocals;
  /// Each value that the host passes, and a placeholder for it.
  llvm::MapVector<Value, Value> exported;
};

} // namespace

static bool dividesByVariable(Operation *op) {
  return isa<arith::DivUIOp, arith::DivSIOp, arith::RemUIOp, arith::RemSIOp>(op) &&
         !matchPattern(op->getOperand(1), m_Constant());
}

static Value createConstant(ImplicitLocOpBuilder &builder, Value like, int64_t value) {
  return arith::ConstantIntOp::create(builder, like.getType(), value);
}

/// All ones for a negative value, and else zero.
static Value getSign(ImplicitLocOpBuilder &builder, Value value) {
  return arith::ShRSIOp::create(
      builder, value, createConstant(builder, value, value.getType().getIntOrFloatBitWidth() - 1));
}

static Value applySign(ImplicitLocOpBuilder &builder, Value value, Value sign) {
  return arith::SubIOp::create(builder, arith::XOrIOp::create(builder, value, sign), sign);
}

/// LLVM learns nothing about a parameter, so only what saves several instructions becomes one.
/// Values of 64 bits are mostly extents and offsets, whose known bits simplify the guards.
static bool isWorthPassing(Value value) {
  constexpr int leastOps = 2;
  SetVector<Operation *> needed;
  needed.insert(value.getDefiningOp());
  for (size_t next = 0; next < needed.size(); ++next)
    for (const Value operand : needed[next]->getOperands())
      needed.insert(operand.getDefiningOp());
  return llvm::any_of(needed, dividesByVariable) ||
         (value.getType().isInteger(32) && llvm::count_if(needed, [](Operation *op) {
                                             return isa<arith::ArithDialect>(op->getDialect()) &&
                                                    op->getNumOperands() > 1;
                                           }) >= leastOps);
}

Value Precomputation::copy(Value value) {
  if (isa<simt::BufferType>(value.getType()))
    return value;
  if (!copies.contains(value)) {
    for (const Value operand : value.getDefiningOp()->getOperands())
      copy(operand);
    Operation *own = host.clone(*value.getDefiningOp(), copies);
    // Each role has its own copy of the arithmetic.
    Operation &first = *llvm::find_if(*body, [&](Operation &other) {
      return OperationEquivalence::isEquivalentTo(&other, own,
                                                  OperationEquivalence::exactValueMatch, nullptr,
                                                  OperationEquivalence::IgnoreLocations);
    });
    copies.map(value, first.getResult(0));
    if (&first != own)
      own->erase();
  }
  return copies.lookup(value);
}

Value Precomputation::receive(Value computed) {
  Value &placeholder = exported[computed];
  if (!placeholder) {
    auto top = OpBuilder::atBlockBegin(&form.getBody().front());
    placeholder = LLVM::PoisonOp::create(top, form.getLoc(), computed.getType());
  }
  return placeholder;
}

/// Also for a choice among invariant values. Of a signed divisor, it takes the absolute value.
std::optional<Reciprocal> Precomputation::invert(ImplicitLocOpBuilder &builder, Value divisor,
                                                 bool isSigned) {
  if (!isInvariant(divisor)) {
    auto choice = divisor.getDefiningOp<arith::SelectOp>();
    if (!choice || !isInvariant(choice.getTrueValue()) || !isInvariant(choice.getFalseValue()))
      return std::nullopt;
    const std::optional<Reciprocal> a = invert(builder, choice.getTrueValue(), isSigned),
                                    b = invert(builder, choice.getFalseValue(), isSigned);
    if (!a || !b)
      return std::nullopt;
    auto choose = [&](Value ifTrue, Value ifFalse) {
      return arith::SelectOp::create(builder, choice.getCondition(), ifTrue, ifFalse);
    };
    return Reciprocal{choose(a->multiplier, b->multiplier), choose(a->firstShift, b->firstShift),
                      choose(a->lastShift, b->lastShift)};
  }
  const std::pair<Value, unsigned> key(copy(divisor), isSigned);
  if (!reciprocals.contains(key)) {
    if (!hasRoom(3))
      return std::nullopt;
    Value own = key.first;
    if (isSigned)
      own = applySign(host, own, getSign(host, own));
    auto reciprocal = simt::ReciprocalOp::create(host, own.getType(), own.getType(), own);
    const Value first =
        arith::MinUIOp::create(host, reciprocal.getMagnitude(), createConstant(host, own, 1));
    reciprocals[key] = {receive(reciprocal.getMultiplier()), receive(first),
                        receive(arith::SubIOp::create(host, reciprocal.getMagnitude(), first))};
  }
  return reciprocals[key];
}

void Precomputation::replaceDivision(Operation *division) {
  ImplicitLocOpBuilder builder(division->getLoc(), division);
  const bool isSigned = isa<arith::DivSIOp, arith::RemSIOp>(division);
  const Value dividend = division->getOperand(0), divisor = division->getOperand(1);
  if (!dividend.getType().isInteger(32) && !dividend.getType().isInteger(64))
    return;
  const std::optional<Reciprocal> reciprocal = invert(builder, divisor, isSigned);
  if (!reciprocal)
    return;
  const Value sign = isSigned ? getSign(builder, dividend) : nullptr;
  const Value size = isSigned ? applySign(builder, dividend, sign) : dividend;
  const Value high =
      arith::MulUIExtendedOp::create(builder, size, reciprocal->multiplier).getHigh();
  // `(size + high) >> magnitude`, without that sum's overflow.
  const Value half = arith::ShRUIOp::create(builder, arith::SubIOp::create(builder, size, high),
                                            reciprocal->firstShift);
  Value result = arith::ShRUIOp::create(builder, arith::AddIOp::create(builder, high, half),
                                        reciprocal->lastShift);
  if (isSigned)
    result =
        applySign(builder, result, arith::XOrIOp::create(builder, sign, getSign(builder, divisor)));
  if (isa<arith::RemUIOp, arith::RemSIOp>(division))
    result =
        arith::SubIOp::create(builder, dividend, arith::MulIOp::create(builder, result, divisor));
  division->replaceAllUsesWith(ValueRange(result));
  division->erase();
}

/// Finds the uses of the largest invariant values that are worth passing.
void Precomputation::findPassed(Operation *op) {
  for (OpOperand &operand : op->getOpOperands()) {
    const Value value = operand.get();
    if (!isInvariant(value))
      continue;
    if (!value.getType().isInteger(1) && hasRoom(1) && isWorthPassing(value))
      replacements.emplace_back(&operand, receive(copy(value)));
    else if (kept.insert(value.getDefiningOp()).second)
      findPassed(value.getDefiningOp());
  }
}

void Precomputation::finish() {
  for (auto [operand, placeholder] : replacements)
    operand->set(placeholder);
  Block &top = form.getBody().front();
  const SmallVector<Value> values(llvm::make_first_range(exported));
  simt::PrecomputedOp::create(host, values);
  auto builder = OpBuilder::atBlockBegin(&top);
  auto op = simt::PrecomputeOp::create(builder, form.getLoc(), ValueRange(values).getTypes());
  op.getRegion().push_back(body.release());
  for (const simt::BufferOpInterface buffer :
       llvm::to_vector(top.getOps<simt::BufferOpInterface>()))
    buffer->moveBefore(op);
  for (auto [placeholder, result] : llvm::zip(llvm::make_second_range(exported), op.getResults())) {
    placeholder.replaceAllUsesWith(result);
    placeholder.getDefiningOp()->erase();
  }
}

void Precomputation::run() {
  SmallVector<Operation *> divisions, users;
  form.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (simt::PrecomputeOp::accepts(op) && llvm::all_of(op->getOperands(), [&](Value operand) {
          return isInvariant(operand) || isa<simt::BufferType>(operand.getType());
        }))
      invariant.insert(op);
    else if (dividesByVariable(op))
      divisions.push_back(op);
  });
  for (Operation *division : divisions)
    replaceDivision(division);
  form.walk([&](Operation *op) {
    if (!invariant.contains(op) && !isa<LLVM::AssumeOp, simt::RequireOp>(op))
      users.push_back(op);
  });
  for (Operation *user : users)
    findPassed(user);
  if (!exported.empty())
    finish();
}

namespace {

struct PrecomputePass : impl::PrecomputePassBase<PrecomputePass> {
  void runOnOperation() override {
    for (const simt::KernelOp form : getTMAForms(getOperation()))
      Precomputation(form).run();
  }
};

} // namespace
} // namespace kernelc::tile
