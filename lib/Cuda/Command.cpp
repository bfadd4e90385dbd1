// `kernelc check` for CUDA files. kernelc has read the command line, and passes it on as
// `NAME=VALUE` for each of its own flags, each file and each of Clang's words.

#include "kernelc/Cuda/Command.h"

#include "Baseline.h"
#include "Bitcode.h"
#include "Clang.h"
#include "File.h"
#include "Jobs.h"
#include "Kinds.h"
#include "Report.h"
#include "kc/abi.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Threading.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;
using namespace kernelc::cuda;

namespace {

enum ExitStatus { ExitFine = 0, ExitRejected = 1, ExitUsage = 2 };

struct Request {
  Settings settings;
  std::vector<Unit> units;
  std::string cudaPath, sarif;
  std::optional<Baseline> baseline;
  bool updatesBaseline = false;
  /// If it names a file, that is written and nothing is checked.
  BitcodeFiles outputs;
};

} // namespace

static Expected<std::array<int32_t, 3>> parseExtents(StringRef text, bool isBlock) {
  const std::array<int64_t, 3> limits = isBlock ? std::array<int64_t, 3>{1024, 1024, 64}
                                                : std::array<int64_t, 3>{INT32_MAX, 65535, 65535};
  SmallVector<StringRef> parts;
  text.trim("()[]").split(parts, text.contains('x') ? 'x' : ',');
  std::array<int32_t, 3> extents{1, 1, 1};
  for (const auto [axis, part] : enumerate(parts)) {
    int64_t extent = 0;
    if (axis >= extents.size() || part.trim().getAsInteger(10, extent) || extent < 1)
      return createStringError("expected one to three positive numbers, as in 16,16, but got '" +
                               text + "'");
    if (extent > limits[axis])
      return createStringError("axis " + Twine("xyz"[axis]) + " may have at most " +
                               Twine(limits[axis]));
    extents[axis] = static_cast<int32_t>(extent);
  }
  if (isBlock && int64_t{extents[0]} * extents[1] * extents[2] > kc::abi::max_block_threads)
    return createStringError("a block may have at most " + Twine(kc::abi::max_block_threads) +
                             " threads");
  return extents;
}

static Error parseCount(StringRef text, unsigned most, unsigned &count) {
  if (text.getAsInteger(10, count) || count < 1 || count > most)
    return createStringError("expected a number from 1 to " + Twine(most) + ", but got '" + text +
                             "'");
  return Error::success();
}

static Error parseSetting(Settings &settings, StringRef name, StringRef value) {
  if (name == "block" || name == "grid")
    return parseExtents(value, name == "block")
        .moveInto(name == "block" ? settings.given.block : settings.given.grid);
  if (name == "assume")
    return Assumption::parse(value).moveInto(settings.given.assumptions.emplace_back());
  if (name == "kernel")
    return GlobPattern::create(value).moveInto(settings.kernels.emplace_back());
  if (name == "fail-on")
    return parseKinds(value, settings.failingKinds);
  if (name == "jobs")
    return parseCount(value, 1024, settings.jobs);
  if (name == "timeout")
    return parseCount(value, 86400, settings.timeout);
  settings.given.assumesStrides |= name == "assume-strides";
  settings.allowsUnproved |= name == "allow-unproved";
  settings.reportsAll |= name == "report";
  return Error::success();
}

static Expected<std::vector<Unit>> selectUnits(StringRef database, std::vector<Unit> all,
                                               ArrayRef<std::string> files) {
  std::vector<Unit> chosen;
  erase_if(all, [](const Unit &unit) { return !unit.isCuda; });
  if (files.empty() && all.empty())
    return createStringError("'" + database + "' compiles no CUDA file");
  for (const std::string &file : files) {
    const size_t before = chosen.size();
    copy_if(all, std::back_inserter(chosen),
            [&](const Unit &unit) { return sys::fs::equivalent(unit.path, file); });
    if (database.empty())
      chosen.emplace_back().path = file;
    else if (chosen.size() == before)
      return createStringError("'" + database + "' does not compile '" + file + "' as CUDA");
  }
  return files.empty() ? all : chosen;
}

