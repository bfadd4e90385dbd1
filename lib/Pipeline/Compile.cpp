#include "Compilation.h"
#include "Context.h"
#include "Steps.h"
#include "kernelc/Analysis/Resources.h"
#include "kernelc/Conversion/Passes.h"
#include "kernelc/Dialect/Simt/IR/Locations.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Dialect/Tile/IR/Tile.h"
#include "kernelc/Import/Adopt.h"
#include "kernelc/Import/Import.h"
#include "kernelc/Pipeline/Passes.h"
#include "kernelc/Support/TaggedDiagnostic.h"
#include "kernelc/Support/Toolkit.h"
#include "kernelc/Target/CudaCalls.h"
#include "kernelc/Target/Descriptors.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/DLTI/DLTI.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Support/ProgramStack.h"

using namespace mlir;
using kc::abi::Format;

namespace kernelc {

static Diagnostic convertDiagnostic(mlir::Diagnostic &from) {
  Diagnostic to{.message = from.str(),
                .where = simt::getCallChain(from.getLocation()),
                .notes = {},
                .tag = getTag(from),
                .reason = getReason(from).str(),
                .concernsSharedMemory = concernsSharedMemory(from)};
  if (from.getSeverity() == DiagnosticSeverity::Warning)
    to.severity = Diagnostic::Severity::Warning;
  else if (from.getSeverity() != DiagnosticSeverity::Error)
    to.severity = Diagnostic::Severity::Remark;
  if (to.severity == Diagnostic::Severity::Error && !to.tag) {
    to.message.insert(0, "kernelc cannot compile this: ");
    to.tag = Tag::Unsupported;
  }
  for (const mlir::Diagnostic &note : from.getNotes())
    to.notes.push_back({note.str(), simt::getCallChain(note.getLocation())});
  return to;
}

void prepareContext(MLIRContext &context, SourceContext &sources) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadDialect<cf::ControlFlowDialect, DLTIDialect, tile::TileDialect>();
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler(
      [&sources](mlir::Diagnostic &diagnostic) { sources.report(convertDiagnostic(diagnostic)); });
}

Compilation::Compilation(ArrayRef<KernelInfo> kernels, const CompileOptions &options,
                         SourceContext &sources)
    : kernels(kernels), options(options), sources(sources),
      toolkit(Toolkit::find(options.cudaPath)) {
  prepareContext(context, sources);
}

LogicalResult Compilation::fail(const Twine &message, std::optional<Tag> tag) {
  sources.report({.message = message.str(), .where = {}, .notes = {}, .tag = tag});
  return failure();
}

LogicalResult Compilation::runPasses(ModuleOp module, function_ref<void(OpPassManager &)> build,
                                     bool verifiesEach) {
  PassManager passes(&context);
  passes.enableVerifier(verifiesEach);
  build(passes);
  return success(succeeded(passes.run(module)) && (verifiesEach || succeeded(verify(module))));
}

unsigned Compilation::countGroups() const {
  constexpr size_t leastKernels = 8, mostGroups = 12;
  // The functions of CUDA files may share variables.
  if (options.product != Product::HostModule || !cudaFiles.empty())
    return 1;
  return std::clamp<size_t>(kernels.size() / leastKernels, 1, mostGroups);
}

OwningOpRef<ModuleOp> Compilation::derive(bool isForHopper, std::optional<unsigned> group,
                                          function_ref<void(OpPassManager &)> build) {
  llvm::StringSet<> unwanted;
  for (const auto [number, kernel] : llvm::enumerate(kernels))
    if ((kernel.hopperOnly && !isForHopper) || (group && group != getGroup(number)))
      unwanted.insert(kernel.symbol);
  OwningOpRef<ModuleOp> copy = checked.get().cloneWithoutRegions();
  Block &body = copy->getBodyRegion().emplaceBlock();
  for (Operation &op : *checked->getBody()) {
    // The launch checks go with the CPU's code, which is in no group.
    auto kernel = dyn_cast<simt::KernelOp>(op);
    if (!kernel || (kernel.getLaunchCheck() ? !group : !unwanted.contains(kernel.getSymName())))
      body.push_back(op.clone());
  }

  // Verifying the threads' code after each pass adds half to the passes' time, for each GPU.
  if (failed(runPasses(*copy, build, /*verifiesEach=*/!group)))
    return nullptr;
  simt::setMark<simt::SitesMark>(*checked, simt::getMark<simt::SitesMark>(*copy));
  return copy;
}

