// The calls that remain once everything is inlined: NVVM's intrinsics and libdevice's functions.

#include "Machine.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/NVPTXAddrSpace.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace kernelc::cuda {
namespace {

/// Each step gives the call's value, which is null if it has none; or nothing if it does not apply.
using Lowered = std::optional<Value *>;

class CallLowering {
public:
  CallLowering(Subject &subject, CallInst &call)
      : machine(subject, call), call(call), type(call.getType()), operands(call.args()) {}

  Lowered lower(Function &callee);

  Machine machine;

private:
  Lowered lowerLibrary(StringRef name);
  Lowered lowerNVVM(StringRef name);
  Lowered lowerCollective(ArrayRef<StringRef> parts);
  Lowered lowerCopy(ArrayRef<StringRef> parts);
  Lowered lowerMatrixAccess(ArrayRef<StringRef> parts);
  Value *pair(Value *first, Value *second) {
    return machine.CreateInsertValue(
        machine.CreateInsertValue(Constant::getNullValue(type), first, 0), second, 1);
  }

  CallInst &call;
  Type *type;
  SmallVector<Value *> operands;
};

} // namespace

Lowered CallLowering::lowerLibrary(StringRef name) {
  auto intrinsic = [&](Intrinsic::ID id, ArrayRef<Value *> arguments) {
    return machine.convert(machine.CreateIntrinsic(operands[0]->getType(), id, arguments), type);
  };
  if (is_contained({"min", "llmin", "max", "llmax"}, name))
    return intrinsic(name.ends_with("min") ? Intrinsic::smin : Intrinsic::smax, operands);
  if (is_contained({"umin", "ullmin", "umax", "ullmax"}, name))
    return intrinsic(name.ends_with("min") ? Intrinsic::umin : Intrinsic::umax, operands);
  if (is_contained({"fminf", "fmin", "fmaxf", "fmax"}, name))
    return intrinsic(name.contains("min") ? Intrinsic::minnum : Intrinsic::maxnum, operands);
  if (is_contained({"abs", "llabs", "clz", "clzll"}, name))
    return intrinsic(name.contains("abs") ? Intrinsic::abs : Intrinsic::ctlz,
                     {operands[0], machine.getFalse()});
  if (is_contained({"popc", "popcll", "brev", "brevll"}, name))
    return intrinsic(name[0] == 'p' ? Intrinsic::ctpop : Intrinsic::bitreverse, operands);
  if (name == "ffs" || name == "ffsll")
    return machine.CreateSelect(
        machine.CreateIsNull(operands[0]), machine.getInt32(0),
        machine.CreateAdd(intrinsic(Intrinsic::cttz, {operands[0], machine.getFalse()}),
                          machine.getInt32(1)));
  // As a product, the cut is taken not to overflow where it yields an index, unless it is sure to.
  auto keepLowBits = [&](Value *factor) {
    Value *moved = machine.CreateMul(factor, machine.getInt32(256));
    return name == "mul24" ? machine.CreateAShr(moved, 8) : machine.CreateLShr(moved, 8);
  };
  if (name == "mul24" || name == "umul24")
    return machine.CreateMul(keepLowBits(operands[0]), keepLowBits(operands[1]));
  // The multiplier that divides by a constant power of two.
  if (name == "umulhi" && is_contained(operands, machine.getInt32(1)))
    return machine.getInt32(0);
  if (name.contains("_as_"))
    return machine.convert(operands[0], type);

  // `sincos`, `frexp` and their like give further results through pointers.
  auto isPointer = [](Value *operand) { return operand->getType()->isPointerTy(); };
  const SmallVector<Value *> numbers = filter_to_vector(operands, std::not_fn(isPointer));
  if (name.starts_with("norm") || name.starts_with("rnorm"))
    if (any_of(operands, isPointer))
      return std::nullopt;
  for (const auto [number, operand] : enumerate(operands))
    if (isPointer(operand) && !name.starts_with("nan"))
      machine.CreateStore(machine.opaque(name + "." + Twine(number),
                                         name.starts_with("frexp") || name.starts_with("remquo")
                                             ? machine.getInt32Ty()
                                             : numbers[0]->getType(),
                                         numbers),
                          operand);
  return type->isVoidTy() ? nullptr : machine.opaque(name, type, numbers);
}

