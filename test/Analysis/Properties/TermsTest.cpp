// Every rewrite and range rule keeps the value of a term, whatever true things are assumed.

#include "Reference.h"

#include "Logic/Digits.h"
#include "Search/Splits.h"

#include <gtest/gtest.h>

using namespace kernelc::prover;
using namespace kernelc::prover::test;

static constexpr uint64_t worlds = 12 * maxMachineWidth;

static void expectValue(World &world, const Sample &sample) {
  const auto &[term, value] = sample;
  const APInt found = world.evaluate(term);
  ASSERT_TRUE(found == value) << toString(term) << " is " << show(found) << ", not " << show(value);
  ASSERT_TRUE(contains(term->range, value)) << toString(term) << " leaves its own range";
  if (term->isCondition())
    ASSERT_NE(world.terms.decide(term), value.isZero()) << toString(term) << " is decided wrongly";
  else
    ASSERT_TRUE(contains(world.terms.getRange(term), value))
        << toString(term) << " leaves the range that the assumptions give it";
}

TEST(Terms, KeepTheirValuesAndRanges) {
  for (uint64_t seed = 0; seed < worlds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    for (unsigned round = 0; round < 24; ++round) {
      expectValue(world, world.drawInteger(1 + round % 3));
      if (round % 2 == 0)
        expectValue(world, world.drawCondition(round % 3));
      if (round % 6 == 5)
        world.terms.assume(world.drawTruth());
    }
  }
}

TEST(Terms, StayExactOnceTheBudgetIsSpent) {
  for (uint64_t seed = 0; seed < maxMachineWidth && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    world.terms.assume(world.drawTruth());
    world.terms.budget = Budget(static_cast<int64_t>(world.below(3000)));
    for (unsigned round = 0; round < 40; ++round)
      expectValue(world, world.drawInteger(2));
    EXPECT_TRUE(world.terms.budget.isSpent());
  }
}

TEST(Terms, ForgetAssumptionsWithTheirScope) {
  for (uint64_t seed = 0; seed < 2 * maxMachineWidth && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    SmallVector<Term> made;
    {
      const Terms::Scope scope(world.terms);
      for (unsigned round = 0; round < 4; ++round) {
        world.terms.assume(world.drawTruth());
        made.append({world.drawInteger(2).term, world.drawCondition(1).term});
      }
    }
    world.redraw([](Term) { return false; });
    for (const Term term : made) {
      expectValue(world, {term, world.evaluate(term)});
      expectValue(world, world.drawInteger(2));
    }
  }
}

TEST(Terms, AreRewrittenAndEvaluatedAsDefined) {
  for (uint64_t seed = 0; seed < 3 * maxMachineWidth && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    Terms &terms = world.terms;
    for (unsigned round = 0; round < 8; ++round) {
      const Sample sample = round % 2 == 0 ? world.drawInteger(2) : world.drawCondition(2);
      const Terms::Scope scope(terms);
      const Term premise = world.drawTruth();
      if (!sample.term->isCondition())
        expectValue(world, {restate(terms, {sample.term, premise}), sample.value});
      terms.assume(premise);
      const Sample variable = world.drawVariable(), other = world.drawVariable();
      const Term equal =
          terms.add(other.term, terms.number(toNumber(variable.value - other.value)));
      expectValue(world, {terms.substitute(sample.term, {{variable.term, equal}}), sample.value});
      expectValue(world, {terms.replaceWrappings(sample.term, [](mlir::Operation *, Term,
                                                                 Term actual) { return actual; }),
                          sample.value});
      const Number found = Valuation().evaluate(
          sample.term, [&](Term symbol) { return toNumber(world.evaluate(symbol)); });
      EXPECT_TRUE(toExact(found) == sample.value) << toString(sample.term);
    }
  }
}

TEST(Terms, AreTheSameInAWarpOnlyIfAllLanesAgree) {
  unsigned claimed = 0;
  for (uint64_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    World world(seed);
    Terms &terms = world.terms;
    const Term thread =
        terms.variable({Symbol::Role::ThreadId, "thread", Interval::of(0, 1023), Level::Thread});
    terms.setLaneVariable(thread, 8);
    auto round = [&] { return static_cast<int64_t>(1 + world.below(4)) << world.below(7); };
    const Term dividend =
        terms.add(terms.add(terms.scale(thread, Number(1 + world.below(8) / 7)), round()),
                  terms.scale(world.drawVariable().term, Number(round())));
    const Term term = terms.div(dividend, terms.number(round()));
    if (term->level > Level::Warp)
      continue;
    ++claimed;
    const auto first = static_cast<int64_t>(32 * world.below(32));
    world.variables.push_back({thread, exact(first)});
    const APInt inFirst = world.evaluate(term);
    world.variables.back().value = exact(first + 31);
    world.redraw(
        [&](Term variable) { return variable == thread || variable->level <= Level::Warp; });
    EXPECT_TRUE(world.evaluate(term) == inFirst) << toString(term);
  }
  EXPECT_GT(claimed, 5U);
}

