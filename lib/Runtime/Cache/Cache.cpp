// Each key has a folder, with an entry for each state of the files that were read. An entry is a
// shared library, followed by the list of those files and by that list's length. Its name is the
// digest of all that, so damage shows, and it appears by a rename, so readers need no lock.

#include "Cache.h"

#include "../Text.h"
#include "Compiler.h"
#include "Digest.h"
#include "Fields.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace kc::detail {

const char *const own_release = KERNELC_VERSION;

namespace {

namespace fs = std::filesystem;

/// The version of this format.
constexpr const char *format_folder = "v1";
constexpr std::string_view scratch_prefix = "scratch-";
constexpr std::uintmax_t default_megabytes = 2048;

/// Empty if there is no place for one.
Path cache_folder() {
  const std::pair<const char *, const char *> places[] = {
      {"KC_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "kernelc"}, {"HOME", ".cache/kernelc"}};
  std::error_code ignored;
  for (const auto &[variable, below] : places)
    if (const char *base = std::getenv(variable); base && *base != '\0')
      return fs::absolute(Path(base) / below / format_folder, ignored);
  return {};
}

/// Stands in for a cache that cannot be written, until the process ends.
const Path &private_folder(const Path &cache) {
  static const TemporaryFolder folder = [&] {
    std::fprintf(stderr, "kernelc: cannot write to the cache '%s'; set KC_CACHE_DIR\n",
                 cache.parent_path().c_str());
    return TemporaryFolder(temporary_files() / "kernelc-cache-");
  }();
  return folder.path();
}

std::vector<Path> children_of(const Path &folder) {
  std::vector<Path> children;
  std::error_code error;
  for (fs::directory_iterator child(folder, error); !error && child != fs::directory_iterator();
       child.increment(error))
    children.push_back(child->path());
  return children;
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

enum class Toolchain : std::uint8_t { must_match, ignored };

class Lookup {
public:
  explicit Lookup(const Recipe &recipe)
      : recipe_(recipe), compiler_(find_compiler(recipe.compiler)), cache_(cache_folder()),
        name_(digest(join_fields({own_release, join_fields(recipe.key)}))) {}

  Path run() const;

private:
  bool is_current(std::string_view dependencies, Toolchain toolchain) const;
  Path find(const Path &cache, Toolchain toolchain) const;
  /// Gives an empty path, and the reason in `lack`, if the compiler does not work here.
  Path build(const Path &folder, std::string &lack) const;
  std::string list_dependencies(std::string_view reported) const;

  const Recipe &recipe_;
  const Path compiler_, cache_;
  const std::string name_;
};

bool Lookup::is_current(std::string_view dependencies, Toolchain toolchain) const {
  const std::vector<std::string_view> fields = split_fields(dependencies);
  if (fields.empty() || fields.size() % 3 != 0 ||
      (toolchain == Toolchain::must_match && fields[1] != compiler_.native()))
    return false;
  for (std::size_t i = 0; i < fields.size(); i += 3) {
    const Path path = recipe_.folder / fields[i + 1];
    if (fields[i] == user_file) {
      const std::optional<std::string> bytes = read_file(path);
      if (!bytes || digest(*bytes) != fields[i + 2])
        return false;
    } else if (toolchain == Toolchain::must_match && stamp_of(path) != fields[i + 2]) {
      return false;
    }
  }
  return true;
}

Path Lookup::find(const Path &cache, Toolchain toolchain) const {
  if (cache.empty())
    return {};
  for (const Path &entry : entries_in({cache / name_})) {
    if (!is_current(dependencies_of(entry), toolchain))
      continue;
    // Marks it as used before anyone trims.
    utimensat(AT_FDCWD, entry.c_str(), nullptr, 0);
    if (digest(read_file(entry).value_or("")) == entry.stem())
      return entry;
  }
  return {};
}

/// The compiler comes first.
std::string Lookup::list_dependencies(std::string_view reported) const {
  std::string list;
  const auto add = [&](std::string_view kind, const Path &path, std::string_view bytes = {}) {
    append_field(list, kind);
    append_field(list, path.native());
    append_field(list, kind == user_file ? digest(bytes) : stamp_of(recipe_.folder / path));
  };
  add(toolchain_file, compiler_);
  const std::vector<std::string_view> fields = split_fields(reported);
  for (std::size_t i = 0; i + 2 < fields.size(); i += 3)
    add(fields[i], fields[i + 1], fields[i + 2]);
  for (const Path &input : recipe_.inputs)
    add(user_file, input, read_file(recipe_.folder / input).value_or(""));
  return list;
}

Path Lookup::build(const Path &folder, std::string &lack) const {
  const TemporaryFolder scratch(folder / scratch_prefix);
  const Path output = scratch.path() / recipe_.output, log = scratch.path() / "log",
             report = scratch.path() / "dependencies";
  std::vector<std::string> command = {compiler_, "build", "-o", output,
                                      "-fplugin-arg-kernelc-dependencies=" + report.string()};
  for (std::string &argument : recipe_.prepare(scratch.path()))
    command.push_back(std::move(argument));
  run_logged(command, recipe_.folder.empty() ? scratch.path() : recipe_.folder, log);

  std::string printed = read_file(log).value_or("");
  std::optional<std::string> bytes = read_file(output);
  // The plugin creates its report as it starts.
  const std::optional<std::string> reported = read_file(report);
  if (!bytes || !reported) {
    printed.erase(printed.find_last_not_of('\n') + 1);
    if (reported)
      fail(Errc::compile, "cannot compile %s:\n%s", recipe_.what.c_str(), printed.c_str());
    lack = printed;
    return {};
  }
  std::fputs(printed.c_str(), stderr);

  const std::string dependencies = list_dependencies(*reported);
  const std::uint64_t size = dependencies.size();
  bytes->append(dependencies).append(reinterpret_cast<const char *>(&size), sizeof size);
  const Path staged = scratch.path() / "entry";
  Path entry = folder / (digest(*bytes) + ".so");
  write_file(staged, *bytes);
  if (std::rename(staged.c_str(), entry.c_str()) != 0)
    fail(Errc::compile, "cannot write '%s': %s", entry.c_str(), std::strerror(errno));
  return entry;
}

bool make_writable(const Path &folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  return !error && access(folder.c_str(), W_OK) == 0;
}

Path Lookup::run() const {
  std::string lack = "there is no 'kernelc' command; put it on PATH, or name it in KC_COMPILER";
  if (!compiler_.empty()) {
    if (Path entry = find(cache_, Toolchain::must_match); !entry.empty())
      return entry;
    const Path cache =
        !cache_.empty() && make_writable(cache_ / name_) ? cache_ : private_folder(cache_);
    const Path folder = cache / name_;
    make_writable(folder);
    const FileLock lock(folder / "lock");
    if (Path entry = find(cache, Toolchain::must_match); !entry.empty())
      return entry;
    // What killed processes left behind.
    for (const Path &child : children_of(folder))
      if (std::error_code ignored;
          lock.is_held() && child.filename().native().starts_with(scratch_prefix))
        fs::remove_all(child, ignored);
    if (Path entry = build(folder, lack); !entry.empty()) {
      trim(cache);
      return entry;
    }
  }
  // The cache may have been filled on a machine that has the compiler.
  if (Path entry = find(cache_, Toolchain::ignored); !entry.empty())
    return entry;
  fail(Errc::compile, "cannot compile %s, which is not in the cache '%s':\n%s",
       recipe_.what.c_str(), cache_.parent_path().c_str(), lack.c_str());
}

} // namespace

Path cached_library(const Recipe &recipe) { return Lookup(recipe).run(); }

Path cached_module(const Path &source, const std::vector<std::string> &flags,
                   const Path &compiler) {
  const std::optional<std::string> bytes = read_file(source);
  if (!bytes)
    fail(Errc::compile, "cannot read '%s'", source.c_str());
  // Nothing in the key says where the source is, so that it can move together with a cache.
  const std::string name = "./" + source.filename().string();
  Recipe recipe{.what = "'" + source.string() + "'",
                .key = {"module", name, digest(*bytes), join_fields(flags)},
                .compiler = compiler,
                .folder = source.parent_path(),
                .inputs = {},
                .output = "kernels.so",
                .prepare = [&](const Path &) {
                  std::vector<std::string> arguments = {"--python", "-Wl,-x", name};
                  arguments.insert(arguments.end(), flags.begin(), flags.end());
                  return arguments;
                }};
  for (const std::string &flag : flags)
    if (!flag.starts_with('-') && (flag.ends_with(".o") || flag.ends_with(".a")))
      recipe.inputs.emplace_back(flag);
  return cached_library(recipe);
}

} // namespace kc::detail