/// Which lane moves which element is not specified, so the first moves them all, while the others
/// wait. The name is `wmma.m16n16k16.load.a.row.stride.f16`.
Lowered CallLowering::lowerMatrixAccess(ArrayRef<StringRef> parts) {
  SmallVector<StringRef> sizes;
  SplitString(parts[1], sizes, "mnk");
  unsigned m = 0, n = 0, k = 0, bits = 0;
  if (parts.size() < 7 || sizes.size() != 3 || parts[5] != "stride" || !to_integer(sizes[0], m) ||
      !to_integer(sizes[1], n) || !to_integer(sizes[2], k) ||
      !to_integer(parts[6].drop_while(isAlpha), bits) || bits < 8)
    return std::nullopt;
  std::array<unsigned, 2> extents{parts[3] == "b" ? k : m, parts[3] == "a" ? k : n};
  if (parts[4] == "col")
    std::swap(extents[0], extents[1]);
  Type *element = machine.getIntNTy(bits);
  Value *all = machine.getInt32(-1);
  machine.warpBarrier(all);
  machine.when(machine.CreateIsNull(machine.lane()), [&] {
    std::array<Value *, 2> counters{};
    for (auto [counter, extent] : zip(counters, extents)) {
      auto [body, index] =
          SplitBlockAndInsertSimpleForLoop(machine.getInt32(extent), machine.GetInsertPoint());
      machine.SetInsertPoint(body);
      machine.SetCurrentDebugLocation(call.getDebugLoc());
      counter = index;
    }
    Value *address = machine.CreateGEP(
        element, operands[0],
        machine.CreateNSWAdd(machine.CreateNSWMul(counters[0], operands.back()), counters[1]));
    if (parts[2] == "load")
      machine.load(element, address);
    else
      machine.CreateStore(machine.unknown(element), address);
  });
  machine.warpBarrier(all);
  return type->isVoidTy() ? nullptr : machine.unknown(type);
}

Lowered CallLowering::lowerCollective(ArrayRef<StringRef> parts) {
  const bool isMasked = is_contained(parts, "sync");
  if (parts[0] == "barrier" && parts[1] == "cta" && parts.back() == "all" &&
      isa<Constant>(operands[0])) {
    if (parts[2] == "red")
      return machine.countingBarrier(parts[3], operands[1]);
    machine.barrier();
    return nullptr;
  }
  if (parts[0] == "bar" && parts[1] == "warp") {
    machine.warpBarrier(operands[0]);
    return nullptr;
  }
  if (parts[0] == "shfl" && isMasked) {
    auto [value, isInRange] =
        machine.shuffle(parts[2], operands[0], operands[1], operands[2], operands[3]);
    return type->isStructTy() ? pair(value, isInRange) : value;
  }
  if (parts[0] == "vote")
    return machine.vote(parts[1], isMasked ? operands[0] : machine.activeLanes(), operands.back());
  if (parts[0] == "redux")
    return machine.combine(operands[1], operands[0], type);
  if (parts[0] == "match") {
    Value *shared = machine.combine(operands[0], operands[1], machine.getInt32Ty());
    return parts[1] == "all" ? machine.opaque("match", type, shared) : machine.unknown(type);
  }
  return std::nullopt;
}

