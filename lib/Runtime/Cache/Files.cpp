#include "Files.h"

#include "../Text.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace kc::detail {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE *)>;

[[noreturn]] void fail_to_write(const Path &path) {
  fail(Errc::compile, "cannot write '%s': %s", path.c_str(), std::strerror(errno));
}

} // namespace

std::optional<std::string> read_file(const Path &path, std::size_t most) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return std::nullopt;
  const File file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string bytes(std::min(most, static_cast<std::size_t>(status.st_size)), '\0');
  if (!file || std::fseek(file.get(), status.st_size - std::ssize(bytes), SEEK_SET) != 0 ||
      std::fread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size())
    return std::nullopt;
  return bytes;
}

void write_file(const Path &path, std::string_view bytes) {
  File file(std::fopen(path.c_str(), "wbe"), std::fclose);
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fclose(file.release()) != 0)
    fail_to_write(path);
}

std::string stamp_of(const Path &path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0)
    return "missing";
  return text("%ld %ld.%ld", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

Path temporary_files() {
  std::error_code error;
  const Path folder = std::filesystem::absolute(std::filesystem::temp_directory_path(error), error);
  return error ? "/tmp" : folder;
}

TemporaryFolder::TemporaryFolder(const Path &prefix) : owner_(getpid()) {
  std::string name = prefix.string() + "XXXXXX";
  if (!mkdtemp(name.data()))
    fail_to_write(prefix.parent_path());
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (owner_ == getpid())
    std::filesystem::remove_all(path_, ignored);
}

FileLock::FileLock(const Path &path)
    : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  do
    held_ = flock(file_, LOCK_EX) == 0;
  while (!held_ && errno == EINTR);
}

FileLock::~FileLock() {
  // Closing alone would leave it with any child that was forked meanwhile.
  flock(file_, LOCK_UN);
  close(file_);
}

} // namespace kc::detail
