// Lists of strings as one string, for the cache's keys and entries and for what the plugin tells
// it.
#pragma once

#include <charconv>
#include <string>
#include <string_view>
#include <vector>

namespace kc::detail {

/// Each field is its length, a colon and its bytes.
inline void append_field(std::string &list, std::string_view field) {
  list.append(std::to_string(field.size())).append(":").append(field);
}

inline std::string join_fields(const std::vector<std::string> &fields) {
  std::string list;
  for (const std::string &field : fields)
    append_field(list, field);
  return list;
}

/// Empty if `list` is malformed.
inline std::vector<std::string_view> split_fields(std::string_view list) {
  std::vector<std::string_view> fields;
  while (!list.empty()) {
    std::size_t size = 0;
    const auto [end, error] = std::from_chars(list.data(), list.data() + list.size(), size);
    const auto start = static_cast<std::size_t>(end - list.data()) + 1;
    if (error != std::errc() || start > list.size() || size > list.size() - start)
      return {};
    fields.push_back(list.substr(start, size));
    list.remove_prefix(start + size);
  }
  return fields;
}

// A snapshot has four fields: the main file's path, a list of flags, a list in which each file's
// path precedes its text, and a list of the paths at which nothing was found. Each is absolute.

/// Something that a library was made from. Only the first two kinds must be the same on a machine
/// without the compiler.
enum class DependencyKind : char {
  /// Its state is its text in the compiler's report, and the digest of that in an entry.
  user_file = 'u',
  /// A path of the user's that was looked for in vain.
  absent = 'a',
  /// Any other path, found or not. Its state in an entry is its `stamp_of`.
  toolchain = 't',
  /// An environment variable, whose state is its value.
  variable = 'v',
  /// What may have changed without a trace, so that it must be compiled each time.
  untracked = '?'
};

/// A list of dependencies has three fields for each.
inline void append_dependency(std::string &list, DependencyKind kind, std::string_view name,
                              std::string_view state = {}) {
  append_field(list, std::string(1, static_cast<char>(kind)));
  append_field(list, name);
  append_field(list, state);
}

} // namespace kc::detail
