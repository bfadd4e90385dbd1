// `new`, and the building of a CMake project.
#include "Commands.h"
#include "Installation.h"
#include "Process.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Threading.h"

#include <cstdlib>
#include <map>

using namespace llvm;

namespace kernelc {

constexpr unsigned char firstProgram[] = {
#include "FirstProgram.inc"
};

constexpr const char *projectList = R"(cmake_minimum_required(VERSION 3.20)
project({0} LANGUAGES CXX)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON) # For clangd.

find_package(Kernelc {1} REQUIRED)

add_executable(app main.cpp)
kernelc_enable(app)
)";

static Error writeFile(const Twine &path, StringRef text) {
  return writeToOutput(path.str(), [&](raw_ostream &out) {
    out << text;
    return Error::success();
  });
}

static std::string projectName(StringRef folder) {
  SmallString<128> path;
  (void)sys::fs::real_path(folder, path);
  std::string name = sys::path::filename(path).str();
  for (char &letter : name)
    if (!isAlnum(letter) && letter != '-')
      letter = '_';
  return name;
}

Expected<int> newProject(const Options &options) {
  const std::string &folder = options.subject;
  if (std::error_code error = sys::fs::create_directories(folder, true, sys::fs::all_all))
    return createStringError("cannot create '" + folder + "': " + error.message());
  const std::pair<StringRef, std::string> files[] = {
      {"CMakeLists.txt",
       formatv(projectList, projectName(folder), StringRef(KERNELC_VERSION).rsplit('.').first)},
      {"main.cpp", toStringRef(ArrayRef(firstProgram)).str()},
      {".gitignore", "/build/\n/.cache/\n"}};
  for (const auto &[name, text] : files)
    if (Error error = writeFile(folder + "/" + name, text))
      return error;
  outs() << "Wrote a project. To build and run it: kernelc run " << folder << "\n";
  return ExitFine;
}

namespace {

/// A project's build folder. CMake's file API says what is built there.
class BuildFolder {
public:
  BuildFolder(const Options &options, std::string cmake);

  Error configure() const;
  Expected<int> build() const;
  Expected<std::string> findProgram() const;

private:
  /// The newest of CMake's replies; empty if there is none.
  std::string findIndex() const;
  Expected<json::Value> readReply(StringRef name) const;
  Expected<std::map<std::string, std::string>> listPrograms() const;

  const Options &options;
  std::string cmake;
  /// For KERNELC_FLAGS.
  std::vector<std::string> flags;
  std::string path;
};

} // namespace

BuildFolder::BuildFolder(const Options &options, std::string cmake)
    : options(options), cmake(std::move(cmake)) {
  for (const Setting &setting : options.settings)
    if (setting.forPlugin)
      flags.push_back("--" + setting.spell());
  for (const std::string &word : options.clangArguments) {
    if (!flags.empty() && is_contained({"-D", "-U"}, flags.back()))
      flags.back() += word;
    else
      flags.push_back(word);
  }
  // Flags must not linger in the folder that the user and the editor build in.
  path = options.project + (flags.empty() ? "/build" : "/build/with-flags");
}

std::string BuildFolder::findIndex() const {
  std::string newest;
  std::error_code error;
  for (sys::fs::directory_iterator entry(path + "/.cmake/api/v1/reply", error), end;
       entry != end && !error; entry.increment(error))
    if (const StringRef name = sys::path::filename(entry->path()); name.starts_with("index-"))
      newest = std::max(newest, name.str());
  return newest;
}

Error BuildFolder::configure() const {
  const std::string queries = path + "/.cmake/api/v1/query/client-kernelc";
  if (flags.empty() && sys::fs::exists(queries) && !findIndex().empty() &&
      sys::fs::exists(path + "/CMakeCache.txt"))
    return Error::success();
  if (std::error_code error = sys::fs::create_directories(queries, true, sys::fs::all_all))
    return createStringError("cannot create '" + queries + "': " + error.message());
  if (Error error = writeFile(queries + "/codemodel-v2", ""))
    return error;

  std::vector<std::string> command = {cmake, "-S", options.project, "-B", path};
  const bool isNew = !sys::fs::exists(path + "/CMakeCache.txt");
  if (isNew) {
    const Installation parts = Installation::find();
    command.push_back("-DKernelc_DIR=" + parts.package);
    if (!std::getenv("CXX"))
      command.push_back("-DCMAKE_CXX_COMPILER=" + parts.clang);
    if (!std::getenv("CMAKE_GENERATOR") && sys::findProgramByName("ninja"))
      command.emplace_back("-GNinja");
  }
  if (isNew || !flags.empty())
    command.emplace_back(options.command == Command::Debug ? "-DCMAKE_BUILD_TYPE=Debug"
                                                           : "-DCMAKE_BUILD_TYPE=Release");
  if (!flags.empty())
    command.push_back("-DKERNELC_FLAGS=" + join(flags, ";"));
  append_values(command, "--log-level=WARNING", "--no-warn-unused-cli");
  errs() << "kernelc: configuring " << path << "\n";
  if (Error error = capture(command).takeError())
    return createStringError("CMake cannot configure '" + options.project + "':\n" +
                             toString(std::move(error)));
  return Error::success();
}

