// Turns "some thread fails this check in some iteration" into a condition that the host can
// evaluate, by moving each id and counter to the end of its range at which the check is tightest.
#pragma once

#include "Trace/Launch.h"

namespace kernelc::prover {

struct Failure {
  /// Known at the launch.
  Term when;
  SmallVector<Term, 2> report;
};

/// Cases of which one holds exactly if some ids and counters satisfy `guards` and break
/// `condition`. Each has the values of `report` for such a thread. Gives nothing if that is too
/// hard.
std::optional<std::vector<Failure>> findFailures(Terms &terms, const Launch &launch,
                                                 ArrayRef<Term> guards, Term condition,
                                                 ArrayRef<Term> report);

} // namespace kernelc::prover
