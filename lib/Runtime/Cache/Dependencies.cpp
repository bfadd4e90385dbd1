#include "Dependencies.h"

#include "Digest.h"
#include "Fields.h"

#include <algorithm>
#include <cstdlib>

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
    if (kind != toolchain) {
      append_dependency(list, kind, name, kind == user_file ? digest(fields[i + 2]) : "");
      continue;
    }
    // The compiler may have seen either state of a file that changed while it ran.
    const std::string stamp = stamp_of(folder / name);
    append_dependency(list, change_time_of(folder / name) > start ? untracked : kind, name, stamp);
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
