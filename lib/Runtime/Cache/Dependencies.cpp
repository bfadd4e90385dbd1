#include "Dependencies.h"

#include "Digest.h"
#include "Fields.h"

#include <algorithm>
#include <cstdlib>

#include <strings.h>
#include <unistd.h>

namespace kc::detail {
namespace {

// The variables by which Clang, the linker and the plugin make other code from the same command.
constexpr std::string_view include_variables[] = {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"};
constexpr std::string_view other_variables[] = {
    "LIBRARY_PATH",      "LD_RUN_PATH", "COMPILER_PATH", "CCC_OVERRIDE_OPTIONS",
    "SOURCE_DATE_EPOCH", "CUDA_HOME",   "CUDA_PATH",     "CLANG_NO_DEFAULT_CONFIG"};

/// Tells an empty variable from one that is not set.
std::string state_of_variable(std::string_view name) {
  const char *value = std::getenv(std::string(name).c_str());
  return value ? "=" + std::string(value) : "";
}

/// Whether `text` has a directive by which the assembler opens a file, which no report then names.
/// Directives have no case. Unlike a member named `include`, that one is followed by a string.
bool has_assembler_input(std::string_view text) {
  const auto consume = [](std::string_view &rest, std::string_view word) {
    if (rest.size() < word.size() || strncasecmp(rest.data(), word.data(), word.size()) != 0)
      return false;
    rest.remove_prefix(word.size());
    return true;
  };
  for (std::size_t dot = text.find('.'); dot != text.npos; dot = text.find('.', dot + 1)) {
    std::string_view rest = text.substr(dot + 1);
    if (consume(rest, "incbin"))
      return true;
    if (consume(rest, "include"))
      if (const std::size_t next = rest.find_first_not_of(" \t");
          next != rest.npos && (rest[next] == '"' || rest[next] == '\\'))
        return true;
  }
  return false;
}

/// Empty for a program, a library or an object, each of which has zero bytes near its end.
std::string read_if_text(const Path &path) {
  constexpr std::size_t sample = 1024;
  return read_file(path, sample).value_or("").find('\0') == std::string::npos
             ? read_file(path).value_or("")
             : "";
}

} // namespace

std::vector<std::string> Compilation::environment() const {
  std::vector<std::string> settings;
  for (char **each = environ; each && *each; ++each) {
    const std::string_view setting = *each, name = setting.substr(0, setting.find('='));
    if (reads_include_variables || std::ranges::count(include_variables, name) == 0)
      settings.emplace_back(setting);
  }
  return settings;
}

std::string Compilation::list_dependencies(std::string_view report, ChangeTime start) const {
  using enum DependencyKind;
  std::string list;
  // The compiler comes first.
  append_dependency(list, toolchain, compiler.native(), stamp_of(compiler));
  for (const std::string_view name : other_variables)
    append_dependency(list, variable, name, state_of_variable(name));
  for (const std::string_view name : include_variables)
    if (reads_include_variables)
      append_dependency(list, variable, name, state_of_variable(name));

  const std::vector<std::string_view> fields = split_fields(report);
  for (std::size_t i = 0; i + 2 < fields.size(); i += 3) {
    const auto kind = static_cast<DependencyKind>(fields[i].at(0));
    const std::string_view name = fields[i + 1];
    if (kind == user_file && fields[i + 2].find('\0') == std::string_view::npos &&
        has_assembler_input(fields[i + 2]))
      append_dependency(list, untracked, name);
    if (kind != toolchain) {
      append_dependency(list, kind, name, kind == user_file ? digest(fields[i + 2]) : "");
      continue;
    }
    // The compiler may have seen either state of a file that changed while it ran.
    const std::string stamp = stamp_of(folder / name);
    const bool is_tracked =
        change_time_of(folder / name) <= start && !has_assembler_input(read_if_text(folder / name));
    append_dependency(list, is_tracked ? kind : untracked, name, stamp);
  }
  return list;
}

bool Compilation::is_current(std::string_view dependencies, Match match) const {
  const auto holds = [&](DependencyKind kind, std::string_view name, std::string_view state) {
    switch (kind) {
    case DependencyKind::user_file: {
      const std::optional<std::string> bytes = read_file(folder / name);
      return bytes && digest(*bytes) == state;
    }
    case DependencyKind::absent:
      return access((folder / name).c_str(), F_OK) != 0;
    case DependencyKind::variable:
      return match < Match::environment || state_of_variable(name) == state;
    case DependencyKind::toolchain:
      return match < Match::toolchain || stamp_of(folder / name) == state;
    case DependencyKind::untracked:
      return match < Match::toolchain;
    }
    return false;
  };
  const std::vector<std::string_view> fields = split_fields(dependencies);
  if (fields.empty() || fields.size() % 3 != 0 ||
      (match == Match::toolchain && fields[1] != compiler.native()))
    return false;
  for (std::size_t i = 0; i < fields.size(); i += 3)
    if (fields[i].size() != 1 ||
        !holds(static_cast<DependencyKind>(fields[i][0]), fields[i + 1], fields[i + 2]))
      return false;
  return true;
}

} // namespace kc::detail
