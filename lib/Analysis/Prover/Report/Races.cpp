// The error message for a race.

#include "Report/Report.h"

#include "Order/Lingering.h"
#include "Search/Excuses.h"
#include "Witness/LostValues.h"
#include "Witness/Witness.h"

#include "kernelc/Dialect/Simt/IR/Locations.h"
#include "kernelc/Support/TaggedDiagnostic.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace kernelc::prover {

static StringRef getVerb(Operation *op) {
  if (isa<simt::LoadOp, simt::StoreOp>(op))
    return isWrite(op) ? "writes" : "reads";
  return isWrite(op) ? "atomically updates" : "atomically reads";
}

/// A CUDA array is flat to the prover, and may be cut into other elements than the user's.
static std::string describeCudaElement(simt::AccessOpInterface op, Number index,
                                       simt::SourceShapeAttr shape) {
  const Number byte = index * op.getBuffer().getType().getElementBytes();
  const bool isPart = simt::getStoredBytes(op.getAccessedType()) < shape.getElementBytes();
  index = floorDiv(byte, Number(shape.getElementBytes()));
  std::string subscripts;
  for (const int64_t extent : llvm::reverse(shape.getInnerExtents().asArrayRef())) {
    subscripts.insert(0, "[" + toString(mod(index, Number(extent))) + "]");
    index = floorDiv(index, Number(extent));
  }
  if (shape.getIsArray() || index != 0)
    subscripts.insert(0, "[" + toString(index) + "]");
  return (isPart ? "from byte " + toString(mod(byte, Number(shape.getElementBytes()))) + " of '"
                 : "'") +
         getName(op.getBuffer()) + subscripts + "'";
}

static simt::SourceShapeAttr getSourceShape(Value buffer) {
  if (auto slice = buffer.getDefiningOp<simt::SliceOp>())
    return slice.getSourceShapeAttr();
  auto shared = buffer.getDefiningOp<simt::SharedOp>();
  return shared ? shared.getSourceShapeAttr() : nullptr;
}

static std::string describeElement(Valuation &witness, const Side &side) {
  simt::AccessOpInterface op = side.access->op;
  if (auto shape = getSourceShape(op.getBuffer()))
    return describeCudaElement(op, witness.evaluate(side.address[0]), shape);
  const ArrayRef<Term> indices = ArrayRef(side.address).drop_back();
  const std::string list = llvm::join(
      llvm::map_to_vector(indices, [&](Term index) { return toString(witness.evaluate(index)); }),
      ", ");
  const std::string element = "'" + getName(op.getBuffer()) +
                              (indices.size() == 1 ? "[" + list + "]"
                               : indices.empty()   ? ""
                                                   : "(" + list + ")") +
                              "'";
  if (simt::getStoredBytes(op.getAccessedType()) >= op.getBuffer().getType().getElementBytes())
    return element;
  return "from byte " + toString(witness.evaluate(side.address.back())) + " of " + element;
}

static std::string describeIteration(Valuation &witness, const Side &side) {
  if (side.counters.empty())
    return "";
  const std::string list = llvm::join(
      llvm::map_to_vector(side.counters,
                          [&](Term counter) { return toString(witness.evaluate(counter)); }),
      ", ");
  return ", in iteration " + (side.counters.size() > 1 ? "(" + list + ")" : list);
}

static bool dependsOnData(const Race &race) {
  return llvm::any_of(race.sides, [](const Side &side) {
    return llvm::any_of(side.address, [](Term term) { return term->has(HasData); });
  });
}

/// Negative if the first side comes first in a thread, positive if the second does.
static int compareInTime(Valuation &witness, const Race &race) {
  const auto &[a, b] = race.sides;
  for (auto [loopA, loopB, atA, atB] :
       llvm::zip(a.access->counters, b.access->counters, a.counters, b.counters))
    if (loopA == loopB && witness.evaluate(atA) != witness.evaluate(atB))
      return witness.evaluate(atA) < witness.evaluate(atB) ? -1 : 1;
  return a.access == b.access ? 0 : a.access < b.access ? -1 : 1;
}

static StringRef getDataCure(const Race &race, const Vocabulary &words) {
  return simt::AccessOpInterface(race.sides[0].access->op).getBuffer().getType().isSlice()
             ? words.dataCure
             : words.sharedDataCure;
}

