// Applies a callee's summary to one call.

#include "Evaluator.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace clang;

namespace kernelc::ownership {
namespace {

/// Restates a callee's terms in those of one call.
class Substitution {
public:
  Substitution(Terms &terms, llvm::function_ref<Value(Value)> load, ArrayRef<Value> inputs,
               const Expr *site)
      : terms(terms), load(load), inputs(inputs), site(site) {}

  Value operator()(Value term) {
    if (!term || term->is(Kind::Constant) || term->is(Kind::Member))
      return term;
    if (const Value known = results.lookup(term))
      return known;
    const Value result = translate(term);
    return results[term] = result;
  }

private:
  Value translate(Value term);

  Terms &terms;
  llvm::function_ref<Value(Value)> load;
  ArrayRef<Value> inputs;
  const Expr *site;
  llvm::SmallDenseMap<Value, Value, 32> results;
};

} // namespace

Value Substitution::translate(Value term) {
  if (term->is(Kind::Unknown) || term->is(Kind::Local))
    return terms.unknown(term->isInformed);
  if (term->is(Kind::Parameter)) {
    const auto position = static_cast<size_t>(term->number + 1);
    return position < inputs.size() && inputs[position] ? inputs[position] : terms.unknown();
  }
  const auto operands =
      llvm::map_to_vector<4>(term->operands, [&](Value operand) { return (*this)(operand); });
  if (term->is(Kind::Initial))
    return load(operands[0]);
  if (term->is(Kind::Moved))
    return terms.make(Kind::Moved, operands, term->number, site);
  return terms.rebuild(term, operands);
}

/// The position of the argument that `tensor` is, points to or is a view of.
static std::optional<int64_t> findArgument(Value tensor) {
  while (tensor->isView() || tensor->is(Kind::Choice))
    tensor = tensor->operand(tensor->isView() ? 0 : 2);
  if (tensor->is(Kind::Initial))
    tensor = tensor->operand(0);
  return tensor->is(Kind::Parameter) && tensor->number >= 0 ? std::optional(tensor->number)
                                                            : std::nullopt;
}

static bool encloses(Value outer, Value place) {
  while (place != outer && place->is(Kind::Inner))
    place = place->operand(0);
  return place == outer;
}

/// Appends the parts in which `value` differs from `initial`, the callee's view of `place`.
static void splitWrite(Terms &terms, Value place, Value initial, Value value,
                       SmallVectorImpl<Memory::Entry> &writes) {
  Value base = value;
  while (base->is(Kind::With) && isFixedKey(base->operand(1)))
    base = base->operand(0);
  if (base != initial)
    return (void)writes.emplace_back(place, value);
  for (; value != base; value = value->operand(0)) {
    const Value key = value->operand(1);
    splitWrite(terms, terms.inner(place, key), terms.part(initial, key), value->operand(2), writes);
  }
}

void Evaluator::inherit(const Summary &summary, const Call &call,
                        llvm::function_ref<Value(Value)> substitute) {
  for (const Obligation &cause : summary.obligations) {
    Obligation obligation = cause;
    obligation.guard = substitute(cause.guard);
    if (obligation.guard == terms.no)
      continue;
    obligation.site = call.site;
    obligation.callee = call.callee;
    obligation.cause = &cause;
    for (Subject *subject : {&obligation.first, &obligation.second}) {
      const auto position = subject->value ? findArgument(subject->value) : std::nullopt;
      if (position && static_cast<size_t>(*position) < call.arguments.size())
        subject->source = call.arguments[*position];
      subject->value = substitute(subject->value);
    }
    demand(obligation);
  }
}

Value Evaluator::applySummary(const Summary &summary, const Call &call, ArrayRef<Value> inputs,
                              Timing timing) {
  auto load = [&](Value place) { return loadOwner(place); };
  Substitution substitute(terms, load, inputs, call.site);
  inherit(summary, call, std::ref(substitute));

  // Everything is restated before memory changes.
  auto indirectCalls = summary.indirectCalls;
  for (IndirectCall &indirect : indirectCalls) {
    indirect.target = substitute(indirect.target);
    indirect.guard = substitute(indirect.guard);
    for (auto &[argument, isReference] : indirect.arguments)
      argument = substitute(argument);
  }
  SmallVector<Memory::Entry> writes;
  for (auto [root, value] : summary.writes)
    splitWrite(terms, root, terms.make(Kind::Initial, root), value, writes);
  for (auto &[place, value] : writes) {
    place = substitute(place);
    value = substitute(value);
  }
  const auto places = llvm::map_to_vector(summary.escapedPlaces, std::ref(substitute));
  const auto shown = llvm::map_to_vector(summary.escapedValues, std::ref(substitute));
  const Value result = substitute(summary.result), returns = substitute(summary.returns);

  for (const IndirectCall &indirect : indirectCalls)
    resume(indirect, call.site);
  for (const Value place : places)
    escapePlace(place);
  for (const Value value : shown)
    escape(value);
  if (summary.runsUnseenCode)
    forgetEscaped();
  for (const Memory::Entry &write : writes) {
    // The summary does not tell which came last of two writes to what is really one object.
    const bool collides = llvm::any_of(writes, [&](const Memory::Entry &other) {
      return &other != &write &&
             (encloses(other.first, write.first) || encloses(write.first, other.first));
    });
    const bool isExact =
        !collides && (timing == Timing::Now || getRoot(write.first)->is(Kind::Heap));
    store(write.first, isExact ? write.second : terms.unknown());
  }
  if (timing == Timing::Now)
    memory.reached = terms.both(memory.reached, returns);
  return result;
}

/// Any more in one function are left to the launch.
constexpr size_t maxIndirectCalls = 16;

void Evaluator::postpone(const Call &call, Value target) {
  if (!target->hasInput || indirectCalls.size() == maxIndirectCalls)
    return;
  IndirectCall indirect{target, memory.reached, {}, isInTry(call.site)};
  const Memory onEntry(terms);
  for (const Expr *argument : call.arguments) {
    // A caller sees an object as it was before this function ran.
    Value value = getValue(argument);
    if (argument->isGLValue() && memory.load(value) != onEntry.load(value))
      value = terms.unknown();
    indirect.arguments.emplace_back(value, argument->isGLValue());
  }
  indirectCalls.push_back(std::move(indirect));
}

void Evaluator::resume(const IndirectCall &indirect, const Expr *site) {
  const bool isCaught = indirect.isCaught || isInTry(site);
  if (!indirect.target->is(Kind::Callable)) {
    if (indirect.target->hasInput && indirectCalls.size() < maxIndirectCalls)
      indirectCalls.push_back({indirect.target, terms.both(memory.reached, indirect.guard),
                               indirect.arguments, isCaught});
    return;
  }
  const auto *callee = static_cast<const FunctionDecl *>(indirect.target->entity);
  const Summary *summary =
      types.getOrigin(*callee) == Origin::User ? checker.getSummary(*callee) : nullptr;
  if (!summary)
    return;
  SmallVector<Value> inputs{getLocal(callee->getBody())};
  if (!indirect.target->operands.empty())
    memory.store(inputs[0], indirect.target->operand(0));
  for (auto [param, argument] : llvm::zip(callee->parameters(), indirect.arguments))
    inputs.push_back(param->getType()->isReferenceType() == argument.second ? argument.first
                                                                            : nullptr);
  // The effects are already accounted for, as those of unseen code.
  const size_t earlier = obligations.size();
  auto load = [&](Value place) { return memory.load(place); };
  Substitution substitute(terms, load, inputs, site);
  inherit(*summary, {site, callee, {}}, std::ref(substitute));
  for (Obligation &obligation : llvm::drop_begin(obligations, earlier)) {
    obligation.guard = terms.both(obligation.guard, indirect.guard);
    obligation.isCaught |= isCaught;
  }
}

} // namespace kernelc::ownership
