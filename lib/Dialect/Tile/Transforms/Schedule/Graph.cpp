#include "Graph.h"

#include "../Steps.h"
#include "kernelc/Dialect/Tile/IR/Products.h"

using namespace mlir;

namespace kernelc::tile {

Operation *getStaging(Value tile) {
  Operation *source = isShared(tile) ? getViewSource(tile).getDefiningOp() : nullptr;
  return isa_and_nonnull<ConvertOp, LoadOp>(source) && !getFetcher(source) ? source : nullptr;
}

static SmallVector<Carried> findCarried(Operation *loop) {
  SmallVector<Carried> carried;
  if (auto counted = dyn_cast<scf::ForOp>(loop)) {
    for (auto [argument, yielded, result] :
         llvm::zip(counted.getRegionIterArgs(), counted.getYieldedValues(), loop->getResults()))
      carried.push_back({argument, yielded, result});
    return carried;
  }
  auto general = cast<scf::WhileOp>(loop);
  for (auto [passed, argument, result] : llvm::zip(general.getConditionOp().getArgs(),
                                                   general.getAfterArguments(), loop->getResults()))
    if (auto tested = dyn_cast<BlockArgument>(passed);
        tested && tested.getOwner() == general.getBeforeBody() && tested.hasOneUse())
      carried.push_back({argument, general.getYieldOp().getOperand(tested.getArgNumber()), result});
  return carried;
}

/// Whether the test of `loop` may run once more, to tell whether there is a first iteration.
static bool hasPlainTest(Operation *loop) {
  auto general = dyn_cast<scf::WhileOp>(loop);
  return !general || llvm::all_of(general.getBeforeBody()->without_terminator(), [](Operation &op) {
    return isMemoryEffectFree(&op) && !isa<TileDialect>(op.getDialect()) && op.getNumRegions() == 0;
  });
}

namespace {
/// How freely an op may move.
enum class Effects : uint8_t {
  None,
  /// It checks, or does what a check may guard: it reads an input at a plain index, or divides.
  Guarded,
  Any
};
} // namespace

static Effects findEffects(Operation *root) {
  Effects effects = Effects::None;
  root->walk([&](Operation *op) {
    Effects own = Effects::Any;
    if (isa<LoadOp, GatherOp>(op))
      own = isRepeatable(op) ? Effects::None : Effects::Any;
    else if (isa<scf::IfOp, MapOp, ReduceOp, ScanOp>(op) || canSpeculate(op) || readsFixedParam(op))
      own = Effects::None;
    else if (isRepeatable(op))
      own = Effects::Guarded;
    effects = std::max(effects, own);
  });
  return effects;
}

/// A check may move ahead of a store, since a launch that fails leaves its outputs unspecified.
void Graph::addOrder() {
  std::optional<unsigned> lastGuarded, lastOrdered;
  for (auto [number, node] : llvm::enumerate(nodes)) {
    const Effects effects = findEffects(node.op);
    node.isOrdered = effects == Effects::Any;
    if (effects != Effects::None && lastGuarded)
      node.needs.push_back(*lastGuarded);
    if (node.isOrdered && lastOrdered)
      node.needs.push_back(*lastOrdered);
    if (node.isOrdered)
      lastOrdered = number;
    if (effects == Effects::Guarded || (node.isOrdered && canFail(node.op)))
      lastGuarded = number;
  }
}

void Graph::findLoaderNodes() {
  for (Node &node : llvm::reverse(nodes))
    node.isForLoaders =
        !node.op->use_empty() && llvm::all_of(node.op->getUsers(), [&](Operation *user) {
          const auto found = numbers.find(user);
          return found != numbers.end() && (getFetcher(user) || nodes[found->second].isForLoaders);
        });
}

/// The only use of `value`, looking through views, or null.
static OpOperand *findOnlyUse(Value value) {
  while (value.hasOneUse() && isView(*value.user_begin()))
    value = value.user_begin()->getResult(0);
  return value.hasOneUse() ? &*value.use_begin() : nullptr;
}

void Graph::findChain(Node &product) {
  auto findTaker = [&](Value sum) -> std::optional<unsigned> {
    OpOperand *use = findOnlyUse(sum);
    const auto found = numbers.find(use ? use->getOwner() : nullptr);
    if (found == numbers.end() || !nodes[found->second].isProduct ||
        use != &cast<MmaOp>(use->getOwner()).getSumMutable())
      return std::nullopt;
    return found->second;
  };
  auto mma = cast<MmaOp>(product.op);
  product.successor = findTaker(mma);
  // Across a loop's back edge, ptxas does not keep the registers that a product still reads.
  if (!loop || !hasPlainTest(loop) || !isShared(mma.getA()))
    return;
  // The next iteration must not overwrite an operand without knowing it.
  for (const Value operand : {mma.getA(), mma.getB()}) {
    Value source = getViewSource(operand);
    if (source.getParentBlock() == &block && (isa<BlockArgument>(source) || getStaging(source)))
      return;
  }
  OpOperand *use = findOnlyUse(mma);
  product.mayOutliveIteration =
      product.successor || (use && use->getOwner() == block.getTerminator() &&
                            llvm::any_of(carried, [&](const Carried &each) {
                              return each.yielded == use->get() && findTaker(each.argument);
                            }));
}

Graph::Graph(Block &block) : block(block), outerRegisters(countOuterRegisters(block)) {
  Operation *parent = block.getParentOp();
  if (isa<scf::ForOp, scf::WhileOp>(parent) && block.getParent() == &parent->getRegions().back()) {
    loop = parent;
    carried = findCarried(loop);
  }
  for (Operation &op : block.without_terminator()) {
    if (isa<simt::BufferOpInterface, ChannelOp>(op))
      continue;
    Node node{.op = &op, .cost = estimateCost(&op)};
    op.walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (!op.isAncestor(operand.getParentRegion()->getParentOp()))
          node.operands.push_back(operand);
      auto mma = dyn_cast<MmaOp>(inner);
      node.isOpaque |= mma && mma.getWarpgroups();
    });
    for (const Value operand : node.operands)
      if (const std::optional<unsigned> source = findDefinition(operand))
        node.needs.push_back(*source);
    if (auto mma = dyn_cast<MmaOp>(op); mma && mma.getWarpgroups() && !addsApart(mma)) {
      node.isProduct = std::exchange(node.isOpaque, false);
      products.push_back(nodes.size());
    }
    node.isLazy = isView(&op) || getFetcher(&op) ||
                  (isa<ConvertOp, ItemOp>(op) && isShared(op.getOperand(0)));
    numbers[&op] = nodes.size();
    nodes.push_back(std::move(node));
  }
  addOrder();
  findLoaderNodes();
  for (const unsigned product : products)
    findChain(nodes[product]);
}