/// The name is such as `cp.async.ca.shared.global.4.s` or `cp.async.wait.group`.
Lowered CallLowering::lowerCopy(ArrayRef<StringRef> parts) {
  unsigned bytes = 0;
  if (parts[2] == "commit" || parts.back() == "all")
    machine.commitCopies();
  if (parts[2] == "wait")
    machine.waitForCopies(operands.empty() ? machine.getInt32(0) : operands[0]);
  else if (is_contained({"ca", "cg"}, parts[2]) && parts.size() > 5 && to_integer(parts[5], bytes))
    machine.startCopy(operands[0], operands[1], bytes,
                      operands.size() > 2 ? machine.CreateIsNotNull(operands[2]) : nullptr);
  else if (parts[2] != "commit")
    return std::nullopt;
  return nullptr;
}

Lowered CallLowering::lowerNVVM(StringRef name) {
  if (name.consume_front("read.ptx.sreg."))
    return name.contains("cluster") ? Lowered() : machine.specialRegister(name, type);
  if (name == "activemask")
    return machine.activeLanes();
  const SmallVector<StringRef> parts(split(name, '.'));
  if (parts[0] == "membar" || (parts[0] == "fence" && !name.contains("proxy"))) {
    machine.fence(Consistency::parse(parts, AtomicOrdering::SequentiallyConsistent));
    return nullptr;
  }
  if (is_contained({"nanosleep", "prefetch", "prefetchu", "pm", "griddepcontrol"}, parts[0]))
    return nullptr;
  if (parts[0] == "reflect")
    return machine.opaque(name, type, {});
  if (parts.size() < 2)
    return std::nullopt;
  if (parts[0] == "atomic")
    return machine.atomic(parts[1], operands[0], ArrayRef(operands).drop_front(),
                          Consistency::parse(parts, AtomicOrdering::Monotonic));
  if (name.starts_with("cp.async."))
    return lowerCopy(parts);
  if (parts[0] == "ldu" || parts[0] == "ldg")
    return machine.load(type, operands[0]);
  if (parts[0] == "wmma" && parts.size() > 2) {
    if (parts[2] != "mma")
      return lowerMatrixAccess(parts);
    machine.gatherWarp();
    return machine.unknown(type);
  }
  return lowerCollective(parts);
}

Lowered CallLowering::lower(Function &callee) {
  StringRef name = callee.getName();
  if (name.starts_with(uninitialisedName))
    return machine.unknown(type);
  if (name == gridBarrierName) {
    machine.gridBarrier();
    return nullptr;
  }
  if (name == tileBarrierName) {
    const std::optional<uint64_t> warps = import::getConstantArgument(call, 0);
    if (!warps || !machine.tileBarrier(*warps * kc::abi::warp_size))
      return std::nullopt;
    return call.use_empty()
               ? nullptr
               : machine.combine(machine.getInt32(-1), machine.unknown(machine.getInt32Ty()), type);
  }
  if (name == "cudaGraphSetConditional")
    return nullptr;
  if (is_contained({"vprintf", "__nvvm_reflect", "_ZL3nanPKc", "_ZL4nanfPKc"}, name))
    return machine.opaque(name, type, {});
  if (name.consume_front("__nv_") && !operands.empty() && !name.contains("_impl"))
    return lowerLibrary(name);
  if (name.consume_front("llvm.nvvm."))
    if (const Lowered lowered = lowerNVVM(name))
      return lowered;
  if (callee.isIntrinsic() && callee.doesNotAccessMemory() && !callee.isConvergent() &&
      !type->isVoidTy() && !type->isPointerTy() && !operands.empty())
    return machine.opaque(name, type, operands);
  return std::nullopt;
}

/// Whether the prover or a later step knows the intrinsic as it is.
static bool staysAsItIs(const CallInst &call) {
  if (call.getCalledOperand()->getName().starts_with("llvm.nvvm.isspacep."))
    return !call.getCalledOperand()->getName().contains("cluster");
  return import::getMarker(&call) || isa<MemIntrinsic>(call) ||
         call.getIntrinsicID() == Intrinsic::fake_use ||
         (!call.getType()->isVectorTy() &&
          (isa<MinMaxIntrinsic>(call) ||
           is_contained({Intrinsic::abs, Intrinsic::bitreverse, Intrinsic::ctlz, Intrinsic::ctpop,
                         Intrinsic::cttz, Intrinsic::maxnum, Intrinsic::minnum},
                        call.getIntrinsicID())));
}

