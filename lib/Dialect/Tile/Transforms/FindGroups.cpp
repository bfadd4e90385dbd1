// A ragged output's pieces are numbered group by group. A run walks the offsets up to the group of
// its number, and checks each on the way. So its rows follow those of all earlier runs, and a later
// run fails before it could write one of them.

#include "Steps.h"

#include "kernelc/Support/KernelInfo.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

#define GEN_PASS_DEF_FINDGROUPSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

/// The kernel's own code cannot name them, so their slice has been dropped.
static Value declareOffsets(simt::SliceOp output) {
  ImplicitLocOpBuilder builder(output.getLoc(), output);
  const auto type = builder.getType<simt::BufferType>(
      simt::Memory::input, SmallVector<int64_t>(2, ShapedType::kDynamic), 4);
  const unsigned before =
      SliceLayout{static_cast<unsigned>(output.getType().getRank())}.handle() + sizeof(uint64_t);
  return simt::SliceOp::create(builder, type, (output.getSourceName() + ".offsets").str(),
                               /*alignment=*/4, output.getNumber() + 1, output.getParam(),
                               output.getOffset() + before, /*dense=*/false, /*aligned=*/false,
                               nullptr, nullptr, nullptr);
}

namespace {

class GroupSearch {
public:
  GroupSearch(ImplicitLocOpBuilder &builder, simt::SliceOp output)
      : builder(builder), output(output), offsets(declareOffsets(output)) {}

  /// Gives whether this run has a piece, and replaces the output's `tile.group`s.
  Value run();

private:
  Value constant(int64_t value) { return arith::ConstantIntOp::create(builder, value, 64); }
  template <typename Op> Value make(Value a, Value b) { return Op::create(builder, a, b); }
  Value compare(Predicate predicate, Value a, Value b) {
    return arith::CmpIOp::create(builder, predicate, a, b);
  }
  Value readOffset(Value group);
  void checkAtMost(Value offset, Value limit, StringRef what);

  ImplicitLocOpBuilder &builder;
  simt::SliceOp output;
  Value offsets;
};

} // namespace

Value GroupSearch::readOffset(Value group) {
  auto readWord = [&](Value word) {
    return widenIndex(builder,
                      simt::LoadOp::create(builder, builder.getI32Type(), offsets,
                                           ValueRange{group, word}, constant(0), 4),
                      Element::u32);
  };
  const Value last = make<arith::SubIOp>(simt::ExtentOp::create(builder, offsets, 1), constant(1));
  const Value high = make<arith::ShLIOp>(readWord(last), constant(32));
  // With one word, that is read twice and gives the sign.
  const Value value = make<arith::OrIOp>(high, readWord(constant(0)));
  return arith::SelectOp::create(builder, compare(Predicate::eq, last, constant(0)),
                                 make<arith::ShRSIOp>(value, constant(32)), value);
}

void GroupSearch::checkAtMost(Value offset, Value limit, StringRef what) {
  simt::CheckOp::create(builder, compare(Predicate::ule, offset, limit), simt::Fault::index,
                        (what + " '" + output.getSourceName() + "'").str(),
                        ValueRange{offset, limit});
}

Value GroupSearch::run() {
  const int64_t height = getPiece(output).front();
  const Value groups = countGroups(builder, offsets),
              rows = simt::ExtentOp::create(builder, output, 0);
  // The group, its first row, and how many of the pieces from there on belong to earlier runs.
  const SmallVector<Value> start{constant(0), readOffset(constant(0)),
                                 IndexOp::create(builder, output, 0)};
  auto search = scf::WhileOp::create(
      builder, SmallVector<Type>(5, builder.getI64Type()), start,
      [&](OpBuilder &, Location, ValueRange state) {
        const Value group = state[0], begin = state[1], earlier = state[2];
        const Value end =
            readOffset(make<arith::MinUIOp>(make<arith::AddIOp>(group, constant(1)), groups));
        checkAtMost(end, rows, "an offset into the rows of");
        checkAtMost(begin, end, "the rows before the next offset of");
        const Value pieces = make<arith::DivUIOp>(
            make<arith::AddIOp>(make<arith::SubIOp>(end, begin), constant(height - 1)),
            constant(height));
        scf::ConditionOp::create(builder,
                                 make<arith::AndIOp>(compare(Predicate::ult, group, groups),
                                                     compare(Predicate::uge, earlier, pieces)),
                                 ValueRange{group, begin, end, earlier, pieces});
      },
      [&](OpBuilder &, Location, ValueRange state) {
        scf::YieldOp::create(builder,
                             ValueRange{make<arith::AddIOp>(state[0], constant(1)), state[2],
                                        make<arith::SubIOp>(state[3], state[4])});
      });
  SmallVector<Value> found(search.getResults().take_front(3));
  found.push_back(
      make<arith::AddIOp>(found[1], make<arith::MulIOp>(search.getResult(3), constant(height))));
  for (Operation *user : output->getUsers())
    if (isa<GroupOp>(user))
      user->replaceAllUsesWith(found);
  return compare(Predicate::ult, found[0], groups);
}

static void findGroups(simt::KernelOp kernel) {
  const SmallVector<Operation *> work = getWork(kernel);
  ImplicitLocOpBuilder builder(kernel.getLoc(), kernel.getBody().front().getTerminator());
  Value hasPiece;
  for (simt::SliceOp slice : kernel.getOps<simt::SliceOp>()) {
    if (!isRagged(slice))
      continue;
    const Value own = GroupSearch(builder, slice).run();
    if (hasPiece)
      simt::CheckOp::create(builder, arith::CmpIOp::create(builder, Predicate::eq, own, hasPiece),
                            simt::Fault::require, "the ragged outputs have equally many pieces",
                            ValueRange());
    hasPiece = own;
  }
  if (!hasPiece)
    return;
  auto branch = scf::IfOp::create(builder, hasPiece, /*withElseRegion=*/false);
  for (Operation *op : work)
    op->moveBefore(branch.thenYield());
  kernel.walk([](GroupOp group) { group.erase(); });
}

namespace {

struct FindGroupsPass : impl::FindGroupsPassBase<FindGroupsPass> {
  void runOnOperation() override { llvm::for_each(getTileKernels(getOperation()), findGroups); }
};

} // namespace
} // namespace kernelc::tile
