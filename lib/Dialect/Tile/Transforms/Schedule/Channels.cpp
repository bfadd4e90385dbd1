// Fetched tiles that are needed for about as long share a slot. The ops of the loaders and of the
// consumers are left side by side, so that both pass through the channels in one order.

#include "../Steps.h"
#include "Schedule.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Tile/IR/Products.h"
#include "kernelc/Dialect/Tile/IR/Transfers.h"

using namespace mlir;

namespace kernelc::tile {
namespace {

struct Fetched {
  Operation *load;
  /// Times on the schedule's timeline: its place is known, it is first read, it has been read.
  int64_t known = -1, begin = 0, end = 0;
  bool isReadByThreads = false, isReadByWarpgroups = false;

  bool isPaddingUsed = false;

  int64_t getBytes() const {
    const TileType type = getTileType(load->getResult(0));
    return type.isPadded() && !isPaddingUsed ? FetchedBoxes(type).span : type.getBytes();
  }
};

struct Slot {
  SmallVector<Fetched, 2> tiles;
  int64_t begin, end;
};

} // namespace

/// Warpgroups stop at the end of the shared axis, and at the last column unless they share those
/// out.
static bool readsPadding(MmaOp mma, Value operand) {
  const Layout sum = getLayout(mma);
  const uint32_t warpgroups =
      getUnion(ArrayRef(sum.threads).drop_front(llvm::Log2_32(simt::warpgroupThreads)));
  const Factor right(mma, /*isLeft=*/false);
  const uint32_t rows = mma.getType().getAxisMask(mma.getType().getRank() - 2);
  return operand == mma.getA() ? !mma.getType().contains(rows | warpgroups)
                               : right.project(warpgroups) != 0;
}

static SmallVector<Fetched> findFetched(const Graph &graph, const Timeline &timeline) {
  llvm::MapVector<Operation *, Fetched> found;
  for (auto [number, node] : llvm::enumerate(graph.nodes)) {
    for (const Value operand : node.operands) {
      auto *read = found.find(getViewSource(operand).getDefiningOp());
      if (read == found.end() || isView(node.op))
        continue;
      read->second.end = std::max(read->second.end, timeline.getEnd(number));
    }
    if (!getFetcher(node.op))
      continue;
    Fetched &tile = found[node.op] = {node.op};
    tile.begin = tile.end = timeline.getStart(number);
    for (const unsigned need : node.needs)
      tile.known = std::max(tile.known, timeline.getStart(need));
    tile.isPaddingUsed = !getFetcher(node.op).isTMA();
    for (SmallVector<Value> views(node.op->getResults()); !views.empty();) {
      const Value view = views.pop_back_val();
      for (Operation *user : view.getUsers()) {
        if (auto mma = dyn_cast<MmaOp>(user); mma && mma.getWarpgroups()) {
          tile.isReadByWarpgroups = true;
          tile.isPaddingUsed |= readsPadding(mma, view);
        } else if (isView(user)) {
          views.push_back(user->getResult(0));
        } else {
          tile.isReadByThreads = tile.isPaddingUsed = true;
        }
      }
    }
  }
  return llvm::to_vector(llvm::make_second_range(found));
}

/// Each slot costs a wait between two products. So tiles that are needed for different times share
/// one too, up to `roomyBytes`, at which the ring can still be deep.
static SmallVector<Slot> shareSlots(SmallVector<Fetched> tiles, int64_t round, bool sharesOne,
                                    int64_t roomyBytes) {
  llvm::sort(tiles, [](const Fetched &a, const Fetched &b) {
    return std::pair(a.getBytes() <= smallTileBytes, a.begin) <
           std::pair(b.getBytes() <= smallTileBytes, b.begin);
  });
  SmallVector<Slot> slots;
  for (const Fetched &tile : tiles) {
    // A small tile costs less to hold for longer than a slot of its own costs in waits.
    auto fits = [&](const Slot &slot) {
      const bool isAsLong =
          tile.getBytes() <= smallTileBytes ? tile.end <= slot.end : tile.end == slot.end;
      const bool isRoomy =
          std::max(tile.end, slot.end) / round == slot.begin / round &&
          llvm::sum_of(llvm::map_range(slot.tiles, std::mem_fn(&Fetched::getBytes)),
                       tile.getBytes()) <= roomyBytes;
      return sharesOne || ((isAsLong || isRoomy) && tile.known < slot.begin &&
                           slot.begin <= tile.begin && slot.begin / round == tile.begin / round);
    };
    if (auto *slot = llvm::find_if(slots, fits); slot != slots.end()) {
      slot->tiles.push_back(tile);
      slot->begin = std::min(slot->begin, tile.begin);
      slot->end = std::max(slot->end, tile.end);
    } else {
      slots.push_back({{tile}, tile.begin, tile.end});
    }
  }
  return slots;
}

/// The TMA unit knows the tensor, and not the piece.
static SmallVector<Value> getPlaceInTensor(LoadOp load, function_ref<Value(Operation *)> add) {
  ImplicitLocOpBuilder builder(load.getLoc(), load.getContext());
  SmallVector<Value> indices(load.getIndices());
  for (auto [axis, whole] : llvm::enumerate(getPiece(load.getBuffer()))) {
    if (whole == kc::abi::whole_axis)
      continue;
    auto constant = [&](int64_t value) {
      return add(arith::ConstantIntOp::create(builder, value, 64));
    };
    const Value piece = add(IndexOp::create(builder, load.getBuffer(), axis));
    const Value origin = add(arith::MulIOp::create(builder, piece, constant(whole)));
    const Value within = add(
        arith::MulIOp::create(builder, indices[axis], constant(load.getType().getExtents()[axis])));
    indices[axis] = add(arith::AddIOp::create(builder, origin, within));
  }
  return indices;
}

namespace {

/// Makes ops that stand nowhere yet, and puts them into the program.
class SlotWriter {
public:
  SlotWriter(const Slot &slot, simt::KernelOp form, Program &program)
      : slot(slot), form(form), program(program),
        builder(slot.tiles.front().load->getLoc(), form.getContext()) {}
  ChannelOp run();

private:
  int64_t getRound() const { return static_cast<int64_t>(program.size()); }
  Value add(Operation *op, int64_t time) {
    program[time % getRound()].push_back({op, time >= getRound()});
    return op->getNumResults() > 0 ? op->getResult(0) : Value();
  }
  void addFetch(const Fetched &tile, ChannelOp channel, Value reserved, int32_t offset,
                int64_t time);

