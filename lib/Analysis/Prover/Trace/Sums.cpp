// Scans, and the ranks of lanes in a vote or a match. Each is a function that gives the sum over
// the first so many threads of a group. Invariant: it steps by each thread's own value, so while
// those are not negative and nothing overflows, it never falls.
#include "Trace/Enumerate.h"
#include "Trace/Tracer.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

Tracer::Sums Tracer::getSums(Operation *op, Term value, unsigned lanes, const Interval &range,
                             Term key, bool areRunsAlike) {
  Sums sums{nullptr, launch.getIds(Level::Block), launch.rank,
            terms.mul(launch.blockSize[0], terms.mul(launch.blockSize[1], launch.blockSize[2]))};
  if (lanes != 0) {
    sums.size = terms.number(lanes);
    sums.position = terms.mod(launch.rank, sums.size);
    if (!areRunsAlike)
      sums.group.push_back(terms.div(launch.rank, sums.size));
  }
  llvm::append_range(sums.group, counters);
  if (key)
    sums.group.push_back(key);
  // Equal terms are equal values in every thread, so the ops that sum one share their function.
  const unsigned kind = (range.low < 0 ? 1 : 0) + (key ? 2 : 0) + (areRunsAlike ? 4 : 0) +
                        (range.high == getNaturalRange().high ? 0 : 8 * getSignedWidth(range.high));
  const Symbol *&function =
      sumFunctions[{key ? key : value, counters.empty() ? nullptr : counters.back(), lanes, kind}];
  if (!function) {
    function = terms.declare(
        {(key ? key : value)->has(HasData) ? Role::Derived : Role::Opaque, "sum", range});
    trace.sequences[function] = {{Fact::Kind::RisingSums, op},
                                 static_cast<unsigned>(sums.group.size()),
                                 /*isDischarged=*/false};
  }
  sums.function = function;
  return sums;
}

Term Tracer::getSum(const Sums &sums, Term end) {
  if (end == terms.number(0))
    return end;
  SmallVector<Term> operands(sums.group);
  operands.push_back(end);
  return terms.apply(sums.function, operands);
}

void Tracer::describeSums(const Sums &sums, Term value, const Number &most) {
  trace.sequences[sums.function].isDischarged = true;
  const Term before = getSum(sums, sums.position),
             after = getSum(sums, terms.add(sums.position, 1));
  const Term total = getSum(sums, sums.size),
             later = terms.sub(sums.size, terms.add(sums.position, 1));
  addInvariant(
      terms.all({terms.eq(after, terms.add(before, value)),
                 terms.le(before, terms.scale(sums.position, most)), terms.le(after, total),
                 terms.le(total, terms.add(after, terms.scale(later, most)))}),
      sums.function);
}

void Tracer::tracePrefixSum(simt::PrefixSumOp op) {
  const bool isSigned = integers.isSigned(op), isTotal = op.getPrefix() == simt::Prefix::total;
  if (isProbing)
    return define(op, makeUnknown(op, Role::Derived, isTotal ? Level::Launch : Level::Thread));
  const Term value = read(op.getValue(), isSigned), zero = terms.number(0);
  const Interval type = getTypeRange(op), own = terms.getRange(value);
  const int64_t threads = op.getLanes() != 0 ? op.getLanes() : kc::abi::max_block_threads;
  const bool fits =
      own.low >= 0 &&
      own.high * threads <
          std::min(powerOfTwo(op.getType().getIntOrFloatBitWidth() - 1), getNaturalRange().high);
  const Sums sums = getSums(op, value, op.getLanes(), fits ? getNaturalRange() : type);
  const Term before = getSum(sums, sums.position),
             after = getSum(sums, terms.add(sums.position, 1));
  const Term sum = isTotal                                     ? getSum(sums, sums.size)
                   : op.getPrefix() == simt::Prefix::exclusive ? before
                                                               : after;
  if (fits) {
    describeSums(sums, value, own.high);
    addInvariant(terms.le(sum, terms.scale(sums.size, own.high)), sums.function);
  }
  if (fits || isTotal)
    return define(op, sum);
  if (!integers.isRuledOut(op)) {
    define(op, terms.wrapping(op, sum, makeUnknown(op, Role::Derived, Level::Thread)));
  } else {
    define(op, sum);
    trace.sequences[sums.function].isDischarged = true;
  }
  const Term grows = terms.all({terms.le(zero, value), terms.le(zero, before),
                                terms.le(terms.add(before, value), terms.number(type.high))});
  const Term steps = terms.all({terms.eq(after, terms.add(before, value)),
                                terms.implies(terms.isZero(sums.position), terms.isZero(before))});
  if (integers.isRuledOut(op)) {
    addObligation(op, grows);
    return addInvariant(terms.all({grows, steps}), sums.function);
  }
  addInvariant(supposeUnlessOverflow(op, terms.all({grows, steps})), sums.function);
}

