// Rewrites each pointer as the number of a region and a byte offset in it. The prover then sees a
// flat array for each region, whose elements are as wide as all its accesses allow.

#include "Machine.h"
#include "Regions.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/InstSimplifyFolder.h"
#include "llvm/Analysis/Utils/Local.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using kernelc::import::Object;

namespace kernelc::cuda {
namespace {

using Kind = Region::Kind;

struct Place {
  WeakTrackingVH region, offset;
};

/// How the kernel uses a region.
struct Usage {
  bool isAccessed = false, isWritten = false;
  /// Whether it is read in a way that expects others to write it meanwhile.
  bool isPolled = false;
  /// Divides the size and the address of every access.
  Align element = Align(16);
  /// The region that the launch made this a part of, and a call whose argument says where in it.
  std::optional<std::pair<unsigned, CallInst *>> whole;
};

class MemoryRewriter {
public:
  MemoryRewriter(Subject &subject, Memory &memory)
      : subject(subject), memory(memory), regions(subject),
        builder(subject.entry.getContext(), InstSimplifyFolder(subject.entry.getDataLayout())) {}
  void run();

private:
  SmallVector<unsigned> getTargets(Value *pointer);
  void findUsage();
  unsigned getRegion(Launch::Place place);
  void joinAliases();
  void stateAssumptions();
  Value *getBase(unsigned region);
  Place getPlace(Value *pointer);
  Place computePlace(Instruction &pointer);
  void findPlaces();
  Value *createAddress(Value *pointer);
  Value *rewriteComparison(ICmpInst &comparison);
  Value *rewriteSpaceTest(CallInst &call);
  void declareObjects();
  void checkBounds(Instruction &access, const Region &array, Value *offset);
  void checkRestricted();
  Value *createAccess(Instruction &access, unsigned region, Value *offset);
  Value *rewriteAccess(Instruction &access, ArrayRef<unsigned> targets, const Place &place);
  void rewriteUses(ArrayRef<Instruction *> original);