static Expected<Request> parseRequest(ArrayRef<const char *> arguments) {
  Request request;
  Settings &settings = request.settings;
  settings.jobs = hardware_concurrency().compute_thread_count();
  std::string database, baseline;
  std::vector<std::string> files, words;
  const StringMap<std::string *> texts{{"clang", &settings.clang},
                                       {"includes", &settings.includes},
                                       {"scratch", &settings.scratch},
                                       {"cuda-path", &request.cudaPath},
                                       {"sarif", &request.sarif},
                                       {"database", &database},
                                       {"baseline", &baseline},
                                       {"bitcode", &request.outputs.bitcode},
                                       {"depfile", &request.outputs.depfile},
                                       {"target", &request.outputs.target}};
  Unit own;
  for (const StringRef argument : arguments) {
    auto [name, value] = argument.split('=');
    if (std::string *text = texts.lookup(name))
      *text = value;
    else if (name == "file" || name == "word")
      (name == "file" ? files : words).emplace_back(value);
    else if (name == "update-baseline")
      request.updatesBaseline = true;
    else if (name == "arch")
      addFlags(own, {"-arch", value.str()});
    else if (Error error = parseSetting(settings, name, value))
      return createStringError("--" + name + ": " + toString(std::move(error)));
  }
  if (settings.scratch.empty())
    return createStringError("this program is run by 'kernelc check'");
  if (!database.empty())
    if (Error error = readDatabase(database).moveInto(settings.project))
      return error;
  if (Error error = selectUnits(database, settings.project, files).moveInto(request.units))
    return error;

  addFlags(own, words);
  for (Unit &unit : concat<Unit>(request.units, settings.project)) {
    // The command line's paths start where the user is.
    for (const auto [number, word] : enumerate(own.flags)) {
      SmallString<128> path(word);
      if (!unit.folder.empty() && number > 0 &&
          StringRef(own.flags[number - 1]).starts_with_insensitive("-i") && sys::fs::exists(path))
        (void)sys::fs::make_absolute(path);
      unit.flags.emplace_back(path);
    }
    if (!own.architecture.empty())
      unit.architecture = own.architecture;
    if (!request.sarif.empty() && sys::fs::equivalent(request.sarif, unit.path))
      return createStringError("--sarif would overwrite the input '" + unit.path + "'");
  }
  if (!request.sarif.empty() && sys::fs::equivalent(request.sarif, database))
    return createStringError("--sarif would overwrite '" + database + "'");
  if (request.updatesBaseline && baseline.empty())
    return createStringError("--update-baseline needs --baseline=FILE");
  if (!baseline.empty() &&
      (baseline == request.sarif || sys::fs::equivalent(baseline, request.sarif)))
    return createStringError("--sarif would overwrite '" + baseline + "'");
  if (!baseline.empty())
    if (Error error = Baseline::read(baseline, !request.updatesBaseline).moveInto(request.baseline))
      return error;
  return request;
}

static void showProgress(size_t done, size_t all, StringRef what) {
  if (errs().is_displayed())
    errs() << "\r\033[K[" << done << "/" << all << "] " << what.take_back(60)
           << (done == all ? "\r\033[K" : "");
}

static void printFile(const Unit &unit, const FileReport &report, Lines &lines) {
  if (errs().is_displayed())
    errs() << "\r\033[K";
  if (!report.failure.empty()) {
    errs() << report.failure << "\n";
    printMessage(errs(), {{"this file was not checked", {unit.path, 0, 0, ""}}}, lines);
  }
  for (const Message &message : report.messages)
    printMessage(errs(), message, lines);
  // The instances of a template often share a fault.
  StringSet<> printed;
  for (const Verdict &verdict : report.verdicts)
    for (const Message &message : verdict.messages)
      if (!message.isKnown &&
          printed
              .insert(verdict.kernel.substr(0, verdict.kernel.find('<')) + message.place.file +
                      ":" + std::to_string(message.place.line) + message.text)
              .second)
        printMessage(errs(), message, lines);
}

/// Takes the errors that are not to fail the run down to warnings.
static void applyLeniency(Request &request, FileReport &report, Lines &lines) {
  const Settings &settings = request.settings;
  for (Verdict &verdict : report.verdicts) {
    if (request.baseline)
      request.baseline->noteChecked(verdict);
    for (Message &message : verdict.messages) {
      if (request.baseline)
        message.isKnown =
            request.baseline->note(verdict, message, lines) || request.updatesBaseline;
      message.isError &=
          !message.isKnown && !(settings.allowsUnproved && isDoubt(message.tag)) &&
          (settings.failingKinds.empty() || isOfKind(message, settings.failingKinds));
    }
  }
}

