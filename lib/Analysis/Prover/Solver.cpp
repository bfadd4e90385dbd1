#include "Solver.h"

#include "Lemmas.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <z3.h>

using namespace llvm;

namespace kernelc::prover {

/// Shares of the budget. What an easy question leaves of its allowance is spare for the hard ones,
/// so that a kernel with many of those is refused early.
static constexpr unsigned checkLimit = 150'000;
static constexpr int64_t questionLimit = 500'000;
static constexpr int64_t initialSpare = 2'000'000;
static constexpr int64_t allowance = 30'000;
/// What it costs to set Z3 up for a question, which Z3 does not count.
static constexpr int64_t setUpCost = 1000;

Number Witness::evaluate(Term term, function_ref<Number(Term)> choose) {
  if (auto found = values.find(term); found != values.end())
    return found->second;
  term->budget->spend(1);
  std::vector<Number> operands;
  for (const Term operand : term->operands)
    operands.push_back(evaluate(operand, choose));
  if (term->kind != Kind::Symbol)
    return values[term] = prover::evaluate(*term, operands);
  auto [entry, isNew] = functions.try_emplace({term->symbol, std::move(operands)});
  if (isNew)
    entry->second =
        std::clamp(choose ? choose(term) : Number(0), term->range.low, term->range.high);
  return values[term] = entry->second;
}

/// The translation of terms.
struct Solver::Z3 {
  Z3() {
    Z3_config config = Z3_mk_config();
    context = Z3_mk_context(config);
    Z3_del_config(config);
    // An error then shows as an unknown answer. The default handler ends the process.
    Z3_set_error_handler(context, nullptr);
    integer = Z3_mk_int_sort(context);
  }
  Z3(const Z3 &) = delete;
  ~Z3() { Z3_del_context(context); }

  Z3_ast number(const Number &value) const {
    if (value >= INT64_MIN && value <= INT64_MAX)
      return Z3_mk_int64(context, static_cast<int64_t>(value), integer);
    return Z3_mk_numeral(context, toString(value).c_str(), integer);
  }
  Number read(Z3_ast numeral) const;
  Z3_ast translate(Term term);
  Z3_ast apply(const void *function, ArrayRef<Z3_ast> operands);

  Z3_context context;
  Z3_sort integer;
  DenseMap<Term, Z3_ast> translations;
  DenseMap<const void *, Z3_func_decl> functions;
  /// Z3 counts its work from the start of the context.
  uint64_t work = 0;
};

Number Solver::Z3::read(Z3_ast numeral) const {
  if (int64_t small = 0; Z3_get_numeral_int64(context, numeral, &small))
    return Number(small);
  StringRef text = Z3_get_numeral_string(context, numeral);
  const bool isNegative = text.consume_front("-");
  Number value;
  for (const char digit : text)
    value = value * 10 + (digit - '0');
  return isNegative ? -value : value;
}

Z3_ast Solver::Z3::apply(const void *function, ArrayRef<Z3_ast> operands) {
  Z3_func_decl &declaration = functions[function];
  if (!declaration) {
    const SmallVector<Z3_sort> sorts(operands.size(), integer);
    declaration =
        Z3_mk_func_decl(context, Z3_mk_int_symbol(context, static_cast<int>(functions.size())),
                        sorts.size(), sorts.data(), integer);
  }
  return Z3_mk_app(context, declaration, operands.size(), operands.data());
}

Z3_ast Solver::Z3::translate(Term term) {
  if (Z3_ast known = translations.lookup(term))
    return known;
  SmallVector<Z3_ast> operands;
  if (term->kind == Kind::Sum || term->kind == Kind::Symbol || term->kind >= Kind::Choice)
    for (const Term operand : term->operands)
      operands.push_back(translate(operand));
  auto make = [&]() -> Z3_ast {
    switch (term->kind) {
    case Kind::Sum:
      for (auto [operand, coefficient] : zip(operands, term->coefficients))
        if (coefficient != 1)
          operand = Z3_mk_mul(context, 2, std::array{number(coefficient), operand}.data());
      operands.push_back(number(term->constant));
      return operands.size() == 1 ? operands[0]
                                  : Z3_mk_add(context, operands.size(), operands.data());
    case Kind::Symbol:
      return apply(term->symbol, operands);
    case Kind::Choice:
      return Z3_mk_ite(context, operands[0], operands[1], operands[2]);
    case Kind::Wrapping:
      return operands[1];
    case Kind::AtMostZero:
      return Z3_mk_le(context, operands[0], number(Number(0)));
    case Kind::IsZero:
      return Z3_mk_eq(context, operands[0], number(Number(0)));
    case Kind::NonZero:
      return Z3_mk_not(context, Z3_mk_eq(context, operands[0], number(Number(0))));
    case Kind::All:
      return operands.empty() ? Z3_mk_true(context)
                              : Z3_mk_and(context, operands.size(), operands.data());
    case Kind::Any:
      return operands.empty() ? Z3_mk_false(context)
                              : Z3_mk_or(context, operands.size(), operands.data());
    default:
      return apply(term, {});
    }
  };
  Z3_ast result = make();
  return translations[term] = result;
}

/// One formula, with the lemmas that it has needed so far.
class Solver::Query {
public:
  Query(Solver &owner, Term formula, Term background);
  Query(const Query &) = delete;
  ~Query() { Z3_solver_dec_ref(context, solver); }

