// What is known about data: axioms, which are instantiated for the values in each question.
#pragma once

#include "Trace/Trace.h"

namespace kernelc::prover {

/// Relates the values of some symbols, in one thread or in two.
class Axiom {
public:
  struct Instance {
    Term condition;
    Fact fact;
    /// Whether the trace has the obligations that make it true.
    bool isDischarged;
  };

  virtual ~Axiom() = default;

  virtual bool concerns(Term term) const = 0;
  /// For two terms that it concerns. Nothing if it says nothing of them.
  virtual std::optional<Instance> relate(Term a, Term b) const = 0;
};

/// A counter that only grows gives each `fetch_add` a range of its own.
std::unique_ptr<Axiom> createTicketAxiom(Terms &terms, const Launch &launch, const Trace &trace);

/// Scans, ranks and offsets rise, and distinct indices differ.
std::unique_ptr<Axiom> createSequenceAxiom(Terms &terms, const Trace &trace);

/// Of the updates of one cell, only one finds a value that is never written.
std::unique_ptr<Axiom> createWinnerAxiom(Terms &terms, const Trace &trace);

class FactStore {
public:
  FactStore(Terms &terms, const Launch &launch, const Trace &trace);

  /// `formula`, with all that is known of the values in it.
  Term instantiate(Term formula);
  /// The same, with the facts too that more obligations would make true. For the search only.
  Term suppose(Term formula);

  /// Those that `instantiate` has used.
  ArrayRef<Fact> getUsed() const { return used; }

private:
  void forEachInstance(Term formula, llvm::function_ref<void(const Axiom::Instance &)> visit) const;

  Terms &terms;
  std::vector<std::unique_ptr<Axiom>> axioms;
  std::vector<Fact> used;
};

} // namespace kernelc::prover
