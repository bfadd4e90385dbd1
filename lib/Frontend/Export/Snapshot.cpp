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

SourceFiles::SourceFiles(CompilerInstance &compiler, const Lookups &lookups) : compiler(compiler) {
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

  for (auto [file, isSystem] : files)
    if (file.getName().ends_with("kc/abi.h"))
      ownHeaders = makeAbsolute(file.getName().drop_back(strlen("abi.h")));
  llvm::DenseMap<const FileEntry *, bool> isLibrary;
  for (auto [file, isSystem] : files) {
    const StringRef path = file.getNameAsRequested();
    isLibrary[file] = isSystem || isOurs(path);
    if (isLibrary[file])
      libraries.insert(path);
    else if (const auto buffer = manager.getMemoryBufferForFileOrNone(file))
      users.try_emplace(path, buffer->getBuffer());
  }
  addLookups(lookups, std::move(isLibrary));
}

/// `isLibrary` has the files that were included. Any other path goes by the folder that it is in.
void SourceFiles::addLookups(const Lookups &lookups,
                             llvm::DenseMap<const FileEntry *, bool> isLibrary) {
  std::vector<std::string> libraryFolders;
  if (!ownHeaders.empty())
    libraryFolders.push_back(llvm::sys::path::parent_path(ownHeaders).str() + "/");
  for (const HeaderSearchOptions::Entry &folder : compiler.getHeaderSearchOpts().UserEntries)
    if (folder.Group != frontend::Quoted && folder.Group != frontend::Angled)
      libraryFolders.push_back(makeAbsolute(folder.Path) + "/");
  auto isInLibraryFolder = [&](StringRef path) {
    const std::string absolute = makeAbsolute(path) + "/";
    return llvm::any_of(libraryFolders,
                        [&](const std::string &folder) { return absolute.starts_with(folder); });
  };

  FileManager &files = compiler.getFileManager();
  if (const auto precompiled =
          files.getOptionalFileRef(compiler.getPreprocessorOpts().ImplicitPCHInclude))
    isLibrary[*precompiled] = true;
  for (const StringRef path : lookups.foundFiles) {
    const OptionalFileEntryRef file = files.getOptionalFileRef(path);
    if (!file)
      continue;
    const auto [known, isNew] = isLibrary.try_emplace(*file, isInLibraryFolder(path));
    if (known->second) {
      libraries.insert(path);
    } else if (const auto buffer =
                   compiler.getSourceManager().getMemoryBufferForFileOrNone(*file)) {
      users.try_emplace(path, buffer->getBuffer());
      hasResources |= isNew;
    }
  }
  for (const StringRef path : lookups.notFound)
    if (isInLibraryFolder(path) || llvm::sys::fs::is_directory(path))
      libraries.insert(path);
    else if (!path.empty())
      absent.push_back(path);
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
    // Clang pastes this flag's value into an #include line.
    const std::string name = "kernelc-forced-" + std::to_string(flags.size());
    llvm::append_values(flags, flag, name,
                        "-fplugin-arg-kernelc-header=" + name + "=" +
                            (llvm::sys::fs::exists(file) ? makeAbsolute(file) : file));
  };
  for (const std::string &file : preprocessor.MacroIncludes)
    addForced("-imacros", file);
  for (const std::string &file : preprocessor.Includes)
    addForced("-include", file);
  // The system's own folders are among these. Clang drops those that it has already, or lacks.
  for (const HeaderSearchOptions::Entry &folder : compiler.getHeaderSearchOpts().UserEntries) {
    const std::string path = makeAbsolute(folder.Path);
    if (path + "/kc" == ownHeaders || folder.Group == frontend::ExternCSystem ||
        folder.Group == frontend::CSystem)
      continue;
    const char *flag = folder.Group == frontend::Quoted   ? "-iquote"
                       : folder.Group == frontend::Angled ? "-I"
                       : folder.Group == frontend::After  ? "-idirafter"
                                                          : "-isystem";
    llvm::append_values(flags, flag, path);
  }
  // #embed looks in the current folder before these.
  if (hasResources)
    flags.push_back("--embed-dir=" + makeAbsolute("."));
  for (const std::string &folder : preprocessor.EmbedEntries)
    flags.push_back("--embed-dir=" + makeAbsolute(folder));

  const auto &arguments = compiler.getFrontendOpts().PluginArgs;
  if (const auto ours = arguments.find("kernelc"); ours != arguments.end())
    for (const StringRef argument : ours->second)
      if (llvm::is_contained({"sanitize", "unsafe-skip-proof", "forbid-kernel-checks", "cuda-path"},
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
  std::string hidden;
  for (const StringRef path : absent) {
    // An overlay reads "link/.." as ".", and must not hide what is there.
    SmallString<128> plain(makeAbsolute(path));
    llvm::sys::path::remove_dots(plain, /*remove_dot_dot=*/true);
    if (!llvm::sys::fs::exists(plain))
      append_field(hidden, plain.str());
  }
  return join_fields({main, join_fields(getFlags()), files, hidden});
}

std::string SourceFiles::listDependencies(bool withUsers, StringRef cudaPath) const {
  using kc::detail::DependencyKind;
  std::string list;
  auto add = [&](DependencyKind kind, StringRef path, StringRef text = "") {
    kc::detail::append_dependency(list, kind, path, text);
  };
  // A specialisation's key covers its snapshot. What Clang looked for beyond that is on the disk,
  // unless it is relative to the scratch folder.
  auto addUnlessInSnapshot = [&](StringRef path) {
    const auto seen = compiler.getVirtualFileSystem().status(path);
    const auto real = llvm::vfs::getRealFileSystem()->status(path);
    if (llvm::sys::path::is_absolute(path) && (seen ? real && seen->equivalent(*real) : !real))
      add(DependencyKind::toolchain, path);
  };
  for (auto [path, text] : users) {
    withUsers ? add(DependencyKind::user_file, path, text) : addUnlessInSnapshot(path);
    // The assembler opens that file by itself.
    if (text.contains(".incbin"))
      add(DependencyKind::untracked, path);
  }
  for (const StringRef path : absent)
    withUsers ? add(DependencyKind::absent, path) : addUnlessInSnapshot(path);
  for (const StringRef path : libraries)
    if (withUsers || llvm::sys::path::is_absolute(path))
      add(DependencyKind::toolchain, path);

  const Toolkit toolkit = Toolkit::find(cudaPath);
  std::vector<std::string> parts = {
      llvm::sys::fs::getMainExecutable(nullptr, nullptr), toolkit.ptxas,
      // Without a toolkit, the usual place of one that is installed later.
      toolkit.libdevice.empty() ? "/usr/local/cuda" : toolkit.libdevice};
  for (const StringRef library : {"Compiler.so", "Runtime.a", "Python.a"})
    parts.push_back(getInstalledPath("lib/libKernelc" + library.str()));
  for (const std::string &part : parts)
    if (!part.empty())
      add(DependencyKind::toolchain, part);
  return list;
}

} // namespace kernelc
