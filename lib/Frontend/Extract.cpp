#include "kernelc/Frontend/Extract.h"

#include "kernelc/Frontend/Attributes.h"
#include "kernelc/Frontend/Diagnostics.h"
#include "clang/AST/GlobalDecl.h"
#include "clang/CodeGen/CGFunctionInfo.h"
#include "clang/CodeGen/CodeGenABITypes.h"
#include "clang/CodeGen/ModuleBuilder.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace kernelc {

static CodeGenOptions getCodeGenOptions(const CompilerInstance &compiler, bool withVariables) {
  CodeGenOptions options;
  // At -O0, Clang would leave out the bodies of functions that a library also exports.
  options.OptimizationLevel = 2;
  options.setInlining(CodeGenOptions::NormalInlining);
  options.DisableLifetimeMarkers = true;
  options.RelaxedAliasing = true;
  options.UnrollLoops = true; // Otherwise each loop would look like a `#pragma nounroll`.
  options.setFiniteLoops(CodeGenOptions::FiniteLoopsKind::Never);
  options.setDebugInfo(withVariables ? llvm::codegenoptions::LimitedDebugInfo
                                     : llvm::codegenoptions::DebugLineTablesOnly);
  options.DebugColumnInfo = true;
  options.DwarfVersion = compiler.getCodeGenOpts().DwarfVersion;
  // gdb would take an index of the kernels alone for one of the whole program.
  options.DebugNameTable = compiler.getCodeGenOpts().DebugNameTable;
  options.setDebuggerTuning(compiler.getCodeGenOpts().getDebuggerTuning());
  options.MainFileName = compiler.getCodeGenOpts().MainFileName;
  // Sharing no prefix with any path, it leaves file names as the source manager has them.
  options.DebugCompilationDir = ".";
  return options;
}

/// Skips the functions that no kernel can reach, which are much of a file's host code.
static void replay(CodeGenerator &generator, Decl *decl) {
  if (isa<NamespaceDecl, LinkageSpecDecl>(decl)) {
    for (Decl *inner : cast<DeclContext>(decl)->noload_decls())
      replay(generator, inner);
    return;
  }
  const auto *function = dyn_cast<FunctionDecl>(decl);
  if (!isa<FileScopeAsmDecl>(decl) &&
      (!function || function->isUsed() || isKernel(*function) || isDeviceFunction(*function)))
    generator.HandleTopLevelDecl(DeclGroupRef(decl));
}

static void replay(CodeGenerator &generator, const ParserEvent &event) {
  switch (event.kind) {
  case ParserEvent::Kind::TopLevel:
  case ParserEvent::Kind::InlineFunction:
    return replay(generator, event.decl);
  case ParserEvent::Kind::StaticMember:
    return generator.HandleCXXStaticMemberVarInstantiation(cast<VarDecl>(event.decl));
  case ParserEvent::Kind::Tag:
    return generator.HandleTagDeclDefinition(cast<TagDecl>(event.decl));
  }
}

/// Finds where the host's calling convention puts each parameter.
static void findPieces(CodeGenerator &generator, Kernel &kernel, const llvm::Function &function) {
  const auto type =
      kernel.decl->getType()->getCanonicalTypeUnqualified().castAs<FunctionProtoType>();
  const CodeGen::CGFunctionInfo &convention =
      CodeGen::arrangeFreeFunctionType(generator.CGM(), type);
  unsigned next = 0;
  for (auto [param, argument] : llvm::zip(kernel.info.params, convention.arguments())) {
    const CodeGen::ABIArgInfo &how = argument.info;
    if (how.isIndirect()) {
      param.pieces.push_back({next++, 0, true});
    } else if (how.isDirect() || how.isExtend()) {
      auto *parts = dyn_cast<llvm::StructType>(how.getCoerceToType());
      if (!parts || !how.isDirect() || !how.getCanBeFlattened()) {
        param.pieces.push_back({next++, how.getDirectOffset(), false});
        continue;
      }
      for (const llvm::TypeSize offset :
           function.getDataLayout().getStructLayout(parts)->getMemberOffsets())
        param.pieces.push_back(
            {next++, how.getDirectOffset() + static_cast<unsigned>(offset), false});
    }
  }
  if (next != function.arg_size())
    reportError(kernel.decl->getASTContext(), kernel.decl->getLocation(), Tag::Unsupported,
                "kernelc does not know how this host passes the parameters of '" +
                    kernel.info.name + "'");
}

/// PTX allows ASCII letters, digits, '_' and '$', and the compiler's own suffixes start with '$'.
static std::string makeSymbol(StringRef mangled, llvm::StringSet<> &taken) {
  std::string symbol;
  for (const char letter : mangled)
    symbol += llvm::isAlnum(letter) ? letter : '_';
  // PTX itself, the fault record and libdevice have taken these names.
  if (symbol == "WARP_SZ" || mangled.starts_with("kc_") || mangled.starts_with("__nv"))
    symbol.insert(0, "kernel_");
  while (symbol.size() < 2 || !taken.insert(symbol).second)
    symbol += '_';
  return symbol;
}

std::unique_ptr<llvm::Module> extractKernels(CompilerInstance &compiler, ParserLog &log,
                                             MutableArrayRef<Kernel> kernels, bool withVariables,
                                             llvm::LLVMContext &context) {
  // The code generator reads these from the AST's context, so they change there for a while.
  LangOptions &language = compiler.getLangOpts();
  const llvm::SaveAndRestore restoreLanguage(language);
  language.Sanitize.clear();
  language.setSignedOverflowBehavior(LangOptions::SOB_Undefined);
  language.setTrivialAutoVarInit(LangOptions::TrivialAutoVarInitKind::Uninitialized);
  language.EmitAllDecls = false;

  DiagnosticsEngine &engine = compiler.getDiagnostics();
  const bool ignoredWarnings = engine.getIgnoreAllWarnings();
  engine.setIgnoreAllWarnings(true); // The host's generator gives each of them.
  const CodeGenOptions options = getCodeGenOptions(compiler, withVariables);
  const std::unique_ptr<CodeGenerator> generator = CreateLLVMCodeGen(
      engine, "kernels", compiler.getVirtualFileSystemPtr(), compiler.getHeaderSearchOpts(),
      compiler.getPreprocessorOpts(), options, context);
  generator->Initialize(compiler.getASTContext());

  // Like the host's generator, this one must hear of a declaration as soon as it is read.
  auto listen = [&](ParserEvent event) { replay(*generator, event); };
  const llvm::SaveAndRestore<llvm::function_ref<void(ParserEvent)>> listening(log.listener, listen);
  for (const size_t next : llvm::seq(log.events.size()))
    listen(log.events[next]);
  llvm::StringSet<> symbols;
  for (Kernel &kernel : kernels) {
    // Taking the address has even an unused inline kernel emitted, and so checked.
    const GlobalDecl decl(kernel.decl);
    const auto *function =
        cast<llvm::Function>(generator->GetAddrOfGlobal(decl, /*isForDefinition=*/false));
    kernel.info.function = function->getName();
    kernel.info.symbol = makeSymbol(kernel.info.function, symbols);
    findPieces(*generator, kernel, *function);
  }
  generator->HandleTranslationUnit(compiler.getASTContext());
  engine.setIgnoreAllWarnings(ignoredWarnings);
  return engine.hasErrorOccurred() ? nullptr : generator->ReleaseModule();
}

} // namespace kernelc
