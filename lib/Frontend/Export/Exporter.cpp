#include "Manifest.h"

#include "kernelc/Frontend/Attributes.h"
#include "kernelc/Frontend/Diagnostics.h"
#include "kernelc/Frontend/Export.h"
#include "clang/Lex/HeaderSearch.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Sema/Sema.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/xxhash.h"

using namespace clang;

namespace kernelc {
namespace {

using Purpose = ExportTables::Purpose;

struct ExportPass : llvm::PassInfoMixin<ExportPass> {
  llvm::PreservedAnalyses run(llvm::Module &module, llvm::ModuleAnalysisManager &analyses) const {
    work(module, analyses);
    return llvm::PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }

  std::function<void(llvm::Module &, llvm::ModuleAnalysisManager &)> work;
};

} // namespace

static void schedule(CompilerInstance &compiler, const ExportPass &pass) {
  compiler.getCodeGenOpts().PassBuilderCallbacks.emplace_back([pass](llvm::PassBuilder &builder) {
    builder.registerPipelineStartEPCallback(
        [pass](llvm::ModulePassManager &passes, llvm::OptimizationLevel) {
          passes.addPass(ExportPass(pass));
        });
  });
}

bool Exporter::takesArgument(StringRef name) {
  return llvm::is_contained({"python", "stubs", "dependencies", "header"}, name);
}

std::optional<StringRef> Exporter::getArgument(StringRef name) const {
  for (const StringRef argument : compiler.getFrontendOpts().PluginArgs["kernelc"])
    if (argument.split('=').first == name)
      return argument.split('=').second;
  return std::nullopt;
}

Exporter::Exporter(CompilerInstance &compiler)
    : compiler(compiler), tables(std::make_shared<ExportTables>()),
      lookups(Lookups::record(compiler)) {
  tables->purpose = getArgument("specialize") ? Purpose::Specialization
                    : getArgument("python")   ? Purpose::PythonModule
                                              : Purpose::Program;
  // `header=NAME=PATH` lets "NAME" stand for a path that an #include line may be unable to spell.
  for (StringRef argument : compiler.getFrontendOpts().PluginArgs["kernelc"])
    if (argument.consume_front("header=")) {
      const auto [name, path] = argument.split('=');
      compiler.getPreprocessor().getHeaderSearchInfo().AddIncludeAlias(("\"" + name + "\"").str(),
                                                                       path);
    }
  // By this the cache tells a refused file from a compiler that does not start.
  appendTo("dependencies", "");
}

void Exporter::scheduleTables() {
  schedule(compiler, {{}, [tables = tables](llvm::Module &module, llvm::ModuleAnalysisManager &) {
                        addExportTables(module, *tables);
                      }});
}

void Exporter::schedulePruning() {
  if (tables->purpose == Purpose::Specialization)
    schedule(compiler, {{}, pruneToExports});
}

/// Several source files of one command share these files.
void Exporter::appendTo(StringRef argument, StringRef text) {
  const std::optional<StringRef> path = getArgument(argument);
  if (!path)
    return;
  std::error_code error;
  llvm::raw_fd_ostream stream(*path, error, llvm::sys::fs::OF_Append);
  if (!error) {
    stream << text;
    stream.close();
    error = stream.error();
    stream.clear_error();
  }
  if (error)
    report(compiler.getDiagnostics(), DiagnosticsEngine::Error, {},
           "cannot write '" + *path + "': " + error.message());
}

static bool isAnnotated(const Decl &decl, StringRef text) {
  return llvm::any_of(decl.specific_attrs<AnnotateAttr>(), [&](const AnnotateAttr *annotation) {
    return annotation->getAnnotation() == text;
  });
}

void Exporter::notice(Decl &decl) {
  if (!decl.hasAttr<AnnotateAttr>() || decl.isTemplated())
    return;
  if (isAnnotated(decl, callerAnnotation))
    caller = dyn_cast<FunctionDecl>(&decl);
  if (auto *origin = dyn_cast<CXXMethodDecl>(&decl); origin && isAnnotated(decl, siteAnnotation))
    noticeSite(*origin);
}

/// Holds no path, since the second compilation spells those differently.
static std::string getFingerprint(const ClassTemplateSpecializationDecl &site,
                                  const Decl &selector) {
  const ASTContext &ast = site.getASTContext();
  PrintingPolicy policy = ast.getPrintingPolicy();
  policy.AnonymousTagLocations = false;
  std::string text;
  llvm::raw_string_ostream stream(text);
  site.getNameForDiagnostic(stream, policy, /*Qualified=*/true);
  stream << ast.getSourceManager().getExpansionLineNumber(selector.getLocation()) << ':'
         << ast.getSourceManager().getExpansionColumnNumber(selector.getLocation());
  for (const DeclContext *scope = selector.getDeclContext(); scope; scope = scope->getParent())
    if (const auto *named = dyn_cast<NamedDecl>(scope))
      named->getNameForDiagnostic(stream, policy, /*Qualified=*/false);
  return llvm::utohexstr(llvm::xxh3_64bits(text));
}

void Exporter::noticeSite(CXXMethodDecl &origin) {
  ASTContext &ast = origin.getASTContext();
  auto *site = dyn_cast<ClassTemplateSpecializationDecl>(origin.getParent());
  if (!site)
    return;
  // The files that use a precompiled header number its sites. They read what is used at the start.
  if (compiler.getFrontendOpts().ProgramAction == frontend::GeneratePCH)
    return origin.addAttr(UsedAttr::CreateImplicit(ast));
  const Decl &selector = *site->getTemplateArgs()[0].getAsType()->getAsCXXRecordDecl();
  const std::string fingerprint = getFingerprint(*site, selector);
  const std::string name = fingerprint + "-" + std::to_string(fingerprints[fingerprint]++);
  if (tables->purpose != Purpose::Specialization) {
    origin.addAttr(
        AnnotateAttr::CreateImplicit(ast, (siteAnnotation + Twine(tables->sites.size())).str(),
                                     nullptr, 0, origin.getLocation()));
    const PresumedLoc place = ast.getSourceManager().getPresumedLoc(selector.getLocation());
    tables->sites.push_back(
        {name, (place.getFilename() + Twine(':') + Twine(place.getLine())).str()});
  } else if (name == getArgument("specialize")) {
    tables->exportsCaller = true;
    for (CXXMethodDecl *method : site->methods()) {
      if (!isAnnotated(*method, callerAnnotation))
        continue;
      method->addAttr(UsedAttr::CreateImplicit(ast));
      compiler.getSema().MarkFunctionReferenced(selector.getLocation(), method);
    }
  }
}

/// The kernels that `root` calls, directly or not.
static llvm::SetVector<const FunctionDecl *> findCalledKernels(const FunctionDecl &root) {
  llvm::SetVector<const FunctionDecl *> kernels;
  llvm::DenseSet<const Decl *> seen;
  SmallVector<const Stmt *> pending{root.getBody()};
  while (!pending.empty()) {
    const Stmt *statement = pending.pop_back_val();
    if (!statement)
      continue;
    llvm::append_range(pending, statement->children());
    const auto *call = dyn_cast<CallExpr>(statement);
    if (!call || call->isInstantiationDependent())
      continue;
    const FunctionDecl *callee = call->getDirectCallee();
    Expr::EvalResult pointer;
    if (!callee && call->getCallee()->EvaluateAsRValue(pointer, root.getASTContext()) &&
        pointer.Val.isLValue())
      callee =
          dyn_cast_or_null<FunctionDecl>(pointer.Val.getLValueBase().dyn_cast<const ValueDecl *>());
    if (!callee || !seen.insert(callee->getCanonicalDecl()).second)
      continue;
    if (isKernel(*callee->getMostRecentDecl()))
      kernels.insert(callee->getCanonicalDecl());
    else
      pending.push_back(callee->getBody());
  }
  return kernels;
}

static std::string print(const Manifest &manifest) {
  return llvm::formatv("{0}", llvm::json::Value(llvm::json::Array(manifest.getItems())));
}

void Exporter::finishSpecialization(std::vector<Kernel> &kernels) {
  const ASTContext &ast = compiler.getASTContext();
  if (!caller)
    return (void)reportError(ast, {}, Tag::Unsupported,
                             "the launch is not found in the file's source, which must depend on a "
                             "flag of the compiler that was not kept");
  const auto called = findCalledKernels(*caller);
  llvm::erase_if(kernels, [&](const Kernel &kernel) {
    return !called.contains(kernel.decl->getCanonicalDecl());
  });
  if (called.size() != 1 || kernels.size() != 1)
    return (void)reportError(ast, {}, Tag::Contract,
                             "what is specialised must be one kernel, with [[kc::kernel]] or "
                             "[[kc::tile_kernel]] and a body in this file");
  Manifest manifest(compiler.getSema(), tables->entries);
  manifest.addKernel(kernels[0], 0, *kernels[0].decl);
  tables->manifest = print(manifest);
}

void Exporter::finishDeferred() {
  tables->entries.emplace_back(size_t{0});
  appendTo("dependencies",
           SourceFiles(compiler, *lookups)
               .listDependencies(/*withUsers=*/false, getArgument("cuda-path").value_or("")));
}

void Exporter::finish(ArrayRef<Decl *> decls, std::vector<Kernel> &kernels) {
  if (compiler.getDiagnostics().hasErrorOccurred() ||
      (tables->purpose == Purpose::Program && tables->sites.empty()))
    return;
  const SourceFiles files(compiler, *lookups);
  bool needsSource = !tables->sites.empty();
  if (tables->purpose == Purpose::Specialization) {
    finishSpecialization(kernels);
  } else if (tables->purpose == Purpose::PythonModule) {
    Manifest manifest(compiler.getSema(), tables->entries);
    manifest.addModule(decls, kernels, files);
    tables->manifest = print(manifest);
    tables->stubs = writeStubs(manifest.getItems());
    appendTo("stubs", tables->stubs);
    needsSource |= manifest.hasTemplates();
  }
  if (needsSource) {
    tables->snapshot = files.takeSnapshot();
    tables->compiler = getInstalledPath("bin/kernelc");
  }
  if (getArgument("dependencies"))
    appendTo("dependencies", files.listDependencies(tables->purpose != Purpose::Specialization,
                                                    getArgument("cuda-path").value_or("")));
}

} // namespace kernelc