void Tracer::defineLaneSet(Operation *op, Term bits, Term isMember, Term key) {
  laneSets.erase(op->getResult(0));
  if (!launch.rowsAreWarps || launch.thread[0]->isConstant())
    return;
  const Term one = asNumber(isMember);
  const Sums counts = getSums(op, one, simt::getLanes(op), getNaturalRange(), key,
                              /*areRunsAlike=*/bits->level <= Level::Block);
  describeSums(counts, one, Number(1));
  addInvariant(terms.eq(terms.isZero(bits), terms.isZero(getSum(counts, counts.size))),
               counts.function);
  addInvariant(terms.implies(isMember, terms.ne(bits, terms.number(0))), bits->symbol);
  laneSets[op->getResult(0)] = {op->getResult(0), counts,     isMember, key,
                                terms.number(0),  counts.size};
}

Term Tracer::traceMatch(simt::MatchOp op) {
  SmallVector<Term> operands(getRun(op));
  const Term key = operands.emplace_back(read(op.getKey()));
  const Term peers = makeUnknown(key->has(HasData) ? Role::Derived : Role::Opaque, "peers",
                                 simt::hasMark<simt::LanesMark>(op)
                                     ? Interval{Number(0), powerOfTwo(simt::getLanes(op)) - 1}
                                     : getTypeRange(op),
                                 Level::Warp, operands);
  defineLaneSet(op, peers, terms.truth(true), key);
  return peers;
}

/// What a mask of one run of bits, or a shift, leaves of a set of lanes.
std::optional<Tracer::LaneSet> Tracer::narrowLaneSet(Operation *op) {
  Operation *shift = isa<LLVM::FreezeOp>(op) ? op->getOperand(0).getDefiningOp() : op;
  if (!isa_and_nonnull<arith::AndIOp, arith::ShLIOp, arith::ShRUIOp>(shift))
    return std::nullopt;
  const unsigned side = isa<arith::AndIOp>(op) && !laneSets.contains(op->getOperand(0)) ? 1 : 0;
  const auto known = laneSets.find(shift->getOperand(side));
  if (known == laneSets.end() || known->second.isShifted)
    return std::nullopt;
  LaneSet set = known->second;
  const Term other = read(shift->getOperand(1 - side), false);
  auto fit = [&](function_ref<int(uint32_t)> apply) {
    auto applyToWord = [&](const Number &value) {
      return Number(apply(static_cast<uint32_t>(static_cast<int64_t>(mod(value, powerOfTwo(32))))));
    };
    const Term fitted = other->isConstant() ? terms.number(applyToWord(other->constant))
                                            : fitToLanes(terms, launch, other, applyToWord);
    return fitted && Interval::of(0, kc::abi::warp_size).contains(fitted->range) ? fitted : nullptr;
  };
  Term low = terms.number(0), high = terms.number(kc::abi::warp_size);
  if (!isa<arith::AndIOp>(op)) {
    set.isShifted = true;
    const Term amount =
        fit([](uint32_t bits) { return bits < kc::abi::warp_size ? static_cast<int>(bits) : -1; });
    if (!amount)
      return std::nullopt;
    isa<arith::ShLIOp>(shift) ? high = terms.sub(high, amount) : low = amount;
  } else if (const Term length = fit([](uint32_t mask) {
               return (mask & (mask + 1)) == 0 ? llvm::popcount(mask) : -1;
             })) {
    high = length;
  } else if (!(low = fit([](uint32_t mask) {
                 return (~mask & -mask) == 0 ? llvm::popcount(~mask) : -1;
               }))) {
    return std::nullopt;
  }
  set.high = terms.min(set.high, high);
  set.low = terms.min(terms.max(set.low, low), set.high);
  return set;
}

