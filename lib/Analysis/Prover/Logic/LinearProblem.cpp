#include "Logic/LinearProblem.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <ctime>

using namespace llvm;

namespace kernelc::prover {

/// The most work for one call of Z3.
static constexpr unsigned checkLimit = 150'000;
/// What it costs to set Z3 up for a problem, and to show it a term. It counts neither.
static constexpr int64_t setUpCost = 1000, termCost = 8;
/// Z3 counts a step alike however long its numbers have grown. So a call that is far slower than
/// its steps is charged by its time, and one is cut off after `maxSeconds`.
static constexpr double maxSlowdown = 4, timedSeconds = 0.1, maxSeconds = 2;

static double getCpuSeconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

Z3Context::Z3Context() {
  Z3_config config = Z3_mk_config();
  context = Z3_mk_context(config);
  Z3_del_config(config);
  // An error then shows as an unknown answer. The default handler ends the process.
  Z3_set_error_handler(context, nullptr);
  integer = Z3_mk_int_sort(context);
}

Z3_ast Z3Context::number(const Number &value) const {
  if (value >= INT64_MIN && value <= INT64_MAX)
    return Z3_mk_int64(context, static_cast<int64_t>(value), integer);
  return Z3_mk_numeral(context, toString(value).c_str(), integer);
}

Number Z3Context::read(Z3_ast numeral) const {
  if (int64_t small = 0; Z3_get_numeral_int64(context, numeral, &small))
    return Number(small);
  StringRef text = Z3_get_numeral_string(context, numeral);
  const bool isNegative = text.consume_front("-");
  Number value;
  for (const char digit : text)
    value = value * 10 + (digit - '0');
  return isNegative ? -value : value;
}

Z3_ast Z3Context::apply(const void *function, ArrayRef<Z3_ast> operands) {
  Z3_func_decl &declaration = functions[function];
  if (!declaration) {
    const SmallVector<Z3_sort> sorts(operands.size(), integer);
    declaration =
        Z3_mk_func_decl(context, Z3_mk_int_symbol(context, static_cast<int>(functions.size())),
                        sorts.size(), sorts.data(), integer);
  }
  return Z3_mk_app(context, declaration, operands.size(), operands.data());
}

Z3_ast Z3Context::translate(Term term) {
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

Z3_solver Z3Context::limit(Z3_solver solver, unsigned units, std::optional<Procedure> procedure) {
  Z3_solver_inc_ref(context, solver);
  Z3_params params = Z3_mk_params(context);
  Z3_params_inc_ref(context, params);
  Z3_params_set_uint(context, params, Z3_mk_string_symbol(context, "rlimit"), units);
  Z3_params_set_uint(context, params, Z3_mk_string_symbol(context, "timeout"), 1000 * maxSeconds);
  Z3_params_set_bool(context, params, Z3_mk_string_symbol(context, "ctrl_c"), false);
  if (procedure)
    Z3_params_set_uint(context, params, Z3_mk_string_symbol(context, "arith.solver"),
                       static_cast<unsigned>(*procedure));
  Z3_solver_set_params(context, solver, params);
  Z3_params_dec_ref(context, params);
  return solver;
}

void Z3Context::chargeWork(Z3_solver solver, double seconds, Budget &budget) {
  Z3_stats statistics = Z3_solver_get_statistics(context, solver);
  Z3_stats_inc_ref(context, statistics);
  double steps = 0;
  for (const unsigned entry : seq(Z3_stats_size(context, statistics))) {
    if (StringRef(Z3_stats_get_key(context, statistics, entry)) != "rlimit count" ||
        !Z3_stats_is_uint(context, statistics, entry))
      continue;
    const uint64_t total = Z3_stats_get_uint_value(context, statistics, entry);
    steps = static_cast<double>(total - std::exchange(work, total));
  }
  Z3_stats_dec_ref(context, statistics);
  const double timed = seconds < timedSeconds ? 0 : seconds * Budget::unitsPerSecond;
  budget.spend(static_cast<int64_t>(timed > maxSlowdown * steps ? timed : steps));
}

std::optional<bool> Z3Context::check(Z3_solver solver, ArrayRef<Z3_ast> assumptions,
                                     Budget &budget) {
  if (budget.isSpent())
    return std::nullopt;
  const double start = getCpuSeconds();
  const Z3_lbool result =
      Z3_solver_check_assumptions(context, solver, assumptions.size(), assumptions.data());
  const bool failed = Z3_get_error_code(context) != Z3_OK;
  const double seconds = getCpuSeconds() - start;
  // Z3's clock runs on while a busy machine makes it wait.
  if (result == Z3_L_UNDEF && seconds < maxSeconds / 4 &&
      StringRef(Z3_solver_get_reason_unknown(context, solver)) == "timeout")
    return check(solver, assumptions, budget);
  chargeWork(solver, seconds, budget);
  return failed || result == Z3_L_UNDEF ? std::nullopt : std::optional(result == Z3_L_TRUE);
}

LinearProblem::LinearProblem(Terms &terms, Z3Context &z3, Procedure procedure, Term formula)
    : terms(terms), z3(z3), context(z3.context),
      solver(z3.limit(Z3_mk_simple_solver(context), checkLimit, procedure)), formula(formula) {
  terms.budget.spend(setUpCost);
  assertAll({formula});
}

LinearProblem::~LinearProblem() {
  if (model)
    Z3_model_dec_ref(context, model);
  Z3_solver_dec_ref(context, solver);
}

void LinearProblem::discover(Term term, SmallVector<Term> &pending) {
  if (!seen.insert(term).second)
    return;
  for (const Term operand :
       ArrayRef<Term>(term->operands).drop_front(term->kind == Kind::Wrapping ? 1 : 0))
    discover(operand, pending);
  subterms.push_back(term);
  terms.budget.spend(termCost);
  if (term->kind == Kind::Sum || term->kind >= Kind::Choice)
    return;
  // Bounds that no machine integer comes near only slow the solver down.
  static const Number far = powerOfTwo(64), farSymbol = powerOfTwo(128);
  const Number &limit = term->kind == Kind::Symbol ? farSymbol : far;
  if (term->range.low >= -limit)
    Z3_solver_assert(context, solver,
                     Z3_mk_ge(context, z3.translate(term), z3.number(term->range.low)));
  if (term->range.high <= limit)
    Z3_solver_assert(context, solver,
                     Z3_mk_le(context, z3.translate(term), z3.number(term->range.high)));
  auto [definitions, isNew] = z3.definitions.try_emplace(term);
  if (isNew)
    Lemma::defineAtom(terms, term, definitions->second);
  for (const Lemma definition : definitions->second)
    pending.push_back(definition.getTerm());
}

void LinearProblem::assertAll(SmallVector<Term> pending) {
  for (size_t next = 0; next < pending.size() && !terms.budget.isSpent(); ++next) {
    const Term condition = pending[next];
    if (condition->isTrue() || !asserted.insert(condition).second)
      continue;
    discover(condition, pending);
    Z3_solver_assert(context, solver, z3.translate(condition));
  }
}

void LinearProblem::add(ArrayRef<Lemma> lemmas) {
  assertAll(map_to_vector(lemmas, std::mem_fn(&Lemma::getTerm)));
}

std::optional<bool> LinearProblem::solve(ArrayRef<Term> assumptions) {
  const SmallVector<Z3_ast> literals =
      map_to_vector(assumptions, [&](Term assumption) { return z3.translate(assumption); });
  const std::optional<bool> isSolvable = z3.check(solver, literals, terms.budget);
  terms.budget.spend(static_cast<int64_t>(subterms.size()));
  refuted |= isSolvable == false && assumptions.empty();
  if (isSolvable != true)
    return isSolvable;
  values.clear();
  if (model)
    Z3_model_dec_ref(context, model);
  model = Z3_solver_get_model(context, solver);
  if (!model)
    return std::nullopt;
  Z3_model_inc_ref(context, model);
  return true;
}

Number LinearProblem::getValue(Term term) {
  if (auto known = values.find(term); known != values.end())
    return known->second;
  terms.budget.spend(1);
  Number value;
  Z3_ast result = nullptr;
  if (term->kind == Kind::Sum)
    value = evaluate(
        *term, map_to_vector(term->operands, [&](Term operand) { return getValue(operand); }));
  else if (Z3_model_eval(context, model, z3.translate(term), true, &result) &&
           Z3_is_numeral_ast(context, result))
    value = z3.read(result);
  return values[term] = value;
}

} // namespace kernelc::prover
