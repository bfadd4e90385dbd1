// `run`, `build` and `check`, each of which is one call of Clang with the plugin, and `flags`.
#include "Commands.h"
#include "Installation.h"
#include "Process.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Path.h"

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <deque>

using namespace llvm;

namespace kernelc {

static std::string pluginArgument(StringRef name, StringRef value) {
  return ("-fplugin-arg-kernelc-" + name + (value.empty() ? "" : "=") + value).str();
}

static std::vector<std::string> pluginFlags(const Options &options, const Installation &parts) {
  std::vector<std::string> flags = {"-std=c++20", "-fplugin=" + parts.plugin, "-DKC_PLUGIN"};
  for (const Setting &setting : options.settings)
    if (setting.forPlugin)
      flags.push_back(pluginArgument(setting.name, setting.value));
  return flags;
}

static bool wantsDebugging(const Options &options) {
  for (StringRef flag : reverse(options.clangFlags)) {
    if (flag == "-g0")
      return false;
    if (is_contained({"-g", "-g2", "-g3", "-ggdb", "-ggdb2", "-ggdb3", "-glldb"}, flag) ||
        flag.starts_with("-gdwarf"))
      return true;
  }
  return false;
}

std::vector<std::string> clangCommand(const Options &options, const Installation &parts,
                                      StringRef output) {
  // The defaults come first, so that the user's flags override them.
  std::vector<std::string> command = {parts.clang, "-Qunused-arguments",
                                      wantsDebugging(options) ? "-O0" : "-O2"};
  append_range(command, pluginFlags(options, parts));
  if (options.hasClangFlag("-shared"))
    command.emplace_back("-fPIC");
  if (options.links() && sys::fs::can_execute(parts.lld))
    command.emplace_back("-fuse-ld=lld");
  append_range(command, options.clangArguments);
  command.push_back("-I" + parts.includes);

  if (options.links())
    append_values(command, "-xnone", parts.runtime, "-pthread", "-ldl");
  if (options.command == Command::Check)
    command.emplace_back("-fsyntax-only");
  else if (!options.setting("emit").empty())
    append_values(command, "-fsyntax-only",
                  pluginArgument("output", output.empty() ? "-" : output));
  else if (!output.empty())
    append_values(command, "-o", output.str());
  return command;
}

static Expected<int> compile(const Options &options, StringRef output) {
  const Installation parts = Installation::find();
  SmallVector<StringRef> needed = {parts.clang, parts.plugin};
  if (options.links())
    needed.push_back(parts.runtime);
  for (StringRef path : needed)
    if (!sys::fs::exists(path))
      return createStringError("'" + path + "' is missing; 'kernelc doctor' gives the cure");

  std::vector<std::string> command = clangCommand(options, parts, output);
  if (options.command == Command::Check)
    return checkTogether(command, options, parts);
  if (!options.links() && !options.cudaFiles.empty())
    return adoptCuda(options, options.cudaFiles.front(), {"-c", "-o", output.str()});
  std::deque<FileRemover> objects;
  for (const std::string &file : options.cudaFiles) {
    SmallString<128> object;
    if (Error error = createTemporary("o", object))
      return error;
    objects.emplace_back(object);
    command.emplace_back(object);
    if (Expected<int> status = adoptCuda(options, file, {"-c", "-o", command.back()});
        !status || *status != ExitFine)
      return status;
  }
  return options.links() ? link(command, parts) : runTool(command, "Clang");
}

Expected<int> check(const Options &options) {
  Expected<int> status = options.inputs.empty() ? ExitFine : compile(options, "");
  if (!status || !options.checksCuda())
    return status;
  Expected<int> ofCuda = checkCuda(options);
  return ofCuda ? std::max(*status, *ofCuda) : std::move(ofCuda);
}

/// Whether the output can be written under another name first. A device or a link must not be
/// replaced, and Clang names side files, such as those of -MD, after its output.
static bool canStage(const Options &options) {
  sys::fs::file_status status;
  if (options.output.empty() || options.output == "-" ||
      (!sys::fs::status(options.output, status, /*Follow=*/false) &&
       !sys::fs::is_regular_file(status)))
    return false;
  if (!options.setting("emit").empty())
    return true;
  for (StringRef flag :
       {"-M", "-gsplit-dwarf", "-ftime-trace", "--coverage", "-save-temps", "-###"})
    if (options.hasClangFlagStartingWith(flag))
      return false;
  // Clang replaces an object atomically by itself.
  return options.links();
}

Expected<int> build(const Options &options) {
  if (!options.project.empty())
    return buildProject(options, nullptr);
  if (!canStage(options))
    return compile(options, options.output);

  SmallString<128> suffix;
  sys::fs::createUniquePath(".tmp-%%%%%%%%", suffix, /*MakeAbsolute=*/false);
  const std::string staged = options.output + suffix.c_str();
  const FileRemover remover(staged);
  Expected<int> status = compile(options, staged);
  if (!status || *status != ExitFine)
    return status;
  if (std::error_code error = sys::fs::rename(staged, options.output))
    return createStringError("cannot write '" + options.output + "': " + error.message());
  return ExitFine;
}

Expected<int> withProgram(const Options &options, ProgramUser use) {
  if (!options.program.empty())
    return use(options.program);
  if (!options.project.empty())
    return buildProject(options, use);
  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("kernelc", folder))
    return createStringError("cannot create a temporary folder (see TMPDIR): " + error.message());
  const scope_exit cleanUp([&] { (void)sys::fs::remove_directories(folder); });

  const std::string program = (folder + "/" + sys::path::stem(options.inputs[0].path)).str();
  if (Expected<int> status = compile(options, program); !status || *status != ExitFine)
    return status;
  return use(program);
}

Expected<int> runProgram(std::vector<std::string> command, const Options &options) {
  append_range(command, options.programArguments);
  Expected<Outcome> outcome = execute(command);
  if (!outcome)
    return outcome.takeError();
  // As in a shell, an interruption and a closed pipe go unremarked.
  if (!is_contained({0, SIGINT, SIGPIPE}, outcome->signal))
    errs() << "kernelc: the program was ended by signal " << outcome->signal << " ("
           << strsignal(outcome->signal) << ")\n";
  return outcome->status;
}

Expected<int> run(const Options &options) {
  if (options.hasSetting("sanitize"))
    setenv("KC_DEVICE", "cpu", /*replace=*/1);
  return withProgram(options,
                     [&](const std::string &program) { return runProgram({program}, options); });
}

Expected<int> printFlags(const Options &options) {
  const Installation parts = Installation::find();
  const bool printsAll =
      none_of(options.settings, [](const Setting &setting) { return !setting.forPlugin; });
  std::vector<std::string> words;
  if (options.hasSetting("compiler"))
    words.push_back(parts.clang);
  if (printsAll || options.hasSetting("compile")) {
    append_range(words, pluginFlags(options, parts));
    // -MD then names the plugin, so that a new kernelc compiles everything again.
    append_values(words, "-I" + parts.includes, "-Xclang", "-fdepfile-entry=" + parts.plugin);
  }
  // nvcc knows no -pthread.
  if (printsAll || options.hasSetting("link"))
    append_values(words, parts.runtime, "-lpthread", "-ldl");
  // One to a line suits the shell, make and clangd's compile_flags.txt alike.
  for (const std::string &word : words)
    outs() << word << "\n";
  return ExitFine;
}

} // namespace kernelc
