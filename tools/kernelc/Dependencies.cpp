// What a Python module depends on besides the files that the preprocessor looks for.
#include "../../lib/Runtime/Cache/Fields.h"
#include "Commands.h"
#include "Process.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/StringSaver.h"

#include <set>

using namespace llvm;
using kc::detail::append_dependency, kc::detail::DependencyKind;

namespace kernelc {
namespace {

class DependencyList {
public:
  /// `jobs` is what `clang -###` prints. The linker's command comes last.
  void addCommands(StringRef jobs);
  /// `rules` is the linker's dependency file.
  void addLinkedFiles(StringRef rules);
  std::string finish(const Options &options);

private:
  void addLinkerArguments(ArrayRef<const char *> words);
  void addIfFile(StringRef path);

  std::set<std::string> paths, libraryFolders, libraryNames;
};

} // namespace

void DependencyList::addIfFile(StringRef path) {
  if (!sys::fs::is_regular_file(path) || !paths.emplace(path).second || !path.ends_with(".a"))
    return;
  // lld does not report a thin archive's members, whose paths are in its member named "//".
  const auto archive = MemoryBuffer::getFile(path);
  if (!archive || !(*archive)->getBuffer().starts_with("!<thin>\n"))
    return;
  const StringRef table = (*archive)->getBuffer().split("//              ").second;
  for (const StringRef name : split(table.split("`\n").second, "/\n")) {
    SmallString<128> member(sys::path::is_absolute(name) ? "" : sys::path::parent_path(path));
    sys::path::append(member, name);
    addIfFile(member);
  }
}

void DependencyList::addCommands(StringRef jobs) {
  BumpPtrAllocator allocator;
  StringSaver saver(allocator);
  SmallVector<const char *> words;
  cl::TokenizeGNUCommandLine(jobs, saver, words, /*MarkEOLs=*/true);
  SmallVector<const char *> linker(llvm::find(reverse(words), nullptr).base(), words.end());
  // As in -fprofile-use=FILE.
  for (const StringRef word : ArrayRef(words).drop_back(linker.size()))
    if (word.starts_with("-f"))
      addIfFile(word.split('=').second);
  addLinkerArguments(linker);
  // Again with the contents of each @FILE.
  consumeError(
      cl::ExpansionContext(allocator, cl::TokenizeGNUCommandLine).expandResponseFiles(linker));
  addLinkerArguments(linker);
}

void DependencyList::addLinkerArguments(ArrayRef<const char *> words) {
  while (!words.empty()) {
    StringRef word = words.consume_front();
    auto takeValue = [&] { return word.empty() && !words.empty() ? words.consume_front() : word; };
    if (word == "-o" && !words.empty()) {
      words.consume_front();
    } else if (word.consume_front("-L") || word.consume_front("--library-path=") ||
               word.consume_front("--library-path")) {
      libraryFolders.emplace(takeValue());
    } else if (word.consume_front("-l:")) {
      libraryNames.emplace(word);
    } else {
      word.consume_front("@");
      addIfFile(word);
    }
  }
}

void DependencyList::addLinkedFiles(StringRef rules) {
  // Each file has an empty rule of its own. lld escapes the names for make; GNU ld does not.
  for (StringRef line : split(rules, '\n')) {
    if (!line.consume_back(":"))
      continue;
    std::string plain;
    for (StringRef rest = line; !rest.empty(); plain += rest.front(), rest = rest.drop_front())
      if (rest.starts_with("\\ ") || rest.starts_with("\\#") || rest.starts_with("$$"))
        rest = rest.drop_front();
    addIfFile(line);
    addIfFile(plain);
    if (const StringRef stem = sys::path::stem(plain); stem.starts_with("lib"))
      libraryNames.insert({(stem + ".so").str(), (stem + ".a").str()});
  }
}

std::string DependencyList::finish(const Options &options) {
  // Wherever the linker may have looked for a library, since a new file there would hide it.
  for (const std::string &folder : libraryFolders)
    for (const std::string &name : libraryNames)
      paths.insert(folder + "/" + name);
  std::string list;
  // What is linked in from the project must be the same on a machine without the compiler, too.
  std::set<std::string> users;
  for (const Input &input : options.inputs)
    users.insert(input.path);
  for (const std::string &path : paths) {
    append_dependency(list, DependencyKind::toolchain, path);
    if (sys::path::is_relative(path))
      users.insert(path);
  }
  for (const StringRef path : users) {
    // A shared library is no part of the module.
    if (path.ends_with(".so") || path.contains(".so."))
      continue;
    if (const auto file = MemoryBuffer::getFile(path))
      append_dependency(list, DependencyKind::user_file, path, (*file)->getBuffer());
    else if (!sys::fs::exists(path))
      append_dependency(list, DependencyKind::absent, path);
  }
  return list;
}

static std::error_code appendToFile(StringRef path, StringRef text) {
  std::error_code error;
  raw_fd_ostream stream(path, error, sys::fs::OF_Append);
  if (error)
    return error;
  stream << text;
  stream.close();
  error = stream.error();
  stream.clear_error();
  return error;
}

Expected<int> buildAndReportDependencies(Options options) {
  std::string report;
  for (StringRef flag : options.clangFlags)
    if (flag.consume_front("-fplugin-arg-kernelc-dependencies="))
      report = flag;
  if (report.empty())
    return build(options);

  const std::string rulesPath = report + ".d";
  append_values(options.clangArguments, "-Xlinker", "--dependency-file=" + rulesPath);
  Expected<int> status = build(options);
  if (!status || *status != ExitFine)
    return status;

  std::vector<std::string> command = clangCommand(options, Installation::find(), options.output);
  command.emplace_back("-###");
  Expected<std::string> jobs = capture(command);
  if (!jobs)
    return jobs.takeError();
  const auto rules = MemoryBuffer::getFile(rulesPath);
  if (!rules)
    return createFileError(rulesPath, rules.getError());
  DependencyList list;
  list.addCommands(*jobs);
  list.addLinkedFiles((*rules)->getBuffer());
  if (std::error_code error = appendToFile(report, list.finish(options)))
    return createFileError(report, error);
  return ExitFine;
}

} // namespace kernelc
