#include "Core/Strides.h"

#include "llvm/ADT/MapVector.h"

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
          condition->kind == Kind::IsZero &&
          any_of(inputs, [&](Term input) { return sizes.contains(input); }))
        sizes.insert_range(inputs);
  return sizes;
}

/// By each stride, its multiple in `index`. The rest has the stride 1.
static MapVector<Term, Polynomial> groupByStride(Terms &terms, Term index,
                                                 const DenseSet<Term> &sizes) {
  auto isStride = [&](Term factor) {
    const SmallVector<Term> inputs = findInputs(factor);
    return factor->isKnownAtLaunch() &&
           any_of(inputs, [&](Term input) { return !sizes.contains(input); });
  };
  const Term one = terms.number(1);
  const Polynomial whole(index);
  MapVector<Term, Polynomial> groups;
  groups[one].constant = whole.constant;
  for (const auto &[monomial, coefficient] : whole.parts) {
    Term stride = one, multiple = one;
    for (const Term factor : getFactors(monomial)) {
      Term &product = isStride(factor) ? stride : multiple;
      product = terms.mul(product, factor);
    }
    groups[stride].add(multiple, coefficient);
  }
  return groups;
}

/// Strides in bytes give `offset / 4 + k`. Gives that quotient, or null.
static Term findByteOffset(Terms &terms, Term index, const DenseSet<Term> &sizes) {
  for (const auto &[monomial, coefficient] : Polynomial(index).parts)
    if (monomial->kind == Kind::Div && coefficient == 1 && monomial->operands[1]->isConstant() &&
        !monomial->isKnownAtLaunch() &&
        groupByStride(terms, monomial->operands[0], sizes).size() > 1)
      return monomial;
  return nullptr;
}

SmallVector<std::array<Term, 2>> splitByStrides(Inquiry &inquiry, KnownIndex a, KnownIndex b) {
  Terms &terms = inquiry.terms;
  const DenseSet<Term> sizes = findSizes(inquiry, terms.all({a.premises, b.premises}));
  const Term own = findByteOffset(terms, a.index, sizes),
             other = findByteOffset(terms, b.index, sizes);
  const bool countsBytes = own && other && own->operands[1] == other->operands[1];
  auto group = [&](Term index, Term offset) {
    if (countsBytes)
      index =
          terms.add(terms.mul(terms.sub(index, offset), offset->operands[1]), offset->operands[0]);
    return groupByStride(terms, index, sizes);
  };
  MapVector<Term, Polynomial> first = group(a.index, own), second = group(b.index, other);
  const size_t most = std::max(first.size(), second.size());
  for (const Term stride : second.keys())
    first.try_emplace(stride);
  if (first.size() > most)
    return {{a.index, b.index}};
  SmallVector<std::array<Term, 2>> multiples;
  for (auto &[stride, multiple] : first)
    multiples.push_back({terms.sum(multiple), terms.sum(second.lookup(stride))});
  return multiples;
}

} // namespace kernelc::prover