std::unique_ptr<llvm::Module> Compilation::translate(ModuleOp module,
                                                     std::unique_ptr<Pass> lowering,
                                                     llvm::LLVMContext &llvmContext) {
  if (failed(
          runPasses(module, [&](OpPassManager &passes) { passes.addPass(std::move(lowering)); })))
    return nullptr;
  module->setDiscardableAttrs(DictionaryAttr::get(&context));
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, llvmContext, "kernels");
  // MLIR gives no diagnostic when LLVM's verifier objects.
  if (!translated)
    (void)fail("kernelc made invalid LLVM IR of this file's kernels", Tag::Unsupported);
  return translated;
}

static EntryInfo describeEntry(simt::KernelOp form) {
  const KernelResources resources(form);
  EntryInfo entry;
  entry.symbol = form.getSymName();
  for (simt::SliceOp slice : form.getOps<simt::SliceOp>()) {
    if (slice.getDense())
      entry.dense |= uint64_t{1} << slice.getNumber();
    if (slice.getAligned())
      entry.aligned |= uint64_t{1} << slice.getNumber();
  }
  if (tile::isTileKernel(form))
    entry.threads = form.getBlockThreads().value_or(0);
  entry.sharedBytes = resources.sharedBytes;
  entry.dynamicSharedBytes = resources.needsDynamicShared() ? resources.sharedBytes : 0;
  entry.localBytes = resources.localBytes;
  entry.cooperative =
      resources.hasBlockCollectives || resources.hasWarpCollectives || !findPolls(form).empty();
  entry.takesShared = resources.takesShared;
  entry.sanitized = form.getSanitized();
  if (const IntegerAttr axis = simt::getMark<tile::PersistentMark>(form)) {
    entry.persistent = form.getMinBlocks().value_or(1);
    entry.pairedAxis = static_cast<int32_t>(axis.getInt());
  }
  entry.form = static_cast<kc::abi::Form>(tile::getForm(form));
  entry.takesGrid = resources.takesGrid;
  entry.waitPoints = resources.waitPoints;
  if (resources.precomputation)
    describeSteps(resources.precomputation, entry);
  entry.workspaceBytes = resources.record.bytes * (entry.threads / kc::abi::warp_size);
  entry.tensorMaps = resources.tensorMaps;
  if (const std::optional<ArrayRef<int32_t>> cluster = form.getCluster())
    entry.clusterBlocks = cluster->front();
  entry.waitsForGrid = resources.hasGridBarriers;
  for (simt::SharedOp array : form.getOps<simt::SharedOp>())
    if (const std::optional<uint32_t> handle = array.getDebugHandle())
      entry.sharedArrays.push_back(
          {*handle, resources.sharedOffsets.lookup(array), array.getType().getElementBytes(),
           llvm::to_vector<2>(
               array.getType().getExtents().drop_front(array.getDynamic() ? 1 : 0))});
  return entry;
}

std::vector<std::vector<EntryInfo>> Compilation::describeEntries(ModuleOp module) const {
  llvm::StringMap<std::vector<EntryInfo>> forms;
  for (simt::KernelOp form : module.getOps<simt::KernelOp>())
    if (!form.getLaunchCheck())
      forms[form.getFormOf().value_or(form.getSymName())].push_back(describeEntry(form));
  std::vector<std::vector<EntryInfo>> entries;
  for (const KernelInfo &kernel : kernels)
    entries.push_back(std::move(forms[kernel.symbol]));
  return entries;
}

