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
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  File file(descriptor < 0 ? nullptr : fdopen(descriptor, "wb"), std::fclose);
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fclose(file.release()) != 0)
    fail_to_write(path);
}

std::vector<Path> children_of(const Path &folder) {
  std::vector<Path> children;
  std::error_code error;
  for (std::filesystem::directory_iterator child(folder, error), end; !error && child != end;
       child.increment(error))
    children.push_back(child->path());
  return children;
}

ChangeTime change_time_of(const Path &path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode))
    return {};
  return std::chrono::seconds(status.st_ctim.tv_sec) + ChangeTime(status.st_ctim.tv_nsec);
}

std::string stamp_of(const Path &path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0)
    return "missing";
  if (S_ISDIR(status.st_mode))
    return "folder";
  // The inode tells apart two files that a link leads to in turn.
  return text("%lu %ld %ld.%ld", status.st_ino, status.st_size, status.st_ctim.tv_sec,
              status.st_ctim.tv_nsec);
}

bool make_private_folder(const Path &folder) {
  Path part;
  for (const Path &name : folder)
    mkdir((part /= name).c_str(), 0700);
  return access((folder / ".").c_str(), W_OK) == 0;
}

bool others_can_write(const Path &path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) &&
         ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0 ||
          (status.st_uid != geteuid() && status.st_uid != 0));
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
    : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
  do
    held_ = flock(file_, LOCK_EX) == 0;
  while (!held_ && errno == EINTR);
}

bool FileLock::is_deleted() const {
  struct stat status = {};
  return fstat(file_, &status) != 0 || status.st_nlink == 0;
}

FileLock::~FileLock() {
  // Closing alone would leave it with any child that was forked meanwhile.
  flock(file_, LOCK_UN);
  close(file_);
}

} // namespace kc::detail
