// Invariant: the updates of one cell take place one after another. So the later of two finds what
// the earlier left, or what has been written since. All the writes to the cell are in the trace,
// and show what that can be.
#include "Facts/Draws.h"
#include "Facts/FactStore.h"

using namespace mlir;
using LLVM::AtomicBinOp;

namespace kernelc::prover {
namespace {

class WinnerAxiom final : public Axiom {
public:
  WinnerAxiom(Terms &terms, const Trace &trace) : terms(terms), trace(trace) {}

  bool concerns(Term term) const override {
    return trace.draws.contains(term->symbol) && !term->is(Symbol::Role::Ticket) &&
           isWrite(getAccess(term).op);
  }
  std::optional<Instance> relate(Term a, Term b) const override;

private:
  const Access &getAccess(Term found) const {
    return trace.accesses[trace.draws.lookup(found->symbol).access];
  }
  Term relateExchanges(Term a, Term b, ArrayRef<const Access *> writes) const;
  Term relateExtremes(Term a, Term b, AtomicBinOp kind) const;

  Terms &terms;
  const Trace &trace;
  /// Each has variables of its own, so it is made only once.
  mutable DenseMap<Term, Term> rewrites;
};

} // namespace

static std::optional<AtomicBinOp> getKind(const Access &access) {
  auto update = dyn_cast<simt::AtomicUpdateOp>(*simt::AccessOpInterface(access.op));
  return update ? std::optional(update.getKind()) : std::nullopt;
}

/// If two exchanges both replace one value, then some thread has written it.
Term WinnerAxiom::relateExchanges(Term a, Term b, ArrayRef<const Access *> writes) const {
  const Access &access = getAccess(a);
  auto replaces = [&](Term found) {
    return isa<simt::AtomicCasOp>(getAccess(found).op) ? terms.eq(found, found->operands[1])
                                                       : terms.truth(true);
  };
  Term &isRewritten = rewrites[a];
  if (!isRewritten)
    isRewritten = terms.any(llvm::map_to_vector(writes, [&](const Access *write) {
      if (!write->stored)
        return terms.truth(true);
      AnyThread writer(terms);
      return terms.all({writer(terms.all(getPremises(write->path, write->stored))),
                        haveSameBits(terms, access.op, writer(write->stored), a)});
    }));
  return terms.implies(terms.all({replaces(a), replaces(b), haveSameBits(terms, access.op, a, b)}),
                       isRewritten);
}

/// The later of two `fetch_min` finds no more than the earlier left.
Term WinnerAxiom::relateExtremes(Term a, Term b, AtomicBinOp kind) const {
  const Interval type = Interval::ofType(
      simt::AccessOpInterface(getAccess(a).op).getAccessedType().getIntOrFloatBitWidth(),
      kind == AtomicBinOp::min || kind == AtomicBinOp::max);
  auto rank = [&](Term value) {
    const Term own = terms.reduce(value, type);
    return kind == AtomicBinOp::min || kind == AtomicBinOp::umin ? own : terms.neg(own);
  };
  auto follows = [&](Term late, Term early) {
    return terms.all(
        {terms.le(rank(late), rank(early)), terms.le(rank(late), rank(early->operands[1]))});
  };
  return terms.any({follows(a, b), follows(b, a)});
}

std::optional<Axiom::Instance> WinnerAxiom::relate(Term a, Term b) const {
  terms.budget.spend(static_cast<int64_t>(trace.accesses.size()) / 8);
  const Access &access = getAccess(a), &other = getAccess(b);
  const Term areTwo = areRivals(terms, trace, a, b);
  const auto writes = areTwo ? findRivalWrites(trace, access) : std::nullopt;
  const Type type = simt::AccessOpInterface(access.op).getAccessedType();
  if (!writes || !type.isInteger() || type != simt::AccessOpInterface(other.op).getAccessedType())
    return std::nullopt;
  const std::optional<AtomicBinOp> kind = getKind(access);
  const bool isOnlyKind =
      kind && kind == getKind(other) &&
      llvm::all_of(*writes, [&](const Access *write) { return getKind(*write) == kind; });
  const bool areHeldBits =
      trace.draws.lookup(a->symbol).isHeldBit && trace.draws.lookup(b->symbol).isHeldBit;
  Term holds = nullptr;
  if (getStoredValue(access.op) && getStoredValue(other.op))
    holds = relateExchanges(a, b, *writes);
  else if (isOnlyKind && areHeldBits)
    holds = terms.implies(
        terms.all({terms.isZero(a), terms.isZero(b), terms.eq(a->operands[1], b->operands[1])}),
        terms.isZero(a->operands[1]));
  else if (isOnlyKind &&
           llvm::is_contained(
               {AtomicBinOp::min, AtomicBinOp::max, AtomicBinOp::umin, AtomicBinOp::umax}, *kind))
    holds = relateExtremes(a, b, *kind);
  else
    return std::nullopt;
  return Instance{
      terms.implies(areTwo, holds), {Fact::Kind::OneWinner, access.op}, /*isDischarged=*/true};
}

std::unique_ptr<Axiom> createWinnerAxiom(Terms &terms, const Trace &trace) {
  return std::make_unique<WinnerAxiom>(terms, trace);
}

} // namespace kernelc::prover
