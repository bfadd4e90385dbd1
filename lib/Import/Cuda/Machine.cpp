#include "Machine.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using kc::detail::Shuffle;
using kernelc::import::Marker;

namespace kernelc::cuda {

Value *Machine::marker(Marker marker, Type *type, ArrayRef<Value *> operands) {
  return import::createMarker(*this, marker, type, operands);
}

Value *Machine::convert(Value *value, Type *type) {
  if (value->getType() == type)
    return value;
  const DataLayout &layout = subject.entry.getDataLayout();
  auto asInteger = [&](Type *own) { return getIntNTy(layout.getTypeSizeInBits(own)); };
  return CreateBitOrPointerCast(
      CreateZExtOrTrunc(CreateBitOrPointerCast(value, asInteger(value->getType())),
                        asInteger(type)),
      type);
}

Value *Machine::opaque(const Twine &name, Type *type, ArrayRef<Value *> operands) {
  if (auto *record = dyn_cast<StructType>(type)) {
    Value *result = Constant::getNullValue(type);
    for (const auto [number, member] : enumerate(record->elements()))
      result =
          CreateInsertValue(result, opaque(name + "." + Twine(number), member, operands), number);
    return result;
  }
  const DataLayout &layout = subject.entry.getDataLayout();
  auto asScalar = [&](Type *own) {
    return own->isIntegerTy() || own->isFloatingPointTy()
               ? own
               : getIntNTy(layout.getTypeSizeInBits(own));
  };
  const auto scalars = map_to_vector(
      operands, [&](Value *each) { return convert(each, asScalar(each->getType())); });
  auto *signature = FunctionType::get(asScalar(type),
                                      map_to_vector(scalars, std::mem_fn(&Value::getType)), false);
  std::string symbol;
  raw_string_ostream(symbol) << "kc." << name << ": " << *signature;
  FunctionCallee callee = subject.entry.getParent()->getOrInsertFunction(symbol, signature);
  auto *function = cast<Function>(callee.getCallee());
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  return convert(CreateCall(callee, scalars), type);
}

Value *Machine::unknown(Type *type) {
  return opaque("any", type, marker(Marker::any_value, getInt32Ty()));
}

Value *Machine::activeLanes() { return marker(Marker::active_lanes, getInt32Ty()); }

Value *Machine::lane() { return marker(Marker::lane, getInt32Ty()); }

Value *Machine::specialRegister(StringRef name, Type *type) {
  auto [base, suffix] = name.split('.');
  const size_t axis = suffix.size() == 1 ? StringRef("xyz").find(suffix[0]) : StringRef::npos;
  if (axis != StringRef::npos && is_contained({"tid", "ntid", "ctaid", "nctaid"}, base)) {
    const bool isGrid = base.contains("cta"), isExtent = base[0] == 'n';
    const int32_t extent = subject.extents[axis + (isGrid ? 3 : 0)];
    if (isExtent ? extent != 0 : extent == 1)
      return ConstantInt::get(type, isExtent ? extent : 0);
    return convert(isGrid ? marker(isExtent ? Marker::grid_dim : Marker::block_idx, getInt64Ty(),
                                   getInt32(axis))
                          : marker(isExtent ? Marker::block_dim : Marker::thread_idx, getInt32Ty(),
                                   getInt32(axis)),
                   type);
  }
  if (name == "warpsize" || name == "WARP_SZ")
    return ConstantInt::get(type, kc::abi::warp_size);
  if (name == "laneid")
    return convert(lane(), type);
  if (name.consume_front("lanemask") && name.size() == 3) {
    const StringRef relation = name.drop_front();
    Value *own = CreateShl(getInt32(1), lane()), *below = CreateSub(own, getInt32(1));
    Value *upTo = relation == "lt" || relation == "ge" ? below : CreateAdd(below, own);
    return convert(relation == "eq" ? own : relation[0] == 'l' ? upTo : CreateNot(upTo), type);
  }
  if (is_contained({"dynamic_smem_size", "total_smem_size", "nsmid", "nwarpid", "gridid"}, name))
    return opaque(name, type, {});
  return unknown(type);
}

void Machine::expect(Value *condition, StringRef what) {
  subject.importer.createCheck(*this, condition, kc::abi::Fault::divergence, what);
}

void Machine::barrier() { marker(Marker::barrier, getVoidTy()); }

void Machine::gridBarrier() { marker(Marker::grid_barrier, getVoidTy()); }

bool Machine::tileBarrier(uint64_t threads) {
  const int64_t inBlock = subject.getBlockThreads();
  if (inBlock == 0 || threads < static_cast<uint64_t>(inBlock)) {
    if (subject.tileThreads != 0 && subject.tileThreads != threads)
      return false;
    subject.tileThreads = threads;
    marker(Marker::subblock_barrier, getVoidTy(), getInt32(threads));
  } else {
    barrier();
  }
  return true;
}

Value *Machine::countingBarrier(StringRef reduction, Value *predicate) {
  Value *count = marker(Marker::barrier_count, getInt32Ty(),
                        reduction == "and" ? CreateNot(predicate) : predicate);
  return reduction == "popc"  ? count
         : reduction == "and" ? CreateIsNull(count)
                              : CreateIsNotNull(count);
}

Consistency Consistency::parse(ArrayRef<StringRef> qualifiers, AtomicOrdering fallback) {
  Consistency parsed{fallback};
  for (const StringRef qualifier : qualifiers) {
    parsed.ordering = StringSwitch<AtomicOrdering>(qualifier)
                          .Case("acquire", AtomicOrdering::Acquire)
                          .Case("release", AtomicOrdering::Release)
                          .Case("acq_rel", AtomicOrdering::AcquireRelease)
                          .Default(parsed.ordering);
    parsed.withinBlock |= qualifier == "cta" || qualifier == "cluster";
  }
  return parsed;
}

static SyncScope::ID getScope(LLVMContext &context, Consistency consistency) {
  return context.getOrInsertSyncScopeID(import::scopeNames[consistency.withinBlock ? 0 : 1]);
}

void Machine::fence(Consistency consistency) {
  if (!hasThreadScope)
    CreateFence(consistency.ordering, getScope(getContext(), consistency));
}

void Machine::warpBarrier(Value *mask) {
  marker(Marker::masked_barrier, getVoidTy(), convert(mask, getInt32Ty()));
}

void Machine::gatherWarp() {
  CreateIntrinsic(getVoidTy(), Intrinsic::fake_use, vote("ballot", getInt32(-1), getTrue()));
}

Value *Machine::vote(StringRef mode, Value *mask, Value *predicate) {
  if (mode == "uni")
    return CreateOr(vote("all", mask, predicate), CreateNot(vote("any", mask, predicate)));
  predicate = mode == "all" ? CreateNot(predicate) : predicate;
  Value *ballot =
      marker(Marker::masked_ballot, getInt32Ty(), {predicate, convert(mask, getInt32Ty())});
  return mode == "ballot" ? ballot : mode == "all" ? CreateIsNull(ballot) : CreateIsNotNull(ballot);
}

Value *Machine::combine(Value *mask, Value *value, Type *type) {
  return opaque("combined", type, vote("ballot", mask, opaque("share", getInt1Ty(), value)));
}

std::pair<Value *, Value *> Machine::shuffle(StringRef mode, Value *mask, Value *value,
                                             Value *distance, Value *clamp) {
  const auto kind = StringSwitch<Shuffle>(mode)
                        .Case("up", Shuffle::up)
                        .Case("down", Shuffle::down)
                        .Case("bfly", Shuffle::butterfly)
                        .Default(Shuffle::index);
  Value *own = lane(), *step = CreateAnd(distance, 31);
  Value *segment = CreateAnd(CreateLShr(clamp, 8), 31), *inside = CreateXor(segment, 31);
  Value *first = CreateAnd(own, segment), *bound = CreateAdd(first, CreateAnd(clamp, inside));
  Value *source = kind == Shuffle::up          ? CreateSub(own, step)
                  : kind == Shuffle::down      ? CreateAdd(own, step)
                  : kind == Shuffle::butterfly ? CreateXor(own, step)
                                               : CreateAdd(first, CreateAnd(step, inside));
  Value *isInRange =
      kind == Shuffle::up ? CreateICmpSGE(source, bound) : CreateICmpSLE(source, bound);
  const bool isPlain = clamp == getInt32(kind == Shuffle::up ? 0 : 31);
  Value *operand = isPlain ? distance : CreateSelect(isInRange, source, own);
  Value *bits = convert(value, getInt32Ty());
  Value *result = marker(Marker::masked_shuffle, getInt32Ty(),
                         {getInt32(static_cast<unsigned>(isPlain ? kind : Shuffle::index)), bits,
                          operand, convert(mask, getInt32Ty())});
  return {convert(result, value->getType()), isInRange};
}

LoadInst *Machine::load(Type *type, Value *address) {
  LoadInst *load = CreateLoad(type, address);
  CreateIntrinsic(getVoidTy(), Intrinsic::fake_use, load);
  return load;
}

void Machine::setAtomic(Instruction &access, Consistency consistency) {
  if (hasThreadScope)
    return;
  const SyncScope::ID scope = getScope(getContext(), consistency);
  const AtomicOrdering ordering = consistency.ordering;
  if (auto *load = dyn_cast<LoadInst>(&access))
    load->setAtomic(
        isAcquireOrStronger(ordering) ? AtomicOrdering::Acquire : AtomicOrdering::Monotonic, scope);
  else
    cast<StoreInst>(access).setAtomic(
        isReleaseOrStronger(ordering) ? AtomicOrdering::Release : AtomicOrdering::Monotonic, scope);
}

Value *Machine::atomic(StringRef operation, Value *address, ArrayRef<Value *> operands,
                       Consistency consistency) {
  Type *type = operands.back()->getType();
  Type *word = getIntNTy(subject.entry.getDataLayout().getTypeSizeInBits(type));
  Value *operand = convert(operands.back(), word);
  if (hasThreadScope) {
    Value *old = load(word, address);
    CreateStore(opaque("updated", word, {old, operand}), address);
    return convert(old, type);
  }
  const SyncScope::ID scope = getScope(getContext(), consistency);
  if (operation == "cas" && operands.size() == 2) {
    Value *outcome = CreateAtomicCmpXchg(address, convert(operands[0], word), operand, MaybeAlign(),
                                         consistency.ordering, AtomicOrdering::Monotonic, scope);
    return convert(CreateExtractValue(outcome, 0), type);
  }
  // Only these say anything of the values that the cell takes.
  const auto kind = StringSwitch<AtomicRMWInst::BinOp>(type->isIntegerTy() ? operation : "")
                        .Case("add", AtomicRMWInst::Add)
                        .Case("inc", AtomicRMWInst::UIncWrap)
                        .Default(AtomicRMWInst::Xchg);
  if (kind == AtomicRMWInst::Xchg && operation != "exch")
    operand = opaque("updated", word, operands);
  return convert(CreateAtomicRMW(kind, address, operand, MaybeAlign(), consistency.ordering, scope),
                 type);
}

void Machine::when(Value *condition, function_ref<void()> body) {
  const DebugLoc loc = getCurrentDebugLocation();
  Instruction *next = &*GetInsertPoint();
  SetInsertPoint(SplitBlockAndInsertIfThen(condition, next->getIterator(), false));
  SetCurrentDebugLocation(loc);
  body();
  SetInsertPoint(next);
  SetCurrentDebugLocation(loc);
}

} // namespace kernelc::cuda