  Subject &subject;
  Memory &memory;
  Regions regions;
  IRBuilder<InstSimplifyFolder> builder;
  std::map<unsigned, Usage> usage;
  DenseMap<Value *, Place> places;
  DenseMap<unsigned, Value *> bases;
  /// Holds the addresses that no parameter gives.
  GlobalVariable *addresses = nullptr;
  /// The reads of base addresses, with their regions and offsets.
  SmallVector<std::tuple<LoadInst *, unsigned, uint64_t>> baseLoads;
  DenseMap<unsigned, unsigned> objects;
};

} // namespace

SmallVector<unsigned> MemoryRewriter::getTargets(Value *pointer) {
  SmallVector<unsigned> all;
  for (const unsigned region : regions.getTargets(pointer))
    all.push_back(region);
  if (all.empty())
    all.push_back(Regions::null);
  return all;
}

static Align getAlignment(Instruction &access) {
  if (auto *update = dyn_cast<AtomicRMWInst>(&access))
    return update->getAlign();
  auto *exchange = dyn_cast<AtomicCmpXchgInst>(&access);
  return exchange ? exchange->getAlign() : getLoadStoreAlignment(&access);
}

void MemoryRewriter::findUsage() {
  for (Instruction &instruction : instructions(subject.entry)) {
    Use *address = getAddress(instruction);
    if (!address)
      continue;
    const Align alignment =
        commonAlignment(getAlignment(instruction),
                        instruction.getDataLayout().getTypeStoreSize(instruction.getAccessType()));
    for (const unsigned region : getTargets(*address)) {
      Usage &own = usage[region];
      own.isAccessed = true;
      own.isWritten |= !isa<LoadInst>(instruction);
      const auto *load = dyn_cast<LoadInst>(&instruction);
      own.isPolled |= load && (load->isVolatile() || isStrongerThanUnordered(load->getOrdering()));
      own.element = std::min(own.element, alignment);
    }
  }
}

unsigned MemoryRewriter::getRegion(Launch::Place place) {
  return regions.getPointee(regions.getVariable(*subject.params[place.first]), place.second);
}

void MemoryRewriter::checkRestricted() {
  SmallVector<std::pair<Launch::Place, Launch::Place>> equals;
  const ArrayRef<Launch::Alias> aliases = subject.launch.aliases;
  auto getOffset = [&](size_t number) { return subject.aliasOffsets[number]->getArgOperand(0); };
  for (const auto [number, alias] : enumerate(aliases)) {
    if (!alias.variable && getOffset(number) == builder.getInt64(0))
      equals.emplace_back(alias.first, alias.second);
    for (const auto [earlier, other] : enumerate(aliases.take_front(number)))
      if (std::tie(alias.first, alias.variable) == std::tie(other.first, other.variable) &&
          getOffset(number) == getOffset(earlier))
        equals.emplace_back(other.second, alias.second);
  }
  for (const auto &[first, second] : equals) {
    const auto [written, other] =
        usage[getRegion(second)].isWritten ? std::pair(second, first) : std::pair(first, second);
    const Launch::Place restricted = subject.isRestricted[written.first] ? written : other;
    if (!usage[getRegion(written)].isWritten || !subject.isRestricted[restricted.first])
      continue;
    auto name = [&](Launch::Place place) { return "'" + regions[getRegion(place)].name + "'"; };
    subject.importer.sources.report(
        {Diagnostic::Severity::Error,
         "one pointer is passed as both " + name(first) + " and " + name(second) + ", though '" +
             subject.kernel.name + "' writes through " + name(written) + " and " +
             name(restricted) + " is __restrict__",
         {subject.launch.place},
         {{"pass two arrays, or drop __restrict__ here", {subject.kernel.place}}},
         Tag::Alias});
  }
}

void MemoryRewriter::joinAliases() {
  for (const auto [alias, offset] : zip(subject.launch.aliases, subject.aliasOffsets)) {
    const unsigned first =
        alias.variable ? regions.getVariable(*alias.variable) : getRegion(alias.first);
    // A kernel cannot write constant memory, and so nothing can race there.
    if (regions[first].kind == Kind::Input)
      continue;
    Usage &whole = usage[first], &part = usage[getRegion(alias.second)];
    part.whole = {first, offset};
    whole.isPolled |= part.isPolled;
    whole.isAccessed |= part.isAccessed;
    whole.isWritten |= part.isWritten;
    whole.element = std::min(whole.element, part.element);
  }
}

void MemoryRewriter::stateAssumptions() {
  SmallVector<std::string> arrays;
  bool isAnyWritten = false, hasPointer = false;
  for (const auto &[number, own] : usage) {
    const Region &region = regions[number];
    if (own.isAccessed && is_contained(subject.program.tables, region.value))
      subject.assume("'" + region.name + "' keeps its initial value");
    if (!own.isAccessed || own.whole ||
        !is_contained({Kind::Heap, Kind::Pointee, Kind::Global}, region.kind))
      continue;
    arrays.push_back(region.name);
    isAnyWritten |= own.isWritten;
    hasPointer |= region.kind != Kind::Global;
  }
  if (arrays.size() > 1 && isAnyWritten && hasPointer)
    subject.assume("of these, one that is written overlaps no other: " + join(arrays, ", "));
}

/// The real address of a region, which matters where a kernel looks at a pointer's bits.
Value *MemoryRewriter::getBase(unsigned number) {
  if (Value *known = bases.lookup(number))
    return known;
  if (const auto whole = usage[number].whole) {
    CallInst *place = whole->second;
    return bases[number] = BinaryOperator::CreateAdd(getBase(whole->first), place->getArgOperand(0),
                                                     "", place->getIterator());
  }
  const Region region = regions[number];
  Machine start(subject, subject.entry.front().front());
  if (region.kind == Kind::Null)
    return start.getInt64(0);
  // Being unknown, it keeps two pointers from memory from passing for a witness.
  if (region.kind == Kind::Heap)
    return bases[number] = start.opaque("heap", start.getInt64Ty(), {});

  const bool isParam = region.kind == Kind::Pointee && regions[region.holder].kind == Kind::Input;
  if (!isParam && !addresses)
    addresses = createInput(*subject.entry.getParent(), 1 << 20, "kc.addresses");
  const unsigned holder = isParam ? region.holder : regions.getVariable(*addresses);
  const uint64_t offset = isParam ? region.offset : 8 * number;
  const bool isSmall = region.kind == Kind::Shared;
  if (!isParam)
    subject.program.variables[addresses].fields.push_back({"&" + region.name, offset, 8});
  usage[holder].isAccessed = true;
  LoadInst *load = start.CreateLoad(start.getIntNTy(isSmall ? 16 : 64), regions[holder].value);
  baseLoads.emplace_back(load, holder, offset);
  if (!isSmall)
    return bases[number] = load;
  const Align alignment = region.value->getPointerAlignment(subject.entry.getDataLayout());
  return bases[number] = start.CreateMul(start.CreateZExt(load, start.getInt64Ty()),
                                         start.getInt64(alignment.value()));
}

Place MemoryRewriter::getPlace(Value *pointer) {
  if (!isa<Constant>(pointer))
    return places.lookup(pointer);
  return {builder.getInt64(getTargets(pointer).front()), builder.getInt64(0)};
}

Value *MemoryRewriter::createAddress(Value *pointer) {
  const Place place = getPlace(pointer);
  return builder.CreateAdd(import::selectByObject(builder, place.region, getTargets(pointer),
                                                  [&](unsigned region) { return getBase(region); }),
                           place.offset);
}

/// The pointer whose bits, at most moved by a constant, have become `pointer`. Inline PTX takes
/// addresses so.
static Value *findOrigin(Instruction &pointer) {
  auto *step = isa<IntToPtrInst>(pointer) ? dyn_cast<Instruction>(pointer.getOperand(0)) : nullptr;
  while (isa_and_nonnull<TruncInst, ZExtInst>(step) ||
         (step && step->getOpcode() == Instruction::Add && isa<ConstantInt>(step->getOperand(1))))
    step = dyn_cast<Instruction>(step->getOperand(0));
  return isa_and_nonnull<PtrToIntInst>(step) ? step->getOperand(0) : nullptr;
}

Place MemoryRewriter::computePlace(Instruction &pointer) {
  builder.SetInsertPoint(&pointer);
  Type *type = builder.getInt64Ty();
  if (const std::optional<unsigned> region = regions.getStart(&pointer))
    return {builder.getInt64(*region), builder.getInt64(0)};
  if (isa<AddrSpaceCastInst, FreezeInst>(pointer))
    return getPlace(pointer.getOperand(0));
  if (auto *step = dyn_cast<GetElementPtrInst>(&pointer)) {
    // An unsigned index does not wrap, and so is the same read as signed.
    for (Use &index : step->indices())
      if (auto *widened = dyn_cast<ZExtInst>(index);
          widened && widened->getSrcTy()->isIntegerTy(32))
        index = builder.CreateSExt(widened->getOperand(0), widened->getType());
    const Place base = getPlace(step->getPointerOperand());
    return {base.region,
            builder.CreateAdd(base.offset, emitGEPOffset(&builder, pointer.getDataLayout(), step,
                                                         /*NoAssumptions=*/true))};
  }
  if (isa<PHINode>(pointer))
    return {builder.CreatePHI(type, 2), builder.CreatePHI(type, 2)};
  if (auto *select = dyn_cast<SelectInst>(&pointer)) {
    const Place left = getPlace(select->getTrueValue()), right = getPlace(select->getFalseValue());
    return {builder.CreateSelect(select->getCondition(), left.region, right.region),
            builder.CreateSelect(select->getCondition(), left.offset, right.offset)};
  }
  if (!isa<LoadInst, IntToPtrInst>(pointer)) {
    subject.giveUp(pointer, "a pointer that is made in this way");
    return {builder.getInt64(Regions::null), builder.getInt64(0)};
  }

  // The access is rewritten later, and its bits then take the place of this cast.
  Machine after(subject, *pointer.getNextNode());
  Value *bits = isa<LoadInst>(pointer) ? after.CreatePtrToInt(&pointer, type)
                                       : after.CreateZExtOrTrunc(pointer.getOperand(0), type);
  const SmallVector<unsigned> targets = getTargets(&pointer);
  Value *region = after.getInt64(targets.front());
  if (Value *origin = findOrigin(pointer);
      origin && places.contains(origin) && getTargets(origin) == targets) {
    region = getPlace(origin).region;
  } else if (targets.size() > 1) {
    Value *chosen = after.opaque("region", type, bits);
    region = import::selectByObject(after, chosen, targets,
                                    [&](unsigned each) { return after.getInt64(each); });
  }
  return {region,
          after.CreateSub(bits, import::selectByObject(after, region, targets, [&](unsigned each) {
                            return getBase(each);
                          }))};
}

void MemoryRewriter::findPlaces() {
  SmallVector<Instruction *> pointers;
  for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&subject.entry))
    for (Instruction &instruction : *block)
      if (instruction.getType()->isPointerTy())
        pointers.push_back(&instruction);
  for (Instruction *pointer : pointers) {
    Place place = computePlace(*pointer);
    places[pointer] = std::move(place);
  }
  for (Instruction *pointer : pointers) {
    auto *phi = dyn_cast<PHINode>(pointer);
    for (const unsigned number : seq(phi ? phi->getNumIncomingValues() : 0U)) {
      const Place merged = getPlace(phi), incoming = getPlace(phi->getIncomingValue(number));
      cast<PHINode>(merged.region)->addIncoming(incoming.region, phi->getIncomingBlock(number));
      cast<PHINode>(merged.offset)->addIncoming(incoming.offset, phi->getIncomingBlock(number));
    }
  }
}

