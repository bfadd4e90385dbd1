#include "Logic/BitProblem.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace llvm;

namespace kernelc::prover {

static constexpr unsigned maxWidth = 192;
/// The most bits that the factors of a product may have together.
static constexpr unsigned maxProductWidth = 40;
static constexpr unsigned workLimit = 2'000'000;

static unsigned getWidth(Term term) {
  return std::max(getSignedWidth(term->range.low), getSignedWidth(term->range.high));
}

BitProblem::BitProblem(Terms &terms, Z3Context &z3, Term formula)
    : terms(terms), z3(z3), context(z3.context),
      solver(z3.limit(Z3_mk_solver_for_logic(context, Z3_mk_string_symbol(context, "QF_BV")),
                      workLimit)),
      formula(formula) {
  forEachSubterm(formula, [&](Term term) { isTooWide |= getWidth(term) > maxWidth; });
  if (isTooWide)
    return;
  require(translate(formula));
  for (size_t next = 0; next < definitions.size() && !terms.budget.isSpent(); ++next)
    require(translate(definitions[next].getTerm()));
}

BitProblem::~BitProblem() { Z3_solver_dec_ref(context, solver); }

Z3_ast BitProblem::number(const Number &value, unsigned width) {
  return Z3_mk_numeral(context, toString(mod(value, powerOfTwo(width))).c_str(),
                       Z3_mk_bv_sort(context, width));
}

/// The low bits of the term's two's complement.
Z3_ast BitProblem::translate(Term term, unsigned width) {
  Z3_ast bits = translate(term);
  const unsigned own = Z3_get_bv_sort_size(context, Z3_get_sort(context, bits));
  return width <= own ? Z3_mk_extract(context, width - 1, 0, bits)
                      : Z3_mk_sign_ext(context, width - own, bits);
}

Z3_ast BitProblem::areEqual(Term a, Term b) {
  const unsigned width = std::max(getWidth(a), getWidth(b));
  return Z3_mk_eq(context, translate(a, width), translate(b, width));
}

Z3_ast BitProblem::makeFree(Term term) {
  const unsigned width = getWidth(term);
  Z3_ast bits = Z3_mk_fresh_const(context, "", Z3_mk_bv_sort(context, width));
  require(Z3_mk_bvsle(context, number(term->range.low, width), bits));
  require(Z3_mk_bvsle(context, bits, number(term->range.high, width)));
  return bits;
}

/// A function gives equal values for equal operands.
Z3_ast BitProblem::makeSymbol(Term term) {
  Z3_ast bits = translations[term] = makeFree(term);
  for (const Term other : SmallVector<Term>(applications[term->symbol])) {
    SmallVector<Z3_ast> same{Z3_mk_true(context)};
    for (auto [mine, theirs] : zip(term->operands, other->operands))
      same.push_back(areEqual(mine, theirs));
    require(Z3_mk_implies(context, Z3_mk_and(context, same.size(), same.data()),
                          areEqual(term, other)));
  }
  applications[term->symbol].push_back(term);
  return bits;
}

Z3_ast BitProblem::translateExponent(Term power, unsigned width) {
  const unsigned wide =
      std::max({width, getWidth(power->operands[0]), getWidth(power->operands[1])});
  Z3_ast zero = number(Number(0), wide), given = translate(power->operands[0], wide),
         most = translate(power->operands[1], wide);
  return Z3_mk_extract(
      context, width - 1, 0,
      Z3_mk_ite(context, Z3_mk_bvslt(context, given, zero), zero,
                Z3_mk_ite(context, Z3_mk_bvslt(context, most, given), most, given)));
}

/// By a power of two it is a shift or a mask. Any other is a variable that its lemmas define.
Z3_ast BitProblem::translateDivision(Term term) {
  const Term a = term->operands[0], b = term->operands[1];
  const std::optional<unsigned> shift =
      b->isConstant() && b->constant > 0 ? exactLog2(b->constant) : std::nullopt;
  if (term->kind > Kind::Mod || (!shift && b->kind != Kind::Power)) {
    Lemma::defineAtom(terms, term, definitions);
    return makeFree(term);
  }
  // Enough bits for any exponent too.
  const unsigned width = std::max({getWidth(a), getWidth(b), 16U});
  if (term->kind == Kind::Mod)
    return Z3_mk_bvand(context, translate(a, width),
                       Z3_mk_bvsub(context, translate(b, width), number(Number(1), width)));
  return Z3_mk_bvashr(context, translate(a, width),
                      shift ? number(Number(*shift), width) : translateExponent(b, width));
}

Z3_ast BitProblem::translateScramble(Term term) {
  mlir::Operation *op = term->symbol->definition;
  const unsigned width = op->getResult(0).getType().getIntOrFloatBitWidth();
  Z3_ast a = translate(term->operands.front(), width), b = translate(term->operands.back(), width),
         result = nullptr;
  if (term->operands.size() == 2) {
    result = (isa<mlir::arith::MulIOp>(op)   ? Z3_mk_bvmul
              : isa<mlir::arith::AndIOp>(op) ? Z3_mk_bvand
              : isa<mlir::arith::XOrIOp>(op) ? Z3_mk_bvxor
                                             : Z3_mk_bvor)(context, a, b);
  } else {
    result = Z3_mk_extract(context, 0, 0, a);
    for (const unsigned bit : seq(1U, width))
      result = Z3_mk_concat(context, result, Z3_mk_extract(context, bit, bit, a));
  }
  return Z3_mk_zero_ext(context, 1, result);
}

Z3_ast BitProblem::translateUncached(Term term) {
  const ArrayRef<Term> operands = term->operands;
  // Sums and products may wrap on the way, as long as the result fits.
  const unsigned width = getWidth(term);
  Z3_ast result = nullptr;
  switch (term->kind) {
  case Kind::Sum:
    result = number(term->constant, width);
    for (auto [operand, coefficient] : zip(operands, term->coefficients))
      result = (coefficient < 0 ? Z3_mk_bvsub : Z3_mk_bvadd)(
          context, result,
          Z3_mk_bvmul(context, number(abs(coefficient), width), translate(operand, width)));
    return result;
  case Kind::Product:
    if (width > maxProductWidth)
      return makeFree(term);
    for (const Term operand : operands)
      result = result ? Z3_mk_bvmul(context, result, translate(operand, width))
                      : translate(operand, width);
    return result;
  case Kind::Symbol:
    return term->is(Symbol::Role::Scrambled) ? translateScramble(term) : makeSymbol(term);
  case Kind::Div:
  case Kind::Mod:
  case Kind::Quot:
  case Kind::Rem:
    return translateDivision(term);
  case Kind::BitAnd:
  case Kind::BitXor:
    return (term->kind == Kind::BitAnd ? Z3_mk_bvand : Z3_mk_bvxor)(
        context, translate(operands[0], width), translate(operands[1], width));
  case Kind::Power:
    return Z3_mk_bvshl(context, number(Number(1), width), translateExponent(term, width));
  case Kind::Choice:
    return Z3_mk_ite(context, translate(operands[0]), translate(operands[1], width),
                     translate(operands[2], width));
  case Kind::Wrapping:
    return translate(operands[1]);
  case Kind::AtMostZero:
    return Z3_mk_bvsle(context, translate(operands[0], getWidth(operands[0])),
                       number(Number(0), getWidth(operands[0])));
  case Kind::IsZero:
    return areEqual(operands[0], terms.number(0));
  case Kind::NonZero:
    return Z3_mk_not(context, areEqual(operands[0], terms.number(0)));
  case Kind::All:
  case Kind::Any: {
    SmallVector<Z3_ast> parts{term->kind == Kind::All ? Z3_mk_true(context) : Z3_mk_false(context)};
    for (const Term operand : operands)
      parts.push_back(translate(operand));
    return (term->kind == Kind::All ? Z3_mk_and : Z3_mk_or)(context, parts.size(), parts.data());
  }
  }
  llvm_unreachable("unknown kind of term");
}

Z3_ast BitProblem::translate(Term term) {
  if (Z3_ast known = translations.lookup(term))
    return known;
  terms.budget.spend(getWidth(term));
  Z3_ast result = translateUncached(term);
  return translations[term] = result;
}

std::optional<bool> BitProblem::solve() {
  return isTooWide ? std::nullopt : z3.check(solver, {}, terms.budget);
}

std::optional<Valuation> BitProblem::replay() {
  Z3_model model = Z3_solver_get_model(context, solver);
  if (!model)
    return std::nullopt;
  Z3_model_inc_ref(context, model);
  Valuation solution;
  const Number holds = solution.evaluate(formula, [&](Term symbol) {
    Z3_ast bits = translations.lookup(symbol);
    if (!bits || !Z3_model_eval(context, model, bits, true, &bits))
      return Number(0);
    const Number value = z3.read(bits);
    return value < powerOfTwo(getWidth(symbol) - 1) ? value : value - powerOfTwo(getWidth(symbol));
  });
  Z3_model_dec_ref(context, model);
  return holds != 0 ? std::optional(std::move(solution)) : std::nullopt;
}

} // namespace kernelc::prover
