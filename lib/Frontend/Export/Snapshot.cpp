#include "Snapshot.h"

#include "../../Runtime/Cache/Fields.h"
#include "kernelc/Support/Toolkit.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Lex/HeaderSearchOptions.h"
#include "clang/Lex/PreprocessorOptions.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <dlfcn.h>

using namespace clang;
using kc::detail::append_field, kc::detail::join_fields;

namespace kernelc {

std::string getInstalledPath(StringRef part) {
  Dl_info self{};
  dladdr(reinterpret_cast<void *>(&getInstalledPath), &self);
  using llvm::sys::path::parent_path;
  return (parent_path(parent_path(self.dli_fname)) + "/" + part).str();
}

SourceFiles::SourceFiles(CompilerInstance &compiler, ArrayRef<FileEntryRef> skipped)
    : compiler(compiler) {
  SourceManager &manager = compiler.getSourceManager();
  std::vector<std::pair<FileEntryRef, bool>> files;
  auto add = [&](const SrcMgr::SLocEntry &entry) {
    if (!entry.isFile())
      return;
    if (const OptionalFileEntryRef file = entry.getFile().getContentCache().OrigEntry)
      files.emplace_back(*file, SrcMgr::isSystem(entry.getFile().getFileCharacteristic()));
  };
  for (const unsigned index : llvm::seq(manager.local_sloc_entry_size()))
    add(manager.getLocalSLocEntry(index));
  for (const unsigned index : llvm::seq(manager.loaded_sloc_entry_size()))
    add(manager.getLoadedSLocEntry(index));
  for (const FileEntryRef file : skipped)
    files.emplace_back(file, false);

  for (auto [file, isSystem] : files)
    if (file.getName().ends_with("kc/abi.h"))
      ownHeaders = makeAbsolute(file.getName().drop_back(strlen("abi.h")));
  for (auto [file, isSystem] : files) {
    const StringRef path = file.getNameAsRequested();
    if (isSystem || isOurs(path))
      libraries.insert(path);
    else if (const auto buffer = manager.getMemoryBufferForFileOrNone(file))
      users.try_emplace(path, buffer->getBuffer());
  }
}

std::string SourceFiles::makeAbsolute(StringRef path) const {
  SmallString<128> absolute(path);
  compiler.getFileManager().makeAbsolutePath(absolute);
  llvm::sys::path::remove_dots(absolute);
  return absolute.str().str();
}

bool SourceFiles::isOurs(StringRef path) const {
  return !ownHeaders.empty() && StringRef(makeAbsolute(path)).starts_with(ownHeaders + "/");
}

bool SourceFiles::isUsers(SourceLocation loc) const {
  const SourceManager &manager = compiler.getSourceManager();
  loc = manager.getExpansionLoc(loc);
  return loc.isValid() && !manager.isInSystemHeader(loc) && !isOurs(manager.getFilename(loc));
}

/// Those that decide what the source means.
std::vector<std::string> SourceFiles::getFlags() const {
  const LangOptions &language = compiler.getLangOpts();
  std::vector<std::string> flags = {
      std::string("-std=") + LangStandard::getLangStandardForKind(language.LangStd).getName()};
  const std::pair<bool, const char *> switches[] = {
      {!language.CXXExceptions, "-fno-exceptions"},
      {!language.RTTI, "-fno-rtti"},
      {!language.CharIsSigned, "-funsigned-char"},
      {!language.Char8, "-fno-char8_t"},
      {language.ShortEnums, "-fshort-enums"},
      {language.FastMath, "-ffast-math"},
      {language.isSignedOverflowDefined(), "-fwrapv"},
      {language.getDefaultFPContractMode() == LangOptions::FPM_Off, "-ffp-contract=off"}};
  for (auto [isOn, flag] : switches)
    if (isOn)
      flags.emplace_back(flag);
  if (language.PackStruct != 0)
    flags.push_back("-fpack-struct=" + std::to_string(language.PackStruct));
  flags.push_back("-ftemplate-depth=" + std::to_string(language.InstantiationDepth));
  flags.push_back("-fconstexpr-depth=" + std::to_string(language.ConstexprCallDepth));
  flags.push_back("-fconstexpr-steps=" + std::to_string(language.ConstexprStepLimit));

  const PreprocessorOptions &preprocessor = compiler.getPreprocessorOpts();
  for (const auto &[macro, isUndefined] : preprocessor.Macros)
    flags.push_back((isUndefined ? "-U" : "-D") + macro);
  auto addForced = [&](const char *flag, const std::string &file) {
    llvm::append_values(flags, flag, llvm::sys::fs::exists(file) ? makeAbsolute(file) : file);
  };
  for (const std::string &file : preprocessor.MacroIncludes)
    addForced("-imacros", file);
  for (const std::string &file : preprocessor.Includes)
    addForced("-include", file);
  // The system's own folders are among these. Clang drops those that it has already, or lacks.
  for (const HeaderSearchOptions::Entry &folder : compiler.getHeaderSearchOpts().UserEntries) {
    const std::string path = makeAbsolute(folder.Path);
    if (path + "/kc" == ownHeaders || folder.Group == frontend::ExternCSystem)
      continue;
    const char *flag = folder.Group == frontend::Quoted   ? "-iquote"
                       : folder.Group == frontend::Angled ? "-I"
                       : folder.Group == frontend::After  ? "-idirafter"
                                                          : "-isystem";
    llvm::append_values(flags, flag, path);
  }

  const auto &arguments = compiler.getFrontendOpts().PluginArgs;
  if (const auto ours = arguments.find("kernelc"); ours != arguments.end())
    for (const StringRef argument : ours->second)
      if (llvm::is_contained(
              {"sanitize", "unsafe-skip-proof", "forbid-kernel-checks", "lineinfo", "cuda-path"},
              argument.split('=').first))
        flags.push_back(("-fplugin-arg-kernelc-" + argument).str());
  return flags;
}

std::string SourceFiles::takeSnapshot() const {
  const SourceManager &manager = compiler.getSourceManager();
  const std::string main =
      makeAbsolute(manager.getBufferName(manager.getLocForStartOfFile(manager.getMainFileID())));
  std::string files;
  append_field(files, main);
  append_field(files, manager.getBufferData(manager.getMainFileID()));
  for (auto [path, text] : users) {
    if (makeAbsolute(path) == main)
      continue;
    append_field(files, makeAbsolute(path));
    append_field(files, text);
  }
  return join_fields({main, join_fields(getFlags()), files});
}

std::string SourceFiles::listDependencies(bool withUsers, StringRef cudaPath) const {
  std::string list;
  if (withUsers)
    for (auto [path, text] : users)
      list += join_fields({std::string(kc::detail::user_file), path.str(), text.str()});
  const Toolkit toolkit = Toolkit::find(cudaPath);
  std::vector<std::string> parts = {
      llvm::sys::fs::getMainExecutable(nullptr, nullptr), toolkit.ptxas,
      // Without a toolkit, the usual place of one that is installed later.
      toolkit.libdevice.empty() ? "/usr/local/cuda" : toolkit.libdevice};
  for (const StringRef library : {"Compiler.so", "Runtime.a", "Python.a"})
    parts.push_back(getInstalledPath("lib/libKernelc" + library.str()));
  for (const StringRef header : libraries)
    parts.push_back(makeAbsolute(header));
  for (const std::string &part : parts)
    if (!part.empty())
      list += join_fields({std::string(kc::detail::toolchain_file), part, ""});
  return list;
}

} // namespace kernelc
