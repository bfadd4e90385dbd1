// The ops of HopperOps.td, as calls of the runtime's model of that hardware.

#include "CPULowering.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc {

Value CPULowering::pass(ValueRange values, int64_t first) {
  int64_t end = first;
  for (const Value value : values)
    end += simt::getStoredBytes(value.getType());
  if (!passBuffer || end > passBytes) {
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&function.getBody().front());
    const Value bytes = constant(passBytes = end);
    if (passBuffer)
      passBuffer.getArraySizeMutable().assign(bytes);
    else
      passBuffer = LLVM::AllocaOp::create(builder, loc, getPointerType(), builder.getI8Type(),
                                          bytes, kc::abi::vector_bytes);
  }
  for (int64_t offset = first; const Value value : values) {
    LLVM::StoreOp::create(builder, loc, value, offsetBy(passBuffer, offset));
    offset += simt::getStoredBytes(value.getType());
  }
  return offsetBy(passBuffer, first);
}

void CPULowering::replaceWithPassed(Operation *op) {
  builder.replaceOp(op, llvm::map_to_vector(op->getResults(), [&](OpResult result) {
                      return load(result.getType(), passBuffer,
                                  int64_t{4} * result.getResultNumber());
                    }));
}

Value CPULowering::getWorkspace() {
  return call("kc_cpu_workspace", getPointerType(), getThread()).getResult();
}

Value CPULowering::getPrecomputed() {
  return call("kc_cpu_precomputed", getPointerType(), getThread()).getResult();
}

void CPULowering::raiseFlag(Operation *op, Value flag, Value) {
  gather(op, {});
  reportHandOver(op, flag, /*releases=*/true);
  call("kc_cpu_raise_flag", nullptr, {getThread(), flag});
}

void CPULowering::takeFlag(Operation *op, Value flag, Value) {
  call("kc_cpu_take_flag", nullptr, {getThread(), flag});
  gather(op, {});
  reportHandOver(op, flag, /*releases=*/false);
}

void CPULowering::lowerWarpgroupMma(simt::WarpgroupMmaOp op) {
  const bool isLeftShared = op.getALayout().has_value();
  const simt::MatrixLayoutAttr right = op.getBLayout(), left = op.getALayout().value_or(right);
  auto describe = [&](simt::MatrixLayoutAttr layout, Value address) -> Value {
    return arith::AddIOp::create(
        builder, loc, arith::ExtUIOp::create(builder, loc, builder.getI64Type(), address),
        constant(static_cast<int64_t>(layout.getDescriptor())));
  };
  SmallVector<Value> steps;
  for (auto [step, address] : llvm::enumerate(op.getB())) {
    steps.push_back(isLeftShared ? describe(left, op.getA()[step]) : constant(0));
    steps.push_back(describe(right, address));
    if (isLeftShared)
      steps.append(2, constant(0));
    else
      llvm::append_range(steps, op.getA().slice(4 * step, 4));
  }
  const int64_t sumBytes = int64_t{4} * op.getNumResults();
  const auto count = static_cast<int64_t>(op.getB().size());
  const Value firstStep = pass(steps, sumBytes);
  const Value product = pass(
      {getFormat(op.getAFormat()), getFormat(op.getBFormat()),
       constant(left.getTransposed() ? 1 : 0, 32), constant(right.getTransposed() ? 1 : 0, 32),
       constant(count, 32), constant(op.getNumResults(), 32), constant(op.getCommit() ? 1 : 0, 32)},
      sumBytes + count * static_cast<int64_t>(sizeof(kc::abi::WarpgroupStep)));
  const Value sums = pass(op.getSum());
  if (op.getSum().empty())
    LLVM::MemsetOp::create(builder, loc, sums, constant(0, 8), constant(sumBytes),
                           /*isVolatile=*/false);
  call("kc_cpu_warpgroup_mma", nullptr, {getThread(), getSite(op), product, firstStep, sums});
  replaceWithPassed(op);
}

/// Lane 4r + c writes its word of each matrix to place c of row r. Transposed, its halves go to
/// half r of rows 2c and 2c + 1.
void CPULowering::lowerStoreMatrix(simt::StoreMatrixOp op) {
  const Value rows = gather(op, op.getOffset());
  const Value lane = arith::ExtUIOp::create(builder, loc, builder.getI64Type(), getLane());
  auto times = [&](Value value, int64_t factor) -> Value {
    return arith::MulIOp::create(builder, loc, value, constant(factor));
  };
  const Value r = arith::ShRUIOp::create(builder, loc, lane, constant(2));
  const Value c = arith::AndIOp::create(builder, loc, lane, constant(3));
  constexpr int64_t perRow = sizeof(int64_t);
  const bool transposed = op.getTransposed();
  const Value firstRow = offsetBy(rows, transposed ? times(c, 2 * perRow) : times(r, perRow));
  const Value inRow = transposed ? times(r, 2) : times(c, 4);
  for (auto [matrix, word] : llvm::enumerate(op.getWords())) {
    for (const int64_t half : llvm::seq<int64_t>(transposed ? 2 : 1)) {
      const Value row =
          load(builder.getI64Type(), firstRow, (static_cast<int64_t>(matrix) * 8 + half) * perRow);
      const Value address = getAddress(op.getBuffer(), row, inRow);
      reportAccess(op, op.getBuffer(), address, transposed ? 2 : 4, kc::abi::touch::writes);
      const Value part = builder.createOrFold<arith::ShRUIOp>(loc, word, constant(16 * half, 32));
      LLVM::StoreOp::create(
          builder, loc,
          transposed ? arith::TruncIOp::create(builder, loc, builder.getI16Type(), part) : part,
          address);
    }
  }
  builder.eraseOp(op);
}

