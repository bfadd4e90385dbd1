// Guesses closed forms for the values that a loop carries.
#pragma once

#include "kernelc/Analysis/Prover/Term.h"

namespace kernelc::prover {

/// What one pass over the body shows of a carried value.
struct Recurrence {
  /// Stands for the value at the start of an iteration.
  Term current;
  /// Null for poison.
  Term first, next;
  /// Of its type, or nothing if it is no integer.
  std::optional<Interval> range;
};

/// For each recurrence its value after `counter` iterations, or null if no form was found.
SmallVector<Term> solveRecurrences(Terms &terms, ArrayRef<Recurrence> recurrences, Term counter);

/// Whether each iteration multiplies or divides the value by a constant.
bool isGeometric(const Recurrence &recurrence);

/// What can be said of `value`, which a recurrence with no closed form has after `counter`
/// iterations.
Term boundRecurrence(Terms &terms, const Recurrence &recurrence, Term value, Term counter);

/// A condition that holds if `test` held for every value of `counter` from 0 to `last`. Clears
/// `isExact` unless the converse is true too.
Term holdsThroughout(Terms &terms, Term test, Term counter, Term last, bool &isExact);

/// The first value of `counter` for which `test` fails, or null.
Term findTripCount(Terms &terms, Term test, Term counter);

/// Whether the values of `counter` that satisfy `condition` have no gap.
bool isConvex(Terms &terms, Term condition, Term counter);

} // namespace kernelc::prover