static void suggestCure(InFlightDiagnostic &error, Valuation &witness, const Race &race,
                        const Vocabulary &words) {
  const int order = compareInTime(witness, race);
  Operation *earlier = race.sides[order > 0].access->op, *later = race.sides[order <= 0].access->op;
  const Location nowhere = UnknownLoc::get(later->getContext());
  const bool isSameAccess = race.sides[0].access == race.sides[1].access;
  const StringRef barrier = race.distance == Distance::SameWarp      ? words.warpBarrier
                            : race.distance == Distance::SameCluster ? "barrier of the cluster"
                                                                     : words.barrier;
  if (llvm::any_of(race.sides, [](const Side &side) { return isDeferred(*side.access); }) &&
      !isSameAccess)
    error.attachNote(nowhere)
        << "an asynchronous copy is ordered only by a barrier after the wait for it";
  else if (simt::AccessOpInterface(race.sides[0].access->op).getBuffer() !=
           simt::AccessOpInterface(race.sides[1].access->op).getBuffer())
    error.attachNote(nowhere) << "kc::may_alias lets the two be the very same view";
  else if (dependsOnData(race) && isWrite(earlier) && isWrite(later))
    error.attachNote(nowhere) << getDataCure(race, words);
  else if (isSameAccess && (order == 0 || crossesBlocks(race.distance)))
    error.attachNote(nowhere)
        << "give each thread an element of its own, let only one thread write, or make the write "
           "atomic; if these values cannot occur, say so with "
        << words.contract;
  else if (race.distance == Distance::OtherBlock)
    error.attachNote(nowhere)
        << "no barrier orders two blocks; keep each block to its own elements, write to another "
        << words.tensor << ", or split the work into two kernels";
  else if (simt::getUserFrame(earlier).line == simt::getUserFrame(later).line &&
           !isWrite(earlier) && earlier != later && earlier->getBlock() == later->getBlock() &&
           race.sides[order > 0].access + 1 == race.sides[order <= 0].access)
    error.attachNote(later->getLoc())
        << "read into a variable first; a " << barrier << " before the write then orders them";
  else
    error.attachNote(later->getLoc())
        << "a " << barrier << " before this orders them, if every thread reaches it";
}

static void reportDoubt(const Race &race, const Side &first, const Side &second,
                        const Vocabulary &words) {
  simt::AccessOpInterface op = first.access->op;
  InFlightDiagnostic error = emitUserError(op.getLoc(), Tag::Unproved)
                             << "cannot prove that no other thread " << getVerb(second.access->op)
                             << " the element of '" << getName(op.getBuffer()) << "' that this "
                             << getVerb(op);
  if (op != second.access->op)
    error.attachNote(second.access->op->getLoc()) << "the other access is here";
  mlir::Diagnostic &help = error.attachNote(UnknownLoc::get(op.getContext()));
  auto explain = [&](StringRef reason, StringRef cure) {
    setReason(error, reason);
    help << reason << (cure.empty() ? "" : "; ") << cure;
  };
  if (race.mayBeFenced) {
    explain("no barrier orders them, and the checker does not follow an order that is made of "
            "fences and atomics",
            words.flagCure);
  } else if (dependsOnData(race)) {
    setReason(error, "the place depends on data");
    help << getDataCure(race, words);
  } else if (race.finding.answer == Answer::Possible) {
    explain("an index or a guard depends on a value that the checker does not follow",
            "compute it from the thread's position and loop counters with integer arithmetic");
  } else {
    explain("the arithmetic was too hard",
            op->getParentOfType<simt::KernelOp>().getBlock() ? words.sizeCure : words.hardCure);
  }
  if (op.getBuffer().getType().getMemory() == simt::Memory::output)
    help << words.escape;
}

static void reportEarlyAccess(Inquiry &inquiry, const Race &race, Valuation &witness) {
  const auto &[a, b] = race.sides;
  const bool isSecondCopy =
      !isDeferred(*a.access) || (isDeferred(*b.access) && compareInTime(witness, race) > 0);
  const Side &copy = race.sides[isSecondCopy], &other = race.sides[!isSecondCopy];
  InFlightDiagnostic error = emitUserError(other.access->op->getLoc(), Tag::Race);
  error << "data race: " << describeThread(inquiry.launch, witness, false, false) << " "
        << getVerb(other.access->op) << " " << describeElement(witness, other)
        << describeIteration(witness, other) << (other.counters.empty() ? "" : ",")
        << " before it has waited for its asynchronous copy";
  error.attachNote(copy.access->op->getLoc())
      << "the copy starts here" << describeIteration(witness, copy);
  if (!simt::AccessOpInterface(copy.access->op).getBuffer().getType().isSlice())
    setConcernsSharedMemory(error);
}

static void reportRepeat(Inquiry &inquiry, const Race &race) {
  const auto &[a, b] = race.sides;
  std::optional<Valuation> witness = findWitness(inquiry, race);
  InFlightDiagnostic error =
      emitUserError(b.access->op->getLoc(), witness ? Tag::Race : Tag::Unproved);
  if (witness)
    error << "a cell is published twice: '"
          << getName(simt::AccessOpInterface(a.access->op).getBuffer()) << "["
          << toString(witness->evaluate(a.address[0])) << "]' by "
          << describeThread(inquiry.launch, *witness, false, true) << describeIteration(*witness, a)
          << ", and by " << describeThread(inquiry.launch, *witness, true, true)
          << describeIteration(*witness, b);
  else
    error << "cannot prove that this cell is published only once";
  if (a.access->op != b.access->op)
    error.attachNote(a.access->op->getLoc()) << "the other call is here";
}

