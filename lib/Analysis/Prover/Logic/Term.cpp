// The store of terms, polynomials, and rewriting.

#include "kernelc/Analysis/Prover/Term.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace llvm;

namespace kernelc::prover {

static bool isOlder(Term a, Term b) { return a->id < b->id; }

static void addToKey(FoldingSetNodeID &key, const Number &number) {
  constexpr int64_t limit = int64_t{1} << 62;
  Number rest = number;
  for (; rest >= limit || rest <= -limit; rest /= limit)
    key.AddInteger(static_cast<int64_t>(rest % limit) ^ limit);
  key.AddInteger(static_cast<int64_t>(rest));
  key.AddBoolean(number < 0);
}

void Node::Profile(FoldingSetNodeID &key) const {
  key.AddInteger(static_cast<unsigned>(kind));
  key.AddPointer(symbol);
  key.AddPointer(site);
  key.AddInteger(operands.size());
  for (const Term operand : operands)
    key.AddInteger(operand->id);
  for (const Number &coefficient : coefficients)
    addToKey(key, coefficient);
  addToKey(key, constant);
}

void Polynomial::add(Term term, const Number &factor) {
  if (term->kind != Kind::Sum)
    return parts.push_back({term, factor});
  constant += term->constant * factor;
  for (auto [monomial, coefficient] : zip(term->operands, term->coefficients))
    parts.push_back({monomial, coefficient * factor});
}

Number Polynomial::getContent() const {
  Number content;
  for (const Part &part : parts)
    content = gcd(content, abs(part.coefficient));
  return content;
}

ArrayRef<Term> getFactors(const Term &monomial) {
  return monomial->kind == Kind::Product ? ArrayRef<Term>(monomial->operands) : ArrayRef(monomial);
}

size_t getDegree(Term term) {
  size_t degree = 0;
  for (const Term &monomial : term->kind == Kind::Sum ? ArrayRef<Term>(term->operands) : term)
    degree = std::max(degree, getFactors(monomial).size());
  return degree;
}

ArrayRef<Term> getConjuncts(const Term &condition) {
  return condition->kind == Kind::All ? ArrayRef<Term>(condition->operands) : ArrayRef(condition);
}

void forEachSubterm(ArrayRef<Term> roots, function_ref<void(Term)> visit) {
  SmallDenseSet<Term, 32> seen;
  auto walk = [&](auto &self, Term term) -> void {
    if (!seen.insert(term).second)
      return;
    for (const Term operand : term->operands)
      self(self, operand);
    visit(term);
  };
  for (const Term root : roots)
    walk(walk, root);
  if (!roots.empty())
    roots.front()->budget->spend(seen.size() / 8);
}

bool occursIn(Term needle, Term haystack) {
  bool found = false;
  if (needle->id <= haystack->id)
    forEachSubterm(haystack, [&](Term term) { found |= term == needle; });
  return found;
}

bool isComputableAtLaunch(Term term) {
  bool holds = true;
  forEachSubterm(term, [&](Term inner) {
    holds &= !inner->symbol || inner->isInput() || inner->symbol->definition;
  });
  return holds;
}

Terms::Terms(Budget budget)
    : budget(budget), trueTerm(make(Kind::All, {})), falseTerm(make(Kind::Any, {})) {}

static uint8_t getContents(Symbol::Role role) {
  switch (role) {
  case Symbol::Role::Counter:
    return HasCounter;
  case Symbol::Role::Auxiliary:
    return HasUnknown;
  case Symbol::Role::Data:
  case Symbol::Role::Ticket:
    return HasUnknown | HasData;
  case Symbol::Role::Derived:
    return HasUnknown | HasData | HasDerived;
  case Symbol::Role::Opaque:
    return HasUnknown | HasOpaque;
  case Symbol::Role::Scrambled:
    return HasUnknown | HasScramble;
  default:
    return 0;
  }
}

/// Whether `node` is `(lane variable + 32 * x) / (32 * y)`.
bool Terms::isSameInRun(const Node &node, int lanes, Level level) const {
  if (node.kind != Kind::Div || !node.operands[1]->isConstant() ||
      node.operands[1]->constant % lanes != 0)
    return false;
  const Polynomial dividend(node.operands[0]);
  return dividend.constant % lanes == 0 &&
         all_of(dividend.parts, [&](const Polynomial::Part &part) {
           return part.monomial == laneVariable
                      ? part.coefficient == 1
                      : part.monomial->level <= level && part.coefficient % lanes == 0;
         });
}

Term Terms::intern(Node node) {
  FoldingSetNodeID key;
  node.Profile(key);
  void *place = nullptr;
  budget.spend(1 + static_cast<int64_t>(node.operands.size()) / 4);
  if (Node *existing = known.FindNodeOrInsertPos(key, place))
    return existing;

  // This price bounds the memory too.
  budget.spend(12 + static_cast<int64_t>(node.operands.size()));
  node.budget = &budget;
  if (node.symbol) {
    node.level = node.symbol->level;
    node.contents = getContents(node.symbol->role);
  }
  node.contents |= node.kind == Kind::Wrapping ? HasWrapping : 0;
  node.contents |= node.kind == Kind::Product ? HasProduct : 0;
  for (const Term operand : node.operands) {
    node.level = std::max(node.level, operand->level);
    node.contents |= operand->contents;
    node.depth = std::max(node.depth, operand->depth + 1);
  }
  if (node.level > Level::Warp && isSameInRun(node, 32, Level::Warp))
    node.level = Level::Warp;
  else if (node.level == Level::Thread && groupLanes > 0 &&
           isSameInRun(node, groupLanes, Level::Group))
    node.level = Level::Group;
  node.range = computeRange(node, [](Term operand) { return operand->range; });
  node.id = nodes.size();
  Node &stored = nodes.emplace_back(std::move(node));
  known.InsertNode(&stored);
  return &stored;
}

Term Terms::make(Kind kind, ArrayRef<Term> operands) {
  Node node;
  node.kind = kind;
  node.operands.assign(operands);
  return intern(std::move(node));
}

Term Terms::apply(const Symbol *symbol, ArrayRef<Term> operands) {
  if (symbol->range.low == symbol->range.high)
    return number(symbol->range.low);
  Node node;
  node.kind = Kind::Symbol;
  node.symbol = symbol;
  node.operands.assign(operands);
  return intern(std::move(node));
}

Term Terms::number(const Number &value) {
  Node node;
  node.constant = value;
  return intern(std::move(node));
}

Term Terms::sum(Polynomial polynomial) {
  sort(polynomial.parts,
       [](const auto &a, const auto &b) { return isOlder(a.monomial, b.monomial); });
  Node node;
  node.constant = polynomial.constant;
  for (const auto &[monomial, coefficient] : polynomial.parts) {
    if (!node.operands.empty() && node.operands.back() == monomial) {
      node.coefficients.back() += coefficient;
    } else {
      node.operands.push_back(monomial);
      node.coefficients.push_back(coefficient);
    }
    if (node.coefficients.back() == 0) {
      node.operands.pop_back();
      node.coefficients.pop_back();
    }
  }
  if (node.operands.size() == 1 && node.coefficients[0] == 1 && node.constant == 0)
    return node.operands[0];
  return intern(std::move(node));
}

Term Terms::add(Term a, Term b) {
  Polynomial total(a);
  total.add(b, Number(1));
  return sum(std::move(total));
}

Term Terms::sub(Term a, Term b) {
  Polynomial total(a);
  total.add(b, Number(-1));
  return sum(std::move(total));
}

Term Terms::scale(Term a, const Number &factor) {
  Polynomial scaled;
  scaled.add(a, factor);
  return sum(std::move(scaled));
}

Term Terms::multiplyMonomials(Term a, Term b) {
  // `flag ? 1 : 0` times anything stays linear.
  for (auto [flag, other] : {std::pair(a, b), std::pair(b, a)})
    if (flag->kind == Kind::Choice && flag->operands[1]->isConstant() &&
        flag->operands[2]->isConstant())
      return choice(flag->operands[0], mul(flag->operands[1], other),
                    mul(flag->operands[2], other));
  SmallVector<Term> factors(getFactors(a));
  append_range(factors, getFactors(b));
  sort(factors, isOlder);
  return make(Kind::Product, factors);
}

Term Terms::mul(Term a, Term b) {
  const Polynomial left(a), right(b);
  constexpr size_t maxMonomials = 1024, maxDegree = 12;
  const size_t monomials = left.parts.size() * right.parts.size();
  if (monomials > (budget.isSpent() ? 0 : maxMonomials) ||
      (monomials > 0 && getDegree(a) + getDegree(b) > maxDegree))
    return apply(declare({Symbol::Role::Opaque, "product", a->range * b->range}), {a, b});
  Polynomial product;
  product.add(b, left.constant);
  for (const auto &[monomial, coefficient] : left.parts) {
    product.add(monomial, coefficient * right.constant);
    for (const Polynomial::Part &part : right.parts)
      product.add(multiplyMonomials(monomial, part.monomial), coefficient * part.coefficient);
  }
  return sum(std::move(product));
}

std::pair<Term, Term> Terms::factorOut(Term polynomial, Term atom) {
  const Polynomial whole(polynomial);
  Polynomial cofactor, rest;
  rest.constant = whole.constant;
  for (const auto &[monomial, coefficient] : whole.parts) {
    SmallVector<Term> factors(getFactors(monomial));
    auto *found = find(factors, atom);
    if (found == factors.end()) {
      rest.add(monomial, coefficient);
      continue;
    }
    factors.erase(found);
    if (factors.empty())
      cofactor.constant += coefficient;
    else
      cofactor.add(factors.size() == 1 ? factors[0] : make(Kind::Product, factors), coefficient);
  }
  return {sum(std::move(cofactor)), sum(std::move(rest))};
}

Term Terms::filter(Term polynomial, function_ref<bool(Term)> wanted) {
  Polynomial kept(polynomial);
  kept.constant = 0;
  erase_if(kept.parts, [&](const Polynomial::Part &part) { return !wanted(part.monomial); });
  return sum(std::move(kept));
}

Term Terms::wrapping(mlir::Operation *site, Term ideal, Term actual) {
  if (ideal == actual)
    return actual;
  Node node;
  node.kind = Kind::Wrapping;
  node.site = site;
  node.operands = {ideal, actual};
  return intern(std::move(node));
}

Term Terms::rebuild(Term term, ArrayRef<Term> operands) {
  switch (term->kind) {
  case Kind::Sum: {
    Polynomial total;
    total.constant = term->constant;
    for (auto [operand, coefficient] : zip(operands, term->coefficients))
      total.add(operand, coefficient);
    return sum(std::move(total));
  }
  case Kind::Product: {
    Term product = operands[0];
    for (const Term factor : operands.drop_front())
      product = mul(product, factor);
    return product;
  }
  case Kind::Symbol:
    return apply(term->symbol, operands);
  case Kind::Div:
    return div(operands[0], operands[1]);
  case Kind::Mod:
    return mod(operands[0], operands[1]);
  case Kind::Quot:
    return quot(operands[0], operands[1]);
  case Kind::Rem:
    return rem(operands[0], operands[1]);
  case Kind::BitAnd:
    return bitAnd(operands[0], operands[1]);
  case Kind::BitXor:
    return bitXor(operands[0], operands[1]);
  case Kind::Power:
    return power(operands[0], static_cast<int64_t>(operands[1]->constant));
  case Kind::Choice:
    return choice(operands[0], operands[1], operands[2]);
  case Kind::Wrapping:
    return wrapping(term->site, operands[0], operands[1]);
  case Kind::AtMostZero:
    return atMostZero(operands[0]);
  case Kind::IsZero:
    return isZero(operands[0]);
  case Kind::NonZero:
    return negate(isZero(operands[0]));
  case Kind::All:
  case Kind::Any:
    return connect(term->kind, operands);
  }
  llvm_unreachable("unknown kind of term");
}

Term Terms::rewrite(Term root, function_ref<Term(Term)> replace) {
  SmallDenseMap<Term, Term, 32> done;
  auto walk = [&](auto &self, Term term) -> Term {
    if (term->isConstant())
      return term;
    if (const Term result = done.lookup(term))
      return result;
    Term result = replace(term);
    if (!result) {
      SmallVector<Term> operands;
      for (const Term operand : term->operands)
        operands.push_back(self(self, operand));
      result = rebuild(term, operands);
    }
    return done[term] = result;
  };
  return walk(walk, root);
}

Term Terms::substitute(Term term, const Substitution &substitution) {
  return rewrite(term, [&](Term inner) { return substitution.lookup(inner); });
}

Term Terms::replaceWrappings(Term root, function_ref<Term(mlir::Operation *, Term, Term)> replace) {
  if (!root->has(HasWrapping))
    return root;
  SmallDenseMap<Term, Term, 32> done;
  forEachSubterm(root, [&](Term term) {
    if (!term->has(HasWrapping))
      return;
    const SmallVector<Term> operands = map_to_vector(
        term->operands, [&](Term operand) { return done.lookup_or(operand, operand); });
    done[term] = term->kind == Kind::Wrapping ? replace(term->site, operands[0], operands[1])
                                              : rebuild(term, operands);
  });
  return done.lookup_or(root, root);
}

} // namespace kernelc::prover
