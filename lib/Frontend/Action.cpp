#include "kernelc/Frontend/Action.h"

#include "Export/Snapshot.h"
#include "kernelc/Frontend/Attributes.h"
#include "kernelc/Frontend/CudaFunctions.h"
#include "kernelc/Frontend/Diagnostics.h"
#include "kernelc/Frontend/Embed.h"
#include "kernelc/Frontend/Export.h"
#include "kernelc/Frontend/Extract.h"
#include "kernelc/Frontend/Finish.h"
#include "kernelc/Frontend/Ownership.h"
#include "kernelc/Pipeline/Unit.h"
#include "clang/AST/ASTConsumer.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

using namespace clang;

namespace kernelc {
namespace {

/// A precompiled header's kernels are compiled in the files that use it. Clang would read one that
/// only the header launches when it emits the host's code, which is too late, but it reads what is
/// marked as used at the start.
void markForLoading(FunctionDecl &kernel) {
  if (!kernel.hasAttr<UsedAttr>())
    kernel.addAttr(UsedAttr::CreateImplicit(kernel.getASTContext()));
}

void dropLoadingMark(Decl &decl) {
  const auto *function = dyn_cast<FunctionDecl>(&decl);
  const auto *used = decl.getAttr<UsedAttr>();
  if (function && used && used->isImplicit() && decl.isFromASTFile() && isKernel(*function))
    decl.dropAttr<UsedAttr>();
}

/// Records what the parser finds, and compiles the kernels at the end of the file.
class Consumer final : public ASTConsumer {
public:
  Consumer(CompilerInstance &compiler, CompileOptions options, ActionFiles files)
      : compiler(compiler), options(std::move(options)), files(std::move(files)),
        exporter(compiler) {
    exporter.scheduleTables();
    scheduleEmbedding(compiler, embedding);
    exporter.schedulePruning();
  }

  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (Decl *decl : group) {
      dropLoadingMark(*decl);
      log.add(ParserEvent::Kind::TopLevel, decl);
      exporter.notice(*decl);
    }
    return true;
  }
  void HandleInlineFunctionDefinition(FunctionDecl *decl) override {
    log.add(ParserEvent::Kind::InlineFunction, decl);
  }
  void HandleCXXStaticMemberVarInstantiation(VarDecl *decl) override {
    log.add(ParserEvent::Kind::StaticMember, decl);
  }
  void HandleTagDeclDefinition(TagDecl *decl) override { log.add(ParserEvent::Kind::Tag, decl); }
  void HandleTranslationUnit(ASTContext &ast) override;

private:
  void compile(std::vector<Kernel> &kernels, bool definesDeviceFunctions);
  void postpone(const llvm::Module &source, std::vector<Kernel> &kernels,
                bool definesDeviceFunctions, SourceContext &sources);
  void addToUnitsFile();
  void adopt();
  void emitDeviceFunctions(ArrayRef<const FunctionDecl *> functions);
  void write(StringRef product);

  CompilerInstance &compiler;
  CompileOptions options;
  ActionFiles files;
  Exporter exporter;
  ParserLog log;
  std::shared_ptr<Embedding> embedding = std::make_shared<Embedding>();
};

} // namespace

/// Takes the kernels that call into other files out of `kernels`, and into the file's unit.
void Consumer::postpone(const llvm::Module &source, std::vector<Kernel> &kernels,
                        bool definesDeviceFunctions, SourceContext &sources) {
  std::vector<KernelInfo> later;
  SmallVector<size_t> numbers;
  std::vector<Kernel> now;
  for (auto [number, kernel] : llvm::enumerate(kernels)) {
    const std::vector<std::string> callees = findForeignCallees(source, kernel.info);
    if (callees.empty()) {
      now.push_back(kernel);
      continue;
    }
    later.push_back(kernel.info);
    numbers.push_back(number);
    llvm::append_range(embedding->foreignCallees, callees);
    if (options.product == Product::Nothing && files.units.empty())
      sources.report({Diagnostic::Severity::Warning,
                      "'" + kernel.info.name +
                          "' calls into another file, and is not checked until it is linked",
                      {kernel.info.place},
                      {}});
  }
  kernels = std::move(now);
  if (later.empty() && !definesDeviceFunctions)
    return;
  embedding->unit = writeUnit(source, later, options, sources);
  for (auto [number, kernel] : llvm::zip(numbers, later))
    embedding->kernels[number] = kernel;
  addToUnitsFile();
}