static void reportRace(Inquiry &inquiry, const Race &race) {
  if (race.isRepeat)
    return reportRepeat(inquiry, race);
  // The error stands at the write, or at the later of two.
  const auto &[a, b] = race.sides;
  const bool blamesSecond =
      isWrite(a.access->op) == isWrite(b.access->op) ? a.access < b.access : isWrite(b.access->op);
  const Side &blamed = race.sides[blamesSecond], &other = race.sides[!blamesSecond];
  std::optional<Valuation> witness = findWitness(inquiry, race);
  if (!witness)
    return reportDoubt(race, blamed, other, inquiry.policy.words);

  if (race.distance == Distance::SameThread)
    return reportEarlyAccess(inquiry, race, *witness);
  const bool isGlobal = simt::AccessOpInterface(a.access->op).getBuffer().getType().isSlice();
  const auto places = llvm::to_vector_of<Term>(llvm::concat<const Term>(a.address, b.address));
  auto findDoubts = [&](Term failure) {
    return isGlobal ? findDoubtfulValues(inquiry, failure, race.reach, places)
                    : findDoubtfulValuesInBlock(inquiry, failure, race.reach, places);
  };
  SmallVector<Term> doubtful = findDoubts(race.finding.formula);
  // The witness may have needed its lost values only because they were the ones that it tried.
  if (!doubtful.empty() && !doubtful.front()->symbol->lost.empty() &&
      findDoubts(supposeNoOverflow(inquiry, race.conflict, {})).empty())
    doubtful.clear();
  const Term index = doubtful.empty() ? findRepeatedIndex(inquiry, race) : nullptr;
  if (index)
    doubtful.push_back(index);
  const bool acrossBlocks = crossesBlocks(race.distance);
  const std::string otherThread =
      describeThread(inquiry.launch, *witness, !blamesSecond, acrossBlocks);
  InFlightDiagnostic error =
      emitUserError(blamed.access->op->getLoc(), doubtful.empty() ? Tag::Race : Tag::PossibleRace)
      << (doubtful.empty() ? "" : "possible ")
      << "data race: " << describeThread(inquiry.launch, *witness, blamesSecond, acrossBlocks)
      << " " << getVerb(blamed.access->op) << " " << describeElement(*witness, blamed)
      << describeIteration(*witness, blamed) << (blamed.counters.empty() ? "" : ",") << " while "
      << otherThread << " " << getVerb(other.access->op) << " it";
  if (!isGlobal)
    setConcernsSharedMemory(error);
  std::string given = describeLaunch(inquiry.launch, *witness, race.finding.formula);
  if (!acrossBlocks) {
    const std::string place = describeThread(inquiry.launch, *witness, false, true);
    given = "both are in " + place.substr(place.find("block")) + ", given " + given;
  } else {
    given = "given " + given;
  }
  error.attachNote(other.access->op->getLoc())
      << otherThread << " " << getVerb(other.access->op) << " " << describeElement(*witness, other)
      << " here" << describeIteration(*witness, other);
  error.attachNote(UnknownLoc::get(inquiry.kernel.getContext()))
      << "in '" << inquiry.kernel.getSourceName() << "', " << given;
  if (doubtful.empty())
    return suggestCure(error, *witness, race, inquiry.policy.words);
  error.attachNote(UnknownLoc::get(inquiry.kernel.getContext())) << describeDoubt(doubtful);
  if (index)
    error.attachNote(UnknownLoc::get(inquiry.kernel.getContext()))
        << getDataCure(race, inquiry.policy.words);
  setReason(error, !index && doubtful.front()->symbol->lost.empty()
                       ? "a witness needs a negative size"
                       : "a witness rests on a lost value");
}

/// For two stores that meet only with the same value.
static void reportSameValue(Inquiry &inquiry, const Race &race) {
  const auto &[a, b] = race.sides;
  simt::AccessOpInterface op = a.access->op;
  std::optional<Valuation> witness = findWitness(inquiry, race);
  const bool acrossBlocks = crossesBlocks(race.distance);
  InFlightDiagnostic warning = emitUserWarning(op.getLoc(), Tag::SameValue);
  if (witness)
    warning << describeThread(inquiry.launch, *witness, false, acrossBlocks) << " and "
            << describeThread(inquiry.launch, *witness, true, acrossBlocks) << " both write "
            << describeElement(*witness, a);
  else
    warning << "several threads may write one element of '" << getName(op.getBuffer()) << "'";
  warning << ", though with the same value";
  if (op != b.access->op)
    warning.attachNote(b.access->op->getLoc()) << "the other write is here";
}

void reportRaces(Inquiry &inquiry, const Races &races) {
  for (const Race &race : races.harmful)
    reportRace(inquiry, race);
  for (const auto &[store, race] : races.sameValue)
    reportSameValue(inquiry, race);
}

} // namespace kernelc::prover
