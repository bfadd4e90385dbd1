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

// A snapshot has three fields: the main file's path, a list of flags, and a list in which each
// file's path precedes its text. Every path is absolute.
//
// A list of dependencies has three fields for each file: one of these kinds, the path, and for a
// user's file its text (from the plugin) or its digest (in an entry), else its size and time.
inline constexpr std::string_view user_file = "user", toolchain_file = "toolchain";

} // namespace kc::detail