LogicalResult CPULowering::lowerHopperOp(Operation *op) {
  auto replaceWithCall = [&](StringRef name, ValueRange arguments) {
    SmallVector<Value> all{getThread()};
    llvm::append_range(all, arguments);
    builder.replaceOp(op,
                      call(("kc_cpu_" + name).str(),
                           op->getNumResults() == 0 ? Type() : op->getResult(0).getType(), all));
  };
  auto word = [&](int64_t value) { return constant(value, 32); };
  auto getPlace = [&](auto user) { return getAddress(user.getBuffer(), {}, user.getOffset()); };
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](simt::MBarrierInitOp init) {
        replaceWithCall("mbarrier_init", {getPlace(init), init.getCount()});
      })
      .Case([&](simt::MBarrierArriveOp arrive) {
        replaceWithCall("mbarrier_arrive",
                        {getPlace(arrive), arrive.getRank() ? Value(arrive.getRank()) : word(-1),
                         arrive.getBytes() ? Value(arrive.getBytes()) : word(0)});
      })
      .Case([&](simt::MBarrierWaitOp wait) {
        replaceWithCall("mbarrier_wait", {getSite(op), getPlace(wait), wait.getParity()});
      })
      .Case([&](simt::BulkCopyOp copy) {
        replaceWithCall("bulk_copy", {getSite(op), getName(copy.getBuffer()), getPlace(copy),
                                      getAddress(copy.getSource(), copy.getIndices(), constant(0)),
                                      word(copy.getBytes()),
                                      getAddress(copy.getBarriers(), {}, copy.getBarrier())});
      })
      .Case([&](simt::TensorLoadOp load) {
        const unsigned whole = resources.tensorMapNumbers.lookup(op);
        const Value map = load.getCut() ? LLVM::SelectOp::create(builder, loc, load.getCut(),
                                                                 word(whole + 1), word(whole))
                                        : word(whole);
        replaceWithCall("tensor_load",
                        {getSite(op), map, pass(load.getStart()), getPlace(load),
                         getAddress(load.getBarriers(), load.getBarrier(), constant(0)),
                         word(load.getMulticast() ? 1 : 0)});
      })
      .Case([&](simt::TensorStoreOp store) {
        replaceWithCall("tensor_store",
                        {getSite(op), word(resources.tensorMapNumbers.lookup(op)),
                         pass(store.getStart()), getPlace(store), word(store.getCommit() ? 1 : 0)});
      })
      .Case(
          [&](simt::TensorWaitOp wait) { replaceWithCall("tensor_wait", word(wait.getPending())); })
      .Case([&](simt::AsyncArriveOp arrive) { replaceWithCall("async_arrive", getPlace(arrive)); })
      .Case([&](simt::ProxyFenceOp) { replaceWithCall("proxy_fence", {}); })
      .Case([&](simt::SetRegistersOp) { builder.eraseOp(op); })
      .Case([&](simt::WorkDimOp extent) {
        replaceWithCall("work_dim", word(static_cast<int64_t>(extent.getAxis())));
      })
      .Case([&](simt::MatrixAddressOp address) {
        const Value bytes = arith::SubIOp::create(
            builder, loc,
            LLVM::PtrToIntOp::create(builder, loc, builder.getI32Type(), getPlace(address)),
            LLVM::PtrToIntOp::create(builder, loc, builder.getI32Type(), getSharedMemory()));
        builder.replaceOpWithNewOp<arith::DivUIOp>(op, bytes, word(simt::matrixAddressBytes));
      })
      .Case([&](simt::WarpgroupMmaOp mma) { lowerWarpgroupMma(mma); })
      .Case([&](simt::WarpgroupWaitOp wait) {
        call("kc_cpu_warpgroup_wait", nullptr,
             {getThread(), getSite(op), word(wait.getPending()), pass(wait.getSums()),
              word(wait.getNumResults())});
        replaceWithPassed(op);
      })
      .Case([&](simt::StoreMatrixOp store) { lowerStoreMatrix(store); })
      .Case([&](simt::NamedBarrierOp barrier) {
        replaceWithCall("named_barrier", {getSite(op), barrier.getId(), word(barrier.getThreads()),
                                          word(barrier.getArrive() ? 1 : 0)});
      })
      .Case([&](simt::ClusterSizeOp) { replaceWithCall("cluster_size", {}); })
      .Case([&](simt::BarrierOp barrier) {
        known = barrier.getScope() >= simt::CollectiveScope::cluster;
        if (known)
          replaceWithCall("cluster_barrier", getSite(op));
      })
      .Case([&](simt::ElectOp) {
        builder.replaceOpWithNewOp<arith::CmpIOp>(op, arith::CmpIPredicate::eq, getLane(), word(0));
      })
      .Default([&](Operation *) { known = false; });
  return success(known);
}

} // namespace kernelc