std::vector<KernelFacts> Compilation::describeKernels() {
  llvm::StringMap<KernelFacts> bySymbol;
  for (simt::KernelOp kernel : checked->getOps<simt::KernelOp>()) {
    if (const std::optional<StringRef> owner = kernel.getLaunchCheck())
      bySymbol[*owner].launchCheck = kernel.getSymName();
    if (kernel.getLaunchCheck())
      continue;
    KernelFacts &own = bySymbol[kernel.getSymName()];
    own.wholeWarps = KernelResources(kernel).hasWarpCollectives;
    if (const auto aliases = kernel->getAttrOfType<DenseI64ArrayAttr>(aliasesAttrName))
      for (const auto [slice, outputs] : llvm::enumerate(aliases.asArrayRef()))
        own.aliases[slice] = outputs;
  }
  std::vector<KernelFacts> facts;
  for (const auto [number, kernel] : llvm::enumerate(kernels))
    facts.emplace_back(bySymbol[kernel.symbol]).group = getGroup(number);
  return facts;
}

std::vector<SiteInfo> Compilation::describeSites() {
  std::vector<SiteInfo> sites;
  for (const auto site : simt::getMark<simt::SitesMark>(*checked).getAsRange<simt::SiteAttr>())
    sites.push_back({site.getKernel().str(), site.getFile().str(), site.getWhat().str(),
                     site.getLine(), static_cast<kc::abi::Fault>(site.getFault())});
  return sites;
}

SmallVector<GPUTarget> Compilation::getTargets() const {
  if (options.sanitize || !options.gpu)
    return {};
  if (options.architectures.empty()) {
    auto gainsFromAmpere = [](Operation *op) {
      return WalkResult(
          failure(isa<tile::MmaOp, simt::MmaOp, simt::LoadMatrixOp, simt::AsyncCopyOp>(op)));
    };
    if ((*checked).walk(gainsFromAmpere).wasInterrupted())
      return {{oldestArchitecture, false}, {firstWithTensorCores, false}, {hopper, true}};
    return {{oldestArchitecture, false}, {hopper, true}};
  }
  SmallVector<GPUTarget> targets;
  for (const Architecture architecture : options.architectures)
    targets.push_back({architecture, true});
  // Code for sm_90a runs nowhere else, so newer GPUs need PTX of their own.
  if (!options.isForOneDevice &&
      llvm::all_of(options.architectures, [](Architecture each) { return each.specific; }))
    targets.push_back({{llvm::max_element(options.architectures)->number, false}, false});
  return targets;
}

template <typename Printable> static std::string print(Printable &&object) {
  std::string text;
  llvm::raw_string_ostream(text) << object;
  return text;
}

/// Leaves out the kernels that the target cannot run. For inline PTX, the CPU counts as 0.
static void dropNewerKernels(ModuleOp module, unsigned architecture) {
  for (simt::KernelOp form : llvm::make_early_inc_range(module.getOps<simt::KernelOp>()))
    if (const KernelResources resources(form);
        !form.getLaunchCheck() && (resources.ptxArchitecture > architecture ||
                                   !simt::getTarget(module).has(resources.capabilities)))
      form.erase();
}

PipelineNeeds Compilation::findNeeds() {
  PipelineNeeds needs{llvm::any_of(checked->getOps<simt::KernelOp>(), tile::isTileKernel), {}};
  for (const KernelInfo &kernel : kernels)
    if (options.fastestFormOnly || kernel.fastestFormOnly)
      needs.fastestOnly.insert(kernel.symbol);
  return needs;
}

LogicalResult Compilation::startGPUImages(GPUTarget target, unsigned group) {
  OwningOpRef<ModuleOp> forms =
      derive(target.architecture == hopper, group, [&](OpPassManager &passes) {
        buildGPUPipeline(passes, target.architecture.name(), findNeeds());
      });
  if (!forms)
    return failure();
  dropNewerKernels(*forms, target.architecture.number);
  if (!ptxOptions)
    ptxOptions.emplace();
  GPUImages &own = *started.emplace(std::next(started.begin(), group));
  own.group = group;

  for (simt::KernelOp form : forms->getOps<simt::KernelOp>())
    if (!form.getLaunchCheck())
      own.usages.emplace_back(form);
  own.entries = describeEntries(*forms);
  BackendJob &job = own.job;
  job.architecture = target.architecture;
  job.contract = options.contract;
  job.wantsIR = options.product == Product::LLVM;
  job.wantsCubin = target.wantsCubin;
  job.hasIdleCores = countGroups() < llvm::hardware_concurrency().compute_thread_count();
  job.module =
      translate(*forms, createSimtToNVVMPass({options.contract, options.gpuLines}), job.context);
  if (!job.module)
    return failure();
  if (llvm::Error error = linkCudaCalls(*job.module, cudaFiles))
    return fail(toString(std::move(error)), Tag::Unsupported);
  lacksLibdevice = PTXTarget::needsLibdevice(*job.module) && toolkit.libdevice.empty();
  constexpr std::optional<unsigned> stackBytes = 16 << 20;
  if (lacksLibdevice)
    started.clear();
  else
    own.thread = llvm::thread(stackBytes, [this, &job] {
      idleCores.acquire();
      job.run(toolkit);
      idleCores.release();
    });
  return success();
}

