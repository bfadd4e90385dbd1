#include "Facts/Draws.h"

using namespace mlir;

namespace kernelc::prover {

Term areRivals(Terms &terms, const Trace &trace, Term a, Term b) {
  const Draw first = trace.draws.lookup(a->symbol), second = trace.draws.lookup(b->symbol);
  auto getBuffer = [&](Draw draw) {
    return simt::AccessOpInterface(trace.accesses[draw.access].op).getBuffer();
  };
  if (getBuffer(first) != getBuffer(second) || first.epoch != second.epoch ||
      first.cellSize != second.cellSize)
    return nullptr;
  const Term zero = terms.number(0);
  const ArrayRef<Term> left = a->operands, right = b->operands;
  const unsigned runStart = Draw::cellStart + first.cellSize;
  return terms.all(
      {terms.lt(zero, left[0]), terms.lt(zero, right[0]),
       terms.eq(left.slice(Draw::cellStart, first.cellSize),
                right.slice(Draw::cellStart, first.cellSize)),
       first.access == second.access
           ? terms.negate(terms.eq(left.drop_front(runStart), right.drop_front(runStart)))
           : terms.truth(true)});
}

std::optional<SmallVector<const Access *>> findRivalWrites(const Trace &trace,
                                                           const Access &drawn) {
  simt::AccessOpInterface own = drawn.op;
  SmallVector<const Access *> writes;
  for (const Access &access : trace.accesses) {
    simt::AccessOpInterface op = access.op;
    if (op.getBuffer() != own.getBuffer())
      continue;
    auto differs = [](auto pair) {
      auto [a, b] = pair;
      return a != b && a->isConstant() && b->isConstant();
    };
    const bool isRun =
        simt::getStoredBytes(op.getAccessedType()) > op.getBuffer().getType().getElementBytes();
    const bool isElsewhere =
        !isRun && llvm::any_of(llvm::zip(llvm::drop_end(access.address), drawn.address), differs);
    const bool isRival = isWrite(op) && !access.startsEpoch && !isElsewhere;
    if (simt::isUnsafe(op) || (isRival && op.getAccessedType() != own.getAccessedType()))
      return std::nullopt;
    if (isRival)
      writes.push_back(&access);
  }
  return writes;
}

} // namespace kernelc::prover
