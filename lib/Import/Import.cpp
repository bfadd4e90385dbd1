#include "kernelc/Import/Import.h"

#include "Raise.h"
#include "kernelc/Dialect/Simt/IR/Locations.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/Target/LLVMIR/Import.h"
#include "llvm/IR/DebugInfo.h"

using namespace llvm;

namespace kernelc {
using namespace import;

/// Takes one kernel through the steps that work on LLVM IR. Null after an error.
static Function *normaliseKernel(Importer &importer, Inliner &inliner, ObjectTable &objects) {
  const KernelInfo &kernel = *importer.kernel;
  const unsigned errors = importer.getErrorCount();
  auto failed = [&] { return importer.getErrorCount() > errors; };

  Function &entry = *createEntry(importer, objects);
  if (!inliner.flatten(entry)) {
    importer.unsupported(entry.back().back(), "'" + kernel.name + "' has more than " +
                                                  Twine(maxInstructions) +
                                                  " instructions once its calls are inlined");
    return nullptr;
  }
  placeCudaShared(entry);
  resolveTexts(importer, entry);
  rejectUnsupported(importer, entry);
  checkTrack(importer, entry);
  if (failed())
    return nullptr;
  foldTraps(importer, entry);
  for (auto step : {resolveTiles, resolveHandles, stateProgress, expandCopies, resolveQualifiers,
                    resolvePointers, finishEntry}) {
    step(importer, entry, objects);
    if (failed())
      return nullptr;
  }
  return &entry;
}

/// Leaves the entries and the declarations that they call.
static void keepOnly(Module &module, ArrayRef<Function *> entries) {
  for (Function &function : module)
    if (!is_contained(entries, &function))
      function.deleteBody();
  for (GlobalValue &global : make_early_inc_range(module.global_values())) {
    global.removeDeadConstantUsers();
    if (isa<Function>(global))
      continue;
    global.replaceAllUsesWith(PoisonValue::get(global.getType()));
    global.eraseFromParent();
  }
  for (Function &function : make_early_inc_range(module)) {
    function.removeDeadConstantUsers();
    function.setComdat(nullptr);
    if (function.isDeclaration() && function.use_empty())
      function.eraseFromParent();
  }
  module.getComdatSymbolTable().clear();
  module.setModuleInlineAsm("");
  for (NamedMDNode &node : make_early_inc_range(module.named_metadata()))
    node.eraseFromParent();
}

/// MLIR's debug types cannot mark a member as static, and would come back invalid. Member functions
/// go too, since a debugger cannot call them here.
static void keepOnlyFieldsInDebugTypes(Module &module) {
  DebugInfoFinder finder;
  finder.processModule(module);
  for (DIType *type : finder.types()) {
    auto *composite = dyn_cast<DICompositeType>(type);
    if (!composite || !composite->getElements())
      continue;
    SmallVector<Metadata *> kept;
    for (DINode *element : composite->getElements()) {
      const auto *member = dyn_cast<DIDerivedType>(element);
      if (!isa<DISubprogram>(element) && !(member && member->isStaticMember()))
        kept.push_back(element);
    }
    // DICompositeType::replaceElements may only add.
    const auto operand =
        find(composite->operands(), composite->getRawElements()) - composite->op_begin();
    if (kept.size() < composite->getElements().size())
      composite->replaceOperandWith(operand, MDTuple::get(module.getContext(), kept));
  }
}

/// The files, among those in the module's locations, whose callers are to blame for a fault.
static void recordLibraryFiles(mlir::ModuleOp module, SourceContext &sources) {
  DenseSet<mlir::Location> seen;
  SetVector<mlir::Attribute> files;
  module.walk([&](mlir::Operation *op) {
    if (seen.insert(op->getLoc()).second)
      for (const Frame &frame : simt::getCallChain(op->getLoc()))
        files.insert(mlir::StringAttr::get(module.getContext(), frame.file));
  });
  files.remove_if(
      [&](mlir::Attribute file) { return !sources.isLibraryFile(cast<mlir::StringAttr>(file)); });
  if (!files.empty())
    simt::setMark<simt::LibraryFilesMark>(
        module, mlir::ArrayAttr::get(module.getContext(), files.getArrayRef()));
}

mlir::OwningOpRef<mlir::ModuleOp> importKernels(std::unique_ptr<Module> source,
                                                ArrayRef<KernelInfo> kernels,
                                                SourceContext &sources,
                                                mlir::MLIRContext &context) {
  linkDeviceLibrary(*source);
  Importer importer(*source, sources);
  importer.hasVariables = any_of(source->debug_compile_units(), [](const DICompileUnit *unit) {
    return unit->getEmissionKind() == DICompileUnit::FullDebug;
  });
  Inliner inliner(importer);
  std::deque<ObjectTable> objects;
  SmallVector<Function *> entries;
  for (const KernelInfo &kernel : kernels) {
    importer.kernel = &kernel;
    entries.push_back(normaliseKernel(importer, inliner, objects.emplace_back(kernel)));
  }
  if (importer.getErrorCount() > 0)
    return nullptr;
  return raiseEntries(std::move(source), entries, kernels, objects, importer, context);
}

mlir::OwningOpRef<mlir::ModuleOp>
import::raiseEntries(std::unique_ptr<Module> source, ArrayRef<Function *> entries,
                     ArrayRef<KernelInfo> kernels, const std::deque<ObjectTable> &objects,
                     const Importer &importer, mlir::MLIRContext &context) {
  keepOnly(*source, entries);
  keepOnlyFieldsInDebugTypes(*source);
  const auto names = map_to_vector(entries, [](Function *entry) { return entry->getName().str(); });

  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::translateLLVMIRToModule(
      std::move(source), &context, /*emitExpensiveWarnings=*/false,
      /*dropDICompositeTypeElements=*/false, /*loadAllDialects=*/false);
  if (!module)
    return nullptr;
  const mlir::SymbolTable symbols(*module);
  const auto functions = map_to_vector(
      names, [&](StringRef name) { return symbols.lookup<mlir::LLVM::LLVMFuncOp>(name); });
  for (auto [function, kernel, table] : zip(functions, kernels, objects))
    if (failed(raiseKernel(function, kernel, table, importer)))
      return nullptr;

  for (mlir::Operation &op : make_early_inc_range(module->getOps()))
    if (!isa<simt::KernelOp>(op))
      op.erase();
  (*module)->setDiscardableAttrs(mlir::DictionaryAttr::get(&context));
  recordLibraryFiles(*module, importer.sources);
  return module;
}

} // namespace kernelc
