#include "Lookups.h"

#include "clang/Basic/FileManager.h"
#include "clang/Basic/FileSystemStatCache.h"
#include "clang/Lex/HeaderSearchOptions.h"

using namespace clang;

namespace kernelc {
namespace {

/// Caches nothing. The file manager asks it once about each path.
class Recorder final : public FileSystemStatCache {
public:
  explicit Recorder(std::shared_ptr<Lookups> lookups) : lookups(std::move(lookups)) {}

private:
  std::error_code getStat(StringRef path, llvm::vfs::Status &status, bool isFile,
                          std::unique_ptr<llvm::vfs::File> *file,
                          llvm::vfs::FileSystem &system) override {
    const std::error_code error = get(path, status, isFile, file, /*Cache=*/nullptr, system);
    if (error)
      lookups->notFound.emplace(path);
    else if (isFile)
      lookups->foundFiles.emplace(path);
    return error;
  }

  std::shared_ptr<Lookups> lookups;
};

} // namespace

std::shared_ptr<const Lookups> Lookups::record(CompilerInstance &compiler) {
  auto lookups = std::make_shared<Lookups>();
  FileManager &files = compiler.getFileManager();
  // Clang has dropped the missing folders from its search path already.
  for (const HeaderSearchOptions::Entry &folder : compiler.getHeaderSearchOpts().UserEntries)
    if (!files.getOptionalDirectoryRef(folder.Path))
      lookups->notFound.insert(folder.Path);
  files.setStatCache(std::make_unique<Recorder>(lookups));
  return lookups;
}

} // namespace kernelc
