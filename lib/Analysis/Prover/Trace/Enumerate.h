// Settles by brute force the permutations of a block's threads, such as swizzles, which are hard
// for linear arithmetic but have at most 1,024 cases.
#pragma once

#include "Trace/Launch.h"

namespace kernelc::prover {

/// Whether the only symbols in `term` are the ids of a thread in its block.
bool dependsOnlyOnThread(Term term);
bool dependsOnlyOn(Term term, Term variable);

struct KnownElement {
  ArrayRef<Term> indices;
  Term premises;
};

/// True only if no two threads of a block reach the same element, one by `a` and the other by `b`.
/// Tries only indices that scramble the thread's id, and otherwise differ by a constant.
bool areDisjointByEnumeration(Terms &terms, const Launch &launch, KnownElement a, KnownElement b);

/// `apply` of `term` in each thread, as a multiple of the thread's x modulo a power of two, plus
/// a constant. Null if it has no such form, or depends on more than x.
Term fitToLanes(Terms &terms, const Launch &launch, Term term,
                llvm::function_ref<Number(const Number &)> apply);

} // namespace kernelc::prover