static std::string describeCall(const CallInst &call) {
  const Function *callee = call.getCalledFunction();
  if (!callee)
    return "a virtual call or a call through a function pointer";
  StringRef name = callee->getName();
  if (name == tileBarrierName)
    return "tiles of several warps that differ in size";
  if (name.consume_front("llvm.")) {
    name.consume_front("nvvm.");
    return ((name.starts_with("cp.async")   ? "the asynchronous copy '"
             : name.starts_with("barrier.") ? "the partial barrier '"
                                            : "the instruction '") +
            name + "'")
        .str();
  }
  if (import::Inliner::isRecursive(call))
    return "the recursion in '" + demangle(name) + "'";
  return "'" + demangle(name) + "'" +
         (callee->isDeclaration() ? ", which has no body in this file" : "");
}

static bool isSameComputation(Value *a, Value *b, unsigned depth) {
  // Inline PTX takes an address as an integer.
  for (Value **side : {&a, &b})
    while (isa<PtrToIntInst, IntToPtrInst, AddrSpaceCastInst>(*side) ||
           (isa<GetElementPtrInst>(*side) && cast<GetElementPtrInst>(*side)->hasAllZeroIndices()))
      *side = cast<Instruction>(*side)->getOperand(0);
  auto *first = dyn_cast<Instruction>(a), *second = dyn_cast<Instruction>(b);
  return a == b || (depth > 0 && first && second && first->isSameOperationAs(second) &&
                    !isa<PHINode, AllocaInst>(first) && !first->mayReadOrWriteMemory() &&
                    all_of(zip(first->operands(), second->operands()), [&](auto pair) {
                      return isSameComputation(std::get<0>(pair), std::get<1>(pair), depth - 1);
                    }));
}

/// The usual loop around a compare-and-swap starts from a plain read, and is right whatever that
/// read sees.
static void excuseFirstGuess(Subject &subject, AtomicCmpXchgInst &exchange) {
  SmallSetVector<Value *, 8> guesses;
  guesses.insert(exchange.getCompareOperand());
  for (size_t next = 0; next < guesses.size(); ++next) {
    auto *step = dyn_cast<Instruction>(guesses[next]);
    if (step && (isa<PHINode, CastInst, ExtractValueInst>(step) || step->isBitwiseLogicOp() ||
                 step->isShift()))
      guesses.insert_range(step->operand_values());
    else if (auto *earlier = dyn_cast_or_null<AtomicCmpXchgInst>(step))
      guesses.insert(earlier->getCompareOperand());
  }
  // A loop may also read anew each time.
  auto retries = [&](LoadInst &load) {
    return guesses.contains(&exchange) ||
           (!exchange.use_empty() && isPotentiallyReachable(&exchange, &load));
  };
  constexpr unsigned maxDepth = 6;
  for (Value *guess : guesses)
    if (auto *load = dyn_cast<LoadInst>(guess);
        load && retries(*load) &&
        isSameComputation(load->getPointerOperand(), exchange.getPointerOperand(), maxDepth))
      Machine(subject, *load).setAtomic(*load, {});
}

/// `atomicInc(p, ~0u)` counts as an addition does.
static void simplifyIncrement(AtomicRMWInst &update) {
  auto *limit = dyn_cast<ConstantInt>(update.getValOperand());
  if (update.getOperation() != AtomicRMWInst::UIncWrap || !limit || !limit->isMinusOne())
    return;
  update.setOperation(AtomicRMWInst::Add);
  update.setOperand(1, ConstantInt::get(limit->getType(), 1));
}

