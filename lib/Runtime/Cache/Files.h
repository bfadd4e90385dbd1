// Whole files, folders and locks.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace kc::detail {

using Path = std::filesystem::path;

/// The last `most` bytes of a regular file, or all of it.
std::optional<std::string> read_file(const Path &path, std::size_t most = std::string::npos);
void write_file(const Path &path, std::string_view bytes);

/// Changes when the file's size or time does, or when it appears or goes.
std::string stamp_of(const Path &path);

/// Where temporary files belong.
Path temporary_files();

/// A new folder whose name starts with `prefix`. It goes when this object does.
class TemporaryFolder {
public:
  explicit TemporaryFolder(const Path &prefix);
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder();

  const Path &path() const { return path_; }

private:
  Path path_;
  /// A forked child leaves its parent's folder alone.
  int owner_;
};

/// Excludes other threads and processes. The system releases it when a process is killed.
class FileLock {
public:
  explicit FileLock(const Path &path);
  FileLock(const FileLock &) = delete;
  FileLock &operator=(const FileLock &) = delete;
  ~FileLock();

  /// False on a file system without locks.
  bool is_held() const { return held_; }

private:
  int file_;
  bool held_ = false;
};

} // namespace kc::detail
