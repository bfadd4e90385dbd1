#include "Options.h"

#include "kernelc/Support/Architecture.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/Path.h"

#include <optional>

using namespace llvm;

namespace kernelc {

static Error checkArchitectures(StringRef list) {
  for (StringRef name : split(list, ','))
    if (Error error = Architecture::parse(name).takeError())
      return error;
  return Error::success();
}

static Error checkStage(StringRef stage) {
  if (is_contained({"tile", "simt", "llvm", "ptx", "cubin", "device-functions"}, stage))
    return Error::success();
  return createStringError("cannot emit '" + stage +
                           "'; choose from tile, simt, llvm, ptx, cubin, device-functions");
}

static Error checkFolder(StringRef path) {
  if (sys::fs::is_directory(path))
    return Error::success();
  return createStringError("'" + path + "' is not a folder");
}

namespace {

struct CommandInfo {
  StringRef name;
  Command command;
  StringRef arguments;
  StringRef help;
};

constexpr CommandInfo commands[] = {
    {"run", Command::Run, "FILE... [-- ARGS]", "Build a program and run it"},
    {"build", Command::Build, "FILE... -o OUT",
     "Build a program, an object (-c) or a library (-shared)"},
    {"check", Command::Check, "FILE...", "Give every diagnostic, and make no code"},
    {"link", Command::Link, "-- COMMAND...",
     "Run your own link command, for kernels that call other files"},
    {"new", Command::New, "DIR", "Write a CMake project"},
    {"flags", Command::Flags, "", "Print what Clang needs in your own build"},
    {"explain", Command::Explain, "[TAG]",
     "Show a wrong and a right example for a tag, such as kc-race"},
    {"profile", Command::Profile, "FILE... [-- ARGS]", "Run in Nsight Compute"},
    {"sanitize", Command::Sanitize, "FILE... [-- ARGS]",
     "Run in compute-sanitizer, or in the CPU device's sanitizer"},
    {"debug", Command::Debug, "FILE... [-- ARGS]", "Run in gdb, or with KC_DEVICE=gpu in cuda-gdb"},
    {"doctor", Command::Doctor, "", "Check Clang, the CUDA Toolkit and the driver"},
};

bool usesTool(Command command) {
  return is_contained({Command::Profile, Command::Sanitize, Command::Debug}, command);
}

bool runsProgram(Command command) { return command == Command::Run || usesTool(command); }

/// One of kernelc's own flags. `--name=value` reaches the plugin as its argument `name=value`.
struct Flag {
  StringRef name;
  /// What stands for the value in the help; empty if it takes none.
  StringRef value;
  /// Whatever `run` passes to the plugin, `flags` and the tools take too.
  StringRef commands;
  StringRef help;
  Error (*check)(StringRef value) = nullptr;
  bool forPlugin = true;
};

const Flag flags[] = {
    {"arch", "LIST", "run build check", "GPUs to compile for, such as sm_80,sm_90a",
     checkArchitectures},
    {"emit", "STAGE", "build", "Write only tile, simt, llvm, ptx, cubin or device-functions",
     checkStage},
    {"no-cpu", "", "run build check", "Leave out the code for the CPU device"},
    {"no-gpu", "", "run build check", "Leave out the code for GPUs"},
    {"python", "", "build", "Build a module for Python, and its type stubs"},
    {"report", "", "build check", "List what was proved and what is checked, and what was built"},
    {"forbid-kernel-checks", "", "run build check", "Refuse kernels in which bounds checks remain"},
    {"sanitize", "", "run build", "Look for races while running, on the CPU device"},
    {"unsafe-skip-proof", "", "run build", "Compile kernels even if they may race"},
    {"cuda-path", "DIR", "run build check doctor", "Use the CUDA Toolkit in DIR, and no other",
     checkFolder},
    {"block", "X[,Y[,Z]]", "check", "CUDA: the block, in place of the launches'", nullptr, false},
    {"grid", "X[,Y[,Z]]", "check", "CUDA: the grid, in place of the launches'", nullptr, false},
    {"assume", "CONDITION", "check", "CUDA: a precondition, such as 'n % 256 == 0'", nullptr,
     false},
    {"assume-strides", "", "check", "CUDA: take the strides of arrays to keep their rows apart",
     nullptr, false},
    {"kernel", "PATTERN", "check", "CUDA: check only the kernels of this name", nullptr, false},
    {"database", "PATH", "check", "CUDA: take files and flags from compile_commands.json (also -p)",
     nullptr, false},
    {"allow-unproved", "", "check", "CUDA: only warn of a kernel with neither proof nor witness",
     nullptr, false},
    {"fail-on", "KINDS", "check",
     "CUDA: only these kinds of message fail the run, such as shared-race", nullptr, false},
    {"baseline", "FILE", "check", "CUDA: the findings in FILE are known, and do not fail the run",
     nullptr, false},
    {"update-baseline", "", "check", "CUDA: write this run's findings to the --baseline file",
     nullptr, false},
    {"sarif", "FILE", "check", "CUDA: also write the results as SARIF", nullptr, false},
    {"jobs", "COUNT", "check", "CUDA: how many processes to run at once (also -j)", nullptr, false},
    {"timeout", "SECONDS", "check", "CUDA: the CPU time for one launch of a kernel", nullptr,
     false},
    {"program", "NAME", "run profile sanitize debug", "Which of a project's programs to run",
     nullptr, false},
    {"tool-flags", "TEXT", "profile sanitize debug",
     "Flags for the profiler, sanitizer or debugger", nullptr, false},
    {"compiler", "", "flags", "Print the path of the Clang to use", nullptr, false},
    {"compile", "", "flags", "Print only the flags for compiling", nullptr, false},
    {"link", "", "flags", "Print only the flags for linking", nullptr, false},
};

/// Clang's flags that may take their value as the next argument.
constexpr StringRef clangFlagsWithValue[] = {
    "-I",       "-D",       "-U",      "-l",          "-L",        "-x",         "-z",
    "-u",       "-B",       "-T",      "-MF",         "-MT",       "-MQ",        "-MJ",
    "-include", "-imacros", "-iquote", "-isystem",    "-isysroot", "-idirafter", "-include-pch",
    "-Xclang",  "-Xlinker", "-mllvm",  "-Xassembler", "-target",   "--sysroot",  "-Xpreprocessor"};

/// How the rest of Clang's flags begin, or read in full. Any other word is a typing error.
constexpr StringRef clangFlagPrefixes[] = {"-O",          "-g",        "-W",        "-f",
                                           "-m",          "-M",        "-R",        "-std",
                                           "-no",         "-pedantic", "-static",   "-shared",
                                           "-save-temps", "--std=",    "--target=", "--gcc-",
                                           "--ld-path=",  "-rtlib=",   "--rtlib=",  "--embed-dir="};
constexpr StringRef clangWholeFlags[] = {"-c",  "-S",        "-E",       "-s",    "-v",
                                         "-w",  "-H",        "-P",       "-###",  "-pie",
                                         "-pg", "-rdynamic", "-pthread", "-pipe", "--coverage"};

std::optional<FileKind> kindOf(StringRef path) {
  if (sys::path::filename(path).contains(".so."))
    return FileKind::Object;
  return StringSwitch<std::optional<FileKind>>(sys::path::extension(path))
      .Cases({".cpp", ".cc", ".cxx", ".c++", ".c", ".C", ".CC", ".CPP", ".CXX"}, FileKind::Source)
      .Cases({".h", ".hpp", ".hh", ".hxx"}, FileKind::Header)
      .Cases({".o", ".a", ".so"}, FileKind::Object)
      .Default(std::nullopt);
}

class Parser {
public:
  explicit Parser(ArrayRef<const char *> arguments) : rest(arguments) {}

