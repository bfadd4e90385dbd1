#include "Core/Strides.h"

#include "llvm/ADT/SetOperations.h"
#include "llvm/ADT/SetVector.h"

using namespace llvm;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

static SmallVector<Term> findInputs(ArrayRef<Term> roots) {
  SmallVector<Term> inputs;
  forEachSubterm(roots, [&](Term term) {
    if (term->isInput())
      inputs.push_back(term);
  });
  return inputs;
}

/// The inputs other than those that only divide. Strides in bytes are all divided by one element's
/// size, which does not tie them together.
static SmallVector<Term> findDividends(Term root) {
  SmallSetVector<Term, 16> parts;
  parts.insert(root);
  for (size_t next = 0; next < parts.size(); ++next) {
    const Term part = parts[next];
    parts.insert_range(ArrayRef<Term>(part->operands)
                           .drop_back(part->kind == Kind::Div || part->kind == Kind::Quot));
  }
  return filter_to_vector(parts, std::mem_fn(&Node::isInput));
}

static bool testsAlignment(Term equation) {
  const Term rest = equation->operands[0];
  return (rest->kind == Kind::Mod || rest->kind == Kind::Rem) && rest->operands[1]->isConstant();
}

/// The inputs that bound a position in `premises`, and those that an equation ties to one or to the
/// launch's shape.
static DenseSet<Term> findSizes(Inquiry &inquiry, Term premises) {
  DenseSet<Term> sizes(from_range, findInputs(inquiry.launch.limits));
  for (const Term premise : getConjuncts(premises))
    if (!premise->isKnownAtLaunch())
      sizes.insert_range(findInputs(premise));
  const Term background = inquiry.solver.getBackground();
  for (size_t known = 0; std::exchange(known, sizes.size()) != sizes.size();)
    for (const Term condition : getConjuncts(background))
      if (const SmallVector<Term> inputs = findInputs(condition);
          condition->kind == Kind::IsZero && !testsAlignment(condition) &&
          any_of(findDividends(condition), [&](Term input) { return sizes.contains(input); }))
        sizes.insert_range(inputs);
  return sizes;
}

namespace {

class StrideFinder {
public:
  StrideFinder(Inquiry &inquiry, Term premises)
      : inquiry(inquiry), terms(inquiry.terms), sizes(findSizes(inquiry, premises)) {}

  /// Adds the strides by which something that varies is multiplied in `index`.
  void addStrides(Term index, SetVector<Term> &strides);
  Term findByteOffset(Term index);

private:
  bool isStride(Term factor);

  Inquiry &inquiry;
  Terms &terms;
  DenseSet<Term> sizes;
};

} // namespace

/// One that the host keeps small cannot be taken to hold any row.
bool StrideFinder::isStride(Term factor) {
  constexpr int64_t longRow = 1 << 14;
  return factor->isKnownAtLaunch() &&
         any_of(findInputs(factor), [&](Term input) { return !sizes.contains(input); }) &&
         !inquiry.solver.isImpossible(terms.le(terms.number(longRow), factor));
}

/// An auxiliary picks one of several accesses. What only tells two apart is an offset.
static bool countsRows(Term factor) {
  return !factor->isKnownAtLaunch() &&
         !(factor->is(Role::Auxiliary) && factor->range.high - factor->range.low < 2);
}

void StrideFinder::addStrides(Term index, SetVector<Term> &strides) {
  for (const auto &[monomial, coefficient] : Polynomial(index).parts) {
    if (none_of(getFactors(monomial), countsRows))
      continue;
    Term stride = terms.number(1);
    for (const Term factor : getFactors(monomial))
      if (isStride(factor))
        stride = terms.mul(stride, factor);
    if (!stride->isConstant())
      strides.insert(stride);
  }
}

/// The multiple of each of `strides` in `index`, and then the rest. Products come first in
/// `strides`, so that each takes its parts before one of its factors does.
static SmallVector<Term> findMultiples(Terms &terms, Term index, ArrayRef<Term> strides) {
  SmallVector<Term> multiples;
  for (const Term &stride : strides) {
    Term multiple = index;
    for (const Term factor : getFactors(stride))
      multiple = terms.factorOut(multiple, factor).first;
    multiples.push_back(multiple);
    index = terms.sub(index, terms.mul(multiple, stride));
  }
  multiples.push_back(index);
  return multiples;
}

/// Strides in bytes give `offset / 4 + k`. Gives that quotient, or null.
Term StrideFinder::findByteOffset(Term index) {
  for (const auto &[monomial, coefficient] : Polynomial(index).parts) {
    SetVector<Term> strides;
    if (monomial->kind == Kind::Div && coefficient == 1 && monomial->operands[1]->isConstant())
      addStrides(monomial->operands[0], strides);
    if (!strides.empty())
      return monomial;
  }
  return nullptr;
}

/// Whether `position` stays out of the row before, as long as no argument or datum is negative.
static bool staysInRow(Inquiry &inquiry, Term position, Term premises) {
  Terms &terms = inquiry.terms;
  SmallVector<Term> natural;
  forEachSubterm(position, [&](Term term) {
    if (term->isInput() || term->is(Role::Data))
      natural.push_back(terms.le(terms.number(0), term));
  });
  const Term ideal =
      terms.replaceWrappings(position, [](mlir::Operation *, Term plain, Term) { return plain; });
  const Term isNegative = terms.all({terms.all(natural), terms.lt(ideal, terms.number(0))});
  return inquiry.isImpossible(isNegative) ||
         inquiry.isImpossible(terms.all({isNegative, premises}));
}

SmallVector<std::array<Term, 2>> splitByStrides(Inquiry &inquiry, KnownIndex a, KnownIndex b,
                                                bool isOneAccess) {
  Terms &terms = inquiry.terms;
  StrideFinder finder(inquiry, terms.all({a.premises, b.premises}));
  std::array<KnownIndex, 2> sides{a, b};
  if (const std::array offsets{finder.findByteOffset(a.index), finder.findByteOffset(b.index)};
      offsets[0] && offsets[1] && offsets[0]->operands[1] == offsets[1]->operands[1])
    for (auto [side, offset] : zip(sides, offsets))
      side.index = terms.add(terms.mul(terms.sub(side.index, offset), offset->operands[1]),
                             offset->operands[0]);

  SetVector<Term> own, other;
  finder.addStrides(sides[0].index, own);
  finder.addStrides(sides[1].index, other);
  if (own.size() < other.size())
    std::swap(own, other);
  if (own.empty() || !set_is_subset(other, own))
    return {{a.index, b.index}};
  SmallVector<Term> strides = own.takeVector();
  sort(strides, [](Term x, Term y) {
    return std::pair(getDegree(x), x->id) > std::pair(getDegree(y), y->id);
  });

  SmallVector<std::array<Term, 2>> pairs;
  for (const auto [first, second] : zip(findMultiples(terms, sides[0].index, strides),
                                        findMultiples(terms, sides[1].index, strides))) {
    if (!isOneAccess &&
        !(staysInRow(inquiry, first, a.premises) && staysInRow(inquiry, second, b.premises)))
      return {{a.index, b.index}};
    pairs.push_back({first, second});
  }
  return pairs;
}

} // namespace kernelc::prover