  /// Refines the linear problem until it has no solution, or one that is real. In `rounds`
  /// attempts, it goes on to hold operands still once the general lemmas are used up.
  Answer search(ArrayRef<Term> assumptions, unsigned rounds);
  void shrinkWitness();

  Witness witness;
  /// Whether some check has met a limit.
  bool isExhausted = false;

private:
  enum class Progress : uint8_t { Solved, Refined, Stuck };

  void add(ArrayRef<Term> conditions, bool hasNewProducts);
  void discover(Term term, bool hasNewProducts, SmallVector<Term> &lemmas);
  Z3_lbool check(ArrayRef<Term> assumptions);
  Progress replay(SmallVector<Term> *pins);
  Answer refine(ArrayRef<Term> assumptions, SmallVector<Term> *pins, bool &isStuck);

  Solver &owner;
  Terms &terms;
  Z3 &z3;
  Z3_context context;
  Z3_solver solver;
  Term whole;
  ProductLemmas products{terms};
  int64_t budget = questionLimit;
  DenseSet<Term> seen, asserted;
  SmallVector<Term> subterms;
};

Solver::Query::Query(Solver &owner, Term formula, Term background)
    : owner(owner), terms(owner.terms),
      z3(owner.z3 ? *owner.z3 : *(owner.z3 = std::make_unique<Z3>())), context(z3.context),
      solver(Z3_mk_simple_solver(context)), whole(terms.all({formula, background})) {
  Z3_solver_inc_ref(context, solver);
  Z3_params params = Z3_mk_params(context);
  Z3_params_inc_ref(context, params);
  Z3_params_set_uint(context, params, Z3_mk_string_symbol(context, "rlimit"), checkLimit);
  Z3_params_set_bool(context, params, Z3_mk_string_symbol(context, "ctrl_c"), false);
  Z3_params_set_uint(context, params, Z3_mk_string_symbol(context, "arith.solver"),
                     static_cast<unsigned>(owner.choose(formula)));
  Z3_solver_set_params(context, solver, params);
  Z3_params_dec_ref(context, params);

  owner.spare = std::max<int64_t>(owner.spare, 0) + allowance;
  terms.budget.spend(setUpCost);
  add(whole, true);
  SmallVector<Term> lemmas;
  relateBitOperations(terms, subterms, lemmas);
  add(lemmas, true);
}

void Solver::Query::discover(Term term, bool hasNewProducts, SmallVector<Term> &lemmas) {
  if (!seen.insert(term).second)
    return;
  for (const Term operand :
       ArrayRef<Term>(term->operands).drop_front(term->kind == Kind::Wrapping ? 1 : 0))
    discover(operand, hasNewProducts, lemmas);
  subterms.push_back(term);
  if (hasNewProducts)
    products.add(term, lemmas);
  if (term->kind == Kind::Sum || term->kind >= Kind::Choice)
    return;
  // Bounds that no machine integer comes near only slow the solver down.
  static const Number far = powerOfTwo(64);
  if (term->range.low >= -far)
    Z3_solver_assert(context, solver,
                     Z3_mk_ge(context, z3.translate(term), z3.number(term->range.low)));
  if (term->range.high <= far)
    Z3_solver_assert(context, solver,
                     Z3_mk_le(context, z3.translate(term), z3.number(term->range.high)));
  auto [definition, isNew] = owner.definitions.try_emplace(term);
  if (isNew)
    defineAtom(terms, term, definition->second);
  append_range(lemmas, definition->second);
}

void Solver::Query::add(ArrayRef<Term> conditions, bool hasNewProducts) {
  SmallVector<Term> pending(conditions);
  for (size_t next = 0; next < pending.size() && !terms.budget.isSpent(); ++next) {
    const Term condition = pending[next];
    if (condition->isTrue() || !asserted.insert(condition).second)
      continue;
    discover(condition, hasNewProducts, pending);
    Z3_solver_assert(context, solver, z3.translate(condition));
  }
}

Z3_lbool Solver::Query::check(ArrayRef<Term> assumptions) {
  if (owner.spare <= 0 || budget <= 0 || terms.budget.isSpent())
    return Z3_L_UNDEF;
  SmallVector<Z3_ast> literals;
  for (const Term assumption : assumptions)
    literals.push_back(z3.translate(assumption));
  const Z3_lbool result =
      Z3_solver_check_assumptions(context, solver, literals.size(), literals.data());
  const bool failed = Z3_get_error_code(context) != Z3_OK;

  Z3_stats statistics = Z3_solver_get_statistics(context, solver);
  Z3_stats_inc_ref(context, statistics);
  for (const unsigned entry : seq(Z3_stats_size(context, statistics))) {
    if (StringRef(Z3_stats_get_key(context, statistics, entry)) != "rlimit count" ||
        !Z3_stats_is_uint(context, statistics, entry))
      continue;
    const uint64_t total = Z3_stats_get_uint_value(context, statistics, entry);
    const int64_t spent = static_cast<int64_t>(total - std::exchange(z3.work, total)) +
                          static_cast<int64_t>(subterms.size());
    terms.budget.spend(spent);
    owner.spare -= spent;
    budget -= spent;
  }
  Z3_stats_dec_ref(context, statistics);
  return failed ? Z3_L_UNDEF : result;
}

/// Evaluates the formula with the solution's symbols. If it is false, adds the lemmas that the
/// solution breaks. If there are none, and `pins` is given, it teaches Z3 each product at the
/// present value of one operand, and lists those values.
Solver::Query::Progress Solver::Query::replay(SmallVector<Term> *pins) {
  Z3_model model = Z3_solver_get_model(context, solver);
  if (!model)
    return Progress::Stuck;
  Z3_model_inc_ref(context, model);
  DenseMap<Term, Number> claims;
  auto claim = [&](auto &self, Term term) -> Number {
    if (auto known = claims.find(term); known != claims.end())
      return known->second;
    Number value;
    Z3_ast result = nullptr;
    if (term->kind == Kind::Sum)
      value = evaluate(
          *term, map_to_vector(term->operands, [&](Term operand) { return self(self, operand); }));
    else if (Z3_model_eval(context, model, z3.translate(term), true, &result) &&
             Z3_is_numeral_ast(context, result))
      value = z3.read(result);
    return claims[term] = value;
  };
  auto claimed = [&](Term term) { return claim(claim, term); };

  Witness candidate;
  const bool holds = candidate.evaluate(whole, claimed) != 0;
  SmallVector<Term> lemmas;
  if (!holds)
    products.findBroken(claimed, lemmas);
  erase_if(lemmas, [&](Term lemma) { return lemma->isTrue() || asserted.contains(lemma); });
  const Progress progress = holds            ? Progress::Solved
                            : lemmas.empty() ? Progress::Stuck
                                             : Progress::Refined;
  for (const Term atom :
       progress == Progress::Stuck && pins ? ArrayRef(subterms) : ArrayRef<Term>()) {
    if (atom->kind != Kind::Product && atom->kind != Kind::BitAnd)
      continue;
    auto rank = [](Term term) {
      return std::tuple(term->level, term->has(HasCounter), term->range.high - term->range.low);
    };
    const Term pinned =
        *min_element(atom->operands, [&](Term a, Term b) { return rank(a) < rank(b); });
    // Large coefficients would make every later step slow.
    constexpr int64_t maxPinned = 4096;
    const Number wanted = claimed(pinned);
    const Term value =
        terms.number(abs(wanted) <= maxPinned ? wanted : mod(wanted, Number(16)) + 1);
    pins->push_back(terms.eq(pinned, value));
    lemmas.push_back(
        terms.implies(pins->back(), terms.eq(atom, terms.substitute(atom, {{pinned, value}}))));
  }
  Z3_model_dec_ref(context, model);
  add(lemmas, false);
  if (holds)
    witness = std::move(candidate);
  return progress;
}

Answer Solver::Query::refine(ArrayRef<Term> assumptions, SmallVector<Term> *pins, bool &isStuck) {
  isStuck = false;
  while (true) {
    const Z3_lbool result = check(assumptions);
    isExhausted |= result == Z3_L_UNDEF;
    if (result != Z3_L_TRUE)
      return result == Z3_L_FALSE ? Answer::Impossible : Answer::Unknown;
    const Progress progress = replay(pins);
    isStuck = progress == Progress::Stuck;
    if (progress != Progress::Refined)
      return isStuck ? Answer::Unknown : Answer::Possible;
  }
}

Answer Solver::Query::search(ArrayRef<Term> assumptions, unsigned rounds) {
  constexpr unsigned maxPinnedRounds = 3;
  for (unsigned round = 0;; ++round) {
    bool isStuck = false;
    SmallVector<Term> pins(assumptions);
    const Answer answer = refine(assumptions, round < rounds ? &pins : nullptr, isStuck);
    if (!isStuck || round == rounds)
      return answer;
    // With those operands held still, the problem is truly linear.
    for (unsigned pinned = 0; pinned < maxPinnedRounds && isStuck; ++pinned)
      if (refine(SmallVector<Term>(pins), &pins, isStuck) == Answer::Possible)
        return Answer::Possible;
  }
}

void Solver::Query::shrinkWitness() {
  SmallVector<Term> symbols;
  forEachSubterm(whole, [&](Term term) {
    if (term->kind == Kind::Symbol && seen.contains(term))
      symbols.push_back(term);
  });
  sort(symbols, [](Term a, Term b) {
    auto rank = [](Term term) { return std::tuple(term->isInput(), term->symbol->role, term->id); };
    return rank(a) < rank(b);
  });
  constexpr size_t maxShrunk = 32;
  SmallVector<Term> kept;
  for (const Term symbol : ArrayRef(symbols).take_front(maxShrunk)) {
    // A size of 0 or less is the more surprising, so it is shown only where it matters.
    const int64_t least = symbol->isInput() ? 1 : 0;
    SmallVector<Interval> ranges;
    for (const int64_t most : {0, 1, 2, 4, 16, 64, 256, 1024, 65536})
      if (most >= least)
        ranges.push_back(Interval::of(least, most));
    ranges.append({Interval::of(0, 0), Interval::of(-1, 0), Interval::of(-1024, 0)});
    for (const Interval &range : ranges) {
      kept.push_back(terms.within(symbol, range));
      if (witness.evaluate(kept.back()) != 0 || search(kept, 2) == Answer::Possible)
        break;
      kept.pop_back();
    }
  }
}

Solver::Solver(Terms &terms, Procedure first) : terms(terms), first(first), spare(initialSpare) {}
Solver::~Solver() = default;

Procedure Solver::choose(Term formula) const {
  return tooHard.contains(formula) == (first == Procedure::Simplex) ? Procedure::LinearReal
                                                                    : Procedure::Simplex;
}

/// `background` without the hard conditions on parameters that `formula` does not mention.
static Term keepRelevant(Terms &terms, Term background, Term formula) {
  DenseSet<Term> mentioned;
  forEachSubterm(formula, [&](Term term) { mentioned.insert(term); });
  return terms.all(filter_to_vector(getConjuncts(background), [&](Term condition) {
    bool isForeign = false, isHard = false;
    forEachSubterm(condition, [&](Term term) {
      isForeign |= term->is(Symbol::Role::Param) && !mentioned.contains(term);
      isHard |= term->kind != Kind::Sum && term->kind != Kind::Symbol && !term->isCondition();
    });
    return !isForeign || !isHard;
  }));
}

Answer Solver::ask(Term formula, unsigned rounds) {
  if (terms.budget.isSpent())
    return Answer::Unknown;
  if (const Term relevant = rounds == 0 ? keepRelevant(terms, getBackground(), formula) : nullptr;
      relevant && relevant != getBackground() &&
      Query(*this, formula, relevant).search({}, 0) == Answer::Impossible)
    return Answer::Impossible;
  Query query(*this, formula, getBackground());
  const Answer answer = query.search({}, rounds);
  if (answer == Answer::Unknown && query.isExhausted)
    tooHard.insert(formula);
  return answer;
}

bool Solver::isImpossible(Term formula) {
  if (formula->isFalse())
    return true;
  auto [answer, isNew] = quickAnswers.try_emplace(formula);
  if (isNew)
    answer->second = ask(formula, 0);
  return answer->second == Answer::Impossible;
}

bool Solver::isPlainlyPossible(Term formula) {
  return !isImpossible(formula) && quickAnswers.lookup(formula) == Answer::Possible;
}

static constexpr unsigned maxRounds = 16;

Answer Solver::decide(Term formula) {
  if (formula->isFalse())
    return Answer::Impossible;
  if (const Answer quick = quickAnswers.lookup_or(formula, Answer::Unknown);
      quick != Answer::Unknown)
    return quick;
  auto [answer, isNew] = answers.try_emplace(formula);
  if (!isNew)
    return answer->second;
  const Procedure tried = choose(formula);
  answer->second = ask(formula, maxRounds);
  if (choose(formula) != tried)
    answer->second = ask(formula, maxRounds);
  return answer->second;
}

std::optional<Witness> Solver::findWitness(Term formula) {
  Query query(*this, formula, getBackground());
  if (query.search({}, maxRounds) != Answer::Possible)
    return std::nullopt;
  const int64_t saved = std::exchange(spare, initialSpare);
  query.shrinkWitness();
  spare = saved;
  return std::move(query.witness);
}

} // namespace kernelc::prover