Value *MemoryRewriter::rewriteComparison(ICmpInst &comparison) {
  Value *left = comparison.getOperand(0), *right = comparison.getOperand(1);
  if (isa<ConstantPointerNull>(left) && comparison.isEquality())
    std::swap(left, right);
  const Place a = getPlace(left), b = getPlace(right);
  if (isa<ConstantPointerNull>(right) && comparison.isEquality()) {
    Value *isNull = import::selectByObject(
        builder, a.region, getTargets(left), [&](unsigned region) -> Value * {
          // No address inside an array is null, but the one that was passed or stored may be.
          Value *isZero = builder.CreateIsNull(builder.CreateAdd(getBase(region), a.offset));
          const bool mayBeLoaded = any_of(seq(regions.size()), [&](unsigned holder) {
            return regions[holder].contents.test(region);
          });
          if (mayBeLoaded || regions[region].kind <= Kind::Heap)
            return isZero;
          return regions[region].kind == Kind::Pointee
                     ? builder.CreateAnd(builder.CreateIsNull(getBase(region)),
                                         builder.CreateIsNull(a.offset))
                     : builder.getFalse();
        });
    return comparison.getPredicate() == ICmpInst::ICMP_EQ ? isNull : builder.CreateNot(isNull);
  }
  const bool inOneRegion = getTargets(left).size() == 1 && getTargets(left) == getTargets(right);
  return builder.CreateICmp(comparison.getSignedPredicate(),
                            inOneRegion ? &*a.offset : createAddress(left),
                            inOneRegion ? &*b.offset : createAddress(right));
}

