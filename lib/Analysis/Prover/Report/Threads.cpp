// A witness as text.

#include "Report/Report.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

std::string describeThread(Launch &launch, Valuation &witness, bool isSecond, bool withBlock) {
  auto describe = [&](ArrayRef<Term> ids) {
    while (ids.size() > 1 && ids.back()->isConstant())
      ids = ids.drop_back();
    const std::string text = llvm::join(
        llvm::map_to_vector(ids,
                            [&](Term id) {
                              return toString(witness.evaluate(isSecond ? launch.getTwin(id) : id));
                            }),
        ", ");
    return ids.size() > 1 ? "(" + text + ")" : text;
  };
  return "thread " + describe(launch.thread) +
         (withBlock ? " of block " + describe(launch.block) : "");
}

std::string describeDoubt(ArrayRef<Term> params) {
  if (params.front()->is(Role::Data))
    return "that rests on the contents of '" + params.front()->symbol->name +
           "', which the program fills in a way that the checker does not follow";
  if (params.front()->symbol->lost.empty())
    return "that needs a negative " + params.front()->symbol->name;
  constexpr size_t maxNamed = 4;
  SmallVector<std::string> names;
  for (const Term param : params.take_front(maxNamed)) {
    const Symbol &symbol = *param->symbol;
    names.push_back(symbol.lost == symbol.name ? symbol.name
                                               : symbol.name + " (" + symbol.lost.str() + ")");
  }
  return "that rests on what the checker lost in the host code: " + llvm::join(names, ", ") +
         (params.size() > maxNamed ? " and more" : "");
}

std::string describeLaunch(const Launch &launch, Valuation &witness, Term formula) {
  SmallVector<Term> symbols;
  SmallVector<Term> roots{formula};
  llvm::append_range(roots, launch.limits);
  forEachSubterm(roots, [&](Term term) {
    if (term->isInput() || (term->is(Role::Data) && term->symbol->op))
      symbols.push_back(term);
  });
  llvm::sort(symbols, [](Term a, Term b) { return a->id < b->id; });
  SmallVector<std::string> values;
  const Vocabulary &words = launch.policy.words;
  for (auto [name, sizes] :
       {std::pair(words.blockSize, launch.blockSize), {words.gridSize, launch.gridSize}})
    for (auto [axis, size] : llvm::zip(StringRef("xyz"), sizes))
      if (words.statesFixedShape && size->isConstant() && (axis == 'x' || size->constant != 1))
        values.push_back(name.str() + axis + " = " + toString(size));
  for (const Term symbol : symbols) {
    std::string text = symbol->symbol->name;
    if (symbol->operands.size() > 1)
      text += "[" +
              llvm::join(llvm::map_to_vector(
                             llvm::drop_end(symbol->operands),
                             [&](Term index) { return toString(witness.evaluate(index)); }),
                         ", ") +
              "]";
    text += " = " + toString(witness.evaluate(symbol));
    if (!llvm::is_contained(values, text))
      values.push_back(text);
  }
  return llvm::join(values, ", ");
}

} // namespace kernelc::prover