LogicalResult Compilation::finishGPUImages() {
  for (GPUImages &own : started) {
    own.thread.join();
    BackendJob &job = own.job;
    if (!job.error.empty())
      return fail(job.error, job.tag);
    if (!job.assemblerRefusal.empty() && options.product == Product::Cubin)
      return fail(job.assemblerRefusal);
    if (!job.assemblerRefusal.empty() && own.group == 0)
      sources.report({.severity = Diagnostic::Severity::Warning,
                      .message = "there will be no cubin for " + job.architecture.name() +
                                 ", so the driver will compile its PTX at the first launch",
                      .where = {},
                      .notes = {{job.assemblerRefusal, {}}}});
    for (FormUsage &usage : own.usages) {
      if (job.cubin)
        usage.readLog(job.cubin->log);
      usage.addReport(own.entries);
    }
    images.push_back({Format::ptx, job.architecture, std::move(job.text), own.entries, own.group});
    if (job.cubin)
      images.push_back(
          {Format::cubin, job.architecture, std::move(job.cubin->bytes), own.entries, own.group});
    if (job.wantsCubin)
      FormUsage::warn(sources, own.usages, job.architecture);
    if (options.report && (job.wantsCubin || started.size() == countGroups()))
      FormUsage::print(llvm::outs(), own.usages, job.architecture);
  }
  return success();
}

static constexpr llvm::StringLiteral noLibdevice =
    "these kernels call the math library, but the CUDA Toolkit's libdevice was not found (see "
    "'kernelc doctor')";

std::optional<std::string> Compilation::emitForGPU() {
  const bool wantsCubin = options.product == Product::Cubin;
  if (wantsCubin && toolkit.ptxas.empty()) {
    (void)fail(
        "a cubin needs the CUDA Toolkit's ptxas, which was not found (see 'kernelc doctor')");
    return std::nullopt;
  }
  if (failed(startGPUImages({getEmittedArchitecture(), wantsCubin}, 0)) ||
      (lacksLibdevice && failed(fail(noLibdevice))) || failed(finishGPUImages()))
    return std::nullopt;
  if (options.product == Product::PTX)
    return images.back().code + describeLaunches(kernels, images.back());
  return std::move(images.back().code);
}

/// The host's optimiser would spend seconds on one thread's share of a large tile. Even a small one
/// gains little if its threads exchange elements, since switching between them takes longer.
static void spareLargeFunctions(llvm::Module &module, const ImageInfo &image) {
  llvm::StringSet<> exchanging;
  for (const std::vector<EntryInfo> &forms : image.entries)
    for (const EntryInfo &form : forms)
      if (form.threads != 0 && form.cooperative)
        exchanging.insert(form.symbol);
  for (llvm::Function &function : module) {
    if (function.getInstructionCount() <= (exchanging.contains(function.getName()) ? 500 : 3000))
      continue;
    function.addFnAttr(llvm::Attribute::OptimizeNone);
    function.addFnAttr(llvm::Attribute::NoInline);
  }
}

/// Without this, the back end would call a library that programs do not link.
static void allowWideAtomics(llvm::Module &module) {
  for (llvm::Function &function : module)
    if (hasWideAtomics(function))
      function.addFnAttr("target-features", "+cx16");
}

