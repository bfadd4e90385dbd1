// Compilation databases, and nvcc's flags.

#include "Json.h"
#include "Settings.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/StringSaver.h"

using namespace llvm;

namespace kernelc::cuda {

static std::vector<std::string> splitWords(StringRef command) {
  BumpPtrAllocator allocator;
  StringSaver saver(allocator);
  SmallVector<const char *> words;
  cl::TokenizeGNUCommandLine(command, saver, words);
  return {words.begin(), words.end()};
}

static std::string resolve(StringRef folder, StringRef path) {
  SmallString<128> full(path);
  if (!folder.empty())
    sys::path::make_absolute(folder, full);
  sys::path::remove_dots(full);
  return full.str().str();
}

/// Of several architectures, the newest shows the most code.
static void addArchitectures(Unit &unit, StringRef text) {
  for (const StringRef prefix : {"sm_", "compute_"}) {
    for (const StringRef piece : drop_begin(split(text, prefix))) {
      // Clang does not know families, such as sm_100f.
      const StringRef name = piece.take_while(isAlnum).rtrim('f');
      const int number = std::atoi(name.str().c_str());
      // The oldest that the toolkit's headers know.
      if (number > std::atoi(unit.architecture.c_str()))
        unit.architecture = number < 75 ? "75" : name.str();
    }
  }
}

/// The macro by which code can tell that `flag` was given, if there is one.
static StringRef findMacro(StringRef flag) {
  return StringSwitch<StringRef>(flag.starts_with("-") ? flag.ltrim('-') : "")
      .Case("fopenmp", "_OPENMP=201511")
      .Cases({"extended-lambda", "expt-extended-lambda"}, "__CUDACC_EXTENDED_LAMBDA__")
      .Case("expt-relaxed-constexpr", "__CUDACC_RELAXED_CONSTEXPR__")
      .Cases({"G", "device-debug"}, "__CUDACC_DEBUG__")
      .Default("");
}

static void addFlags(Unit &unit, ArrayRef<std::string> rest, unsigned depth) {
  constexpr unsigned maxDepth = 8;
  while (!rest.empty() && depth < maxDepth) {
    const StringRef word = rest.consume_front();
    StringRef value;
    // The value may follow after a space or a '=', or at once.
    auto is = [&](std::initializer_list<StringRef> names) {
      return any_of(names, [&](StringRef name) {
        if (value = word; !value.consume_front(name))
          return false;
        if (value.empty() && !rest.empty())
          value = rest.consume_front();
        else
          value.consume_front("=");
        return true;
      });
    };
    auto pass = [&](StringRef flag, bool isList) {
      SmallVector<StringRef> values{value};
      // nvcc splits a list at its commas, but a folder's name may have one.
      if (isList && !sys::fs::exists(resolve(unit.folder, value))) {
        values.clear();
        SplitString(value, values, ",");
      }
      for (const StringRef each : values)
        append_values(unit.flags, flag.str(), each.str());
    };
    if (is({"-I", "--include-path"})) {
      pass("-I", true);
    } else if (is({"-isystem", "--system-include"})) {
      pass("-isystem", true);
    } else if (!word.starts_with("-include-pch") && is({"-include", "--pre-include"})) {
      pass("-include", true);
    } else if (is({"-D", "--define-macro"})) {
      pass("-D", value.find_first_of("(\"<{\\") == StringRef::npos);
    } else if (is({"-U", "--undefine-macro"})) {
      pass("-U", true);
    } else if (is({"-iquote"})) {
      pass("-iquote", false);
    } else if (is({"-idirafter"})) {
      pass("-idirafter", false);
    } else if (is({"--sysroot"})) {
      pass("--sysroot", false);
    } else if (word.starts_with("-stdlib=") || word.starts_with("--gcc-") ||
               word.ends_with("signed-char")) {
      unit.flags.emplace_back(word.starts_with("-X") ? word.split('=').second : word);
    } else if (is({"-std", "--std"})) {
      if (!value.ends_with("03") && !value.ends_with("98"))
        unit.flags.push_back(("-std=" + value).str());
    } else if (is({"-arch", "--gpu-architecture", "-gencode", "--generate-code", "--cuda-gpu-arch",
                   "--offload-arch"})) {
      addArchitectures(unit, value);
    } else if (is({"-rdc", "--relocatable-device-code"})) {
      unit.isRelocatable = value == "true";
    } else if (is_contained({"-dc", "--device-c", "-fgpu-rdc"}, word)) {
      unit.isRelocatable = true;
    } else if (const StringRef macro = findMacro(word); !macro.empty()) {
      append_values(unit.flags, "-D", macro.str());
    } else if (is({"-default-stream", "--default-stream"})) {
      if (value == "per-thread")
        append_values(unit.flags, "-D", "CUDA_API_PER_THREAD_DEFAULT_STREAM=1");
    } else if (is({"-Xcompiler", "--compiler-options"})) {
      std::string words = value.str();
      replace(words, ',', ' ');
      addFlags(unit, splitWords(words), depth + 1);
    } else if (is({"--options-file", "-optf", "@"})) {
      for (const StringRef path : split(value, ','))
        if (auto file = MemoryBuffer::getFile(resolve(unit.folder, path)))
          addFlags(unit, splitWords((*file)->getBuffer()), depth + 1);
        else
          unit.failure =
              ("cannot read the options in '" + path + "': " + file.getError().message()).str();
    } else {
      // Their values look like flags.
      (void)is({"-Xptxas", "-Xlinker", "-Xnvlink", "-Xcudafe", "-Xfatbin", "-Xclang"});
    }
  }
}

void addFlags(Unit &unit, ArrayRef<std::string> arguments) { addFlags(unit, arguments, 0); }

static bool compilesCuda(StringRef file, ArrayRef<std::string> arguments) {
  const std::string line = " " + join(arguments, " ") + " ";
  return file.ends_with(".cu") ||
         any_of(std::array{" -x cu ", " -x cuda ", " -xcuda ", " -x=cu ", " --x cu ", " --x=cu "},
                [&](StringRef flag) { return StringRef(line).contains(flag); });
}

Expected<std::vector<Unit>> readDatabase(StringRef given) {
  SmallString<128> path(given);
  if (sys::fs::is_directory(path))
    sys::path::append(path, "compile_commands.json");
  auto fail = [&](const Twine &why) {
    return createStringError("cannot read '" + path + "': " + why);
  };
  Expected<json::Value> root = readJson(path);
  if (!root)
    return fail(toString(root.takeError()));
  if (!root->getAsArray())
    return fail("it is not a list of compile commands");

  SmallString<128> home = sys::path::parent_path(path);
  (void)sys::fs::make_absolute(home);
  std::vector<Unit> units;
  for (const auto [number, entry] : enumerate(*root->getAsArray())) {
    json::Path::Root errors;
    json::ObjectMapper mapper(entry, errors);
    Unit unit;
    std::string command;
    std::vector<std::string> arguments;
    if (!mapper || !mapper.map("file", unit.path) || !mapper.map("directory", unit.folder) ||
        !mapper.mapOptional("command", command) || !mapper.mapOptional("arguments", arguments) ||
        (command.empty() && arguments.empty()))
      return fail("entry " + Twine(number + 1) +
                  " needs a \"file\", a \"directory\", and a \"command\" or \"arguments\"");
    if (arguments.empty())
      arguments = splitWords(command);
    unit.isCuda = compilesCuda(unit.path, arguments);
    if (!unit.isCuda &&
        !is_contained({".c", ".cc", ".cpp", ".cxx", ".C"}, sys::path::extension(unit.path)))
      continue;
    unit.folder = resolve(home, unit.folder);
    unit.path = resolve(unit.folder, unit.path);
    addFlags(unit, arguments);
    if (!is_contained(units, unit))
      units.push_back(std::move(unit));
  }
  return units;
}

} // namespace kernelc::cuda