  Expected<Options> parse();

private:
  Error parseCommand();
  Error parseArgument(StringRef argument);
  Error parseOwnFlag(const Flag &flag, StringRef argument);
  Error parseClangFlag(StringRef argument);
  Error parseInput(StringRef path);
  Expected<StringRef> takeValue(StringRef flag);
  Error checkCombination() const;
  Error checkCudaFiles() const;
  Error checkProject() const;
  Error checkNewFolder() const;
  Error checkEmit() const;
  Error namePythonModule();
  Error checkOutput() const;
  bool takesProject() const {
    return options.command == Command::Build || runsProgram(options.command);
  }

  ArrayRef<const char *> rest;
  StringRef commandName;
  Options options;
};

} // namespace

Expected<Options> Parser::parse() {
  if (Error error = parseCommand())
    return error;
  for (StringRef argument : rest.take_while([](StringRef word) { return word != "--"; }))
    if (argument == "--help" || argument == "-h")
      options.command = Command::Help;
  if (options.command == Command::Help || options.command == Command::Version)
    return options;

  if (options.command == Command::Link) {
    if (rest.size() < 2 || StringRef(rest.front()) != "--")
      return createStringError(
          "'link' takes '--' and then a command, as in 'kernelc link -- c++ a.o b.o -o app'");
    options.programArguments.assign(rest.begin() + 1, rest.end());
    return options;
  }

  while (!rest.empty())
    if (Error error = parseArgument(rest.consume_front()))
      return error;
  if (options.inputs.empty() && options.cudaFiles.empty() && options.project.empty() &&
      options.program.empty() && takesProject() && sys::fs::exists("CMakeLists.txt"))
    options.project = ".";
  if (Error error = checkCombination())
    return error;
  if (Error error = options.hasSetting("python") ? namePythonModule() : Error::success())
    return error;
  if (Error error = checkOutput())
    return error;
  return options;
}

Error Parser::parseCommand() {
  const std::string choices =
      "; choose from " +
      join(map_range(commands, [](const CommandInfo &info) { return info.name; }), ", ");
  if (rest.empty())
    return createStringError("no command was given" + choices);
  commandName = rest.consume_front();
  auto command = StringSwitch<std::optional<Command>>(commandName)
                     .Cases({"--help", "-h", "help"}, Command::Help)
                     .Case("--version", Command::Version)
                     .Default(std::nullopt);
  for (const CommandInfo &info : commands)
    if (info.name == commandName)
      command = info.command;
  if (!command && kindOf(commandName))
    return createStringError("a command must come first, as in 'kernelc run " + commandName + "'");
  if (!command)
    return createStringError("unknown command '" + commandName + "'" + choices);
  options.command = *command;
  return Error::success();
}

Expected<StringRef> Parser::takeValue(StringRef flag) {
  if (rest.empty() || StringRef(rest.front()).empty())
    return createStringError("'" + flag + "' needs a value");
  return rest.consume_front();
}

Error Parser::parseArgument(StringRef argument) {
  if (options.command == Command::Check && argument.split('=').first == "-p")
    return parseArgument(("--database" + argument.drop_front(2)).str());
  if (options.command == Command::Check && argument.consume_front("-j"))
    return parseArgument(argument.empty() ? "--jobs" : ("--jobs=" + argument).str());
  for (const Flag &flag : flags)
    if (argument.starts_with("--") && argument.drop_front(2).split('=').first == flag.name)
      return parseOwnFlag(flag, argument);
  if (is_contained({Command::New, Command::Explain}, options.command) && options.subject.empty() &&
      !argument.starts_with("-")) {
    options.subject = argument;
    return Error::success();
  }
  if (options.command != Command::Check && !takesProject())
    return createStringError("'" + commandName + "' does not take '" + argument + "'");

  if (argument == "--") {
    if (!runsProgram(options.command))
      return createStringError("'" + commandName +
                               "' runs nothing, so it takes no arguments after '--'");
    options.programArguments.assign(rest.begin(), rest.end());
    rest = {};
    return Error::success();
  }
  if (argument.consume_front("-o")) {
    if (options.command != Command::Build && options.command != Command::Profile)
      return createStringError("'" + commandName + "' writes no file; use 'kernelc build' with -o");
    if (!options.output.empty())
      return createStringError("-o was given twice");
    Expected<StringRef> path = argument.empty() ? takeValue("-o") : argument;
    if (!path)
      return path.takeError();
    options.output = *path;
    return Error::success();
  }
  return argument.starts_with("-") ? parseClangFlag(argument) : parseInput(argument);
}

Error Parser::parseOwnFlag(const Flag &flag, StringRef argument) {
  auto [spelling, value] = argument.split('=');
  const bool likeRun =
      flag.forPlugin && (options.command == Command::Flags || usesTool(options.command));
  if (!is_contained(split(flag.commands, ' '), likeRun ? "run" : commandName))
    return createStringError("'" + commandName + "' does not take '" + spelling + "'");
  if (flag.value.empty() && argument.contains('='))
    return createStringError("'" + spelling + "' takes no value");
  if (!flag.value.empty() && value.empty()) {
    if (argument.contains('='))
      return createStringError("'" + spelling + "' needs a value");
    if (Error error = takeValue(spelling).moveInto(value))
      return error;
  }
  if (flag.check)
    if (Error error = flag.check(value))
      return createStringError(spelling + ": " + toString(std::move(error)));
  options.settings.push_back({flag.name, value.str(), flag.forPlugin});
  return Error::success();
}

Error Parser::parseClangFlag(StringRef argument) {
  auto begins = [&](StringRef prefix) { return argument.starts_with(prefix); };
  if (none_of(clangFlagsWithValue, begins) && none_of(clangFlagPrefixes, begins) &&
      !is_contained(clangWholeFlags, argument)) {
    for (const Flag &flag : flags)
      if (argument.ltrim('-').split('=').first.edit_distance(flag.name) <= flag.name.size() / 3)
        return createStringError("unknown flag '" + argument + "'; did you mean '--" + flag.name +
                                 "'?");
    return createStringError("unknown flag '" + argument + "'");
  }
  options.clangFlags.emplace_back(argument);
  options.clangArguments.emplace_back(argument);
  if (is_contained(clangFlagsWithValue, argument)) {
    Expected<StringRef> value = takeValue(argument);
    if (!value)
      return value.takeError();
    options.clangArguments.emplace_back(*value);
  }
  return Error::success();
}

Error Parser::parseInput(StringRef path) {
  std::optional<FileKind> kind =
      options.hasClangFlagStartingWith("-x") ? FileKind::Source : kindOf(path);
  const bool isFirst = options.inputs.empty() && options.project.empty() && options.program.empty();
  if (isFirst && takesProject() && sys::fs::exists(path + "/CMakeLists.txt")) {
    options.project = path.size() > 1 ? path.rtrim('/') : path;
    return Error::success();
  }
  if (isFirst && !kind && usesTool(options.command) && sys::fs::can_execute(path)) {
    options.program = (path.starts_with("/") ? "" : "./") + path.str();
    return Error::success();
  }
  const bool isCuda = !kind && (path.ends_with(".cu") || path.ends_with(".cuh"));
  if (!kind && !isCuda && runsProgram(options.command) && !isFirst)
    return createStringError("'" + path +
                             "' is not a C++ file; the program's arguments follow '--'");
  sys::fs::file_status status;
  if (std::error_code error = sys::fs::status(path, status))
    return createStringError("cannot read '" + path + "': " + error.message());
  if (sys::fs::is_directory(status))
    return createStringError("'" + path + "' is a folder, " +
                             (takesProject() ? "but has no CMakeLists.txt" : "not a file"));
  if (isCuda) {
    if (options.command != Command::Check && path.ends_with(".cuh"))
      return createStringError("'" + path + "' is a header; include it in a .cu file");
    options.cudaFiles.emplace_back(path);
    return Error::success();
  }
  if (!kind)
    return createStringError(
        "'" + path + "' is neither a C++ file (.cpp, .cc, .cxx) nor an object or a library");

  options.inputs.push_back({path.str(), *kind});
  // To Clang, "@x" means the arguments in the file "x".
  const std::string argument = (path.starts_with("@") ? "./" : "") + path.str();
  if (kind == FileKind::Header)
    append_values(options.clangArguments, "-xc++-header", argument);
  else if (!options.hasClangFlagStartingWith("-x") && options.inputs.size() > 1)
    append_values(options.clangArguments, "-xnone", argument); // A header may have come before.
  else
    options.clangArguments.push_back(argument);
  return Error::success();
}

Error Parser::checkCombination() const {
  if (options.command == Command::New)
    return checkNewFolder();
  if (options.command != Command::Check && !takesProject())
    return Error::success();
  if (options.project.empty() && options.hasSetting("program"))
    return createStringError("--program is for a project");
  if (!options.project.empty() || !options.program.empty())
    return checkProject();
  for (const Setting &setting : options.settings)
    if (options.command == Command::Check && !setting.forPlugin && !options.checksCuda())
      return createStringError("'--" + setting.name + "' is for CUDA files, and none was given");
  if (const StringRef sarif = options.setting("sarif");
      (kindOf(sarif) || sarif.ends_with(".cu") || sarif.ends_with(".cuh")) &&
      sys::fs::exists(sarif))
    return createStringError("--sarif would overwrite the source file '" + sarif + "'");
  if (Error error = checkCudaFiles())
    return error;
  if (options.inputs.empty() && !options.checksCuda())
    return createStringError("'" + commandName + "' needs a file" +
                             (takesProject() ? ", or the folder of a CMake project" : ""));
  const bool emits = !options.setting("emit").empty();
  for (StringRef flag : {"-c", "-S", "-E", "-M", "-MM", "-shared", "-fsyntax-only"})
    if (options.hasClangFlag(flag) && (runsProgram(options.command) || emits))
      return createStringError("'" + flag + "' does not go with '" +
                               (emits ? "--emit" : commandName) + "'");
  for (const Input &input : options.inputs) {
    if (input.kind == FileKind::Object && !options.links())
      return createStringError("'" + input.path +
                               "' is not a source file, and nothing is being linked");
    if (input.kind == FileKind::Header && options.command != Command::Check && !emits)
      return createStringError("'" + input.path + "' is a header; include it in a .cpp file");
  }
  return emits ? checkEmit() : Error::success();
}

/// Outside `check`, a CUDA file gives only its `__device__` functions.
Error Parser::checkCudaFiles() const {
  if (options.command == Command::Check || options.cudaFiles.empty())
    return Error::success();
  const std::string name = "'" + options.cudaFiles.front() + "' is a CUDA file";
  if (options.hasSetting("emit"))
    return createStringError(name + ", which does not go with --emit");
  if (options.hasSetting("python"))
    return createStringError(name +
                             "; make an object of it with 'kernelc build -c', and give that");
  if (options.links() && options.inputs.empty())
    return createStringError(name + ", of which kernelc builds only the __device__ functions; add "
                                    "the C++ files that call them");
  if (!options.links() && (!options.hasClangFlag("-c") || options.output.empty() ||
                           options.cudaFiles.size() + options.inputs.size() > 1))
    return createStringError(name + "; without linking, give it alone, with -c and -o");
  return Error::success();
}

/// For a project, and for a program that is already built.
Error Parser::checkProject() const {
  const bool isBuilt = options.project.empty();
  auto refuse = [&](const Twine &what) {
    return createStringError("'" + what + "' does not go with " +
                             (isBuilt ? "a program that is already built"
                                      : "a project, whose CMakeLists.txt says what to build"));
  };
  if (!options.inputs.empty())
    return refuse(options.inputs.front().path);
  if (!options.cudaFiles.empty())
    return refuse(options.cudaFiles.front());
  if (options.command == Command::Build && !options.output.empty())
    return refuse("-o");
  for (const Setting &setting : options.settings)
    if (setting.name != "cuda-path" && setting.name != "program" && setting.name != "tool-flags" &&
        (isBuilt || !setting.forPlugin || setting.name == "emit"))
      return refuse("--" + setting.name);
  for (const StringRef flag : options.clangFlags)
    if (isBuilt || !StringRef("DUOgW").contains(flag[1]) || flag.starts_with("-Wl,"))
      return refuse(flag);
  return Error::success();
}

Error Parser::checkNewFolder() const {
  const std::string &folder = options.subject;
  if (folder.empty())
    return createStringError("'new' needs the name of a folder");
  std::error_code error;
  if (sys::fs::exists(folder) &&
      (sys::fs::directory_iterator(folder, error) != sys::fs::directory_iterator() || error))
    return createStringError("'" + folder + "' exists, and is not an empty folder");
  return Error::success();
}

Error Parser::checkEmit() const {
  if (options.inputs.size() > 1)
    return createStringError("--emit takes one file");
  auto isArch = [](const Setting &setting) { return setting.name == "arch"; };
  if (count_if(options.settings, isArch) > 1 || options.setting("arch").contains(','))
    return createStringError("--emit takes one architecture");
  if (options.setting("emit") == "cubin" && options.output.empty())
    return createStringError("--emit=cubin needs -o OUT");
  return Error::success();
}

/// Python wants a module's file to end in ".so".
Error Parser::namePythonModule() {
  if (!options.project.empty() || options.hasSetting("emit"))
    return createStringError("--python goes with neither a project nor --emit");
  if (!options.links())
    return Error::success();
  std::string &output = options.output;
  if (!output.empty() && !output.ends_with('/') && sys::fs::is_directory(output))
    output += '/';
  if (output.empty() || output.ends_with('/'))
    output += sys::path::stem(options.inputs[0].path);
  if (!StringRef(output).ends_with(".so"))
    output += ".abi3.so";
  const auto [name, suffix] = sys::path::filename(output).split('.');
  if (name.empty() || isDigit(name[0]) ||
      !all_of(name, [](char each) { return isAlnum(each) || each == '_'; }) ||
      (suffix != "so" && suffix != "abi3.so" && !suffix.starts_with("cpython-")))
    return createStringError("Python cannot import '" + sys::path::filename(output) +
                             "'; give -o a name of letters, digits and underscores");
  return Error::success();
}

Error Parser::checkOutput() const {
  const StringRef output = options.output;
  if (output.empty() || output == "-") {
    if (options.command == Command::Build && options.links() && options.project.empty())
      return createStringError("'build' needs -o OUT, the file to write");
    return Error::success();
  }
  for (const Input &input : options.inputs)
    if (sys::fs::equivalent(input.path, output))
      return createStringError("-o would overwrite the input '" + input.path + "'");
  if (auto kind = kindOf(output); kind && kind != FileKind::Object && sys::fs::exists(output))
    return createStringError("-o would overwrite the source file '" + output + "'");
  if (sys::fs::is_directory(output))
    return createStringError("-o names the folder '" + output + "', but needs a file");
  if (StringRef folder = sys::path::parent_path(output);
      !folder.empty() && !sys::fs::is_directory(folder) &&
      !(options.hasSetting("python") && options.links()))
    return createStringError("cannot write '" + output + "': there is no folder '" + folder + "'");
  if (!options.links() && options.inputs.size() > 1)
    return createStringError("-o names one file, but without linking each input gives its own");
  return Error::success();
}

Expected<Options> Options::parse(ArrayRef<const char *> arguments) {
  return Parser(arguments).parse();
}

StringRef Options::setting(StringRef name) const {
  for (const Setting &setting : reverse(settings))
    if (setting.name == name)
      return setting.value;
  return "";
}

bool Options::hasSetting(StringRef name) const {
  return any_of(settings, [&](const Setting &setting) { return setting.name == name; });
}

bool Options::hasClangFlag(StringRef flag) const { return is_contained(clangFlags, flag); }

bool Options::hasClangFlagStartingWith(StringRef prefix) const {
  return any_of(clangFlags, [&](StringRef flag) { return flag.starts_with(prefix); });
}

bool Options::links() const {
  for (StringRef flag : {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"})
    if (hasClangFlag(flag))
      return false;
  return command != Command::Check && setting("emit").empty();
}

void printHelp(raw_ostream &out) {
  out << R"(kernelc compiles the annotated functions of a C++20 file to safe GPU kernels.

Usage:
)";
  for (const CommandInfo &info : commands)
    out << "  kernelc " << left_justify((info.name + " " + info.arguments).str(), 28) << info.help
        << "\n";
  out << R"(  kernelc --help | --version

A CMake project's folder, by default this one, can stand for the files, except in 'check'.
'profile', 'sanitize' and 'debug' also take a program that is already built.

Flags:
)";
  for (const Flag &flag : flags) {
    const std::string usage =
        ("--" + flag.name + (flag.value.empty() ? "" : "=") + flag.value).str();
    out << "  " << left_justify(usage, 24) << flag.help << "\n";
  }
  out << R"(
Clang's flags pass through: -I -D -U -O -g -l -L -W -f -std -c -shared and so on.
The default is -O2, or -O0 under -g.

KC_DEVICE=cpu or gpu[:N] chooses the device when a program runs.
Exit status: 0 fine, 1 the input was rejected, 2 wrong usage; 'run' returns the program's.
)";
}

} // namespace kernelc