static bool isRightShift(Value value) {
  return stripFreeze(value).getDefiningOp<arith::ShRUIOp>() != nullptr;
}

void Tracer::traceLaneSet(Operation *op) {
  if (laneSets.empty() || op->getNumOperands() == 0)
    return;
  const Value result = op->getResult(0);
  if (const std::optional<LaneSet> narrower = narrowLaneSet(op)) {
    laneSets[result] = *narrower;
    return;
  }
  const auto known = laneSets.find(op->getOperand(0));
  if (known == laneSets.end())
    return;
  const LaneSet &set = known->second;
  const Term count = terms.sub(getSum(set.counts, set.high), getSum(set.counts, set.low));
  const bool isWhole = op->getOperand(0) == set.source;
  auto compare = dyn_cast<arith::CmpIOp>(op);
  if (isa<LLVM::CtPopOp>(op)) {
    addInvariant(terms.within(count, Interval::of(0, kc::abi::warp_size)), set.counts.function);
    terms.assume(count, Interval::of(0, kc::abi::warp_size));
    redefine(result, count);
    trace.laneCounts.push_back({op, set.source, set.low, set.high});
  } else if (compare && !isWhole && compare.getPredicate() <= arith::CmpIPredicate::ne &&
             matchPattern(compare.getRhs(), m_Zero())) {
    const Term isEmpty = terms.isZero(count);
    redefine(result,
             compare.getPredicate() == arith::CmpIPredicate::eq ? isEmpty : terms.negate(isEmpty));
    trace.laneCounts.push_back({op, set.source, set.low, set.high});
  } else if (compare && set.isShifted && set.high == set.counts.size &&
             isRightShift(op->getOperand(0)) &&
             compare.getPredicate() <= arith::CmpIPredicate::ne &&
             matchPattern(compare.getRhs(), m_One())) {
    // The lane that was shifted to bit 0 is the last of the set.
    const Term one = terms.number(1), next = terms.min(terms.add(set.low, 1), set.high);
    const Term isLast = terms.all(
        {terms.eq(count, one), terms.eq(getSum(set.counts, next), getSum(set.counts, set.high))});
    redefine(result,
             compare.getPredicate() == arith::CmpIPredicate::eq ? isLast : terms.negate(isLast));
    trace.laneCounts.push_back({op, set.source, set.low, set.high});
  } else if (isWhole && isa<LLVM::CountLeadingZerosOp, LLVM::CountTrailingZerosOp>(op)) {
    // The first or the last lane of a set is a member of it.
    const Term zeros = read(result, false), x = launch.thread[0];
    const Term lane = isa<LLVM::CountTrailingZerosOp>(op)
                          ? zeros
                          : terms.sub(terms.number(kc::abi::warp_size - 1), zeros);
    const Substitution leader{
        {x, terms.add(terms.mul(terms.div(x, set.counts.size), set.counts.size), lane)}};
    const Term isMember = set.key ? terms.eq(terms.substitute(set.key, leader), set.key)
                                  : terms.substitute(set.isMember, leader);
    addInvariant(terms.implies(terms.ne(read(set.source), terms.number(0)),
                               terms.all({terms.le(terms.number(0), lane),
                                          terms.lt(lane, set.counts.size), isMember})),
                 get(result)->symbol);
  }
}

} // namespace kernelc::prover