Value *MemoryRewriter::rewriteSpaceTest(CallInst &call) {
  const StringRef space = call.getCalledOperand()->getName().rsplit('.').second;
  Value *pointer = call.getArgOperand(0);
  return import::selectByObject(
      builder, getPlace(pointer).region, getTargets(pointer), [&](unsigned region) {
        const Kind kind = regions[region].kind;
        return builder.getInt1(space == (kind == Kind::Shared  ? "shared"
                                         : kind == Kind::Local ? "local"
                                         : kind == Kind::Input ? "const"
                                                               : "global"));
      });
}

/// The bytes of a constant whose contents are known and hold no address.
static std::vector<int8_t> readTable(GlobalVariable &global) {
  Constant *bytes = global.isConstant() && global.hasDefinitiveInitializer()
                        ? ReadByteArrayFromGlobal(&global, 0)
                        : nullptr;
  if (auto *data = dyn_cast_or_null<ConstantDataArray>(bytes))
    return {data->getRawDataValues().begin(), data->getRawDataValues().end()};
  return std::vector<int8_t>(bytes ? bytes->getType()->getArrayNumElements() : 0);
}

void MemoryRewriter::declareObjects() {
  KernelInfo &info = memory.info;
  const DataLayout &layout = subject.entry.getDataLayout();
  SmallVector<unsigned> slices, params;
  SmallVector<std::pair<unsigned, Object>> others;
  for (const auto &[number, own] : usage) {
    const Region &region = regions[number];
    if (!own.isAccessed || own.whole || region.kind == Kind::Null || region.kind == Kind::Local)
      continue;
    auto *global = dyn_cast_or_null<GlobalVariable>(region.value);
    const uint64_t bytes = std::max<uint64_t>(global && global->getValueType()->isSized()
                                                  ? layout.getTypeAllocSize(global->getValueType())
                                                  : 0,
                                              1);
    Object object;
    object.description = region.name;
    object.alignment = own.element;
    if (region.kind == Kind::Shared) {
      object.kind = Object::Kind::Shared;
      object.rank = 1;
      object.elementBytes = own.element.value();
      object.extents.push_back(divideCeil(bytes, object.elementBytes));
      others.emplace_back(number, std::move(object));
    } else if (region.kind != Kind::Input) {
      SliceInfo &slice = info.slices.emplace_back();
      slice.name = region.name;
      slice.rank = 1;
      slice.elementSize = slice.elementAlignment = own.element.value();
      slice.access =
          own.isWritten || own.isPolled ? kc::abi::Access::disjoint : kc::abi::Access::read;
      slices.push_back(number);
    } else if (object.bytes = readTable(*global); !object.bytes.empty()) {
      object.kind = Object::Kind::Global;
      object.elementBytes = object.bytes.size();
      others.emplace_back(number, std::move(object));
    } else {
      ParamInfo &param = info.params.emplace_back();
      param.name = region.name;
      param.size = bytes;
      params.push_back(number);
    }
  }
  if (info.params.empty()) // Each slice names one.
    info.params.emplace_back().size = 1;

  import::ObjectTable &table = memory.objects.emplace_back(info);
  for (const auto [position, region] : enumerate(slices))
    objects[region] = import::ObjectTable::getSlice(position);
  for (const auto [position, region] : enumerate(params))
    objects[region] = table.getParam(position);
  for (auto &[region, object] : others)
    objects[region] = table.add(std::move(object));
  for (const auto &[region, object] : objects)
    memory.namings.push_back(
        {object, regions[region].shape,
         subject.program.variables.lookup(dyn_cast_or_null<GlobalVariable>(regions[region].value))
             .fields});
}

