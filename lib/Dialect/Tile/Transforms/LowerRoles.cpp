#include "Steps.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Hopper.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

#define GEN_PASS_DEF_LOWERROLESPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

class RoleLowering {
public:
  RoleLowering(simt::KernelOp form, RolesOp roles)
      : form(form), roles(roles), plan(form, static_cast<int32_t>(form.getMinBlocks().value_or(1))),
        builder(form.getLoc(), roles) {}
  void lower();

private:
  static constexpr int64_t consumerBarrier = 1, firstTurnBarrier = 2;

  Block &getConsumer() { return roles.getRegion(0).front(); }
  Value constant(int64_t value) { return arith::ConstantIntOp::create(builder, value, 32); }
  /// Leaves the builder in the branch that is taken if the comparison holds.
  scf::IfOp enter(Predicate predicate, Value a, int64_t b, bool withElse = false);
  void lowerTurns(Value warpgroup);

  simt::KernelOp form;
  RolesOp roles;
  RolePlan plan;
  ImplicitLocOpBuilder builder;
};

} // namespace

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
  const int64_t last = plan.consumers / simt::warpgroupThreads - 1;
  auto meet = [&](Value owner, bool arrive) {
    simt::NamedBarrierOp::create(builder,
                                 arith::AddIOp::create(builder, owner, constant(firstTurnBarrier)),
                                 2 * simt::warpgroupThreads, arrive);
  };
  if (!turns.empty() && !wouldDeadlock) {
    builder.setInsertionPointToStart(&getConsumer());
    enter(Predicate::eq, warpgroup, last);
    meet(constant(0), /*arrive=*/true);
    builder.setInsertionPointToEnd(&getConsumer());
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
  const Value thread = getFirstOfWarp(builder);
  lowerTurns(arith::DivUIOp::create(builder, thread, constant(simt::warpgroupThreads)));
  getConsumer().walk([&](simt::BarrierOp barrier) {
    if (barrier.getScope() != simt::CollectiveScope::block)
      return;
    builder.setInsertionPoint(barrier);
    simt::NamedBarrierOp::create(builder, barrier.getLoc(), constant(consumerBarrier),
                                 plan.consumers);
    barrier.erase();
  });

  builder.setInsertionPoint(roles);
  const bool movesRegisters = plan.consumerRegisters > plan.loaderRegisters;
  int64_t end = 0;
  for (auto [role, threads] : llvm::zip(roles.getRoles(), roles.getThreads())) {
    const bool isConsumer = end == 0;
    end += llvm::alignTo<kc::abi::warp_size>(threads);
    scf::IfOp branch = enter(Predicate::ult, thread, end, /*withElse=*/true);
    if (isConsumer && movesRegisters)
      simt::SetRegistersOp::create(builder, plan.consumerRegisters, /*grow=*/true);
    if (threads == 1)
      builder.setInsertionPointToStart(
          scf::IfOp::create(builder, simt::ElectOp::create(builder)).thenBlock());
    builder.getInsertionBlock()->getOperations().splice(builder.getInsertionPoint(),
                                                        role.front().getOperations());
    builder.setInsertionPointToStart(branch.elseBlock());
    if (isConsumer && movesRegisters)
      simt::SetRegistersOp::create(builder, plan.loaderRegisters, /*grow=*/false);
  }
  roles.erase();
  form.setBlock(ArrayRef<int32_t>{plan.countThreads(), 1, 1});
}

namespace {

struct LowerRolesPass : impl::LowerRolesPassBase<LowerRolesPass> {
  void runOnOperation() override {
    for (simt::KernelOp form : getTMAForms(getOperation()))
      for (const RolesOp roles : llvm::make_early_inc_range(form.getOps<RolesOp>()))
        RoleLowering(form, roles).lower();
  }
};

} // namespace
} // namespace kernelc::tile
