#include "Trace/Enumerate.h"

#include "kc/abi.h"

using namespace llvm;

namespace kernelc::prover {

bool dependsOnlyOnThread(Term term) {
  bool holds = true;
  forEachSubterm(term, [&](Term inner) {
    holds &=
        !inner->symbol || inner->is(Symbol::Role::ThreadId) || inner->is(Symbol::Role::Scrambled);
  });
  return holds;
}

bool dependsOnlyOn(Term term, Term variable) {
  bool holds = true;
  forEachSubterm(term, [&](Term inner) { holds &= !inner->symbol || inner == variable; });
  return holds;
}

Term fitToLanes(Terms &terms, const Launch &launch, Term term,
                function_ref<Number(const Number &)> apply) {
  const Term x = launch.thread[0];
  if (x->isConstant() || !dependsOnlyOn(term, x))
    return nullptr;
  SmallVector<Number> values;
  for (Number thread(0); thread <= x->range.high; ++thread)
    values.push_back(apply(Valuation().evaluate(term, [&](Term) { return thread; })));
  const Number step = values[1] - values[0];
  for (int64_t period = 1; period <= kc::abi::warp_size; period *= 2)
    if (all_of(enumerate(values), [&](auto each) {
          return each.value() == values[0] + step * (static_cast<int64_t>(each.index()) % period);
        }))
      return terms.add(terms.scale(terms.mod(x, terms.number(period)), step),
                       terms.number(values[0]));
  return nullptr;
}

bool areDisjointByEnumeration(Terms &terms, const Launch &launch, KnownElement a, KnownElement b) {
  if (!all_of(launch.blockSize, [](Term size) { return size->isConstant(); }))
    return false;
  std::array<SmallVector<Term>, 2> indices;
  bool isScrambled = false;
  for (auto [left, right] : zip(a.indices, b.indices)) {
    const Term base = terms.filter(left, std::not_fn(dependsOnlyOnThread));
    if (base->level > Level::Block || base->has(HasCounter) ||
        !dependsOnlyOnThread(terms.sub(right, base)))
      return false;
    indices[0].push_back(terms.sub(left, base));
    indices[1].push_back(terms.sub(right, base));
    isScrambled |= indices[0].back()->depth > 1 || indices[1].back()->depth > 1;
  }
  if (!isScrambled)
    return false;

  const auto sizeX = static_cast<int64_t>(launch.blockSize[0]->constant),
             sizeY = static_cast<int64_t>(launch.blockSize[1]->constant);
  const int64_t threads = sizeX * sizeY * static_cast<int64_t>(launch.blockSize[2]->constant);
  constexpr int64_t several = -1;
  std::map<std::vector<Number>, int64_t> owners;
  for (const unsigned side : {0, 1}) {
    const Term guard = terms.all(
        filter_to_vector(getConjuncts(side == 0 ? a.premises : b.premises), dependsOnlyOnThread));
    for (const int64_t rank : seq(threads)) {
      auto getId = [&](Term id) {
        return Number(id == launch.thread[0]   ? rank % sizeX
                      : id == launch.thread[1] ? rank / sizeX % sizeY
                                               : rank / sizeX / sizeY);
      };
      Valuation thread;
      if (thread.evaluate(guard, getId) == 0)
        continue;
      std::vector<Number> element;
      for (const Term index : indices[side])
        element.push_back(thread.evaluate(index, getId));
      if (side == 0) {
        if (auto [owner, isNew] = owners.try_emplace(std::move(element), rank); !isNew)
          owner->second = several;
      } else if (auto owner = owners.find(element);
                 owner != owners.end() && owner->second != rank) {
        return false;
      }
    }
  }
  return true;
}

} // namespace kernelc::prover