  const Slot &slot;
  simt::KernelOp form;
  Program &program;
  ImplicitLocOpBuilder builder;
};

} // namespace

void SlotWriter::addFetch(const Fetched &tile, ChannelOp channel, Value reserved, int32_t offset,
                          int64_t time) {
  builder.setLoc(tile.load->getLoc());
  const TileType type = getTileType(tile.load->getResult(0));
  auto gather = dyn_cast<GatherOp>(tile.load);
  auto load = dyn_cast<LoadOp>(tile.load);
  SmallVector<Value> indices =
      gather ? SmallVector<Value>(gather.getIndices())
             : getPlaceInTensor(load, [&](Operation *op) { return add(op, time); });
  const ArrayRef<int32_t> piece = getPiece(tile.load->getOperand(0));
  for (auto [index, extent, whole] : llvm::zip(indices, type.getExtents(), piece))
    if (whole == kc::abi::whole_axis) {
      // Far outside any tensor, but near enough not to wrap.
      constexpr int64_t far = int64_t{1} << 40;
      auto constant = [&](int64_t value) {
        return add(arith::ConstantIntOp::create(builder, value, 64), time);
      };
      index = add(arith::MinSIOp::create(builder, index, constant(far)), time);
      index = add(arith::MaxSIOp::create(builder, index, constant(-far)), time);
      index = add(arith::MulIOp::create(builder, index, constant(extent)), time);
    }
  add(FetchOp::create(builder, tile.load->getOperand(0), indices, channel, reserved, offset,
                      type.withLayout(nullptr), getFetcher(tile.load),
                      load && (load.getByElement() || !piece.empty()),
                      gather ? gather.getRunAttr() : nullptr),
      time);
}

ChannelOp SlotWriter::run() {
  const bool hasRoles = getForm(form) == Form::tma;
  SmallVector<int32_t> offsets;
  int64_t bytes = 0, bytesByTMA = 0;
  bool acquireFences = false, releaseFences = false;
  for (const Fetched &tile : slot.tiles) {
    const bool isByTMA = getFetcher(tile.load).isTMA();
    constexpr int64_t lineBytes = 128;
    bytes =
        llvm::alignTo(bytes, isByTMA || tile.isReadByWarpgroups ? simt::swizzlePeriod : lineBytes);
    offsets.push_back(static_cast<int32_t>(bytes));
    bytes += tile.getBytes();
    bytesByTMA += isByTMA ? FetchedBoxes(getTileType(tile.load->getResult(0))).getTotalBytes() : 0;
    acquireFences |= !isByTMA && tile.isReadByWarpgroups;
    releaseFences |= isByTMA && tile.isReadByThreads;
  }
  auto top = ImplicitLocOpBuilder::atBlockBegin(builder.getLoc(), &form.getBody().front());
  auto channel =
      ChannelOp::create(top, getSlice(slot.tiles.front().load->getOperand(0)).getSourceName(),
                        llvm::alignTo(bytes, hasRoles ? simt::swizzlePeriod : 128),
                        (slot.end - slot.begin) / getRound() + 1);

  const Value reserved =
      add(ReserveOp::create(builder, channel,
                            hasRoles ? builder.getI32IntegerAttr(static_cast<int32_t>(bytesByTMA))
                                     : nullptr,
                            ValueRange()),
          slot.begin);
  for (auto [tile, offset] : llvm::zip(slot.tiles, offsets))
    addFetch(tile, channel, reserved, offset, hasRoles ? slot.begin : tile.begin);
  if (hasRoles)
    add(CommitOp::create(builder, channel, reserved), slot.begin);
  const Value acquired =
      add(AcquireOp::create(builder, builder.getI32Type(), TypeRange(), channel, acquireFences),
          slot.begin);
  for (auto [tile, offset] : llvm::zip(slot.tiles, offsets)) {
    builder.setLoc(tile.load->getLoc());
    tile.load->replaceAllUsesWith(ValueRange(
        add(StagedOp::create(builder, tile.load->getResult(0).getType(), channel, acquired, offset),
            slot.begin)));
  }
  add(ReleaseOp::create(builder, channel, /*keep=*/0, releaseFences), slot.end);
  return channel;
}

SmallVector<ChannelOp> addChannels(const Graph &graph, const Schedule &schedule, Program &program) {
  const Timeline timeline(graph, schedule);
  auto form = graph.block.getTerminator()->getParentOfType<simt::KernelOp>();
  const SmallVector<Fetched> tiles = findFetched(graph, timeline);
  for (auto &lines : program)
    llvm::erase_if(lines, [](const Line &line) { return getFetcher(line.op); });
  SmallVector<ChannelOp> held;
  // Several warpgroups have a multiprocessor's shared memory to themselves.
  constexpr int64_t deepRing = 4, forStores = int64_t{16} * 1024;
  const int64_t roomyBytes = graph.loop && form.getBlockThreads() > simt::warpgroupThreads
                                 ? (simt::getTarget(form).getSharedBytes() - forStores) / deepRing
                                 : 0;
  for (const Slot &slot :
       shareSlots(tiles, timeline.getRound(), getForm(form) != Form::tma, roomyBytes)) {
    ChannelOp channel = SlotWriter(slot, form, program).run();
    if (schedule.carried.empty() || slot.end < timeline.getRound())
      continue;
    // With no prologue, the first iteration finds no earlier slot to release.
    Line &release = program[slot.end % timeline.getRound()].back();
    release.isLate = false;
    cast<ReleaseOp>(release.op).setKeep(channel.getSlots() - 1);
    held.push_back(channel);
  }
  for (const Fetched &tile : tiles)
    tile.load->erase();
  return held;
}

} // namespace kernelc::tile
