#include "Ring.h"

#include "kc/abi.h"
#include "kernelc/Analysis/Resources.h"
#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

#define GEN_PASS_DEF_LOWERRINGSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

class RoleLowering {
public:
  RoleLowering(simt::KernelOp form, RolesOp roles);
  /// False if not even the fewest slots fit.
  bool chooseSlots();
  void lower();

private:
  static constexpr int64_t consumerBarrier = 1, firstTurnBarrier = 2;

  Value constant(int64_t value) { return arith::ConstantIntOp::create(builder, value, 32); }
  /// Leaves the builder in the branch that is taken if the comparison holds.
  scf::IfOp enter(Predicate predicate, Value a, int64_t b, bool withElse = false);
  int64_t getBarrierBytes() const;
  bool grow(int64_t limit, int32_t leastInner);
  void lowerTurns(Value warpgroup);

  simt::KernelOp form;
  RolesOp roles;
  ImplicitLocOpBuilder builder;
  int64_t threads;
  /// Those of the innermost loops first.
  SmallVector<Ring> rings;
  int32_t blocksPerProcessor = 1;
};

} // namespace

RoleLowering::RoleLowering(simt::KernelOp form, RolesOp roles)
    : form(form), roles(roles), builder(form.getLoc(), roles),
      threads(form.getBlockThreads().value_or(0)) {
  for (simt::SharedOp array : llvm::to_vector(form.getOps<simt::SharedOp>())) {
    if (const std::optional<RingNeeds> needs = RingNeeds::get(array)) {
      auto isDeeper = [&](const Ring &ring) { return ring.getNeeds().depth > needs->depth; };
      rings.insert(llvm::partition_point(rings, isDeeper), Ring(array, *needs));
    }
    // These are whole periods of the swizzle, so in front they need no padding.
    if (array->hasAttr(privateAttrName))
      array->moveBefore(&form.getBody().front().front());
  }
}

int64_t RoleLowering::getBarrierBytes() const {
  return llvm::sum_of(llvm::map_range(rings, std::mem_fn(&Ring::getBarrierBytes)), int64_t{0});
}

/// Deals out slots in rounds. Fails unless an innermost ring gets `leastInner`.
bool RoleLowering::grow(int64_t limit, int32_t leastInner) {
  auto fits = [&] {
    return llvm::alignTo<kc::abi::vector_bytes>(KernelResources(form).sharedBytes) +
               getBarrierBytes() <=
           static_cast<uint64_t>(limit);
  };
  constexpr int32_t usualMost = 8;
  const auto hint = form->getAttrOfType<IntegerAttr>(stagesAttrName);
  const int32_t most = hint ? static_cast<int32_t>(hint.getInt()) : usualMost;
  const int32_t innermost = rings.front().getNeeds().depth;
  for (Ring &ring : rings)
    ring.setSlots(ring.getNeeds().least);
  if (!fits())
    return false;
  for (const int32_t slots : llvm::seq_inclusive(2, std::max(most, 2))) {
    for (Ring &ring : rings) {
      // Outside the innermost loop, it is enough to fetch for the next turn.
      const int32_t depth = ring.getNeeds().depth;
      if (depth == 0 || slots > (depth == innermost ? most : 2) || ring.getSlots() != slots - 1)
        continue;
      ring.setSlots(slots);
      if (!fits())
        ring.setSlots(slots - 1);
    }
  }
  return llvm::all_of(rings, [&](const Ring &ring) {
    return ring.getNeeds().depth != innermost || ring.getSlots() >= leastInner;
  });
}

bool RoleLowering::chooseSlots() {
  if (rings.empty())
    return false;
  // With a lone warpgroup, a second block's products can run during the first's other work. The
  // system keeps 1 KiB for each block.
  const auto hint = form->getAttrOfType<IntegerAttr>(stagesAttrName);
  const bool hasSeveral =
      rings.size() > 1 && rings[1].getNeeds().depth == rings[0].getNeeds().depth;
  const int32_t enough = hasSeveral ? 2 : 3;
  // ptxas wants each instruction to fit in the 128 registers that a thread would then start with.
  bool fitsTwice = threads == simt::warpgroupThreads;
  form.walk([&](simt::WarpgroupMmaOp mma) { fitsTwice &= mma.getNumResults() < 128; });
  const int64_t sharedBytes = simt::getTarget(form).getSharedBytes();
  if (fitsTwice &&
      grow((sharedBytes - 1024) / 2, hint ? static_cast<int32_t>(hint.getInt()) : enough))
    blocksPerProcessor = 2;
  else if (!grow(sharedBytes, 1))
    return false;
  std::string stages;
  for (Ring &ring : rings)
    stages += (stages.empty() ? "" : ", ") + std::to_string(ring.getSlots()) + " from '" +
              ring.getName().str() + "'";
  addNote(form, "stages: " + stages);
  return true;
}

scf::IfOp RoleLowering::enter(Predicate predicate, Value a, int64_t b, bool withElse) {
  auto branch = scf::IfOp::create(
      builder, arith::CmpIOp::create(builder, predicate, a, constant(b)), withElse);
  builder.setInsertionPointToStart(branch.thenBlock());
  return branch;
}

