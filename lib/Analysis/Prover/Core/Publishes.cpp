// A cell is published at most once in a launch, by whichever threads and however they are ordered.
#include "Core/Races.h"

#include "Core/Conflicts.h"
#include "Search/Excuses.h"
#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"

using namespace mlir;

namespace kernelc::prover {

static std::optional<Race> compare(Inquiry &inquiry, const Access &a, const Access &b) {
  Terms &terms = inquiry.terms;
  auto inSecond = [&](Term term) {
    return inquiry.launch.inOtherThread(term, [](Term) { return false; });
  };
  const Side first{&a, a.address, a.counters};
  const Side second{&b, llvm::map_to_vector<3>(b.address, inSecond),
                    llvm::map_to_vector<2>(b.counters, inSecond)};
  SmallVector<Term> run = inquiry.launch.getIds(Level::Thread);
  llvm::append_range(run, a.counters);
  const Term reach = terms.all({terms.all(getPremises(a.path, a.address)),
                                inSecond(terms.all(getPremises(b.path, b.address)))});
  const Term areTwo = &a == &b ? terms.negate(terms.eq(run, llvm::map_to_vector(run, inSecond)))
                               : terms.truth(true);
  // What it took to get there, such as the end of a loop that polls, is mostly beside the point.
  SmallVector<Term> places(a.address.begin(), a.address.end());
  llvm::append_range(places, second.address);
  for (const Term id : {inquiry.launch.rank, inSecond(inquiry.launch.rank)})
    for (const Term size = terms.number(kc::abi::warp_size);
         const Term part : {terms.div(id, size), terms.mod(id, size)})
      places.push_back(part);
  const Term plain = terms.all(
      {keepPlainPremises(terms, reach, places), areTwo, terms.eq(first.address, second.address)});
  if (excuseTickets(inquiry, plain) || inquiry.isImpossible(plain))
    return std::nullopt;
  const Finding finding =
      inquiry.settle(terms.all({reach, areTwo, terms.eq(first.address, second.address)}), [&] {
        return terms.all({terms.all(getConditions(a.path.checks)),
                          inSecond(terms.all(getConditions(b.path.checks)))});
      });
  if (finding.answer == Answer::Impossible)
    return std::nullopt;
  return Race{.distance = Distance::OtherBlock,
              .sides = {first, second},
              .finding = finding,
              .reach = reach,
              .isRepeat = true};
}

std::optional<Race> findRepeatedPublish(Inquiry &inquiry) {
  SmallVector<const Access *> publishes;
  for (const Access &access : inquiry.trace.accesses) {
    if (!simt::hasMark<simt::OnceMark>(access.op))
      continue;
    publishes.push_back(&access);
    for (const Access *earlier : publishes)
      if (simt::AccessOpInterface(earlier->op).getBuffer() ==
          simt::AccessOpInterface(access.op).getBuffer())
        if (std::optional<Race> repeat = compare(inquiry, *earlier, access))
          return repeat;
  }
  return std::nullopt;
}

} // namespace kernelc::prover