void Consumer::addToUnitsFile() {
  if (files.units.empty())
    return;
  std::error_code error;
  if (llvm::raw_fd_ostream stream(files.units, error, llvm::sys::fs::OF_Append); !error)
    stream << embedding->unit;
  else
    reportError(compiler.getASTContext(), {},
                "cannot write '" + files.units + "': " + error.message());
}

void Consumer::compile(std::vector<Kernel> &kernels, bool definesDeviceFunctions) {
  llvm::LLVMContext context;
  const bool withVariables = options.debugInfo && compiler.getCodeGenOpts().hasReducedDebugInfo();
  std::unique_ptr<llvm::Module> source =
      extractKernels(compiler, log, kernels, withVariables, context);
  if (!source)
    return;
  auto getInfo = [](const Kernel &kernel) { return kernel.info; };
  llvm::append_range(embedding->kernels, llvm::map_range(kernels, getInfo));
  for (auto [number, kernel] : llvm::enumerate(kernels))
    tagKernel(*kernel.decl, number);
  ClangSources sources(compiler.getASTContext());
  const bool writesFile = options.product > Product::HostModule;
  if (!writesFile)
    postpone(*source, kernels, definesDeviceFunctions, sources);
  if (kernels.empty())
    return;
  std::optional<std::string> product =
      compileKernels(std::move(source), llvm::map_to_vector<0>(kernels, getInfo), options, sources);
  if (!product || compiler.getDiagnostics().hasErrorOccurred())
    return;
  if (writesFile)
    write(*product);
  else
    embedding->bitcodes.push_back(std::move(*product));
}

void Consumer::adopt() {
  llvm::LLVMContext context;
  if (const std::unique_ptr<llvm::Module> builtIns =
          extractKernels(compiler, log, {}, /*withVariables=*/false, context))
    adoptCudaFile(compiler.getASTContext(), files.adopt, *builtIns, options, *embedding);
  addToUnitsFile();
}

void Consumer::emitDeviceFunctions(ArrayRef<const FunctionDecl *> functions) {
  ASTContext &ast = compiler.getASTContext();
  if (functions.empty())
    return (void)reportError(ast, {},
                             "this file defines no [[kc::device]] function that is visible to "
                             "other files, so there is nothing to emit");
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> source =
      extractKernels(compiler, log, {}, /*withVariables=*/false, context);
  if (!source)
    return;
  const std::vector<KernelInfo> declared = declareCudaSignatures(functions, *source);
  if (compiler.getDiagnostics().hasErrorOccurred())
    return;
  ClangSources sources(ast);
  if (const std::optional<std::string> ptx =
          compileDeviceFunctions(std::move(source), declared, options, sources))
    write(*ptx);
}

void Consumer::write(StringRef product) {
  llvm::Error error = llvm::writeToOutput(files.output, [&](raw_ostream &stream) {
    stream << product;
    return llvm::Error::success();
  });
  if (error)
    reportError(compiler.getASTContext(), {}, "cannot write " + toString(std::move(error)));
}

