// Mathematical integers and conditions over them, in a normal form: equal terms are one object.
#pragma once

#include "kernelc/Analysis/Prover/Budget.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DynamicAPInt.h"
#include "llvm/ADT/FoldingSet.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <deque>
#include <map>
#include <optional>
#include <string>

namespace mlir {
class Operation;
} // namespace mlir

namespace kernelc::prover {

using llvm::ArrayRef;
using llvm::SmallVector;
using Number = llvm::DynamicAPInt;

Number powerOfTwo(unsigned exponent);
std::optional<unsigned> exactLog2(const Number &number);
std::string toString(const Number &number);
/// The bits of a signed integer that holds `number`.
unsigned getSignedWidth(const Number &number);

/// Both ends belong to it.
struct Interval {
  Number low, high;

  static Interval of(int64_t low, int64_t high) { return {Number(low), Number(high)}; }
  static Interval ofType(unsigned width, bool isSigned);
  bool contains(const Interval &other) const { return low <= other.low && other.high <= high; }
  Interval meet(const Interval &other) const;
  Interval join(const Interval &other) const;
  Interval operator+(const Interval &other) const { return {low + other.low, high + other.high}; }
  Interval operator-(const Interval &other) const { return {low - other.high, high - other.low}; }
  Interval operator*(const Interval &other) const;
};

/// The largest group of threads that agree on a value. A `Group` is a run of as many lanes as the
/// kernel's narrowest collective has.
enum class Level : uint8_t { Launch, Block, Warp, Group, Thread };

/// A variable, or a function of which only the range is known.
struct Symbol {
  enum class Role : uint8_t {
    // The launch knows these.
    GridSize,
    BlockSize,
    SharedBytes,
    Param,
    Extent,

    BlockId,
    ThreadId,
    /// How many iterations a loop has finished.
    Counter,
    /// Stands for part of a formula.
    Auxiliary,
    /// Comes from memory, and may really be anything.
    Data,
    /// Computed from data in a way that the prover does not follow.
    Derived,
    /// Computed without data, in such a way.
    Opaque,
    /// What an atomic addition returned.
    Ticket,
    /// A step of a hash or of a bit trick, on unsigned operands. It is evaluated exactly, but only
    /// the solver for bit-vectors looks inside.
    Scrambled,
  };

  Role role;
  std::string name;
  Interval range;
  Level level = Level::Launch;
  /// The buffer of an extent or of data, a load of a parameter, or a counter's loop; and the axis
  /// or the offset.
  mlir::Operation *op = nullptr;
  unsigned position = 0;
  /// For a function, an op that gives the same on the host as on a GPU, and computes it.
  mlir::Operation *definition = nullptr;
  /// For a parameter of a CUDA kernel, the value that the analysis of its host code lost, if any.
  llvm::StringRef lost = {};
};

enum class Kind : uint8_t {
  /// `constant + sum(coefficients[i] * operands[i])`. A constant has no operands.
  Sum,
  Product,
  /// A symbol, applied to the operands.
  Symbol,
  /// Rounding down. Both are 0 unless the divisor is positive.
  Div,
  Mod,
  /// Rounding towards zero. Both are 0 if the divisor is.
  Quot,
  Rem,
  /// In two's complement, with no limit on the width.
  BitAnd,
  BitXor,
  /// Two to the power of the first operand, which is clamped between 0 and the constant second.
  Power,
  /// Condition, then, else.
  Choice,
  /// The second operand. The first is a hint for the search: what it would be if `site` did not
  /// overflow.
  Wrapping,
  // The rest are conditions, whose values are 0 and 1.
  AtMostZero,
  IsZero,
  NonZero,
  All,
  Any,
};

/// What occurs anywhere in a term.
enum Content : uint8_t {
  HasCounter = 1,
  /// A symbol that is neither an id nor known to the launch.
  HasUnknown = 2,
  HasData = 4,
  HasOpaque = 8,
  HasWrapping = 16,
  HasProduct = 32,
  HasDerived = 64,
  HasScramble = 128,
};

struct Node;
using Term = const Node *;

struct Node : llvm::FoldingSetNode {
  Kind kind = Kind::Sum;
  SmallVector<Term, 2> operands;
  SmallVector<Number, 0> coefficients;
  Number constant;
  const Symbol *symbol = nullptr;
  mlir::Operation *site = nullptr;

  // These follow from the above.
  /// That of the store which holds the node. Walks over terms are charged to it.
  Budget *budget = nullptr;
  unsigned id = 0;
  unsigned depth = 0;
  Level level = Level::Launch;
  uint8_t contents = 0;
  /// Holds whatever the symbols' values.
  Interval range;

