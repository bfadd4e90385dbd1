// The ops of HopperOps.td, as inline PTX. LLVM's own `wgmma` takes no operand from registers, and
// its wait does not hold back the uses of a sum.

#include "GPULowering.h"

#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Support/KernelInfo.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;

namespace kernelc {

std::string listOperands(size_t first, size_t count) {
  return "{" +
         llvm::join(llvm::map_range(llvm::seq(first, first + count),
                                    [](size_t number) { return "$" + std::to_string(number); }),
                    ", ") +
         "}";
}

Value GPULowering::getSharedAddress(Value buffer, Value offset) {
  return LLVM::PtrToIntOp::create(builder, loc, builder.getI32Type(),
                                  getAddress(buffer, {}, offset));
}

Value GPULowering::getTensorMap(Operation *copy) {
  const size_t param = kernel.getParamSizes().size() + resources.tensorMapNumbers.lookup(copy);
  if (auto load = dyn_cast<simt::TensorLoadOp>(copy); load && load.getCut())
    return LLVM::SelectOp::create(builder, loc, load.getCut(), getParamAddress(param + 1),
                                  getParamAddress(param));
  return getParamAddress(param);
}

void GPULowering::prefetchTensorMaps(ValueRange maps) {
  // The first warp sets up the barriers.
  std::string text = "{\n\t.reg .pred %leads;\n\t.reg .b32 %own;\n\tmov.u32 %own, %tid.x;"
                     "\n\tsetp.eq.u32 %leads, %own, 32;";
  // A slice's first map has its largest box. The others are mostly for its edges.
  llvm::SmallDenseSet<uint32_t> slices;
  for (auto [map, described] : llvm::enumerate(resources.tensorMaps))
    if (slices.insert(described.slice).second)
      text += formatv("\n\t@%leads prefetch.tensormap [${0}];", map);
  createAssembly(nullptr, text + "\n\t}", llvm::join(SmallVector<StringRef>(maps.size(), "l"), ","),
                 maps);
}

/// The next launch is admitted only after the wait. Any sooner, and the blocks of many later
/// launches crowd onto the first multiprocessors to fall idle.
void GPULowering::lowerAwait(simt::AwaitEarlierOp wait) {
  simt::SliceOp any = *function.getOps<simt::SliceOp>().begin();
  const Value chosen =
      load(builder.getI32Type(), getParamAddress(any.getParam()),
           any.getOffset() + SliceLayout{static_cast<unsigned>(any.getType().getRank())}.handle());
  createAssembly(nullptr,
                 formatv("{{\n\t.reg .pred %here;\n\tsetp.eq.u32 %here, $0, {0};"
                         "\n\t@%here griddepcontrol.wait;"
                         "\n\t@%here griddepcontrol.launch_dependents;\n\t}",
                         wait.getPoint())
                     .str(),
                 "r,~{memory}", chosen);
  // LLVM moves an invariant load anywhere that its address is known.
  for (const Value input : wait.getInputs()) {
    Value &start = getStart(input);
    start = createAssembly(start.getType(), "", "=l,0", start);
  }
  builder.eraseOp(wait);
}

Value GPULowering::getWorkspace() {
  return getParamAddress(kernel.getParamSizes().size() + resources.tensorMaps.size());
}

void GPULowering::raiseFlag(Operation *, Value flag, Value key) {
  createAssembly(nullptr,
                 "{\n\t.reg .pred %first;\n\tbar.warp.sync -1;\n\tsetp.eq.u32 %first, $2, 0;"
                 "\n\t@%first st.release.gpu.global.u64 [$0], $1;\n\t}",
                 "l,l,r,~{memory}", {flag, key, getLane()});
}

void GPULowering::takeFlag(Operation *, Value flag, Value key) {
  createAssembly(nullptr,
                 "{\n\t.reg .pred %test;\n\t.reg .b64 %seen;\nagain:"
                 "\n\tld.acquire.gpu.global.u64 %seen, [$0];\n\tsetp.ne.u64 %test, %seen, $1;"
                 "\n\t@%test bra again;\n\tbar.warp.sync -1;\n\tsetp.eq.u32 %test, $2, 0;"
                 "\n\t@%test st.relaxed.gpu.global.u64 [$0], 0;\n\t}",
                 "l,l,r,~{memory}", {flag, key, getLane()});
}

/// One statement, so that nothing that writes its registers can come between the fence and a step.
void GPULowering::lowerWarpgroupMma(simt::WarpgroupMmaOp mma) {
  const size_t sums = mma.getNumResults();
  const int elementBytes = simt::getElementBytes(mma.getAFormat());
  const bool isInteger = mma.getResult(0).getType().isInteger(), isHalf = elementBytes == 2;
  const simt::MatrixLayoutAttr left = mma.getALayoutAttr(), right = mma.getBLayout();

  SmallVector<Value> operands(mma.getSum());
  std::string text;
  llvm::raw_string_ostream out(text);
  auto pass = [&](Value value) {
    const auto *known = llvm::find(ArrayRef(operands).drop_front(mma.getSum().size()), value);
    const size_t position = known - operands.begin();
    if (position == operands.size())
      operands.push_back(value);
    return "$" + std::to_string(sums + position);
  };
  // Given whole descriptors, LLVM would hoist more of them out of a loop than ptxas has uniform
  // registers for.
  auto describe = [&](StringRef name, simt::MatrixLayoutAttr layout, Value address) {
    uint64_t bits = layout.getDescriptor();
    APInt offset;
    if (auto sum = address.getDefiningOp<arith::AddIOp>();
        sum && matchPattern(sum.getRhs(), m_ConstantInt(&offset))) {
      address = sum.getLhs();
      bits += offset.getSExtValue();
    }
    out << "\n\tadd.u32 %low, " << pass(address) << ", " << llvm::Lo_32(bits) << ";\n\tmov.b64 "
        << name << ", {%low, " << llvm::Hi_32(bits) << "};";
  };
  out << "{\n\t.reg .b32 %low;\n\t.reg .b64 %left, %right;\n\twgmma.fence.sync.aligned;";
  for (auto [step, address] : llvm::enumerate(mma.getB())) {
    describe("%right", right, address);
    std::string first = "%left";
    if (left) {
      describe(first, left, mma.getA()[step]);
    } else {
      first = listOperands(sums + operands.size(), 4);
      llvm::append_range(operands, mma.getA().slice(4 * step, 4));
    }
    out << formatv("\n\twgmma.mma_async.sync.aligned.m64n{0}k{1}.{2}.{3}.{4} {5}, {6}, %right, {7}",
                   2 * sums, simt::stepBytes / elementBytes, isInteger ? "s32" : "f32",
                   stringifyMatrixFormat(mma.getAFormat()), stringifyMatrixFormat(mma.getBFormat()),
                   listOperands(0, sums), first, step == 0 && mma.getSum().empty() ? 0 : 1);
    if (!isInteger)
      out << ", 1, 1";
    if (isHalf && left)
      out << ", " << left.getTransposed();
    if (isHalf)
      out << ", " << right.getTransposed();
    out << ";";
  }
  if (mma.getCommit())
    out << "\n\twgmma.commit_group.sync.aligned;";
  out << "\n\t}";
  replaceWithAssembly(mma, text, operands, /*tied=*/!mma.getSum().empty());
}

LogicalResult GPULowering::lowerHopperOp(Operation *op) {
  auto emit = [&](const Twine &text, ValueRange operands = {}) {
    replaceWithAssembly(op, text.str(), operands);
  };
  auto getPlace = [&](auto user) { return getSharedAddress(user.getBuffer(), user.getOffset()); };
  auto getCopyOperands = [&](auto copy) {
    SmallVector<Value> operands{getPlace(copy), getTensorMap(op)};
    llvm::append_range(operands, llvm::reverse(copy.getStart()));
    return operands;
  };
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](simt::MBarrierInitOp init) {
        // For a user's barrier, no relaxed barrier of the cluster follows to publish it.
        emit(Twine("mbarrier.init.shared::cta.b64 [$0], $1;") +
                 (simt::hasMark<simt::ApartMark>(op)
                      ? "\n\tfence.mbarrier_init.release.cluster;\n\tfence.proxy.async;"
                      : ""),
             {getPlace(init), init.getCount()});
      })
      .Case([&](simt::MBarrierArriveOp arrive) {
        if (arrive.getRank())
          emit("{\n\t.reg .b32 %remote;\n\tmapa.shared::cluster.u32 %remote, $0, $1;"
               "\n\tmbarrier.arrive.shared::cluster.b64 _, [%remote];\n\t}",
               {getPlace(arrive), arrive.getRank()});
        else if (APInt bytes;
                 arrive.getBytes() && matchPattern(arrive.getBytes(), m_ConstantInt(&bytes)))
          emit("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], " + Twine(bytes.getZExtValue()) +
                   ";",
               getPlace(arrive));
        else if (arrive.getBytes())
          emit("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;",
               {getPlace(arrive), arrive.getBytes()});
        else
          emit("mbarrier.arrive.shared::cta.b64 _, [$0];", getPlace(arrive));
      })
      .Case([&](simt::MBarrierWaitOp wait) {
        emit("{\n\t.reg .pred %done;\nagain:"
             "\n\tmbarrier.try_wait.parity.shared::cta.b64 %done, [$0], $1;"
             "\n\t@!%done " +
                 Twine(simt::hasMark<simt::ApartMark>(op) ? "bra" : "bra.uni") + " again;\n\t}",
             {getPlace(wait), wait.getParity()});
      })
      .Case([&](simt::AsyncArriveOp arrive) {
        emit("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0];", getPlace(arrive));
      })
      .Case([&](simt::BulkCopyOp copy) {
        // The fence orders the copy after whatever threads did to those bytes before.
        emit(formatv("fence.proxy.async.shared::cta;\n\tmbarrier.expect_tx.relaxed.cta.shared::cta."
                     "b64 [$2], {0};"
                     "\n\tcp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [$0], "
                     "[$1], {0}, [$2];",
                     copy.getBytes()),
             {getPlace(copy), getAddress(copy.getSource(), copy.getIndices(), constant(0)),
              getSharedAddress(copy.getBarriers(), copy.getBarrier())});
      })
      .Case([&](simt::TensorLoadOp load) {
        SmallVector<Value> operands = getCopyOperands(load);
        const size_t rank = load.getStart().size();
        operands.push_back(getSharedAddress(load.getBarriers(), load.getBarrier()));

        emit(formatv("cp.async.bulk.tensor.{0}d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     "{1} [$0], [$1, {2}], [${3}]{4};",
                     rank, load.getMulticast() ? ".multicast::cluster" : "", listOperands(2, rank),
                     2 + rank, load.getMulticast() ? ", 3" : ""),
             operands);
      })
      .Case([&](simt::TensorStoreOp store) {
        const size_t rank = store.getStart().size();
        emit(
            formatv(
                "cp{0}.async.bulk.tensor.{1}d.global.shared::cta{2}.bulk_group [$1, {3}], [$0];{4}",
                store.getAdds() ? ".reduce" : "", rank, store.getAdds() ? ".add" : "",
                listOperands(2, rank), store.getCommit() ? "\n\tcp.async.bulk.commit_group;" : ""),
            getCopyOperands(store));
      })
      .Case([&](simt::TensorWaitOp wait) {
        emit("cp.async.bulk.wait_group.read " + Twine(wait.getPending()) + ";");
      })
      .Case([&](simt::ProxyFenceOp) { emit("fence.proxy.async.shared::cta;"); })
      .Case([&](simt::MatrixAddressOp address) {
        // In a cluster, the upper bits of an address name the block.
        constexpr int64_t windowMask = (1 << 18) - 1;
        const Value start =
            arith::AndIOp::create(builder, loc, getSharedAddress(address.getBuffer(), constant(0)),
                                  constant(windowMask, 32));
        const Value bytes = arith::AddIOp::create(
            builder, loc, start,
            arith::TruncIOp::create(builder, loc, builder.getI32Type(), address.getOffset()));
        builder.replaceOpWithNewOp<arith::DivUIOp>(op, bytes,
                                                   constant(simt::matrixAddressBytes, 32));
      })
      .Case([&](simt::WarpgroupMmaOp mma) { lowerWarpgroupMma(mma); })
      .Case([&](simt::WarpgroupWaitOp wait) {
        // ptxas would move the wait ahead of the work that it is to overlap. It moves nothing
        // across this event, which only a profiler sees.
        replaceWithAssembly(op,
                            formatv("{0}wgmma.wait_group.sync.aligned {1};",
                                    wait.getPinned() ? "pmevent 0;\n\t" : "", wait.getPending())
                                .str(),
                            wait.getSums(), /*tied=*/true);
      })
      .Case([&](simt::StoreMatrixOp store) {
        SmallVector<Value> operands{getPlace(store)};
        llvm::append_range(operands, store.getWords());
        emit(formatv("stmatrix.sync.aligned.m8n8.x{0}{1}.shared.b16 [$0], {2};",
                     store.getWords().size(), store.getTransposed() ? ".trans" : "",
                     listOperands(1, store.getWords().size())),
             operands);
      })
      .Case([&](simt::NamedBarrierOp barrier) {
        emit(formatv("bar.{0} $0, {1};", barrier.getArrive() ? "arrive" : "sync",
                     barrier.getThreads()),
             barrier.getId());
      })
      .Case([&](simt::ClusterSizeOp) {
        replaceWithIntrinsic(op, "read.ptx.sreg.cluster.nctarank", {});
      })
      .Case([&](simt::WorkDimOp extent) {
        const Value extents =
            getParamAddress(kernel.getParamSizes().size() + resources.tensorMaps.size());
        builder.replaceOp(
            op, load(extent.getType(), extents, 4 * static_cast<int64_t>(extent.getAxis())));
      })
      .Case([&](simt::SetRegistersOp set) {
        emit(formatv("setmaxnreg.{0}.sync.aligned.u32 {1};", set.getGrow() ? "inc" : "dec",
                     set.getCount()));
      })
      .Case([&](simt::AwaitEarlierOp wait) { lowerAwait(wait); })
      .Case([&](simt::ElectOp) {
        builder.replaceOp(op,
                          createAssembly(builder.getI1Type(), "elect.sync _|$0, -1;", "=b", {}));
      })
      .Default([&](Operation *) { known = false; });
  return success(known);
}

} // namespace kernelc
