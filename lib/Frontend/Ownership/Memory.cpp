#include "Memory.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace kernelc::ownership {

const Memory::Entry *Memory::findPosition(Value root) const {
  return partition_point(entries, [&](const Entry &entry) { return entry.first->id < root->id; });
}

Value Memory::find(Value root) const {
  const Entry *entry = findPosition(root);
  return entry != entries.end() && entry->first == root ? entry->second : nullptr;
}

Value Memory::load(Value place) const {
  if (place->is(Kind::Inner))
    return terms->part(load(place->operand(0)), place->operand(1));
  if (place->is(Kind::Choice))
    return terms->choose(place->operand(0), load(place->operand(1)), load(place->operand(2)));
  if (const Value value = find(place))
    return value;
  return place->is(Kind::Local) ? terms->unknown() : terms->make(Kind::Initial, place);
}

void Memory::store(Value place, Value value) {
  if (place->is(Kind::Inner)) {
    const Value object = place->operand(0);
    return store(object, terms->with(load(object), place->operand(1), value));
  }
  if (place->is(Kind::Choice)) {
    const Value condition = terms->assuming(place->operand(0), reached);
    const Value then = place->operand(1), otherwise = place->operand(2);
    if (condition->is(Kind::Constant))
      return store(condition == terms->yes ? then : otherwise, value);
    // Which of the two was given away is for the launch to find out.
    auto getStored = [&] { return terms->isMoved(value) == terms->no ? value : terms->unknown(); };
    store(then, terms->choose(condition, getStored(), load(then)));
    return store(otherwise, terms->choose(condition, load(otherwise), getStored()));
  }
  // `pointer[i]` may be `pointer[0]`.
  auto getBase = [](Value root) { return root->is(Kind::Offset) ? root->operand(0) : root; };
  if (!place->is(Kind::Local))
    for (auto &[root, held] : entries)
      if (getBase(root) == getBase(place) && !terms->same(root, place)->is(Kind::Constant))
        held = terms->unknown();
  Entry *entry = entries.begin() + (findPosition(place) - entries.begin());
  if (entry != entries.end() && entry->first == place)
    entry->second = value;
  else
    entries.insert(entry, {place, value});
}

void Memory::erase(Value root) {
  if (find(root))
    entries.erase(findPosition(root));
}

void Memory::eraseNewerThan(Value mark) {
  erase_if(entries, [&](Entry entry) { return entry.first->newestUnknown > mark->id; });
}

void Memory::mergeDifferences(const Memory &other, function_ref<Value(Value, Value)> merge) {
  terms->work += entries.size() / 8;
  for (auto [root, value] : other.entries)
    if (!root->is(Kind::Local) && !find(root))
      store(root, load(root));
  for (auto &[root, value] : entries) {
    const Value theirs = root->is(Kind::Local) ? other.find(root) : other.load(root);
    if (theirs && theirs != value)
      value = merge(value, theirs);
  }
}

void Memory::join(const Memory &other) {
  const Value united = terms->either(reached, other.reached);
  // A local that one side lacks has gone out of scope.
  erase_if(entries,
           [&](Entry entry) { return entry.first->is(Kind::Local) && !other.find(entry.first); });
  mergeDifferences(other, [&](Value ours, Value theirs) {
    return terms->choose(terms->assuming(reached, united), ours, theirs);
  });
  reached = united;
}

} // namespace kernelc::ownership
