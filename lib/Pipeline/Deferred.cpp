// Kernels that are checked now and compiled at their first launch. What passes between the two is a
// line of facts, and then the checked IR as text.

#include "Compilation.h"

#include "UnitFacts.h"
#include "kernelc/Dialect/Simt/IR/Locations.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/ProgramStack.h"
#include "llvm/Support/Threading.h"

#include <atomic>
#include <map>

using namespace mlir;

namespace kernelc {
namespace {

/// Keeps a thread's diagnostics, so that all come in the order of the kernels. Only Import asks
/// about the source.
struct HeldDiagnostics final : SourceContext {
  void report(const Diagnostic &diagnostic) override { held.push_back(diagnostic); }
  bool isLibraryFile(StringRef) override { return false; }
  std::string getCallArguments(const Frame &) override { return ""; }

  std::vector<Diagnostic> held;
};

} // namespace

/// Replaces each location by the number of its place in the user's code, and gives those places.
static std::vector<Frame> numberPlaces(ModuleOp module) {
  MLIRContext *context = module.getContext();
  std::vector<Frame> places;
  std::map<std::tuple<std::string, unsigned, unsigned>, unsigned> numbers;
  // An op without a place has its parent's, so the parents come last.
  module.walk([&](Operation *op) {
    Location loc = UnknownLoc::get(context);
    if (const Frame place = simt::getUserFrame(op); place.line != 0) {
      const auto [known, isNew] =
          numbers.try_emplace({place.file, place.line, place.column}, places.size() + 1);
      if (isNew)
        places.push_back(place);
      loc = FileLineColLoc::get(context, "", known->second, 0);
    }
    op->setLoc(loc);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (BlockArgument argument : block.getArguments())
          argument.setLoc(loc);
  });
  module->removeDiscardableAttr(simt::LibraryFilesMark::getNameStr());
  return places;
}

std::optional<DeferredInfo> Compilation::checkForLater(StringRef imported) {
  checked = parseSourceString<ModuleOp>(imported, &context);
  if (!checked || failed(check()))
    return std::nullopt;
  // Only lowering shows whether a tile kernel's shared memory fits.
  if (const Module copy = checked->clone(); failed(runPasses(*copy, [](OpPassManager &passes) {
        buildTilePipeline(passes, hopper.name(), TileForms::General);
      })))
    return std::nullopt;

  Unit facts{nullptr, {kernels.front()}, options, {}};
  facts.options.deferTo.clear();
  facts.kernels.front().descriptor = getDescriptorName(0);
  facts.kernels.front().place = {};
  DeferredInfo deferred{options.deferTo, printUnitFacts(facts) + "\n", numberPlaces(*checked)};
  llvm::raw_string_ostream stream(deferred.code);
  checked->print(stream, OpPrintingFlags().enableDebugInfo().assumeVerified());
  return deferred;
}

std::optional<std::string> Compilation::defer(const llvm::Triple &triple,
                                              const llvm::DataLayout &layout) {
  std::vector<std::string> imported;
  for (const KernelInfo &kernel : kernels) {
    const Module own = cast<ModuleOp>(checked.get()->cloneWithoutRegions());
    Operation *op = checked->lookupSymbol(kernel.symbol);
    op->remove();
    own.get().getBodyRegion().emplaceBlock().push_back(op);
    llvm::raw_string_ostream stream(imported.emplace_back());
    (void)writeBytecodeToFile(*own, stream);
  }

  std::vector<KernelFacts> facts(kernels.size());
  std::vector<HeldDiagnostics> diagnostics(kernels.size());
  std::atomic<size_t> next = 0;
  std::vector<llvm::thread> workers;
  while (workers.size() <
         std::min<size_t>(llvm::hardware_concurrency().compute_thread_count(), kernels.size()))
    workers.emplace_back(std::optional(passStackBytes), [&] {
      for (size_t own = next++; own < kernels.size(); own = next++)
        facts[own].deferred =
            Compilation(kernels[own], options, diagnostics[own]).checkForLater(imported[own]);
    });
  llvm::for_each(workers, std::mem_fn(&llvm::thread::join));
  for (const HeldDiagnostics &own : diagnostics)
    for (const Diagnostic &diagnostic : own.held)
      sources.report(diagnostic);
  if (!llvm::all_of(facts, [](const KernelFacts &own) { return own.deferred.has_value(); }))
    return std::nullopt;

  llvm::Module module("kernels", hostContext);
  module.setTargetTriple(triple);
  module.setDataLayout(layout);
  return finishHostModule(module, facts, {});
}

std::optional<std::string> Compilation::resume(StringRef text, const llvm::Module &host) {
  checked = parseSourceString<ModuleOp>(text, &context);
  return checked ? emitHostModule(host.getTargetTriple(), host.getDataLayout()) : std::nullopt;
}

std::optional<std::string> compileDeferred(StringRef code, const llvm::Module &host,
                                           const CompileOptions &options, SourceContext &sources,
                                           KernelInfo &kernel) {
  const auto [line, text] = code.split('\n');
  Unit facts;
  if (!parseUnitFacts(line, facts)) {
    sources.report({.message = "another release of kernelc has checked this kernel; load it again",
                    .where = {},
                    .notes = {}});
    return std::nullopt;
  }
  kernel = facts.kernels.front();
  CompileOptions merged = options;
  merged.contract = facts.options.contract;
  merged.cudaPath = facts.options.cudaPath;
  std::optional<std::string> product;
  llvm::runOnNewStack(passStackBytes,
                      [&] { product = Compilation(kernel, merged, sources).resume(text, host); });
  return product;
}

} // namespace kernelc
