// Each key has a folder, with an entry for each state of the paths that were looked for. An entry
// is a shared library, followed by the list of those dependencies and by that list's length. Its
// name is the digest of all that, so damage shows, and it appears by a rename, so readers need no
// lock.

#include "Cache.h"

#include "../Release.h"
#include "../Text.h"
#include "Compiler.h"
#include "Dependencies.h"
#include "Digest.h"
#include "Fields.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace kc::detail {

namespace {

namespace fs = std::filesystem;

/// Holds all the entries, so that `trim` touches nothing else in the user's folder.
constexpr const char *entries_folder = "v1";
constexpr std::string_view scratch_prefix = "scratch-";
constexpr const char *dependencies_flag = "-fplugin-arg-kernelc-dependencies=";
constexpr std::uintmax_t default_megabytes = 2048;

/// Empty if there is no place for one.
Path cache_folder() {
  const std::pair<const char *, const char *> places[] = {
      {"KC_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "kernelc"}, {"HOME", ".cache/kernelc"}};
  std::error_code ignored;
  for (const auto &[variable, below] : places)
    if (const char *base = std::getenv(variable); base && *base != '\0')
      return fs::absolute(Path(base) / below / entries_folder, ignored);
  return {};
}

/// Stands in for a cache that cannot be written, until the process ends.
Path temporary_cache(const Path &cache) {
  static const TemporaryFolder folder = [&] {
    std::fprintf(stderr, "kernelc: cannot write to the cache '%s'; set KC_CACHE_DIR\n",
                 cache.parent_path().c_str());
    return TemporaryFolder(temporary_files() / "kernelc-cache-");
  }();
  return folder.path() / entries_folder;
}

/// The one that was used last comes first.
std::vector<Path> entries_in(const std::vector<Path> &folders) {
  std::vector<std::pair<fs::file_time_type, Path>> dated;
  std::error_code ignored;
  for (const Path &folder : folders)
    for (const Path &child : children_of(folder))
      if (child.extension() == ".so")
        dated.emplace_back(fs::last_write_time(child, ignored), child);
  std::ranges::sort(dated, std::greater());
  std::vector<Path> entries;
  for (auto &[time, path] : dated)
    entries.push_back(std::move(path));
  return entries;
}

/// Removes the entries that have gone unused for longest, but never the newest.
void trim(const Path &cache) {
  const char *setting = std::getenv("KC_CACHE_MEGABYTES");
  char *end = nullptr;
  std::uintmax_t megabytes = setting ? std::strtoull(setting, &end, 10) : 0;
  if (!setting || end == setting || *end != '\0')
    megabytes = default_megabytes;
  std::uintmax_t total = 0;
  for (const Path &entry : entries_in(children_of(cache))) {
    std::error_code error;
    const std::uintmax_t size = fs::file_size(entry, error);
    if (!error && std::exchange(total, total + size) > 0 && total >> 20 >= megabytes)
      fs::remove(entry, error);
  }
}

std::string dependencies_of(const Path &entry) {
  std::uint64_t size = 0;
  const std::string tail = read_file(entry, sizeof size).value_or("");
  if (tail.size() != sizeof size)
    return "";
  std::memcpy(&size, tail.data(), sizeof size);
  return read_file(entry, size + sizeof size).value_or("").substr(0, size);
}

/// Entries are code that gets run.
void refuse_if_shared(const Path &path) {
  if (others_can_write(path))
    fail(Errc::compile,
         "the cache holds code that gets run, but other users can write to '%s'; if it is yours, "
         "delete it or use 'chmod -R go-w', or else set KC_CACHE_DIR to a folder of your own",
         path.c_str());
}

class Lookup {
public:
  explicit Lookup(const Recipe &recipe)
      : recipe_(recipe),
        compilation_{find_compiler(recipe.compiler), recipe.folder, recipe.reads_include_variables},
        cache_(cache_folder()),
        name_(digest(join_fields({release_name, join_fields(recipe.key)}))) {}

  Path run();

private:
  Path find(const Path &cache, Match match) const;
  /// Gives nothing if the folder was deleted meanwhile.
  std::optional<Path> find_or_build(const Path &cache);
  /// Gives an empty path, and sets `lack_`, if the compiler does not work here.
  Path build(const Path &folder, const Path &scratch, const Path &log);
  /// Whether the plugin starts on an empty file, with none of the recipe's arguments.
  bool compiler_starts(const Path &scratch) const;

  const Recipe &recipe_;
  const Compilation compilation_;
  const Path cache_;
  const std::string name_;
  std::string lack_ = "there is no 'kernelc' command; put it on PATH, or name it in KC_COMPILER";
};

Path Lookup::find(const Path &cache, Match match) const {
  if (cache.empty())
    return {};
  for (const Path &folder : {cache.parent_path(), cache, cache / name_})
    refuse_if_shared(folder);
  for (const Path &entry : entries_in({cache / name_})) {
    refuse_if_shared(entry);
    if (!compilation_.is_current(dependencies_of(entry), match))
      continue;
    // Marks it as used before anyone trims.
    utimensat(AT_FDCWD, entry.c_str(), nullptr, 0);
    if (digest(read_file(entry).value_or("")) == entry.stem())
      return entry;
  }
  return {};
}

bool Lookup::compiler_starts(const Path &scratch) const {
  const Path source = scratch / "empty.cpp", report = scratch / "empty.dependencies",
             log = scratch / "empty.log";
  write_file(source, "");
  write_file(log, "");
  run_logged({compilation_.compiler, "check", source, dependencies_flag + report.string()},
             compilation_.environment(), scratch, log);
  return read_file(report).has_value();
}

Path Lookup::build(const Path &folder, const Path &scratch, const Path &log) {
  const ChangeTime start = change_time_of(log);
  const Path output = scratch / recipe_.output, report = scratch / "dependencies";
  std::vector<std::string> command = {compilation_.compiler, "build", "-o", output,
                                      dependencies_flag + report.string()};
  for (std::string &argument : recipe_.prepare(scratch))
    command.push_back(std::move(argument));
  const int status = [&] {
    const Progress progress(recipe_.what);
    return run_logged(command, compilation_.environment(),
                      recipe_.folder.empty() ? scratch : recipe_.folder, log);
  }();

  std::optional<std::string> bytes = read_file(output);
  // The plugin creates its report as it starts.
  const std::optional<std::string> reported = read_file(report);
  std::optional<std::string> printed = read_file(log);
  if (!printed)
    fail(Errc::compile, "cannot compile %s: '%s' was deleted meanwhile", recipe_.what.c_str(),
         scratch.c_str());
  if (!bytes || !reported || status > 0) {
    printed->erase(printed->find_last_not_of('\n') + 1);
    if (printed->empty())
      printed = "it ended without a message";
    // A wrong flag or a missing input stops the command before the plugin starts.
    if (reported || compiler_starts(scratch))
      fail(Errc::compile, "cannot compile %s:\n%s", recipe_.what.c_str(), printed->c_str());
    lack_ = text("'%s' failed to start as kernelc %s:\n%s", compilation_.compiler.c_str(),
                 release_name, printed->c_str());
    return {};
  }
  std::fputs(printed->c_str(), stderr);

  const std::string dependencies = compilation_.list_dependencies(*reported, start);
  const std::uint64_t size = dependencies.size();
  bytes->append(dependencies).append(reinterpret_cast<const char *>(&size), sizeof size);
  const Path staged = scratch / "entry";
  Path entry = folder / (digest(*bytes) + ".so");
  write_file(staged, *bytes);
  if (std::rename(staged.c_str(), entry.c_str()) != 0)
    fail(Errc::compile, "cannot write '%s': %s", entry.c_str(), std::strerror(errno));
  return entry;
}

std::optional<Path> Lookup::find_or_build(const Path &cache) {
  const Path folder = cache / name_;
  make_private_folder(folder);
  const FileLock lock(folder / "lock");
  if (Path entry = find(cache, Match::toolchain); !entry.empty())
    return entry;
  // What killed processes left behind.
  for (const Path &child : children_of(folder))
    if (std::error_code ignored;
        lock.is_held() && child.filename().native().starts_with(scratch_prefix))
      fs::remove_all(child, ignored);

  std::optional<TemporaryFolder> scratch;
  Path log;
  try {
    scratch.emplace(folder / scratch_prefix);
    write_file(scratch->path() / "log", "");
    log = scratch->path() / "log";
    Path entry = build(folder, scratch->path(), log);
    trim(cache);
    return entry;
  } catch (const Error &) {
    if (lock.is_deleted() || (!log.empty() && access(log.c_str(), F_OK) != 0))
      return std::nullopt;
    throw;
  }
}

Path Lookup::run() {
  if (!compilation_.compiler.empty()) {
    if (Path entry = find(cache_, Match::toolchain); !entry.empty())
      return entry;
    // A folder that keeps being deleted is no better than one that cannot be written.
    std::optional<Path> entry;
    for (int attempt = 0; !entry && attempt < 2; ++attempt)
      if (!cache_.empty() && make_private_folder(cache_ / name_))
        entry = find_or_build(cache_);
    if (!entry)
      entry = find_or_build(temporary_cache(cache_));
    if (!entry)
      fail(Errc::compile, "cannot compile %s: no file can be kept in '%s'; see TMPDIR",
           recipe_.what.c_str(), temporary_cache(cache_).parent_path().c_str());
    if (!entry->empty())
      return *entry;
  }
  // The cache may have been filled on a machine that has the compiler.
  for (const Match match : {Match::environment, Match::sources})
    if (Path entry = find(cache_, match); !entry.empty())
      return entry;
  fail(Errc::compile, "cannot compile %s, which is not in the cache '%s':\n%s",
       recipe_.what.c_str(), cache_.parent_path().c_str(), lack_.c_str());
}

/// The folders of system headers that the user has added, by flags or in the environment.
std::vector<Path> system_folders(const std::vector<std::string> &flags) {
  std::vector<Path> folders;
  for (std::size_t i = 0; i < flags.size(); ++i)
    for (const std::string_view flag : {"-isystem", "-idirafter"})
      if (flags[i] == flag && i + 1 < flags.size())
        folders.emplace_back(flags[i + 1]);
      else if (flags[i].starts_with(flag))
        folders.emplace_back(flags[i].substr(flag.size()));
  const char *variable = std::getenv("CPLUS_INCLUDE_PATH");
  std::istringstream listed(variable ? variable : "");
  for (std::string folder; std::getline(listed, folder, ':');)
    folders.emplace_back(folder);
  return folders;
}

/// The `headers` of a `CachedModule`. Relative paths start from `base`.
std::string stamp_headers(const Path &entry, const Path &base, const std::vector<Path> &folders) {
  if (folders.empty())
    return "";
  std::vector<std::string> prefixes;
  for (const Path &folder : folders)
    prefixes.push_back((base / folder / "").lexically_normal());
  const std::string dependencies = dependencies_of(entry);
  const std::vector<std::string_view> fields = split_fields(dependencies);
  std::string headers;
  for (std::size_t i = 0; i + 2 < fields.size(); i += 3) {
    const auto kind = static_cast<DependencyKind>(fields[i].at(0));
    const Path path = base / fields[i + 1];
    const std::string plain = path.lexically_normal();
    if ((kind == DependencyKind::toolchain || kind == DependencyKind::untracked) &&
        std::ranges::any_of(prefixes,
                            [&](const std::string &prefix) { return plain.starts_with(prefix); }))
      headers += join_fields({path, stamp_of(path)});
  }
  return headers;
}

} // namespace

Path cached_library(const Recipe &recipe) { return Lookup(recipe).run(); }

Path cached_folder(const std::vector<std::string> &key) {
  const std::string name = digest(join_fields({release_name, join_fields(key)}));
  Path cache = cache_folder();
  if (cache.empty() || !make_private_folder(cache / name))
    make_private_folder((cache = temporary_cache(cache)) / name);
  for (const Path &folder : {cache.parent_path(), cache, cache / name})
    refuse_if_shared(folder);
  return cache / name;
}

CachedModule cached_module(const Path &source, const Path &folder,
                           const std::vector<std::string> &flags, const Path &compiler) {
  const std::optional<std::string> bytes = read_file(source);
  if (!bytes)
    fail(Errc::compile, "cannot read '%s'", source.c_str());
  // Nothing in the key says where the source is, so that it can move together with a cache.
  const std::string name =
      source.parent_path() == folder ? "./" + source.filename().string() : source.string();
  const Path library =
      cached_library({.what = "'" + source.string() + "'",
                      .key = {"module", name, digest(*bytes), join_fields(flags)},
                      .compiler = compiler,
                      .folder = folder,
                      .reads_include_variables = true,
                      .output = "kernels.so",
                      .prepare = [&](const Path &) {
                        std::vector<std::string> arguments = {
                            "--python", "-fplugin-arg-kernelc-defer", "-Wl,-x", name};
                        arguments.insert(arguments.end(), flags.begin(), flags.end());
                        return arguments;
                      }});
  return {library, stamp_headers(library, folder, system_folders(flags))};
}

void refuse_changed_headers(std::string_view headers, const std::string &what) {
  const std::vector<std::string_view> fields = split_fields(headers);
  for (std::size_t i = 0; i + 1 < fields.size(); i += 2)
    if (const Path path = fields[i]; stamp_of(path) != fields[i + 1])
      fail(Errc::compile,
           "cannot compile %s: '%s' has changed since its module was loaded; load it again",
           what.c_str(), path.c_str());
}

} // namespace kc::detail
