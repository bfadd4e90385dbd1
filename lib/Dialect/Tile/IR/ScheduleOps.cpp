// The ops in which a schedule is written. Whether they keep their protocol is for `tile-validate`.

#include "kernelc/Dialect/Tile/IR/Transfers.h"

using namespace mlir;
using namespace kernelc::tile;

LogicalResult AwaitOp::verify() {
  if (getSums().getTypes() != getResultTypes())
    return emitOpError("expected results like the sums");
  if (!llvm::all_of(getReads(), isShared))
    return emitOpError("expected the tiles that were read to be in shared memory");
  return success();
}

LogicalResult RolesOp::verify() {
  if (getThreads().empty() || getThreads().size() != getNumRegions())
    return emitOpError("expected threads for each of at least one role, but got ")
           << getThreads().size() << " for " << getNumRegions();
  return success();
}

LogicalResult ChannelOp::verify() {
  if (getSlots() == 0)
    return emitOpError("expected at least one slot");
  return success();
}

static auto getFetches(ChannelOp channel) {
  return llvm::map_range(llvm::make_filter_range(channel->getUsers(), llvm::IsaPred<FetchOp>),
                         [](Operation *user) { return cast<FetchOp>(user); });
}

uint32_t ChannelOp::countCopiers() {
  uint32_t threads = 0;
  for (FetchOp fetch : getFetches(*this))
    threads = std::max(threads, fetch.getFetcher().getThreads());
  return threads;
}

uint32_t ChannelOp::countMessages() {
  size_t most = 0;
  for (Operation *user : getResult().getUsers())
    if (auto reserve = dyn_cast<ReserveOp>(user))
      most = std::max(most, reserve.getSent().size());
  return most;
}

bool ChannelOp::usesTMA() {
  return llvm::any_of(getFetches(*this), [](FetchOp fetch) { return fetch.getFetcher().isTMA(); });
}

bool ChannelOp::usesMulticast() {
  return llvm::any_of(getFetches(*this), [](FetchOp fetch) { return fetch.getMulticast(); });
}

static LogicalResult verifyInSlot(Operation *op, Value channel, uint32_t offset, TileType type) {
  ChannelOp ring = getChannel(channel);
  const int64_t bytes = type.isPadded() ? FetchedBoxes(type).span : type.getBytes();
  if (!ring || offset + bytes > static_cast<int64_t>(ring.getSlotBytes()))
    return op->emitOpError("expected a channel whose slots have ") << offset + bytes << " bytes";
  return success();
}

LogicalResult FetchOp::verify() {
  if (getIndices().size() != getBuffer().getType().getRank())
    return emitOpError("expected an index for each axis of the slice");
  if (getFetcher().isTMA() ? llvm::any_of(getIndices(), isTile) : getMulticast())
    return emitOpError("expected threads to gather, and the TMA unit to multicast");
  return verifyInSlot(*this, getChannel(), getOffset(), getTile());
}

LogicalResult StagedOp::verify() {
  if (!isShared(getResult()))
    return emitOpError("expected a tile in shared memory, but got ") << getType();
  return verifyInSlot(*this, getChannel(), getOffset(), getType());
}