std::optional<std::string> Compilation::emitHostModule(const llvm::Triple &triple,
                                                       const llvm::DataLayout &layout) {
  // The newest has the longest way to go.
  const SmallVector<GPUTarget> targets = getTargets();
  for (const GPUTarget target : llvm::reverse(targets))
    for (const unsigned group : llvm::seq(countGroups()))
      if (!lacksLibdevice && failed(startGPUImages(target, group)))
        return std::nullopt;
  if (lacksLibdevice) {
    if (!options.cpu || !options.architectures.empty()) {
      (void)fail(noLibdevice);
      return std::nullopt;
    }
    sources.report({Diagnostic::Severity::Warning,
                    (noLibdevice + "; they will run on the CPU device only").str(),
                    {},
                    {}});
  }

  const std::vector<KernelFacts> facts = describeKernels();
  for (simt::KernelOp kernel : llvm::make_early_inc_range(checked->getOps<simt::KernelOp>()))
    if (!options.cpu && !kernel.getLaunchCheck())
      kernel.erase();
  if (options.sanitize)
    for (simt::KernelOp kernel : checked->getOps<simt::KernelOp>())
      kernel.setSanitized(true);
  OwningOpRef<ModuleOp> forms =
      derive(/*isForHopper=*/false, std::nullopt,
             [&](OpPassManager &passes) { buildCPUPipeline(passes, options, findNeeds()); });
  if (!forms)
    return std::nullopt;
  dropNewerKernels(*forms, 0);
  const ImageInfo forCPU{Format::cpu, {}, "", describeEntries(*forms)};
  const std::unique_ptr<llvm::Module> module =
      translate(*forms, createSimtToCPUPass({options.debugInfo}), hostContext);
  if (!module || failed(finishGPUImages()))
    return std::nullopt;
  if (options.cpu)
    images.push_back(forCPU);
  module->setTargetTriple(triple);
  module->setDataLayout(layout);
  spareLargeFunctions(*module, forCPU);
  if (triple.isX86())
    allowWideAtomics(*module);
  pinDebugVariables(*module, kernels);
  addDebugTables(*module, kernels, forCPU);
  return finishHostModule(*module, facts, describeSites());
}

std::string Compilation::finishHostModule(llvm::Module &module, ArrayRef<KernelFacts> facts,
                                          ArrayRef<SiteInfo> sites) {
  addDescriptors(module, kernels, facts, images, sites);
  std::string bitcode;
  llvm::raw_string_ostream stream(bitcode);
  llvm::WriteBitcodeToFile(module, stream);
  return bitcode;
}

LogicalResult Compilation::check() {
  return runPasses(*checked, [&](OpPassManager &passes) { buildCheckPipeline(passes, options); });
}

std::optional<std::string> Compilation::run(std::unique_ptr<llvm::Module> source) {
  const llvm::Triple triple = source->getTargetTriple();
  const llvm::DataLayout layout = source->getDataLayout();
  cudaFiles = takeNativeCode(*source);
  checked = importKernels(std::move(source), kernels, sources, context);
  if (checked && !options.deferTo.empty() && options.product == Product::HostModule &&
      cudaFiles.empty())
    return defer(triple, layout);
  if (!checked || failed(check()))
    return std::nullopt;

  switch (options.product) {
  case Product::HostModule:
    return emitHostModule(triple, layout);
  case Product::Tile:
    return print(*checked) + "\n";
  case Product::Nothing:
  case Product::Simt:
    // Only lowering shows whether a tile kernel's shared memory fits.
    if (failed(runPasses(*checked, [&](OpPassManager &passes) {
          buildTilePipeline(passes, getEmittedArchitecture().name(),
                            options.product == Product::Simt ? TileForms::ForGPU
                                                             : TileForms::General);
        })))
      return std::nullopt;
    return options.product == Product::Simt ? print(*checked) + "\n" : "";
  default:
    return emitForGPU();
  }
}

std::optional<std::string> compileKernels(std::unique_ptr<llvm::Module> source,
                                          ArrayRef<KernelInfo> kernels,
                                          const CompileOptions &options, SourceContext &sources) {

  std::optional<std::string> product;
  llvm::runOnNewStack(passStackBytes, [&] {
    product = Compilation(kernels, options, sources).run(std::move(source));
  });
  return product;
}

} // namespace kernelc