  bool isConstant() const { return kind == Kind::Sum && operands.empty(); }
  bool isTrue() const { return kind == Kind::All && operands.empty(); }
  bool isFalse() const { return kind == Kind::Any && operands.empty(); }
  bool isCondition() const { return kind >= Kind::AtMostZero; }
  bool isVariable() const { return kind == Kind::Symbol && operands.empty(); }
  bool is(Symbol::Role role) const { return kind == Kind::Symbol && symbol->role == role; }
  bool isInput() const { return kind == Kind::Symbol && symbol->role <= Symbol::Role::Extent; }
  bool has(unsigned content) const { return (contents & content) != 0; }
  /// Whether the host can compute it before the launch.
  bool isKnownAtLaunch() const { return level == Level::Launch && !has(HasCounter | HasUnknown); }

  void Profile(llvm::FoldingSetNodeID &key) const; // NOLINT(readability-identifier-naming)
};

/// A term taken apart: a constant and multiples of monomials.
struct Polynomial {
  struct Part {
    Term monomial;
    Number coefficient;
  };
  SmallVector<Part, 4> parts;
  Number constant;

  Polynomial() = default;
  explicit Polynomial(Term term) { add(term, Number(1)); }
  void add(Term term, const Number &factor);
  /// The greatest common divisor of the coefficients; 0 if there are none.
  Number getContent() const;
};

/// The most factors in any monomial of `term`.
size_t getDegree(Term term);
/// The atoms whose product is `monomial`.
ArrayRef<Term> getFactors(const Term &monomial);
ArrayRef<Term> getConjuncts(const Term &condition);
/// Calls `visit` once for each distinct subterm, operands first.
void forEachSubterm(ArrayRef<Term> roots, llvm::function_ref<void(Term)> visit);
bool occursIn(Term needle, Term haystack);
/// Whether the host can evaluate `term` before a launch, exactly as the proof means it.
bool isComputableAtLaunch(Term term);
/// In the notation of C++.
std::string toString(Term term);

using Substitution = llvm::SmallDenseMap<Term, Term, 8>;

/// Makes terms, and simplifies them with what is assumed at the time. So a term means what its
/// maker intended only where those assumptions hold.
class Terms {
public:
  explicit Terms(Budget budget);
  Terms(const Terms &) = delete;

  Budget budget;

  const Symbol *declare(Symbol symbol) { return &symbols.emplace_back(std::move(symbol)); }
  Term apply(const Symbol *symbol, ArrayRef<Term> operands = {});
  Term variable(Symbol symbol) { return apply(declare(std::move(symbol))); }
  Term number(const Number &value);
  Term number(int64_t value) { return number(Number(value)); }

  Term sum(Polynomial polynomial);
  Term add(Term a, Term b);
  Term add(Term a, int64_t b) { return add(a, number(b)); }
  Term sub(Term a, Term b);
  Term neg(Term a) { return scale(a, Number(-1)); }
  Term scale(Term a, const Number &factor);
  /// A product that is too large to expand becomes an unknown function of its factors.
  Term mul(Term a, Term b);
  /// `polynomial` as `first * atom + second`, where no part of `second` has the factor `atom`.
  std::pair<Term, Term> factorOut(Term polynomial, Term atom);
  /// The parts of `polynomial` whose monomials satisfy `wanted`, without the constant.
  Term filter(Term polynomial, llvm::function_ref<bool(Term)> wanted);

  Term div(Term a, Term b);
  Term mod(Term a, Term b);
  Term quot(Term a, Term b);
  Term rem(Term a, Term b);
  Term bitAnd(Term a, Term b);
  Term bitXor(Term a, Term b);
  Term bitOr(Term a, Term b);
  /// `count` bits of `a`, from bit `low` on.
  Term bits(Term a, unsigned low, unsigned count = 1);
  Term power(Term exponent, unsigned maxExponent);
  Term choice(Term condition, Term then, Term otherwise);
  /// 1 or 0, whatever is assumed.
  Term indicator(Term condition) { return make(Kind::Choice, {condition, number(1), number(0)}); }
  Term min(Term a, Term b) { return choice(le(a, b), a, b); }
  Term max(Term a, Term b) { return choice(le(a, b), b, a); }
  /// The number in `range` that differs from `a` by a multiple of the range's size.
  Term reduce(Term a, const Interval &range);
  Term wrapping(mlir::Operation *site, Term ideal, Term actual);

