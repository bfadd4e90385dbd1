#include "Launch.h"

#include "kc/abi.h"
#include "kernelc/Analysis/Resources.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

/// Every device has these limits, and the launch checks them.
static constexpr std::array<int64_t, 3> maxGrid{(int64_t{1} << 31) - 1, 65535, 65535};
static constexpr std::array<int64_t, 3> maxBlock{1024, 1024, 64};

std::string getName(Value buffer) {
  return buffer.getDefiningOp<simt::BufferOpInterface>().getSourceName().str();
}

Launch::Launch(Terms &terms, simt::KernelOp kernel) : terms(terms) {
  const std::optional<ArrayRef<int32_t>> fixed = kernel.getBlock();
  const int64_t declared = kernel.getMaxThreads().value_or(0);
  const int64_t maxThreads = declared > 0 ? std::min<int64_t>(declared, kc::abi::max_block_threads)
                                          : kc::abi::max_block_threads;
  const bool wholeWarps =
      KernelResources(kernel).hasWarpCollectives && maxThreads >= kc::abi::warp_size;
  const unsigned domain = kernel.getDomain();
  rowsAreWarps = domain == 1 || (fixed && (*fixed)[0] % kc::abi::warp_size == 0);

  for (const unsigned axis : llvm::seq(3U)) {
    const std::string suffix = std::string("().") + "xyz"[axis];
    auto input = [&](Role role, const std::string &name, int64_t most) {
      return terms.variable({role, name + suffix, Interval::of(1, axis < domain ? most : 1),
                             Level::Launch, nullptr, axis});
    };
    gridSize[axis] = input(Role::GridSize, "grid_dim", maxGrid[axis]);
    blockSize[axis] =
        fixed ? terms.number((*fixed)[axis])
              : input(Role::BlockSize, "block_dim", std::min(maxBlock[axis], maxThreads));
    block[axis] = terms.variable({Role::BlockId,
                                  "block_idx" + suffix,
                                  {Number(0), gridSize[axis]->range.high - 1},
                                  Level::Block});
    thread[axis] = terms.variable({Role::ThreadId,
                                   "thread_idx" + suffix,
                                   {Number(0), blockSize[axis]->range.high - 1},
                                   axis > 0 && rowsAreWarps ? Level::Warp : Level::Thread});
    limits.append({terms.lt(block[axis], gridSize[axis]), terms.lt(thread[axis], blockSize[axis])});
  }
  sharedBytes = terms.variable(
      {Role::SharedBytes, "shared_bytes", Interval::of(0, kc::abi::max_shared_bytes)});
  if (rowsAreWarps)
    terms.setLaneVariable(thread[0]);
  rank = terms.add(
      thread[0], terms.mul(blockSize[0], terms.add(thread[1], terms.mul(blockSize[1], thread[2]))));
  const Term warpSize = terms.number(kc::abi::warp_size);
  warp = terms.div(rank, warpSize);
  const Term threads = terms.mul(blockSize[0], terms.mul(blockSize[1], blockSize[2]));
  if (fixed)
    return;
  limits.push_back(terms.le(threads, terms.number(maxThreads)));
  if (wholeWarps)
    limits.push_back(terms.isZero(terms.mod(threads, warpSize)));
}

Term Launch::getExtent(Value buffer, unsigned axis) {
  auto type = cast<simt::BufferType>(buffer.getType());
  if (!ShapedType::isDynamic(type.getExtents()[axis]))
    return terms.number(type.getExtents()[axis]);
  Term &extent = extents[{buffer, axis}];
  if (!extent) {
    const std::string accessor =
        type.getRank() == 1 ? ".size()" : ".extent(" + std::to_string(axis) + ")";
    extent = terms.variable({Role::Extent, getName(buffer) + accessor,
                             Interval::of(0, kc::abi::max_extent), Level::Launch,
                             buffer.getDefiningOp(), axis});
  }
  return extent;
}

Term Launch::getParam(simt::LoadOp load, int64_t offset, bool &isSigned) {
  auto param = load.getBuffer().getDefiningOp<simt::ParamOp>();
  const unsigned width = load.getType().getIntOrFloatBitWidth();
  auto [entry, isNew] = params.try_emplace({param.getParam(), offset, width});
  if (isNew) {
    const std::string name = param.getAggregate() || offset != 0
                                 ? "(" + getName(param) + " at byte " + std::to_string(offset) + ")"
                                 : getName(param);
    entry->second = {terms.variable({Role::Param, name, Interval::ofType(width, isSigned),
                                     Level::Launch, load, static_cast<unsigned>(offset)}),
                     isSigned};
  }
  isSigned = entry->second.second;
  return entry->second.first;
}

const Symbol *Launch::getFunction(Value key, unsigned variant, function_ref<Symbol()> describe) {
  const Symbol *&function = functions[{key, variant}];
  if (!function)
    function = terms.declare(describe());
  return function;
}

SmallVector<Term> Launch::getIds(Level level) const {
  SmallVector<Term> ids;
  if (level >= Level::Block)
    llvm::append_range(ids, block);
  if (level == Level::Warp)
    ids.push_back(warp);
  if (level == Level::Thread)
    llvm::append_range(ids, thread);
  llvm::erase_if(ids, [](Term id) { return id->isConstant(); });
  return ids;
}

Term Launch::getTwin(Term variable) {
  if (variable->isConstant())
    return variable;
  Term &twin = twins[variable];
  if (!twin) {
    Symbol copy = *variable->symbol;
    copy.name += "'";
    twin = terms.variable(std::move(copy));
  }
  return twin;
}

Term Launch::inOtherThread(Term term, function_ref<bool(Term)> isShared) {
  return terms.rewrite(term, [&](Term inner) -> Term {
    if (inner->level == Level::Launch && !inner->has(HasCounter))
      return inner;
    return inner->isVariable() && !isShared(inner) ? getTwin(inner) : nullptr;
  });
}

} // namespace kernelc::prover
