#include "kernelc/Analysis/Resources.h"

#include "kc/abi.h"
#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/IR/Target.h"

using namespace mlir;

namespace kernelc {

static kc::abi::Scalar describeSummed(Type type) {
  using enum kc::abi::Scalar;
  if (!type)
    return other;
  if (type.isInteger())
    return u32;
  if (type.isF32())
    return f32;
  return type.isF16() ? f16 : bf16;
}

RecordLayout::RecordLayout(TypeRange sums) {
  constexpr int64_t flagBytes = 128;
  bytes = flagBytes;
  for (auto [number, type] : llvm::enumerate(sums)) {
    if (runs.empty() || sums[number - 1] != type ||
        runs.back().count * simt::getStoredBytes(type) == kc::abi::vector_bytes) {
      runs.push_back({static_cast<int64_t>(number), 0, bytes});
      bytes += int64_t{kc::abi::vector_bytes} * kc::abi::warp_size;
    }
    ++runs.back().count;
  }
}

KernelResources::KernelResources(simt::KernelOp kernel) {
  simt::SharedOp dynamic;
  uint64_t readSinceWait = 0;
  SmallVector<std::pair<Operation *, kc::abi::TensorMap>> copies;
  auto addTensorMap = [&](auto copy, Type summed) {
    kc::abi::TensorMap map{copy.getSlice().template getDefiningOp<simt::SliceOp>().getNumber(),
                           {},
                           describeSummed(summed)};
    llvm::copy(copy.getBox(), map.box);
    copies.emplace_back(copy, map);
  };
  kernel.walk([&](Operation *op) {
    if (auto shared = dyn_cast<simt::SharedOp>(op); shared && shared.getDynamic()) {
      dynamic = shared;
    } else if (shared) {
      // At least enough for neighbouring accesses to be joined.
      const uint32_t alignment = std::max<uint32_t>(shared.getAlignment(), kc::abi::vector_bytes);
      sharedOffsets[op] = static_cast<int64_t>(llvm::alignTo(sharedBytes, alignment));
      sharedBytes = sharedOffsets[op] + simt::getBlockBytes(shared);
    } else if (auto local = dyn_cast<simt::LocalOp>(op)) {
      localBytes += local.getType().getBytes() + local.getAlignment();
    } else if (auto send = dyn_cast<simt::SendSumsOp>(op)) {
      record = RecordLayout(send.getSums().getTypes());
    } else if (auto load = dyn_cast<simt::TensorLoadOp>(op)) {
      addTensorMap(load, nullptr);
      if (load.getCut()) {
        addTensorMap(load, nullptr);
        copies.back().second.cut = 1;
      }
    } else if (auto wait = dyn_cast<simt::AwaitEarlierOp>(op)) {
      waitPoints.push_back(std::exchange(readSinceWait, 0));
      for (const Value input : wait.getInputs())
        if (const uint32_t number = input.getDefiningOp<simt::SliceOp>().getNumber(); number < 64)
          readSinceWait |= uint64_t{1} << number;
    } else if (auto host = dyn_cast<simt::PrecomputeOp>(op)) {
      precomputation = host;
    } else if (auto store = dyn_cast<simt::TensorStoreOp>(op)) {
      addTensorMap(store, store.getAdds().value_or(nullptr));
    }
    hasBlockCollectives |= simt::spansWarps(op);
    hasWarpCollectives |= simt::isWarpCollective(op);
    takesGrid |= isa<simt::WorkDimOp>(op);
    hasGridBarriers |= simt::isBarrier(op, simt::CollectiveScope::grid);
    capabilities |= simt::getNeededCapabilities(op);
    takesShared |= dynamic || isa<simt::LaunchSharedOp>(op);
    if (auto ptx = dyn_cast<simt::PTXOp>(op))
      ptxArchitecture = std::max({ptxArchitecture, ptx.getArch(), 1U});
    else if (simt::isUsersMBarrierOp(op))
      ptxArchitecture = std::max(ptxArchitecture, simt::hopper.number);
  });
  // The launch and the lowering must agree on the order, but see the ops in different ones.
  llvm::sort(copies, [](const auto &first, const auto &second) {
    const kc::abi::TensorMap &a = first.second, &b = second.second;
    return std::tuple(a.slice, std::to_array(b.box), a.summed, a.cut) <
           std::tuple(b.slice, std::to_array(a.box), b.summed, b.cut);
  });
  for (const auto &[copy, map] : copies) {
    if (tensorMaps.empty() || tensorMaps.back() != map)
      tensorMaps.push_back(map);
    tensorMapNumbers.try_emplace(copy, tensorMaps.size() - 1);
  }
  if (kernel.getCluster())
    capabilities |= simt::Capability::clusters;
  if (dynamic)
    sharedOffsets[dynamic] = sharedBytes = static_cast<int64_t>(llvm::alignTo(
        sharedBytes, std::max<uint32_t>(dynamic.getAlignment(), kc::abi::vector_bytes)));
}

SmallVector<Operation *> findPolls(simt::KernelOp kernel) {
  SmallVector<Operation *> polls;
  DenseMap<Operation *, DependenceClosure> tests;
  kernel.walk([&](Operation *op) {
    if (!isa<simt::AtomicLoadOp, simt::AtomicUpdateOp, simt::AtomicCasOp>(op) || op->use_empty())
      return;
    for (auto loop = op->getParentOfType<scf::WhileOp>(); loop;
         loop = loop->getParentOfType<scf::WhileOp>()) {
      DependenceClosure &test = tests[loop];
      test.add(loop.getConditionOp().getCondition());
      if (test.contains(op))
        return polls.push_back(op);
    }
  });
  return polls;
}

} // namespace kernelc
