// Every lemma is true, and the solver calls nothing impossible that has a solution.

#include "Reference.h"

#include "Logic/BitProblem.h"
#include "Logic/Lemmas.h"
#include "Logic/Solver.h"

#include <gtest/gtest.h>

using namespace kernelc::prover;
using namespace kernelc::prover::test;

/// At several points, since a lemma holds for all values.
static void expectTrue(World &world, ArrayRef<Lemma> lemmas) {
  for (unsigned point = 0; point < 4; ++point) {
    for (const Lemma lemma : lemmas)
      ASSERT_FALSE(world.evaluate(lemma.getTerm()).isZero()) << toString(lemma.getTerm());
    world.redraw([](Term) { return false; });
  }
}

TEST(Lemmas, DefineAtoms) {
  std::map<Kind, unsigned> defined;
  for (uint64_t seed = 0; seed < 4 * maxMachineWidth && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    SmallVector<Lemma> lemmas;
    forEachSubterm(
        {world.drawInteger(1).term, world.drawInteger(1).term, world.drawInteger(2).term},
        [&](Term atom) {
          Lemma::defineAtom(world.terms, atom, lemmas);
          ++defined[atom->kind];
        });
    expectTrue(world, lemmas);
  }
  for (const Kind kind :
       {Kind::Div, Kind::Mod, Kind::Quot, Kind::Rem, Kind::BitAnd, Kind::BitXor, Kind::Power})
    EXPECT_GT(defined[kind], 10U);
}

TEST(Lemmas, RelateBitOperations) {
  size_t count = 0;
  for (uint64_t seed = 0; seed < 4 * maxMachineWidth && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    Terms &terms = world.terms;
    auto any = [&] { return world.drawVariable().term; };
    const Term size = any(), mask = terms.add(size, -1);
    SmallVector<Term> subterms;
    forEachSubterm({terms.bitAnd(size, mask), terms.bitAnd(any(), mask), terms.bitAnd(any(), size),
                    terms.bitAnd(any(), terms.neg(size)), terms.bitXor(any(), any()),
                    terms.bitXor(any(), any()), terms.bitXor(any(), terms.bitXor(any(), any()))},
                   [&](Term term) { subterms.push_back(term); });
    SmallVector<Lemma> lemmas;
    Lemma::relateBitOperations(terms, subterms, lemmas);
    count += lemmas.size();
    expectTrue(world, lemmas);
  }
  EXPECT_GT(count, 1000U);
}

TEST(Lemmas, HoldOfAnyProducts) {
  for (uint64_t seed = 0; seed < 8 * maxMachineWidth && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    Terms &terms = world.terms;
    auto near = [&](const Sample &sample) {
      return terms.sub(sample.term, terms.number(toNumber(sample.value) +
                                                 static_cast<int64_t>(world.below(3)) - 1));
    };
    const Sample factor = world.drawInteger(seed % 2), variable = world.drawVariable();
    const Term cofactor = near(world.drawInteger(0));
    SmallVector<Lemma> lemmas;
    for (const int factorSign : {-2, -1, 0, 1})
      for (const int cofactorSign : {-1, 0, 1, 3})
        lemmas.push_back(
            Lemma::orderBySign(terms, factor.term, cofactor, factorSign, cofactorSign));
    lemmas.push_back(Lemma::splitEquation(
        terms, terms.add(terms.mul(factor.term, cofactor), near(variable)), factor.term, cofactor));
    lemmas.push_back(Lemma::pinOperand(terms, world.drawInteger(1).term, variable.term,
                                       terms.number(toNumber(variable.value))));
    for (const bool roundsDown : {false, true}) {
      const Term number = world.drawInteger(seed % 2).term, row = terms.mul(factor.term, cofactor);
      const Term next = terms.add(number, static_cast<int64_t>(world.below(5)));
      lemmas.push_back(Lemma::joinDigits(terms, number, next, factor.term, roundsDown));
      lemmas.push_back(Lemma::joinDigits(terms, terms.mod(number, row), terms.mod(next, row),
                                         factor.term, roundsDown));
    }
    expectTrue(world, lemmas);
  }
}

TEST(Solver, AgreesWithEvaluation) {
  unsigned solved = 0, refuted = 0;
  for (uint64_t seed = 0; seed < 2 * maxMachineWidth && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    Terms &terms = world.terms;
    Solver solver(terms, seed % 3 == 0 ? Procedure::Simplex : Procedure::LinearReal);
    solver.addBackground(world.drawTruth());
    const Term formula = terms.all({world.drawTruth(), world.drawTruth(), world.drawTruth()});
    const Sample sample = world.drawInteger(1);
    SmallVector<Term> otherValue{terms.ne(sample.term, terms.number(toNumber(sample.value)))};
    for (const auto &[variable, value] : world.variables)
      otherValue.push_back(terms.eq(variable, terms.number(toNumber(value))));

    const Budget::Share share(terms.budget, 60'000);
    const Answer wrong = solver.decide(terms.all(otherValue)), right = solver.decide(formula);
    EXPECT_NE(wrong, Answer::Possible) << toString(sample.term);
    EXPECT_NE(right, Answer::Impossible) << toString(formula);
    EXPECT_NE(solver.decideByExponents(formula).answer, Answer::Impossible) << toString(formula);
    refuted += wrong == Answer::Impossible ? 1 : 0;
    solved += right == Answer::Possible ? 1 : 0;
  }
  EXPECT_GT(solved, maxMachineWidth);
  EXPECT_GT(refuted, maxMachineWidth);
}

TEST(BitProblem, KeepsEverySolution) {
  unsigned solved = 0, refuted = 0;
  for (uint64_t seed = 0; seed < 2 * maxMachineWidth && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    Terms &terms = world.terms;
    const Sample sample = world.drawInteger(2);
    const Term agrees = terms.eq(sample.term, terms.number(toNumber(sample.value)));
    SmallVector<Term> pins;
    for (const auto &[variable, value] : world.variables)
      pins.push_back(terms.eq(variable, terms.number(toNumber(value))));

    Z3Context z3;
    auto solve = [&](Term condition) {
      const Budget::Share share(terms.budget, 60'000);
      return BitProblem(terms, z3, terms.all({terms.all(pins), condition})).solve();
    };
    const std::optional<bool> right = solve(agrees);
    EXPECT_NE(right, false) << toString(sample.term);
    solved += right == true ? 1 : 0;
    refuted += solve(terms.negate(agrees)) == false ? 1 : 0;
  }
  EXPECT_GT(solved, maxMachineWidth / 2);
  EXPECT_GT(refuted, maxMachineWidth / 4);
}
