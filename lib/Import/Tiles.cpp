// What Import does for tile kernels while they are LLVM IR: it keeps the two tracks apart, frees
// tiles from arrays, and resolves the markers that name a slice or the grid.

#include "Importer.h"
#include "TileBodies.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace kernelc::import {

bool isTileMarker(Marker marker) {
  return marker >= Marker::tile_index && marker <= Marker::tile_end;
}

bool isTileTransfer(Marker marker) {
  return marker >= Marker::tile_load && marker <= Marker::tile_scatter;
}

/// What a marker is to the user, if it speaks of single threads.
static StringRef describeSimtMarker(Marker marker) {
  switch (marker) {
  case Marker::thread_idx:
  case Marker::block_dim:
  case Marker::block_idx:
  case Marker::grid_dim:
  case Marker::max_domain:
  case Marker::lane:
    return "ask for a thread's or a block's position; use kc::tile_idx or kc::iota";
  case Marker::shared:
  case Marker::launch_shared:
    return "declare shared memory, which the compiler manages";
  case Marker::barrier:
  case Marker::barrier_count:
  case Marker::warp_barrier:
  case Marker::grid_barrier:
  case Marker::cluster_barrier:
  case Marker::fence:
    return "use a barrier or a fence: it runs as one thread, in program order";
  case Marker::shuffle:
  case Marker::shuffle64:
  case Marker::ballot:
  case Marker::match:
  case Marker::reduce:
  case Marker::prefix_sum32:
  case Marker::prefix_sum64:
  case Marker::mma:
    return "use a warp collective; use kc::reduce or kc::scan";
  case Marker::unsafe:
  case Marker::raw:
  case Marker::address:
  case Marker::ptx:
  case Marker::cluster:
  case Marker::mbarrier:
    return "use unsafe code";
  case Marker::store:
  case Marker::load_matrix:
  case Marker::copy_async:
  case Marker::copy_bulk:
  case Marker::commit_copies:
  case Marker::wait_copies:
  case Marker::counter:
    return "move data as one thread; use kc::load, kc::gather or kc::scatter";
  case Marker::print:
    return "print";
  default:
    return "";
  }
}

void checkTrack(Importer &importer, Function &entry) {
  const KernelInfo &kernel = *importer.kernel;
  const bool isTiled = kernel.track == kc::abi::Track::tile;
  for (Instruction &instruction : instructions(entry)) {
    const std::optional<Marker> marker = getMarker(&instruction);
    if (marker && isTiled && !describeSimtMarker(*marker).empty())
      return importer.unsupported(instruction,
                                  "a tile kernel cannot " + describeSimtMarker(*marker));
    if (marker && !isTiled && isTileMarker(*marker))
      return importer.unsupported(instruction, "tiles exist only in a [[kc::tile_kernel]]");
  }
  for (const SliceInfo &slice : kernel.slices)
    if (slice.access == (isTiled ? kc::abi::Access::disjoint : kc::abi::Access::tile))
      return importer.unsupported(entry.back().back(),
                                  "'" + slice.name + "' must be a " +
                                      (isTiled ? "kc::TileOut in a [[kc::tile_kernel]]"
                                               : "kc::DisjointSlice in a [[kc::kernel]]"));
  for (const SliceInfo &slice : kernel.slices)
    if (slice.access == kc::abi::Access::tile &&
        slice.isRagged != kernel.slices[kernel.findPartition().value_or(0)].isRagged)
      return importer.unsupported(
          entry.back().back(),
          "a kernel cannot have both a kc::RaggedOut and a kc::TileOut, as their pieces differ");
}

bool appliesCallable(Function &function) {
  return any_of(instructions(function), [](Instruction &instruction) {
    return getMarker(&instruction) == Marker::tile_begin;
  });
}

/// Whether `address` may lie in an argument, or in what one refers to.
static bool belongsToCaller(const Value *address) {
  SmallPtrSet<const Value *, 8> seen;
  for (SmallVector<const Value *> worklist{address}; !worklist.empty();) {
    SmallVector<const Value *> objects;
    getUnderlyingObjects(worklist.pop_back_val(), objects, /*LI=*/nullptr, /*MaxLookup=*/0);
    for (const Value *object : objects) {
      if (const auto *argument = dyn_cast<Argument>(object);
          argument && !argument->hasStructRetAttr())
        return true;
      if (const auto *load = dyn_cast<LoadInst>(object); load && seen.insert(load).second)
        worklist.push_back(load->getPointerOperand());
    }
  }
  return false;
}

void rejectCapturedWrites(Importer &importer, Function &function) {
  for (Instruction &instruction : instructions(function)) {
    const Value *target = nullptr;
    if (auto *store = dyn_cast<StoreInst>(&instruction); store && !store->isAtomic())
      target = store->getPointerOperand();
    else if (auto *copy = dyn_cast<MemIntrinsic>(&instruction))
      target = copy->getDest();
    if (target && belongsToCaller(target))
      return importer.unsupported(
          instruction, "a function that is applied to elements cannot modify what it captures");
  }
}