/// The size of dynamic shared memory is known only with the launch.
void MemoryRewriter::checkBounds(Instruction &access, const Region &array, Value *offset) {
  const auto *global = cast<GlobalVariable>(array.value);
  const DataLayout &layout = global->getDataLayout();
  if (global->isDeclaration() && !subject.sharedBytes)
    return;
  Value *size =
      global->isDeclaration()
          ? builder.CreateSExt(subject.sharedBytes->getArgOperand(0), builder.getInt64Ty())
          : builder.getInt64(layout.getTypeAllocSize(global->getValueType()));
  Value *last =
      builder.CreateSub(size, builder.getInt64(layout.getTypeStoreSize(access.getAccessType())));
  subject.importer.createCheck(
      builder,
      builder.CreateAnd(builder.CreateIsNotNeg(offset), builder.CreateICmpSLE(offset, last)),
      kc::abi::Fault::pointer, "'" + array.name + "'", offset, size);
}

/// Gives what the access reads, if anything. A pointer is read as an integer.
Value *MemoryRewriter::createAccess(Instruction &access, unsigned region, Value *offset) {
  Type *type = access.getType()->isPointerTy() ? builder.getInt64Ty() : access.getType();
  if (const auto whole = usage[region].whole) {
    region = whole->first;
    offset = builder.CreateAdd(offset, whole->second->getArgOperand(0));
  }
  const Kind kind = regions[region].kind;
  // No other thread can reach a local variable, and what is in it is not followed.
  if (kind == Kind::Null || kind == Kind::Local ||
      (kind == Kind::Input && !isa<LoadInst>(access))) {
    Machine machine(subject, *builder.GetInsertPoint());
    // The reads behind the value must not go with the store.
    if (auto *store = dyn_cast<StoreInst>(&access);
        store && isa<Instruction>(store->getValueOperand()))
      machine.CreateIntrinsic(machine.getVoidTy(), Intrinsic::fake_use, store->getValueOperand());
    return type->isVoidTy() ? nullptr : machine.unknown(type);
  }
  if (kind == Kind::Shared)
    checkBounds(access, regions[region], offset);
  const import::ObjectTable &table = memory.objects.front();
  Value *address =
      kind == Kind::Input
          ? builder.CreatePtrAdd(table.createAddress(builder, objects[region]), offset)
          : table.createAddress(builder, objects[region],
                                builder.CreateAShr(offset, Log2(usage[region].element)));
  Instruction *copy = builder.Insert(access.clone());
  copy->mutateType(type);
  getAddress(*copy)->set(address);
  if (kind == Kind::Input) {
    cast<LoadInst>(copy)->setAtomic(AtomicOrdering::NotAtomic);
    cast<LoadInst>(copy)->setVolatile(false);
  }
  return type->isVoidTy() ? nullptr : copy;
}

