// What a compiled file tells the runtime about itself, for Python and for specialisation. As in
// <kc/abi.h>, the compiler lays these structs out field by field.
#pragma once

#include <kc/abi.h>
#include <kc/release.h>

namespace kc::abi {

/// All that it takes to compile a file again.
struct Source {
  std::uint32_t release;
  /// The `kernelc` that belongs with the plugin which compiled it.
  const char *compiler;
  /// The flags, the file, and its headers other than the system's and kernelc's.
  Array<char> snapshot;
};

/// A place where host code launches a kernel that is yet to be specialised.
struct Origin {
  const Source *source;
  /// What the plugin finds the place by.
  const char *site;
  /// For messages: "blur.cpp:12".
  const char *place;
  /// Null at first, for the runtime's own use.
  void *state;
};

/// A function of the runtime, whose address the loader fills in.
struct Import {
  const char *name;
  void *address;
};

struct Exports {
  std::uint32_t release;
  /// The same as text, for the message of a runtime that refuses it.
  const char *release_name;
  /// JSON that describes the entries.
  const char *manifest;
  /// The same for Python's type checkers.
  const char *stubs;
  /// Each is a `Kernel`, or a `Thunk`.
  Array<const void *> entries;
  /// Writable.
  Array<Import> imports;
  /// Null if the file has no template to specialise.
  const Source *source;
  /// A writable word, null at first, for the runtime's own use.
  void **state;
};

/// Calls a function with the values that `arguments` point to. One more pointer takes any result.
using Thunk = void (*)(void *const *arguments);

/// The one symbol of a specialised kernel's library, an `Exports`. The entries are the kernel and,
/// if it was launched from C++, the thunk that calls it.
inline constexpr const char *specialization_symbol = "kc_specialization";
/// In a Python module, this section has a pointer to the `Exports` of each file.
inline constexpr const char *exports_section = "kc_exports";

} // namespace kc::abi
