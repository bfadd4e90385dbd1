#include "kernelc/Frontend/Action.h"

#include "kernelc/Frontend/Attributes.h"
#include "kernelc/Frontend/Diagnostics.h"
#include "kernelc/Frontend/Embed.h"
#include "kernelc/Frontend/Export.h"
#include "kernelc/Frontend/Extract.h"
#include "kernelc/Frontend/Ownership.h"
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
  Consumer(CompilerInstance &compiler, CompileOptions options, std::string output)
      : compiler(compiler), options(std::move(options)), output(std::move(output)),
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
  std::optional<std::string> compile(std::vector<Kernel> &kernels);
  void write(StringRef product);

  CompilerInstance &compiler;
  CompileOptions options;
  std::string output;
  Exporter exporter;
  ParserLog log;
  std::shared_ptr<Embedding> embedding = std::make_shared<Embedding>();
};

} // namespace

std::optional<std::string> Consumer::compile(std::vector<Kernel> &kernels) {
  llvm::LLVMContext context;
  const bool withVariables = options.debugInfo && compiler.getCodeGenOpts().hasReducedDebugInfo();
  std::unique_ptr<llvm::Module> source =
      extractKernels(compiler, log, kernels, withVariables, context);
  if (!source)
    return std::nullopt;
  for (const Kernel &kernel : kernels)
    embedding->kernels.push_back(kernel.info);
  ClangSources sources(compiler.getASTContext());
  return compileKernels(std::move(source), embedding->kernels, options, sources);
}

void Consumer::write(StringRef product) {
  llvm::Error error = llvm::writeToOutput(output, [&](raw_ostream &stream) {
    stream << product;
    return llvm::Error::success();
  });
  if (error)
    reportError(compiler.getASTContext(), {}, "cannot write " + toString(std::move(error)));
}

void Consumer::HandleTranslationUnit(ASTContext &ast) {
  DiagnosticsEngine &engine = ast.getDiagnostics();
  if (engine.hasUncompilableErrorOccurred() || !ast.getLangOpts().CPlusPlus)
    return;
  const auto decls =
      llvm::map_to_vector(log.events, [](const ParserEvent &event) { return event.decl; });
  std::vector<Kernel> kernels = findKernels(decls);
  checkOwnership(ast, decls);
  if (compiler.getFrontendOpts().ProgramAction == frontend::GeneratePCH) {
    for (const Kernel &kernel : kernels)
      markForLoading(*kernel.decl);
    return;
  }
  exporter.finish(decls, kernels);
  const bool writesFile = options.product > Product::HostModule;
  if (engine.hasErrorOccurred() || (kernels.empty() && !writesFile))
    return;
  if (kernels.empty())
    return (void)reportError(ast, {},
                             "this file defines no kernel, so there is nothing to emit; a template "
                             "kernel counts once it is instantiated");
  if (options.product == Product::HostModule && compiler.getCodeGenOpts().DisableLLVMPasses)
    return (void)reportError(
        ast, kernels.front().decl->getLocation(), Tag::Unsupported,
        "kernels cannot be compiled with -save-temps or -disable-llvm-passes; use "
        "'kernelc build --emit' to see their code");

  std::optional<std::string> product = compile(kernels);
  if (!product || engine.hasErrorOccurred())
    return;
  if (writesFile)
    return write(*product);
  embedding->bitcode = std::move(*product);
  for (auto [number, kernel] : llvm::enumerate(kernels))
    tagKernel(*kernel.decl, number);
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

static llvm::Error parseArgument(StringRef argument, CompileOptions &options, std::string &output) {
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
                          .Default(Product::Nothing);
    if (options.product == Product::Nothing)
      return llvm::createStringError("'emit' takes tile, simt, llvm, ptx or cubin, but has '" +
                                     value + "'");
  } else if (name == "output") {
    output = value;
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
    if (llvm::Error error = parseArgument(argument, options, output))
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
  options.contract = compiler.getLangOpts().getDefaultFPContractMode() != LangOptions::FPM_Off;
  return true;
}

std::unique_ptr<ASTConsumer> Action::CreateASTConsumer(CompilerInstance &compiler, StringRef) {
  return std::make_unique<Consumer>(compiler, options, output);
}

} // namespace kernelc