Expected<int> BuildFolder::build() const {
  // Only kernelc's package describes this variable so.
  auto cache = MemoryBuffer::getFile(path + "/CMakeCache.txt");
  if (!cache || !(*cache)->getBuffer().contains("\nKERNELC_FLAGS:STRING="))
    return createStringError("the project '" + options.project +
                             "' does not use kernelc; 'kernelc new DIR' writes one that does");
  std::vector<std::string> command = {cmake, "--build", path};
  if (!std::getenv("CMAKE_BUILD_PARALLEL_LEVEL"))
    command.push_back("-j" + std::to_string(hardware_concurrency().compute_thread_count()));
  Expected<Outcome> outcome = execute(command, Output::ToStderr);
  if (!outcome)
    return outcome.takeError();
  if (Error crash = checkForCrash(*outcome, "CMake"))
    return crash;
  return outcome->status == 0 ? ExitFine : ExitRejected;
}

Expected<json::Value> BuildFolder::readReply(StringRef name) const {
  const std::string file = path + "/.cmake/api/v1/reply/" + name.str();
  auto text = MemoryBuffer::getFile(file);
  Expected<json::Value> reply =
      text ? json::parse((*text)->getBuffer()) : errorCodeToError(text.getError());
  if (!reply)
    return createStringError("cannot read what CMake says of the project (" +
                             toString(reply.takeError()) + "); remove '" + path + "'");
  return reply;
}

/// Follows the keys, and takes the first element of each array on the way. Null if one is missing.
static const json::Value *lookUp(const json::Value &root, ArrayRef<StringRef> keys) {
  const json::Value *value = &root;
  for (const StringRef key : keys) {
    if (const json::Array *array = value->getAsArray(); array && !array->empty())
      value = &array->front();
    const json::Object *object = value->getAsObject();
    value = object ? object->get(key) : nullptr;
    if (!value)
      break;
  }
  return value;
}

static StringRef lookUpText(const json::Value &root, ArrayRef<StringRef> keys) {
  const json::Value *value = lookUp(root, keys);
  return value ? value->getAsString().value_or("") : "";
}

Expected<std::map<std::string, std::string>> BuildFolder::listPrograms() const {
  Expected<json::Value> index = readReply(findIndex());
  if (!index)
    return index.takeError();
  Expected<json::Value> model =
      readReply(lookUpText(*index, {"reply", "client-kernelc", "codemodel-v2", "jsonFile"}));
  if (!model)
    return model.takeError();

  std::map<std::string, std::string> programs;
  const json::Value *targets = lookUp(*model, {"configurations", "targets"});
  if (!targets || !targets->getAsArray())
    return programs;
  for (const json::Value &entry : *targets->getAsArray()) {
    Expected<json::Value> target = readReply(lookUpText(entry, {"jsonFile"}));
    if (!target)
      return target.takeError();
    SmallString<128> file(lookUpText(*target, {"artifacts", "path"}));
    sys::path::make_absolute(path, file);
    if (lookUpText(*target, {"type"}) == "EXECUTABLE" && sys::fs::exists(file))
      programs.emplace(lookUpText(*target, {"name"}), file.str());
  }
  return programs;
}

Expected<std::string> BuildFolder::findProgram() const {
  auto programs = listPrograms();
  if (!programs)
    return programs.takeError();
  if (programs->empty())
    return createStringError("the project '" + options.project + "' builds no program");
  const std::string wanted = options.setting("program").str();
  if (wanted.empty() && programs->size() == 1)
    return programs->begin()->second;
  if (const auto found = programs->find(wanted); found != programs->end())
    return found->second;
  return createStringError("choose one of the project's programs with --program: " +
                           join(make_first_range(*programs), ", "));
}

Expected<int> buildProject(const Options &options, ProgramUser use) {
  const ErrorOr<std::string> cmake = sys::findProgramByName("cmake");
  if (!cmake)
    return createStringError("building a project needs CMake (on Debian: apt-get install cmake)");
  const BuildFolder folder(options, *cmake);
  if (Error error = folder.configure())
    return error;
  if (Expected<int> status = folder.build(); !status || *status != ExitFine || !use)
    return status;
  Expected<std::string> program = folder.findProgram();
  if (!program)
    return program.takeError();
  return use(*program);
}

} // namespace kernelc