/// CUDA's own atomic functions are relaxed, whichever order Clang gives them.
static void weakenOrder(Instruction &instruction) {
  constexpr AtomicOrdering given = AtomicOrdering::SequentiallyConsistent,
                           relaxed = AtomicOrdering::Monotonic;
  if (auto *update = dyn_cast<AtomicRMWInst>(&instruction);
      update && update->getOrdering() == given)
    update->setOrdering(relaxed);
  if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(&instruction);
      exchange && exchange->getSuccessOrdering() == given) {
    exchange->setSuccessOrdering(relaxed);
    exchange->setFailureOrdering(relaxed);
  }
}

static void lowerCall(Subject &subject, CallInst &call, StringSet<> &reported) {
  CallLowering lowering(subject, call);
  Lowered lowered;
  std::string what;
  if (call.isInlineAsm()) {
    if (Expected<Value *> value = lowerInlinePTX(lowering.machine, call))
      lowered = *value;
    else
      what = "'" + toString(value.takeError()) + "' in inline PTX";
  } else if (Function *callee = call.getCalledFunction(); callee && callee->isDeclaration()) {
    lowered = lowering.lower(*callee);
  }
  if (!lowered) {
    what = what.empty() ? describeCall(call) : what;
    constexpr size_t maxReported = 3;
    if (reported.insert(what).second && reported.size() <= maxReported)
      subject.giveUp(call, what);
    return;
  }
  if (*lowered)
    call.replaceAllUsesWith(*lowered);
  call.eraseFromParent();
}

/// Nothing unless `address` is plainly in shared memory, or in an array that the launch passes.
static std::optional<StringRef> findSpace(const Subject &subject, const Value *address) {
  SmallVector<const Value *> objects;
  getUnderlyingObjects(address, objects, nullptr, /*MaxLookup=*/0);
  if (all_of(objects, [](const Value *object) {
        return isa<GlobalVariable>(object) &&
               object->getType()->getPointerAddressSpace() == NVPTXAS::ADDRESS_SPACE_SHARED;
      }))
    return "shared";
  if (all_of(objects, [&](const Value *object) {
        return isa<LoadInst>(object) &&
               is_contained(subject.params, getLoadStorePointerOperand(object));
      }))
    return "global";
  return std::nullopt;
}

void foldSpaceTests(Subject &subject) {
  bool changed = false;
  for (Instruction &instruction : make_early_inc_range(instructions(subject.entry))) {
    auto *call = dyn_cast<CallInst>(&instruction);
    StringRef tested = call ? call->getCalledOperand()->getName() : "";
    const std::optional<StringRef> space = tested.consume_front("llvm.nvvm.isspacep.")
                                               ? findSpace(subject, call->getArgOperand(0))
                                               : std::nullopt;
    if (!space)
      continue;
    // A block's own shared memory is part of its cluster's.
    call->replaceAllUsesWith(ConstantInt::getBool(call->getType(), tested.starts_with(*space)));
    call->eraseFromParent();
    changed = true;
  }
  if (changed) {
    import::simplify(subject.importer, subject.entry);
    foldSpaceTests(subject);
  }
}

void lowerCalls(Subject &subject) {
  StringSet<> reported;
  for (Instruction *instruction :
       SmallVector<Instruction *>(make_pointer_range(instructions(subject.entry)))) {
    weakenOrder(*instruction);
    if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(instruction))
      excuseFirstGuess(subject, *exchange);
    else if (auto *update = dyn_cast<AtomicRMWInst>(instruction))
      simplifyIncrement(*update);
    else if (auto *call = dyn_cast<CallInst>(instruction); call && !staysAsItIs(*call))
      lowerCall(subject, *call, reported);
    else if (isa<IndirectBrInst, CallBrInst>(instruction))
      subject.giveUp(*instruction, "a computed 'goto'");
  }
}

} // namespace kernelc::cuda
