#include "../Raise.h"
#include "Mbarriers.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Support/Regex.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

using namespace llvm;
using kernelc::import::Marker;

namespace kernelc::cuda {

/// The host may set a variable before the launch, so only a table keeps its initial value.
static void forgetInitialValues(Program &program) {
  for (GlobalVariable &global : program.device->globals()) {
    if (is_contained(program.tables, &global)) {
      global.setExternallyInitialized(false);
      global.setConstant(true);
    } else if (global.isExternallyInitialized() && global.isConstant()) {
      global.setInitializer(nullptr);
      global.setLinkage(GlobalValue::ExternalLinkage);
      global.setComdat(nullptr);
    }
  }
}

/// A read races even if its value goes unused, so those of memory stay marked as used.
static void dropNeedlessUses(Function &entry) {
  for (Instruction &instruction : make_early_inc_range(instructions(entry))) {
    auto *call = dyn_cast<CallInst>(&instruction);
    if (!call || call->getCalledOperand()->getName() != import::keepName)
      continue;
    if (IRBuilder<> builder(call); isa<LoadInst>(call->getArgOperand(0)))
      builder.CreateIntrinsic(builder.getVoidTy(), Intrinsic::fake_use, call->getArgOperand(0));
    call->eraseFromParent();
  }
}

/// A `thread_group` keeps its kind in a few bits of a word whose others are not constant.
static void foldKnownFields(import::Importer &importer, Function &entry) {
  bool changed = false;
  for (Instruction &instruction : instructions(entry)) {
    if (!isa<TruncInst>(instruction))
      continue;
    const KnownBits bits = computeKnownBits(instruction.getOperand(0), entry.getDataLayout(),
                                            nullptr, nullptr, nullptr, /*UseInstrInfo=*/false)
                               .trunc(instruction.getType()->getScalarSizeInBits());
    if (bits.isConstant())
      instruction.replaceAllUsesWith(ConstantInt::get(instruction.getType(), bits.getConstant()));
    changed |= bits.isConstant();
  }
  if (changed)
    import::simplify(importer, entry);
}

static void stateAssertions(const Subject &subject) {
  for (Instruction &instruction : instructions(subject.entry)) {
    CallInst *check = import::asMarker(&instruction, Marker::check);
    if (!check)
      continue;
    const import::Reason &reason =
        subject.importer.getReason(import::getConstantArgument(*check, 1).value_or(0));
    const CallChain chain = subject.importer.getCallChain(*check);
    const bool isAssumption = reason.fault == kc::abi::Fault::claim;
    if ((reason.fault != kc::abi::Fault::trap && !isAssumption) ||
        subject.importer.sources.isLibraryFile(chain[0].file))
      continue;
    StringRef text = reason.what;
    const bool isAssertion = text.consume_front("assertion ") && text.consume_back(" failed");
    subject.assume(isAssertion             ? "the assertion " + text + " holds"
                   : text == smallDividend ? Twine(text)
                   : isAssumption          ? Twine("this assumption holds")
                                           : Twine("no thread gets here"),
                   {chain[0]});
  }
}

static void checkGridBarriers(const Subject &subject) {
  const auto all = instructions(subject.entry);
  const auto barrier =
      find_if(all, [](Instruction &each) { return import::asMarker(&each, Marker::grid_barrier); });
  if (barrier != all.end() && !subject.launch.mayBeCooperative)
    subject.importer.error(*barrier, Tag::Divergence,
                           "a grid's barrier needs a cooperative launch, or its blocks may never "
                           "all be running");
}

/// libcu++ gives atomics of thread scope the code of block scope, so only their type tells them
/// apart. A kernel that has such a type is taken to mean it wherever it runs that code.
static void markThreadScope(Function &kernel, import::Inliner &inliner) {
  SetVector<Function *> reached;
  reached.insert(&kernel);
  for (size_t next = 0; next < reached.size(); ++next)
    for (Instruction &instruction : instructions(reached[next]))
      if (auto *call = dyn_cast<CallInst>(&instruction); call && call->getCalledFunction())
        reached.insert(call->getCalledFunction());
  const Regex type(R"(::atomic(_ref)?<[^()]*\([a-z0-9_:]*thread_scope\)10>)");
  if (none_of(reached, [&](Function *each) { return type.match(demangle(each->getName())); }))
    return;
  for (Function *function : reached)
    if (function->getName().contains("__thread_scope_block_tag") && inliner.flatten(*function))
      for (Instruction &instruction : instructions(function))
        if (auto *call = dyn_cast<CallInst>(&instruction); call && call->isInlineAsm())
          call->setMetadata(threadScopeKind, MDNode::get(kernel.getContext(), {}));
}

/// The trap, if the flat `kernel` runs straight into one, and at most prints on the way.
static Instruction *findSureTrap(const import::Importer &importer, Function &kernel) {
  for (Instruction &instruction : kernel.front()) {
    auto *call = dyn_cast<CallInst>(&instruction);
    if (call && call->isInlineAsm() &&
        StringRef(cast<InlineAsm>(call->getCalledOperand())->getAsmString()).trim(" ;") == "trap")
      return call;
    if (import::asMarker(&instruction, Marker::check) && import::getConstantArgument(*call, 0) == 0)
      return importer.getReason(import::getConstantArgument(*call, 1).value_or(0)).what ==
                     "a trap was reached"
                 ? call
                 : nullptr;
    const bool isPrivate = isa<StoreInst>(instruction) &&
                           isa<AllocaInst>(getUnderlyingObject(instruction.getOperand(1)));
    const bool isHarmless =
        call && (is_contained<std::initializer_list<StringRef>>(
                     {"vprintf", import::keepName}, call->getCalledOperand()->getName()) ||
                 (call->isInlineAsm() && call->arg_empty()) || call->isLifetimeStartOrEnd());
    if (instruction.mayWriteToMemory() && !isPrivate && !isHarmless)
      return nullptr;
  }
  return nullptr;
}

/// Templates often have instances that only trap, and that the host picks for no GPU of this kind.
/// Such a kernel cannot race. A launch of it stays a fault unless a lost value may rule that out.
static void excuseStub(const Subject &subject) {
  Function &kernel = *subject.kernel.function;
  Instruction *trap = findSureTrap(subject.importer, kernel);
  if (!trap || (subject.launch.place.line != 0 && subject.launch.lost.empty() &&
                all_of(subject.launch.unknowns.fields,
                       [](const Field &unknown) { return unknown.lost.empty(); })))
    return;
  subject.importer.sources.report(
      {.severity = Diagnostic::Severity::Warning,
       .message = "'" + subject.kernel.name + "' does nothing but trap on this architecture",
       .where = subject.importer.getCallChain(*trap),
       .notes = {},
       .tag = Tag::Contract});
  BasicBlock *empty = BasicBlock::Create(kernel.getContext(), "", &kernel, &kernel.front());
  ReturnInst::Create(kernel.getContext(), empty);
  EliminateUnreachableBlocks(kernel);
}

static std::optional<int32_t> getLaunchBound(const Function &kernel) {
  int32_t threads = 0;
  if (kernel.getFnAttribute("nvvm.maxntid").getValueAsString().getAsInteger(10, threads) ||
      threads <= 0)
    return std::nullopt;
  return threads;
}

static void annotate(simt::KernelOp kernel, const Subject &subject, const Memory &memory) {
  mlir::Builder builder(kernel);
  kernel.setCudaExtents(ArrayRef<int32_t>(subject.extents));
  const import::ObjectTable &objects = memory.objects.front();
  kernel.walk([&](simt::BufferOpInterface buffer) {
    auto param = dyn_cast<simt::ParamOp>(*buffer);
    const auto naming = find_if(memory.namings, [&](const Naming &each) {
      const import::Object &object = objects[each.object];
      return param
                 ? object.kind == import::Object::Kind::Param && object.position == param.getParam()
                 : object.rank > 0 &&
                       StringRef(object.description).trim('\'') == buffer.getSourceName();
    });
    if (naming == memory.namings.end())
      return;
    if (param)
      return param.setFieldsAttr(builder.getArrayAttr(
          map_to_vector(naming->fields, [&](const Field &field) -> mlir::Attribute {
            return builder.getAttr<simt::FieldAttr>(
                field.name, static_cast<int64_t>(field.offset),
                field.lost.empty() ? nullptr : builder.getStringAttr(field.lost));
          })));
    const ArrayRef<int64_t> sizes = naming->shape;
    const auto shape = builder.getAttr<simt::SourceShapeAttr>(
        sizes[0], sizes[1] != 0, builder.getDenseI64ArrayAttr(sizes.drop_front(2)));
    if (auto slice = dyn_cast<simt::SliceOp>(*buffer))
      slice.setSourceShapeAttr(shape);
    else if (auto shared = dyn_cast<simt::SharedOp>(*buffer))
      shared.setSourceShapeAttr(shape);
  });
}

namespace {

/// Stands for what a function that has moved to `module` has left behind.
class Outside final : public ValueMaterializer {
public:
  explicit Outside(Module &module) : module(module) {}