/// Tries all values of a row and a column in two threads.
static unsigned expectDigitsAgree(World &world, SplitProposer propose) {
  Terms &terms = world.terms;
  auto declare = [&](Symbol::Role role, const char *name, int64_t low, int64_t high) {
    const Level level = role == Symbol::Role::Param ? Level::Launch : Level::Thread;
    world.variables.push_back(
        {terms.variable({role, name, Interval::of(low, high), level}), exact(low)});
    return world.variables.back().term;
  };
  world.variables.clear();
  const Term row = declare(Symbol::Role::ThreadId, "row", -1, 2),
             column = declare(Symbol::Role::ThreadId, "column",
                              -static_cast<int64_t>(world.below(3)), 4),
             size = declare(Symbol::Role::Param, "size", -static_cast<int64_t>(world.below(4)), 4);
  const Term base =
      world.below(2) == 0 ? size : terms.number(2 + static_cast<int64_t>(world.below(5)));
  auto drawSide = [&]() -> KnownIndex {
    const Term digits[] = {column, terms.add(column, 1), terms.mod(column, base),
                           terms.rem(column, base),
                           terms.rem(terms.quot(terms.add(column, 2), size), base)};
    const Term limits[] = {terms.lt(column, base), terms.le(column, base),
                           terms.ne(base, terms.number(0)), terms.lt(terms.number(0), base)};
    return {
        terms.add(terms.mul(row, base), digits[world.below(std::size(digits))]),
        terms.all({limits[world.below(std::size(limits))],
                   world.below(4) == 0 ? terms.truth(true) : terms.le(terms.number(0), column)})};
  };
  const KnownIndex first = drawSide();
  const std::array<KnownIndex, 2> sides{first, world.below(2) == 0 ? first : drawSide()};
  const auto digits = splitDigits(terms, sides[0], sides[1], propose);
  for (Number n = size->range.low; n <= size->range.high && digits.size() > 1; ++n) {
    // By side, the digits of each index that occurs.
    std::array<std::multimap<int64_t, std::vector<int64_t>>, 2> seen;
    for (Number y = row->range.low; y <= row->range.high; ++y) {
      for (Number x = column->range.low; x <= column->range.high; ++x) {
        for (auto [variable, value] : llvm::zip(world.variables, std::array{y, x, n}))
          variable.value = toExact(value);
        world.redraw([](Term) { return true; });
        for (const unsigned side : {0, 1}) {
          std::vector<int64_t> values;
          for (const std::array<Term, 2> &digit : digits)
            values.push_back(world.evaluate(digit[side]).getSExtValue());
          if (!world.evaluate(sides[side].premises).isZero())
            seen[side].emplace(world.evaluate(sides[side].index).getSExtValue(), values);
        }
      }
    }
    for (const auto &[a, digitsOfA] : seen[0])
      for (const auto &[b, digitsOfB] : seen[1])
        EXPECT_EQ(a == b, digitsOfA == digitsOfB)
            << toString(sides[0].index) << " given " << toString(sides[0].premises) << " and "
            << toString(sides[1].index) << " given " << toString(sides[1].premises);
  }
  return digits.size() > 1 ? 1 : 0;
}

TEST(Digits, AreEqualJustIfTheIndicesAre) {
  unsigned splits = 0;
  for (uint64_t seed = 0; seed < 500 && !HasFailure(); ++seed) {
    World world(seed);
    splits += expectDigitsAgree(world, proposeSplits);
  }
  EXPECT_GT(splits, 100U);
}

TEST(Digits, MergeIntoNumbersThatAreEqualJustIfTheyAre) {
  unsigned merges = 0;
  for (uint64_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
    World world(seed);
    Terms &terms = world.terms;
    world.variables.clear();
    auto declare = [&](Symbol::Role role, int64_t low, int64_t high) {
      const Level level = role == Symbol::Role::Param ? Level::Launch : Level::Thread;
      world.variables.push_back(
          {terms.variable({role, "x", Interval::of(low, high), level}), exact(low)});
      return world.variables.back().term;
    };
    const Term number = declare(Symbol::Role::ThreadId, -12, 12),
               b = declare(Symbol::Role::Param, world.below(4) == 0 ? -1 : 1, 3),
               c = declare(Symbol::Role::Param, 1, 3);
    const Term outers[] = {terms.mul(b, c), terms.add(b, c)}, inners[] = {b, terms.number(1)};
    const Term outer = outers[world.below(2)], inner = inners[world.below(2)];
    auto divide = [&](Term x, Term y) {
      return world.below(2) == 0 ? terms.div(x, y) : terms.quot(x, y);
    };
    const Term high = divide(number, outer),
               low =
                   divide(world.below(2) == 0 ? terms.mod(number, outer) : terms.rem(number, outer),
                          inner);
    SmallVector<std::array<Term, 2>> digits{{high, high}, {low, low}};
    mergeDigits(terms, digits);
    merges += digits[1][0] != low;
    for (Number y = b->range.low; y <= b->range.high; ++y) {
      for (Number z = c->range.low; z <= c->range.high; ++z) {
        using Values = std::pair<int64_t, int64_t>;
        std::map<Values, Values> forth, back;
        for (Number x = number->range.low; x <= number->range.high; ++x) {
          for (auto [variable, value] : llvm::zip(world.variables, std::array{x, y, z}))
            variable.value = toExact(value);
          world.redraw([](Term) { return true; });
          auto get = [&](Term term) { return world.evaluate(term).getSExtValue(); };
          const Values before{get(high), get(low)}, after{get(digits[0][0]), get(digits[1][0])};
          EXPECT_EQ(forth.try_emplace(before, after).first->second, after) << toString(low);
          EXPECT_EQ(back.try_emplace(after, before).first->second, before) << toString(low);
        }
      }
    }
  }
  EXPECT_GT(merges, 30U);
}

TEST(Digits, SurviveWrongProposals) {
  for (uint64_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
    World world(seed);
    expectDigitsAgree(world, [&](Terms &terms, Term a, Term b) {
      SmallVector<Split> splits = proposeSplits(terms, a, b);
      for (Split &split : splits) {
        Term &part = world.below(2) == 0 ? split.base : split.highs[world.below(2)];
        part = world.below(4) == 0 ? world.drawVariable().term
                                   : terms.add(part, world.below(2) == 0 ? 1 : -1);
      }
      return splits;
    });
  }
}