/// Each region but the last gets a branch, and the rest go in its `else`.
Value *MemoryRewriter::rewriteAccess(Instruction &access, ArrayRef<unsigned> targets,
                                     const Place &place) {
  if (targets.size() == 1)
    return createAccess(access, targets[0], place.offset);
  std::array<Instruction *, 2> ends{};
  Value *isFirst = import::createIsObject(builder, place.region, targets[0]);
  SplitBlockAndInsertIfThenElse(isFirst, builder.GetInsertPoint(), &ends[0], &ends[1]);
  BasicBlock *join = ends[0]->getSuccessor(0);
  std::array<Value *, 2> results{};
  for (const unsigned side : {0, 1}) {
    builder.SetInsertPoint(ends[side]);
    builder.SetCurrentDebugLocation(access.getDebugLoc());
    results[side] =
        rewriteAccess(access, side == 0 ? targets.take_front() : targets.drop_front(), place);
  }
  if (!results[0])
    return nullptr;
  PHINode *phi = PHINode::Create(results[0]->getType(), 2, "", join->begin());
  for (auto [result, end] : zip(results, ends))
    phi->addIncoming(result, end->getParent());
  return phi;
}

void MemoryRewriter::rewriteUses(ArrayRef<Instruction *> original) {
  SmallVector<std::pair<Instruction *, WeakTrackingVH>> replacements;
  SmallVector<std::pair<Instruction *, SmallVector<unsigned>>> accesses;
  const SmallPtrSet<Instruction *, 32> isOriginal(llvm::from_range, original);
  for (Instruction *instruction : original) {
    builder.SetInsertPoint(instruction);
    const bool ofPointer =
        instruction->getNumOperands() > 0 && instruction->getOperand(0)->getType()->isPointerTy();
    if (Use *address = getAddress(*instruction)) {
      accesses.emplace_back(instruction, getTargets(*address));
      if (isa<StoreInst>(instruction) && ofPointer)
        instruction->setOperand(0, createAddress(instruction->getOperand(0)));
      else if (!isa<LoadInst>(instruction) && instruction->getAccessType()->isPtrOrPtrVectorTy())
        subject.giveUp(*instruction, "an atomic update of a pointer");
    } else if (isa<ICmpInst>(instruction) && ofPointer) {
      replacements.emplace_back(instruction, rewriteComparison(*cast<ICmpInst>(instruction)));
    } else if (isa<PtrToIntInst>(instruction) && ofPointer) {
      replacements.emplace_back(instruction,
                                builder.CreateZExtOrTrunc(createAddress(instruction->getOperand(0)),
                                                          instruction->getType()));
    } else if (auto *call = dyn_cast<CallInst>(instruction);
               call && ofPointer && call->getType()->isIntegerTy(1)) {
      replacements.emplace_back(call, rewriteSpaceTest(*call));
    } else if (!instruction->getType()->isPointerTy() && !isa<CallInst>(instruction) &&
               any_of(instruction->operand_values(),
                      [](Value *v) { return v->getType()->isPtrOrPtrVectorTy(); })) {
      subject.giveUp(*instruction, "a pointer that is used in this way");
    }
  }
  declareObjects();
  for (auto [load, holder, offset] : baseLoads) {
    builder.SetInsertPoint(load);
    replacements.emplace_back(load, createAccess(*load, holder, builder.getInt64(offset)));
  }
  SmallVector<Instruction *> obsolete;
  for (auto &[access, targets] : accesses) {
    builder.SetInsertPoint(access);
    Value *value = rewriteAccess(*access, targets, getPlace(*getAddress(*access)));
    if (access->getType()->isPointerTy()) {
      for (User *user : access->users())
        if (isa<PtrToIntInst>(user) && !isOriginal.contains(cast<Instruction>(user)))
          replacements.emplace_back(cast<Instruction>(user), value);
    } else if (value) {
      replacements.emplace_back(access, value);
    } else {
      obsolete.push_back(access);
    }
  }
  for (auto &[instruction, value] : replacements) {
    instruction->replaceAllUsesWith(value);
    obsolete.push_back(instruction);
  }
  for (Instruction *instruction : original)
    if (instruction->getType()->isPointerTy() ||
        (isa<IntrinsicInst>(instruction) &&
         cast<IntrinsicInst>(instruction)->getIntrinsicID() == Intrinsic::fake_use &&
         instruction->getOperand(0)->getType()->isPointerTy()))
      obsolete.push_back(instruction);
  for (Instruction *instruction : obsolete) {
    if (!instruction->getType()->isVoidTy())
      instruction->replaceAllUsesWith(PoisonValue::get(instruction->getType()));
    instruction->eraseFromParent();
  }
}

void MemoryRewriter::run() {
  findUsage();
  checkRestricted();
  joinAliases();
  stateAssumptions();
  const SmallVector<Instruction *> original(make_pointer_range(instructions(subject.entry)));
  findPlaces();
  rewriteUses(original);
}

void resolveMemory(Subject &subject, Memory &memory) {
  // Afterwards the only constant pointers are null and the starts of variables.
  SetVector<Constant *> expressions;
  auto addOperands = [&](User &user) {
    for (Value *operand : user.operand_values())
      if (isa<ConstantExpr, ConstantAggregate>(operand))
        expressions.insert(cast<Constant>(operand));
  };
  for_each(instructions(subject.entry), addOperands);
  for (size_t next = 0; next < expressions.size(); ++next)
    addOperands(*expressions[next]);
  convertUsersOfConstantsToInstructions(filter_to_vector(expressions, IsaPred<ConstantExpr>),
                                        &subject.entry, /*RemoveDeadConstants=*/false,
                                        /*IncludeSelf=*/true);
  MemoryRewriter(subject, memory).run();
}

} // namespace kernelc::cuda