/// For a file with errors, in which a name of CUDA's occurs that nothing declares.
static void suggestSpellings(ASTContext &ast) {
  constexpr std::pair<StringRef, StringRef> spellings[] = {
      {"threadIdx", "kc::thread_idx()"},       {"blockIdx", "kc::block_idx()"},
      {"blockDim", "kc::block_dim()"},         {"gridDim", "kc::grid_dim()"},
      {"__syncthreads", "kc::sync_threads"},   {"__syncwarp", "kc::warp::sync"},
      {"__global__", "[[kc::kernel]]"},        {"__shared__", "kc::Shared<T, N>"},
      {"atomicAdd", "kc::atomic(x).fetch_add"}};
  // A note is dropped if the warning before it was turned off.
  ast.getDiagnostics().setLastDiagnosticIgnored(false);
  for (const auto &[theirs, ours] : spellings)
    if (const auto used = ast.Idents.find(theirs);
        used != ast.Idents.end() && !used->second->hadMacroDefinition() &&
        ast.getTranslationUnitDecl()->lookup(used->second).empty())
      reportNote(ast, {}, "CUDA's '" + theirs + "' is written '" + ours + "' in kernelc");
}

void Consumer::HandleTranslationUnit(ASTContext &ast) {
  DiagnosticsEngine &engine = ast.getDiagnostics();
  if (engine.hasUncompilableErrorOccurred() && ast.getLangOpts().CPlusPlus)
    suggestSpellings(ast);
  if (engine.hasUncompilableErrorOccurred() || !ast.getLangOpts().CPlusPlus)
    return;
  if (!files.finish.empty())
    return finishKernels(ast, files.finish, options.product, *embedding);
  if (!files.adopt.empty())
    return adopt();
  if (!files.deferred.empty()) {
    exporter.finishDeferred();
    return finishDeferred(ast, files.deferred, options, *embedding);
  }
  const auto decls =
      llvm::map_to_vector(log.events, [](const ParserEvent &event) { return event.decl; });
  std::vector<Kernel> kernels = findKernels(compiler.getSema(), decls);
  checkOwnership(ast, decls);
  if (compiler.getFrontendOpts().ProgramAction == frontend::GeneratePCH) {
    for (const Kernel &kernel : kernels)
      markForLoading(*kernel.decl);
    return;
  }
  exporter.finish(decls, kernels);
  const bool writesFile = options.product > Product::HostModule;
  const std::vector<const FunctionDecl *> deviceFunctions = findDeviceFunctions(decls);
  const bool hasDeviceFunctions = !deviceFunctions.empty();
  if (engine.hasErrorOccurred() || (kernels.empty() && !writesFile && !hasDeviceFunctions))
    return;
  if (options.product == Product::DeviceFunctions)
    return emitDeviceFunctions(deviceFunctions);
  if (kernels.empty() && writesFile)
    return (void)reportError(ast, {},
                             "this file defines no kernel, so there is nothing to emit; a template "
                             "kernel counts once it is instantiated");
  if (options.product == Product::HostModule && compiler.getCodeGenOpts().DisableLLVMPasses)
    return (void)reportError(
        ast, kernels.empty() ? SourceLocation() : kernels.front().decl->getLocation(),
        Tag::Unsupported,
        "kernels cannot be compiled with -save-temps or -disable-llvm-passes; use "
        "'kernelc build --emit' to see their code");

  compile(kernels, hasDeviceFunctions);
}

static llvm::Error addArchitectures(StringRef names, std::vector<Architecture> &architectures) {
  for (const StringRef name : llvm::split(names, ',')) {
    llvm::Expected<Architecture> architecture = Architecture::parse(name);
    if (!architecture)
      return architecture.takeError();
    if (!llvm::is_contained(architectures, *architecture))
      architectures.push_back(*architecture);
  }
  return llvm::Error::success();
}