std::optional<unsigned> Graph::findNode(Operation *op) const {
  const auto found = numbers.find(op);
  return found == numbers.end() ? std::nullopt : std::optional(found->second);
}

bool Graph::isLate(Value value, const BitVector &late) const {
  // A value may go round through several arguments.
  for (size_t hops = 0; hops <= carried.size(); ++hops) {
    if (const std::optional<unsigned> node = findDefinition(value))
      return late[*node];
    const auto *through =
        llvm::find_if(carried, [&](const Carried &each) { return each.argument == value; });
    if (through == carried.end())
      break;
    value = through->yielded;
  }
  return false;
}

FailureOr<BitVector> Graph::findLateNodes(ArrayRef<unsigned> lateProducts) const {
  BitVector late(nodes.size());
  for (const unsigned product : lateProducts)
    late.set(product);
  for (size_t before = 0; std::exchange(before, late.count()) != late.count();) {
    const bool effectsAreLate =
        llvm::any_of(late.set_bits(), [&](unsigned number) { return nodes[number].isOrdered; });
    for (auto [number, node] : llvm::enumerate(nodes))
      if ((node.isOrdered && effectsAreLate) ||
          llvm::any_of(node.needs, [&](unsigned need) { return late[need]; }) ||
          llvm::any_of(node.operands, [&](Value operand) { return isLate(operand, late); }))
        late.set(number);
  }

  BitVector hasEarlyUser(nodes.size()), hasLateUser(nodes.size());
  for (const Carried &each : carried)
    if (const std::optional<unsigned> node = findDefinition(each.yielded))
      hasEarlyUser.set(*node);
  for (const unsigned number : llvm::reverse(llvm::seq<unsigned>(nodes.size()))) {
    const Node &node = nodes[number];
    const bool isStaged = llvm::any_of(node.op->getResults(), getStaging);
    if ((node.isLazy || isStaged) && !node.isOrdered && hasLateUser[number] &&
        !hasEarlyUser[number])
      late.set(number);
    // There is one place for a staged tile, so two iterations cannot each have theirs.
    if (node.isOpaque || (isStaged && !late[number] && hasLateUser[number] &&
                          getStaging(node.op->getResult(0))->getBlock() == &block))
      return failure();
    for (const unsigned need : node.needs)
      (late[number] ? hasLateUser : hasEarlyUser).set(need);
  }
  return late;
}

} // namespace kernelc::tile
