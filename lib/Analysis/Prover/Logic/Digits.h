// Recovers the axes of a flattened index, which spares the solver most of its products.
#pragma once

#include "kernelc/Analysis/Prover/Term.h"

#include <array>

namespace kernelc::prover {

/// An index with what is known where it is used.
struct KnownIndex {
  Term index, premises;
};

/// `polynomial` with each `a % b` among its factors written as `a - a / b * b`, where the
/// assumptions make those equal.
Term expandRemainders(Terms &terms, Term polynomial);

/// `a % b` if `difference` is `a - a / b * b` for a `b` that is no constant, and the assumptions
/// make those equal. Otherwise `difference`.
Term contractRemainder(Terms &terms, Term difference);

/// The index without the choices that its premises settle. If it was put together from the digits
/// of a number, that number.
Term restate(Terms &terms, KnownIndex known);

/// A guess that each of two indices is `high * base` plus a digit that is smaller than `base`.
struct Split {
  Term base;
  std::array<Term, 2> highs;
};
using SplitProposer = llvm::function_ref<SmallVector<Split>(Terms &, Term a, Term b)>;
/// Whether `claim` is shown to hold wherever `known` is used.
using ClaimProver = llvm::function_ref<bool(KnownIndex known, Term claim)>;

/// Pairs of terms that are all equal exactly if `a` and `b` are, even in different threads. For
/// `row * n + column` with `0 <= column < n` on both sides, those are the rows and the columns.
/// Uses the first proposal that it can verify by ranges, or else by `prove` if that is given.
SmallVector<std::array<Term, 2>> splitDigits(Terms &terms, KnownIndex a, KnownIndex b,
                                             SplitProposer propose, ClaimProver prove = nullptr);

/// Replaces pairs that are the digits of one number on each side by those numbers. So the pairs are
/// all equal exactly if they were before.
void mergeDigits(Terms &terms, llvm::SmallVectorImpl<std::array<Term, 2>> &digits);

} // namespace kernelc::prover