  Term truth(bool value) const { return value ? trueTerm : falseTerm; }
  Term atMostZero(Term a);
  Term isZero(Term a);
  Term le(Term a, Term b) { return atMostZero(sub(a, b)); }
  Term lt(Term a, Term b) { return le(add(a, 1), b); }
  Term eq(Term a, Term b);
  Term ne(Term a, Term b) { return negate(eq(a, b)); }
  Term eq(ArrayRef<Term> a, ArrayRef<Term> b);
  Term within(Term a, const Interval &range);
  /// The same, even where the assumptions make it true, so that it can be told to the solver.
  Term stateRange(Term a, const Interval &range);
  Term negate(Term condition);
  Term all(ArrayRef<Term> conditions) { return connect(Kind::All, conditions); }
  Term any(ArrayRef<Term> conditions) { return connect(Kind::Any, conditions); }
  Term implies(Term a, Term b) { return any({negate(a), b}); }

  /// Builds `term` anew from the leaves up. Where `replace` gives a term, that stands instead.
  Term rewrite(Term term, llvm::function_ref<Term(Term)> replace);
  Term substitute(Term term, const Substitution &substitution);
  Term simplify(Term term) { return substitute(term, Substitution()); }
  /// Replaces each `Wrapping` in `term` by what `replace` gives for its site and new operands.
  Term
  replaceWrappings(Term term,
                   llvm::function_ref<Term(mlir::Operation *, Term ideal, Term actual)> replace);

  /// Forgets on destruction what was assumed since its construction.
  class Scope {
  public:
    explicit Scope(Terms &terms) : terms(terms), size(terms.undoLog.size()) {}
    Scope(const Scope &) = delete;
    ~Scope() { terms.forget(size); }

  private:
    Terms &terms;
    size_t size;
  };
  void assume(Term condition);
  void assume(Term term, const Interval &range);
  /// Given the assumptions. Empty only if they contradict each other.
  Interval getRange(Term term) { return getRange(term, 3); }
  bool isNatural(Term term) { return getRange(term).low >= 0; }
  bool isPositive(Term term) { return getRange(term).low > 0; }
  /// Whether the assumptions settle `condition`, and how.
  std::optional<bool> decide(Term condition);

  /// Declares that the lanes of a warp agree on `variable / 32`, and those of a group on
  /// `variable / lanes`.
  void setLaneVariable(Term variable, int lanes) {
    laneVariable = variable;
    groupLanes = lanes;
  }

private:
  Term intern(Node node);
  Term make(Kind kind, ArrayRef<Term> operands);
  Term rebuild(Term term, ArrayRef<Term> operands);
  Term connect(Kind kind, ArrayRef<Term> conditions);
  Term compareChoice(Term a, Kind comparison);
  Term compareDigits(Term a);
  Term multiplyMonomials(Term a, Term b);
  std::pair<Term, Term> splitMultiples(Term a, Term divisor);
  Term maskWith(Term a, const Number &mask);
  bool isSameInRun(const Node &node, int lanes, Level level) const;

  Interval getRange(Term term, unsigned depth);
  Interval computeRange(const Node &node, llvm::function_ref<Interval(Term)> rangeOf);
  /// `term` as `scale * key + constant`, with a key that all such multiples share.
  std::pair<Term, Number> getBoundKey(Term term);
  void assumeAtMostZero(Term a);
  void restrict(Term key, const Interval &range);
  void forget(size_t size);

  std::deque<Symbol> symbols;
  std::deque<Node> nodes;
  llvm::FoldingSet<Node> known;
  llvm::DenseMap<Term, Term> negations;
  llvm::DenseMap<Term, std::pair<Term, Number>> boundKeys;
  llvm::DenseMap<Term, Interval> bounds;
  std::vector<std::pair<Term, std::optional<Interval>>> undoLog;
  Term trueTerm, falseTerm;
  Term laneVariable = nullptr;
  int groupLanes = 0;
};

/// The value of a term whose operands have the values `operands`. Of symbols, only for scrambled
/// ones.
Number evaluate(const Node &node, ArrayRef<Number> operands);

/// Concrete values of symbols, with which any term can be evaluated exactly.
class Valuation {
public:
  /// A symbol with no value yet gets one from `choose`, or else the least natural one.
  Number evaluate(Term term, llvm::function_ref<Number(Term)> choose = nullptr);

private:
  llvm::DenseMap<Term, Number> values;
  std::map<std::pair<const Symbol *, std::vector<Number>>, Number> functions;
};

} // namespace kernelc::prover
