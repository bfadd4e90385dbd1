// Decides which obligations are broken, and which are for a caller to decide.

#include "Overlap.h"
#include "Summary.h"

#include "clang/AST/Expr.h"
#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace kernelc::ownership {

using Rule = Obligation::Rule;

/// Beyond this many in one function, the rest are left to the launch.
constexpr size_t maxObligations = 512;

/// A moved value that `value` can be while `known` holds, or null.
static Value findMove(Terms &terms, Value value, Value known) {
  if (terms.isMoved(value) == terms.no)
    return nullptr;
  if (value->is(Kind::Moved))
    return isPossible(known) ? value : nullptr;
  const Value condition = value->operand(0);
  if (const Value moved = findMove(terms, value->operand(1), terms.both(known, condition)))
    return moved;
  return findMove(terms, value->operand(2), terms.both(known, terms.negate(condition)));
}

/// Whether some caller's arguments could make `value` a moved one.
static bool mayBecomeMoved(Value value) {
  if (value->is(Kind::Choice))
    return mayBecomeMoved(value->operand(1)) || mayBecomeMoved(value->operand(2));
  return value->is(Kind::Moved) ||
         (value->hasInput && !value->isView() && !value->is(Kind::Storage));
}

static bool isUndecided(const Obligation &obligation) {
  const Value first = obligation.first.value;
  switch (obligation.rule) {
  case Rule::Owned:
    return mayBecomeMoved(first);
  case Rule::Apart:
  case Rule::ApartOrSame:
    return mayShareStorage(first, obligation.second.value);
  case Rule::Unrepeated:
    return first->hasInput && !first->is(Kind::Storage);
  }
  llvm_unreachable("every rule is handled");
}

static bool reportIfMoved(Checker &checker, const Obligation &obligation, Value applies) {
  Terms &terms = checker.terms;
  const Value moved = findMove(terms, obligation.first.value, applies);
  if (!moved)
    return false;
  const bool isCertain =
      isImpossible(terms.both(applies, terms.negate(terms.isMoved(obligation.first.value))));
  if (obligation.isCaught && !isCertain)
    return false;
  // One error serves a line's uses. In a loop, a move also meets its own result, which is no news.
  const unsigned line =
      checker.ast.getSourceManager().getExpansionLineNumber(obligation.site->getExprLoc());
  auto [last, isFirst] = checker.blamedMoves.try_emplace(moved->entity);
  const bool isRepeat =
      std::exchange(last->second, line) == line || (!isFirst && moved->entity == obligation.site);
  if (!isRepeat && checker.claimError(obligation.site))
    reportMoved(checker.ast, obligation, moved, isCertain);
  return true;
}

std::vector<Obligation> Checker::settle(ArrayRef<Obligation> obligations, bool isLambda) {
  std::vector<Obligation> undecided;
  llvm::DenseMap<std::tuple<Rule, Value, Value, const Expr *>, size_t> positions;
  // A callee that launches one way or another in each of its branches cannot avoid an overlap.
  llvm::DenseMap<std::tuple<Value, Value, Value, const Expr *>, Value> guards;

  for (const Obligation &obligation : obligations) {
    const Value first = obligation.first.value, second = obligation.second.value;
    const Value applies = terms.both(obligation.context, obligation.guard);
    if (applies == terms.no || !isUndecided(obligation))
      continue;
    if (obligation.rule == Rule::Owned) {
      if (reportIfMoved(*this, obligation, applies))
        continue;
    } else {
      const Overlap overlap =
          obligation.rule == Rule::ApartOrSame && !areSurelyTwoViews(first, second)
              ? Overlap::Unproved
          : second ? findOverlap(terms, first, second, applies)
                   : findSelfOverlap(terms, first, applies);
      // A lambda's caller knows better whether its slices are empty, and whether it is in a `try`.
      const bool isStrict = isLambda || obligation.isCaught;
      if (overlap >= (isStrict ? Overlap::Certain : Overlap::Symbolic) && isPossible(applies)) {
        Value &guard = guards[{first, second, obligation.context, obligation.site}];
        guard = terms.either(guard ? guard : terms.no, obligation.guard);
        if (isInevitable(terms.assuming(guard, obligation.context))) {
          if (claimError(obligation.site))
            reportOverlap(ast, obligation);
          continue;
        }
      }
    }

    const Obligation *origin = &obligation;
    while (origin->cause)
      origin = origin->cause;
    if (undecided.size() == maxObligations)
      continue;
    auto [position, isNew] =
        positions.try_emplace({obligation.rule, first, second, origin->site}, undecided.size());
    if (isNew)
      undecided.emplace_back(obligation).guard = terms.no;
    Value &guard = undecided[position->second].guard;
    guard = terms.either(guard, applies);
  }
  return undecided;
}

} // namespace kernelc::ownership