/// Prints each file's messages as soon as those before it are done.
static std::vector<FileReport> checkAll(Request &request) {
  const std::vector<Unit> &units = request.units;
  Settings settings = request.settings;
  settings.jobs = std::max<size_t>(settings.jobs / units.size(), 1);
  std::vector<FileReport> reports(units.size());
  std::vector<bool> isDone(units.size());
  size_t finished = 0, printed = 0;
  Lines lines;
  runJobs(
      units.size(), {request.settings.jobs, 0}, settings.scratch,
      [&](size_t number) {
        return serialise(
            checkFile(units[number], settings, [&](size_t done, size_t all, StringRef kernel) {
              if (units.size() == 1)
                showProgress(done, all, kernel);
            }));
      },
      [&](size_t number, const JobResult &result) {
        FileReport &report = reports[number];
        if (result.failure.empty())
          report = deserialise(result.text);
        else
          report.failure = "the check of '" + units[number].path + "' " + result.failure;
        isDone[number] = true;
        for (; printed < units.size() && isDone[printed]; ++printed) {
          applyLeniency(request, reports[printed], lines);
          printFile(units[printed], reports[printed], lines);
        }
        if (++finished; errs().is_displayed())
          showProgress(finished, units.size(), units[number].path);
        else if (units.size() > 1)
          errs() << "[" << finished << "/" << units.size() << "] " << units[number].path << "\n";
      });
  return reports;
}

/// A flag that applies to nothing is most likely a typing error.
static Error checkFlagsWereUsed(const Settings &settings, ArrayRef<FileReport> reports) {
  if (any_of(reports, [](const FileReport &report) { return !report.failure.empty(); }))
    return Error::success();
  if (!settings.kernels.empty() &&
      all_of(reports, [](const FileReport &report) { return report.verdicts.empty(); }))
    return createStringError("--kernel matches no kernel");
  for (const Assumption &assumption : settings.given.assumptions)
    if (none_of(reports, [&](const FileReport &report) {
          return is_contained(report.usedAssumptions, assumption.text);
        }))
      return createStringError("--assume: no kernel has all the names in '" + assumption.text +
                               "'");
  return Error::success();
}

static int fail(Error error, ExitStatus status) {
  outs().flush();
  WithColor::error(errs(), "kernelc") << toString(std::move(error)) << "\n";
  return status;
}

int kernelc::cuda::runCommand(ArrayRef<const char *> arguments) {
  Expected<Request> request = parseRequest(arguments);
  if (!request)
    return fail(request.takeError(), ExitUsage);
  if (Error error = findHeaders(request->cudaPath, request->settings))
    return fail(std::move(error), ExitRejected);

  if (!request->outputs.bitcode.empty()) {
    Error error = writeBitcode(request->units.front(), request->settings, request->outputs);
    return error ? fail(std::move(error), ExitRejected) : ExitFine;
  }

  const std::vector<FileReport> reports = checkAll(*request);
  raw_ostream &out = request->sarif == "-" ? errs() : outs();
  if (request->settings.reportsAll)
    printVerdicts(out, reports);
  printTotals(out, reports);
  if (request->updatesBaseline)
    if (Error error = request->baseline->write())
      return fail(createStringError("cannot write " + toString(std::move(error))), ExitRejected);
  if (!request->sarif.empty())
    if (Error error = writeToOutput(request->sarif, [&](raw_ostream &out) {
          printSarif(out, request->units, reports);
          return Error::success();
        }))
      return fail(createStringError("cannot write " + toString(std::move(error))), ExitRejected);
  if (Error error = checkFlagsWereUsed(request->settings, reports))
    return fail(std::move(error), ExitUsage);

  for (const FileReport &report : reports)
    if (!report.failure.empty() || any_of(report.verdicts, [](const Verdict &verdict) {
          return any_of(verdict.messages, std::mem_fn(&Message::isError));
        }))
      return ExitRejected;
  return ExitFine;
}