static bool holdsTiles(Type *type) {
  auto *record = dyn_cast<StructType>(type);
  if (record && record->hasName() &&
      record->getName().split('.').second.split('.').first == "kc::Tile")
    return true;
  return any_of(type->subtypes(), holdsTiles);
}

static bool stepsThroughTiles(Instruction &instruction, BasicBlock &header) {
  auto *step = dyn_cast<GetElementPtrInst>(&instruction);
  if (!step || (step->hasAllConstantIndices() && !isa<PHINode>(step->getPointerOperand())))
    return false;
  SmallVector<const Value *> objects;
  getUnderlyingObjects(step, objects);
  return any_of(objects, [](const Value *object) {
    const auto *variable = dyn_cast<AllocaInst>(object);
    return variable && holdsTiles(variable->getAllocatedType());
  });
}

static void resolveGrid(Importer &importer, CallInst &call, const ObjectTable &objects) {
  const std::optional<unsigned> partition = importer.kernel->findPartition();
  const SliceInfo *output = partition ? &importer.kernel->slices[*partition] : nullptr;
  const bool counts = getMarker(&call) == Marker::tile_count;
  IRBuilder<> builder(&call);
  Type *type = builder.getInt64Ty();
  auto along = [&](unsigned axis) -> Value * {
    if (!output ? axis >= 3 : axis >= output->rank || output->tile[axis] == kc::abi::whole_axis)
      return builder.getInt64(counts ? 1 : 0);
    if (!output)
      return createMarker(builder, counts ? Marker::grid_dim : Marker::block_idx, type,
                          builder.getInt32(axis));
    if (!counts)
      return createMarker(builder, Marker::tile_index, type, builder.getInt32(axis));
    Value *extent =
        objects.createExtent(builder, ObjectTable::getSlice(partition.value_or(0)), axis);
    Value *count =
        builder.CreateUDiv(builder.CreateAdd(extent, builder.getInt64(output->tile[axis] - 1)),
                           builder.getInt64(output->tile[axis]));
    if (axis > 0 || !output->isRagged)
      return count;
    Value *offsets =
        objects.createExtent(builder, ObjectTable::getSlice(partition.value_or(0) + 1), 0);
    return builder.CreateAdd(count, builder.CreateSub(offsets, builder.getInt64(1)));
  };
  Value *axis = builder.CreateSExt(call.getArgOperand(0), type);
  importer.createIndexCheck(builder, axis, builder.getInt64(kc::abi::max_tile_rank),
                            "the axes of the grid of tiles");
  call.replaceAllUsesWith(
      selectByObject(builder, axis, to_vector(seq<unsigned>(kc::abi::max_tile_rank)), along));
  call.eraseFromParent();
}

static void resolveFit(Importer &importer, CallInst &call) {
  if (getConstantArgument(call, 0) == 0)
    return importer.error(call, Tag::Contract, "this number does not fit the tile's element type");
  IRBuilder<> builder(&call);
  importer.createCheck(builder, call.getArgOperand(0), kc::abi::Fault::overflow,
                       "a number does not fit a tile's element type");
  call.eraseFromParent();
}

/// Makes the handle a constant, with a branch for each slice that it may name.
static void resolveTransfer(Importer &importer, CallInst &call, const ObjectTable &objects) {
  const SmallVector<unsigned> candidates = checkHandle(importer, call, objects);
  Value *handle = call.getArgOperand(0);
  for (const unsigned number : candidates) {
    call.setArgOperand(0, ConstantInt::get(handle->getType(), number));
    if (number == candidates.back())
      break;
    IRBuilder<> builder(&call);
    Instruction *thenEnd = nullptr;
    Instruction *elseEnd = nullptr;
    SplitBlockAndInsertIfThenElse(createIsObject(builder, handle, number), call.getIterator(),
                                  &thenEnd, &elseEnd);
    Instruction *copy = call.clone();
    copy->insertBefore(thenEnd->getIterator());
    if (!call.getType()->isVoidTy()) {
      PHINode *either = PHINode::Create(call.getType(), 2, "", call.getIterator());
      call.replaceAllUsesWith(either);
      either->addIncoming(copy, thenEnd->getParent());
      either->addIncoming(&call, elseEnd->getParent());
    }
    call.moveBefore(elseEnd->getIterator());
  }
}

void resolveTiles(Importer &importer, Function &entry, ObjectTable &objects) {
  if (importer.kernel->track != kc::abi::Track::tile)
    return;
  unrollLoops(importer, entry, stepsThroughTiles);
  for (Instruction *instruction :
       SmallVector<Instruction *>(make_pointer_range(instructions(entry)))) {
    const std::optional<Marker> marker = getMarker(instruction);
    if (marker == Marker::tile_index || marker == Marker::tile_count)
      resolveGrid(importer, *cast<CallInst>(instruction), objects);
    else if (marker == Marker::tile_fits)
      resolveFit(importer, *cast<CallInst>(instruction));
    else if (marker && isTileTransfer(*marker))
      resolveTransfer(importer, *cast<CallInst>(instruction), objects);
  }
}

} // namespace kernelc::import
