// Clang, lld, the plugin and the checker for CUDA files in one program, for a wheel. As a driver it
// starts itself for each job.

#include "kernelc/Cuda/Command.h"
#include "kernelc/Frontend/Action.h"

#include "lld/Common/Driver.h"
#include "clang/Basic/Stack.h"
#include "clang/Driver/Compilation.h"
#include "clang/Driver/Driver.h"
#include "clang/Driver/Tool.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/TextDiagnosticBuffer.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/FrontendTool/Utils.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"

#include <dlfcn.h>

LLD_HAS_DRIVER(elf)

using namespace clang;
using Arguments = ArrayRef<const char *>;

static constexpr const char *linkFlag = "-as-linker", *cudaFlag = "-check-cuda";

static int compile(Arguments arguments, const char *self) {
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
  // The flags say how diagnostics are to look, so those about the flags must wait.
  TextDiagnosticBuffer early;
  DiagnosticOptions plain;
  DiagnosticsEngine engine(DiagnosticIDs::create(), plain, &early, /*ShouldOwnClient=*/false);
  auto invocation = std::make_shared<CompilerInvocation>();
  const bool isValid = CompilerInvocation::CreateFromArgs(*invocation, arguments, engine, self);
  if (std::erase_if(invocation->getFrontendOpts().Plugins,
                    [](StringRef path) { return path.ends_with("/libKernelcPlugin.so"); }) > 0)
    kernelc::registerPlugin();

  CompilerInstance compiler(std::move(invocation));
  compiler.createVirtualFileSystem(llvm::vfs::getRealFileSystem(), &early);
  compiler.createDiagnostics();
  early.FlushDiagnostics(compiler.getDiagnostics());
  const bool hasSucceeded = isValid && ExecuteCompilerInvocation(&compiler);
  llvm::outs().flush();
  // Taking everything apart would only cost time.
  llvm::sys::Process::Exit(hasSucceeded ? 0 : 1, /*NoCleanup=*/true);
}

/// Programs link the C and C++ libraries that they will run with, which are those of this process.
static void addSystemLibraries(llvm::opt::ArgStringList &words, llvm::opt::ArgList &strings) {
  for (const char *symbol : {"malloc", "__cxa_throw", "_Unwind_Resume"})
    if (Dl_info library{}; dladdr(dlsym(RTLD_NEXT, symbol), &library) != 0)
      words.push_back(
          strings.MakeArgString("-L" + llvm::sys::path::parent_path(library.dli_fname)));
  words.push_back("-L/usr/local/lib");
}

static int drive(Arguments given) {
  const std::string self = llvm::sys::fs::getMainExecutable(given.front(), nullptr);
  const std::string linker = "--ld-path=" + self;
  SmallVector<const char *> arguments{self.c_str(), "--driver-mode=g++",
                                      "--start-no-unused-arguments", "-fuse-ld=lld",
                                      linker.c_str()};
  // Whoever names a GCC links with that one, and needs its headers.
  const bool usesOwnHeaders =
      llvm::none_of(given, [](StringRef word) { return word.starts_with("--gcc-"); });
  if (usesOwnHeaders)
    arguments.append({"-idirafter", "/usr/local/include", "-idirafter", "/usr/include"});
  arguments.push_back("--end-no-unused-arguments");
  llvm::append_range(arguments, given.drop_front());

  const std::unique_ptr<DiagnosticOptions> options = CreateAndPopulateDiagOpts(arguments);
  TextDiagnosticPrinter printer(llvm::errs(), *options);
  printer.setPrefix("clang++");
  DiagnosticsEngine engine(DiagnosticIDs::create(), *options, &printer, /*ShouldOwnClient=*/false);
  ProcessWarningOptions(engine, *options, *llvm::vfs::getRealFileSystem(), /*ReportDiags=*/false);
  driver::Driver driver(self, llvm::sys::getDefaultTargetTriple(), engine);
  if (usesOwnHeaders)
    driver.SysRoot = llvm::sys::path::parent_path(driver.Dir).str() + "/sysroot";
  const std::unique_ptr<driver::Compilation> compilation(driver.BuildCompilation(arguments));
  if (!compilation || compilation->containsError())
    return 1;
  for (driver::Command &job : compilation->getJobs()) {
    if (!job.getCreator().isLinkJob())
      continue;
    llvm::opt::ArgStringList words{linkFlag};
    llvm::append_range(words, job.getArguments());
    addSystemLibraries(words, compilation->getArgs());
    job.replaceArguments(std::move(words));
  }
  SmallVector<std::pair<int, const driver::Command *>> failures;
  const int status = driver.ExecuteCompilation(*compilation, failures);
  return status != 0 || !failures.empty() ? 1 : 0;
}

int main(int argc, const char **argv) {
  const Arguments arguments(argv, argc);
  const StringRef mode = argc > 1 ? argv[1] : "";
  if (mode == cudaFlag)
    return kernelc::cuda::runCommand(arguments.drop_front(2));
  const llvm::InitLLVM llvm(argc, argv);
  noteBottomOfStack();
  if (mode == "-cc1")
    return compile(arguments.drop_front(2), argv[0]);
  if (mode != linkFlag)
    return drive(arguments);
  argv[1] = "ld.lld";
  return lld::lldMain(arguments.drop_front(), llvm::outs(), llvm::errs(),
                      {{lld::Gnu, &lld::elf::link}})
      .retCode;
}