  Value *materialize(Value *value) override {
    if (auto *callee = dyn_cast<Function>(value))
      return module
          .getOrInsertFunction(callee->getName(), callee->getFunctionType(),
                               callee->getAttributes())
          .getCallee();
    return isa<GlobalValue>(value) ? PoisonValue::get(value->getType()) : nullptr;
  }

private:
  Module &module;
};

} // namespace

/// Moves `entry` to a module of its own. Deleting the rest of a large file instead would take
/// longer than most proofs.
static std::unique_ptr<Module> isolate(Function &entry) {
  auto module = std::make_unique<Module>("kernel", entry.getContext());
  module->setTargetTriple(entry.getParent()->getTargetTriple());
  entry.removeFromParent();
  module->getFunctionList().push_back(&entry);
  Outside outside(*module);
  ValueToValueMapTy replaced;
  RemapFunction(entry, replaced, RF_IgnoreMissingLocals | RF_NoModuleLevelChanges, nullptr,
                &outside);
  return module;
}

mlir::OwningOpRef<mlir::ModuleOp> importKernel(Program &program, const Kernel &kernel,
                                               const Launch &launch, const Preconditions &given,
                                               SourceContext &sources, mlir::MLIRContext &context,
                                               bool &hasMbarriers) {
  Memory memory;
  KernelInfo &info = memory.info;
  info.name = kernel.name;
  info.symbol = "kernel";
  info.place = kernel.place;
  info.domain = 3;
  info.maxThreads = getLaunchBound(*kernel.function);
  import::Importer importer(*program.device, sources);
  importer.kernel = &info;
  importer.isCuda = true;
  Function &entry = *launch.entry;
  Subject subject{importer, program, kernel, launch, entry};
  for (const Argument &argument : kernel.function->args())
    subject.isRestricted.push_back(argument.hasNoAliasAttr());
  recogniseGroupBarriers(*program.device, launch);
  recognisePipelines(*program.device);
  forgetInitialValues(program);

  import::Inliner inliner(importer);
  markThreadScope(*kernel.function, inliner);
  kernel.function->setCallingConv(CallingConv::C);
  const bool isFlat = inliner.flatten(*kernel.function);
  if (isFlat) {
    excuseStub(subject);
    completeEntry(subject, given);
  }
  if (!isFlat || !inliner.flatten(entry)) {
    subject.giveUp(kernel.function->front().front(),
                   "more than " + Twine(import::maxInstructions) + " instructions");
    return nullptr;
  }
  dropNeedlessUses(entry);
  foldKnownFields(importer, entry);
  separateBitFields(subject);
  lowerPipelineWaits(subject);
  restoreDivisions(subject);
  foldSpaceTests(subject);
  lowerCalls(subject);
  hasMbarriers = importer.getErrorCount() == 0 && lowerMbarriers(subject);
  if (importer.getErrorCount() > 0)
    return nullptr;
  import::ObjectTable none{KernelInfo()};
  import::stateProgress(importer, entry, none);
  import::foldTraps(importer, entry);
  checkGridBarriers(subject);
  import::expandCopies(importer, entry, none);
  promoteSmallArrays(subject);
  assumeNaturalSizes(subject);
  stateAssertions(subject);
  resolveMemory(subject, memory);
  if (importer.getErrorCount() > 0)
    return nullptr;
  import::simplify(importer, entry, /*keepsAddresses=*/true);
  import::finishEntry(importer, entry, memory.objects.front());

  if (all_of(ArrayRef(subject.extents).take_front(3), [](int32_t extent) { return extent > 0; }))
    info.block = {subject.extents[0], subject.extents[1], subject.extents[2]};
  mlir::OwningOpRef<mlir::ModuleOp> module =
      import::raiseEntries(isolate(entry), &entry, info, memory.objects, importer, context);
  if (module)
    annotate(*module->getOps<simt::KernelOp>().begin(), subject, memory);
  return module;
}

} // namespace kernelc::cuda