/// Each warpgroup waits at a barrier of its own, at which the one before it arrives.
void RoleLowering::lowerTurns(Value warpgroup) {
  SmallVector<TurnOp> turns;
  roles.walk([&](TurnOp turn) { turns.push_back(turn); });
  // The holder of the turn must not wait for those who wait for it.
  const bool wouldDeadlock = llvm::any_of(turns, [](TurnOp turn) {
    Operation *op = turn->getNextNode();
    while (!turn.getEnds() && !isa<TurnOp>(op) &&
           !simt::isBarrier(op, simt::CollectiveScope::block))
      op = op->getNextNode();
    return !turn.getEnds() && !isa<TurnOp>(op);
  });
  const int64_t last = threads / simt::warpgroupThreads - 1;
  auto meet = [&](Value owner, bool arrive) {
    simt::NamedBarrierOp::create(builder,
                                 arith::AddIOp::create(builder, owner, constant(firstTurnBarrier)),
                                 2 * simt::warpgroupThreads, arrive);
  };
  if (!turns.empty() && !wouldDeadlock) {
    addNote(form, "warpgroups take turns at the tensor cores");
    builder.setInsertionPointToStart(&roles.getConsumer().front());
    enter(Predicate::eq, warpgroup, last);
    meet(constant(0), /*arrive=*/true);
    builder.setInsertionPointToEnd(&roles.getConsumer().front());
    enter(Predicate::eq, warpgroup, 0);
    meet(constant(0), /*arrive=*/false);
    for (TurnOp turn : turns) {
      builder.setInsertionPoint(turn);
      const Value next = arith::AndIOp::create(
          builder, arith::AddIOp::create(builder, warpgroup, constant(1)), constant(last));
      meet(turn.getEnds() ? next : warpgroup, turn.getEnds());
    }
  }
  for (TurnOp turn : turns)
    turn.erase();
}

void RoleLowering::lower() {
  const Value barriers = simt::SharedOp::create(
      builder, builder.getType<simt::BufferType>(simt::Memory::shared, getBarrierBytes(), 1),
      "barriers", 8);
  int64_t offset = 0;
  for (Ring &ring : rings) {
    ring.start(builder, barriers, offset);
    offset += ring.getBarrierBytes();
  }
  const Value thread = getFirstOfWarp(builder);
  const Value warpgroup = arith::DivUIOp::create(builder, thread, constant(simt::warpgroupThreads));
  enter(Predicate::eq, simt::ThreadIdOp::create(builder, simt::Axis::x), 0);
  for (Ring &ring : rings)
    ring.initBarriers(builder, threads / kc::abi::warp_size);

  Block &consumer = roles.getConsumer().front(), &producer = roles.getProducer().front();
  builder.setInsertionPointToEnd(&producer);
  for (Ring &ring : rings) {
    ring.lower();
    ring.drain(builder);
  }
  lowerTurns(warpgroup);
  consumer.walk([&](simt::BarrierOp barrier) {
    if (barrier.getScope() != simt::CollectiveScope::block)
      return;
    builder.setInsertionPoint(barrier);
    simt::NamedBarrierOp::create(builder, barrier.getLoc(), constant(consumerBarrier), threads);
    barrier.erase();
  });
  builder.setInsertionPointToEnd(&consumer);
  if (consumer.walk([](simt::TensorStoreOp) { return WalkResult::interrupt(); }).wasInterrupted())
    simt::TensorWaitOp::create(builder, 0);

  builder.setInsertionPoint(roles);
  simt::BarrierOp::create(builder, simt::CollectiveScope::cluster).setRelaxed(true);
  const RegisterShares registers(threads, blocksPerProcessor);
  const bool movesRegisters = registers.consumer > registers.producer;
  auto append = [&](Block &code) {
    builder.getInsertionBlock()->getOperations().splice(builder.getInsertionPoint(),
                                                        code.getOperations());
  };
  scf::IfOp branch = enter(Predicate::ult, thread, threads, /*withElse=*/true);
  if (movesRegisters)
    simt::SetRegistersOp::create(builder, registers.consumer, /*grow=*/true);
  append(consumer);
  builder.setInsertionPointToStart(branch.elseBlock());
  if (movesRegisters)
    simt::SetRegistersOp::create(builder, registers.producer, /*grow=*/false);
  enter(Predicate::eq, thread, threads);
  builder.setInsertionPointToStart(
      scf::IfOp::create(builder, simt::ElectOp::create(builder)).thenBlock());
  append(producer);
  roles.erase();

  form.setBlock(ArrayRef<int32_t>{static_cast<int32_t>(threads + simt::warpgroupThreads), 1, 1});
  form.setMinBlocks(blocksPerProcessor);
  if (form->hasAttr(persistentAttrName))
    form->setAttr(persistentAttrName, builder.getI32IntegerAttr(blocksPerProcessor));
}

namespace {

struct LowerRingsPass : impl::LowerRingsPassBase<LowerRingsPass> {
  void runOnOperation() override {
    for (simt::KernelOp form : getHopperForms(getOperation())) {
      auto roles = form.getOps<RolesOp>();
      if (roles.empty())
        continue;
      const StringRef owner = form.getFormOf().value_or("");
      auto general = getOperation().lookupSymbol<simt::KernelOp>(owner);
      RoleLowering lowering(form, *roles.begin());
      if (!lowering.chooseSlots()) {
        if (general)
          addNote(general, "no form for Hopper: its tiles do not fit in shared memory");
        form.erase();
        continue;
      }
      lowering.lower();
      // The two forms ask for nearly the same of their slices.
      if (auto dense = dyn_cast_or_null<simt::KernelOp>(form->getNextNode());
          dense && dense.getFormOf() == owner)
        dense.erase();
    }
  }
};

} // namespace
} // namespace kernelc::tile
