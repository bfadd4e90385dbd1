// What goes wrong only after an overflow is excused, and the overflow is checked for instead.
#pragma once

#include "Core/Inquiry.h"

namespace kernelc::prover {

/// `formula` as it would be if neither `sites` nor the inquiry's excused operations overflowed.
Term supposeNoOverflow(Inquiry &inquiry, Term formula, ArrayRef<mlir::Operation *> sites);

/// Excuses the overflows of the counters in `formula`, and of signed arithmetic, if that alone
/// makes it impossible. It spares the solver a search among wrapped tickets.
bool excuseTickets(Inquiry &inquiry, Term formula);

struct Objection {
  Term formula;
  /// Whether a solution of `formula` was found.
  bool isShown;
};

/// `formula` describes a failure, and `checked` the same after the checks that the threads have
/// passed. Gives a reason to think it possible whatever is ruled out. Otherwise adds to
/// `inquiry.excused` the overflows that it needs, if any.
std::optional<Objection> objectOrExcuse(Inquiry &inquiry, Term formula, Term checked);

} // namespace kernelc::prover
