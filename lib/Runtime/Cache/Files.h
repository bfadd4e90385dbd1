// Whole files, folders and locks.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kc::detail {

using Path = std::filesystem::path;

/// The last `most` bytes of a regular file, or all of it.
std::optional<std::string> read_file(const Path &path, std::size_t most = std::string::npos);
/// Only its owner can read a new file.
void write_file(const Path &path, std::string_view bytes);

std::vector<Path> children_of(const Path &folder);

/// When a file was last written or replaced. No program can set this time back. It is 0 for a
/// folder, and for what is missing.
using ChangeTime = std::chrono::nanoseconds;
ChangeTime change_time_of(const Path &path);
/// Changes whenever the file does, and when a file or a folder appears or goes.
std::string stamp_of(const Path &path);

/// Makes the folder and its missing parents, for their owner alone. False if it cannot be written.
bool make_private_folder(const Path &folder);
/// Whether it exists, and a user other than this one and root could change it.
bool others_can_write(const Path &path);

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
  /// Whether its file is gone, or could not be made.
  bool is_deleted() const;

private:
  int file_;
  bool held_ = false;
};

} // namespace kc::detail
