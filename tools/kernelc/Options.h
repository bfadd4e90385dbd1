// The command line of `kernelc`.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace kernelc {

enum class Command {
  Run,
  Build,
  Check,
  Link,
  New,
  Flags,
  Explain,
  Profile,
  Sanitize,
  Debug,
  Doctor,
  Help,
  Version
};

enum class FileKind { Source, Header, Object };

struct Input {
  std::string path;
  FileKind kind;
};

/// One of kernelc's own flags, as given.
struct Setting {
  llvm::StringRef name;
  /// Empty if the flag takes none.
  std::string value;
  /// Otherwise only the command reads it.
  bool forPlugin = true;

  std::string spell() const { return name.str() + (value.empty() ? "" : "=") + value; }
};

struct Options {
  Command command = Command::Help;
  std::vector<Input> inputs;
  /// They are not among the `inputs`.
  std::vector<std::string> cudaFiles;
  /// In place of inputs: the folder of a CMake project, or a program that is already built.
  std::string project, program;
  /// The folder for `new`, or the tag for `explain`.
  std::string subject;
  std::string output;
  /// The inputs and Clang's flags, in their order, which matters to the linker.
  std::vector<std::string> clangArguments;
  /// Clang's flags alone, without their separate values.
  std::vector<std::string> clangFlags;
  std::vector<Setting> settings;
  /// What follows `--`.
  std::vector<std::string> programArguments;

  /// The last value of one of kernelc's flags, or "".
  llvm::StringRef setting(llvm::StringRef name) const;
  bool hasSetting(llvm::StringRef name) const;
  bool checksCuda() const { return !cudaFiles.empty() || hasSetting("database"); }
  bool hasClangFlag(llvm::StringRef flag) const;
  bool hasClangFlagStartingWith(llvm::StringRef prefix) const;
  /// Whether the command ends by linking a program or a shared library.
  bool links() const;

  /// `arguments` excludes the program's name. Every error is one of usage.
  static llvm::Expected<Options> parse(llvm::ArrayRef<const char *> arguments);
};

void printHelp(llvm::raw_ostream &out);

} // namespace kernelc