static llvm::Error parseArgument(StringRef argument, CompileOptions &options, ActionFiles &files) {
  auto [name, value] = argument.split('=');
  if (name == "arch")
    return addArchitectures(value, options.architectures);
  if (name == "emit") {
    options.product = llvm::StringSwitch<Product>(value)
                          .Case("tile", Product::Tile)
                          .Case("simt", Product::Simt)
                          .Case("llvm", Product::LLVM)
                          .Case("ptx", Product::PTX)
                          .Case("cubin", Product::Cubin)
                          .Case("device-functions", Product::DeviceFunctions)
                          .Default(Product::Nothing);
    if (options.product == Product::Nothing)
      return llvm::createStringError(
          "'emit' takes tile, simt, llvm, ptx, cubin or device-functions, but has '" + value + "'");
  } else if (name == "output") {
    files.output = value;
  } else if (name == "units") {
    files.units = value;
  } else if (name == "adopt") {
    files.adopt = value;
  } else if (name == "finish") {
    files.finish = value;
  } else if (name == "deferred") {
    files.deferred = value;
  } else if (argument == "defer") {
    options.deferTo = getInstalledPath("bin/kernelc");
  } else if (argument == "fastest-form") {
    options.fastestFormOnly = true;
  } else if (name == "specialize") {
    options.isForOneDevice = true;
  } else if (name == "cuda-path") {
    options.cudaPath = value;
  } else if (argument == "sanitize") {
    options.sanitize = true;
  } else if (argument == "unsafe-skip-proof") {
    options.prove = false;
  } else if (argument == "report") {
    options.report = true;
  } else if (argument == "forbid-kernel-checks") {
    options.forbidKernelChecks = true;
  } else if (argument == "no-cpu") {
    options.cpu = false;
  } else if (argument == "no-gpu") {
    options.gpu = false;
  } else if (!Exporter::takesArgument(name)) {
    return llvm::createStringError("unknown argument '" + argument + "'");
  }
  return llvm::Error::success();
}

static bool generatesCode(const CompilerInstance &compiler) {
  return llvm::is_contained({frontend::EmitAssembly, frontend::EmitBC, frontend::EmitCodeGenOnly,
                             frontend::EmitLLVM, frontend::EmitLLVMOnly, frontend::EmitObj},
                            compiler.getFrontendOpts().ProgramAction);
}

bool Action::ParseArgs(const CompilerInstance &compiler,
                       const std::vector<std::string> &arguments) {
  auto refuse = [&](const Twine &message) {
    report(compiler.getDiagnostics(), DiagnosticsEngine::Error, {},
           "-fplugin-arg-kernelc: " + message);
    return false;
  };
  options.product = generatesCode(compiler) ? Product::HostModule : Product::Nothing;
  for (const std::string &argument : arguments)
    if (llvm::Error error = parseArgument(argument, options, files))
      return refuse(toString(std::move(error)));
  if (options.product > Product::HostModule && options.architectures.size() > 1)
    return refuse("'emit' takes one architecture");
  if (!options.gpu && (!options.cpu || !options.architectures.empty()))
    return refuse("'no-gpu' goes with neither 'no-cpu' nor 'arch'");
  if (options.sanitize && !options.cpu)
    return refuse("'sanitize' runs on the CPU device, so it does not go with 'no-cpu'");
  if (options.product > Product::HostModule && generatesCode(compiler))
    return refuse("'emit' needs -fsyntax-only");

  options.gpuLines =
      compiler.getCodeGenOpts().getDebugInfo() >= llvm::codegenoptions::DebugLineTablesOnly;
  options.debugInfo = options.gpuLines && options.product == Product::HostModule && options.cpu;
  // Whoever names a target, or asks about the code, wants it now.
  if (!options.architectures.empty() || !options.cpu || !options.gpu || options.sanitize ||
      options.report || options.gpuLines)
    options.deferTo.clear();
  options.contract = compiler.getLangOpts().getDefaultFPContractMode() != LangOptions::FPM_Off;
  return true;
}

std::unique_ptr<ASTConsumer> Action::CreateASTConsumer(CompilerInstance &compiler, StringRef) {
  return std::make_unique<Consumer>(compiler, options, files);
}

} // namespace kernelc
