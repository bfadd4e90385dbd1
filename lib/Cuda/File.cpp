#include "File.h"

#include "Callers.h"
#include "Clang.h"
#include "Jobs.h"
#include "Sources.h"
#include "kernelc/Pipeline/Cuda.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace kernelc::cuda {

static bool isSelected(const Settings &settings, StringRef name) {
  const StringRef plain = name.split('<').first;
  return settings.kernels.empty() || any_of(settings.kernels, [&](const GlobPattern &pattern) {
           return pattern.match(name) || pattern.match(plain) ||
                  pattern.match(plain.rsplit("::").second);
         });
}

static std::string checkLaunch(Program &program, const Kernel &kernel, const Launch &launch,
                               const Preconditions &given, Collector &collector) {
  Verdict &verdict = collector.verdict = {kernel.name, kernel.place};
  const Result result =
      checkKernel(program, kernel, launch, given, collector, [&](const Frame &frame) {
        return !collector.isLibraryFile(frame.file) && collector.lines.isIgnored(frame);
      });
  verdict.isPossible = result != Result::NoLaunch;
  if (!verdict.isPossible && verdict.outcome == Outcome::Faulty)
    verdict.outcome = Outcome::Unproved;
  if (result != Result::Proved && verdict.outcome == Outcome::Proved)
    verdict.merge(
        {"", {}, Outcome::Unproved, {makeDoubt(kernel.name, kernel.place, "the checker failed")}});
  for (Message &message : verdict.messages)
    if (launch.place.line != 0 && message.isError && message.tag != Tag::Alias)
      message.notes.push_back({"'" + kernel.name + "' is launched here", launch.place});
  FileReport report;
  report.verdicts.push_back(verdict);
  return serialise(report);
}

static bool isImpossible(const Verdict &verdict) { return !verdict.isPossible; }

/// A launch that breaks the preconditions is not one to check, unless they all do.
static void mergeLaunches(Verdict &whole, const Kernel &kernel, ArrayRef<Verdict> launches) {
  const bool hasPossible = !all_of(launches, isImpossible);
  for (const auto [launch, verdict] : zip(kernel.launches, launches)) {
    if (!hasPossible || !isImpossible(verdict))
      whole.merge(verdict);
    else if (none_of(zip(kernel.launches, launches), [&, &launch = launch](auto other) {
               return std::get<0>(other).place.line == launch.place.line &&
                      !isImpossible(std::get<1>(other));
             }))
      whole.merge(
          {"",
           {},
           Outcome::Proved,
           {},
           {{"this launch is not made, since it cannot meet the preconditions", launch.place}}});
  }
  // Where one launch gave a witness, a doubt about another adds nothing.
  if (whole.outcome > Outcome::Aliased && launches.size() > 1)
    erase_if(whole.messages, [](const Message &message) { return isDoubt(message.tag); });
}

/// From a folder of the build, paths must be made to hold where the user is.
static void anchorPaths(FileReport &report, StringRef folder) {
  auto anchor = [&](Frame &place) {
    SmallString<128> path(place.file);
    if (!path.empty() && !folder.empty())
      sys::path::make_absolute(folder, path);
    sys::path::remove_dots(path);
    place.file = path.str();
  };
  for (Verdict &verdict : report.verdicts) {
    anchor(verdict.place);
    for (Remark &assumption : verdict.assumptions)
      anchor(assumption.place);
    for (Message &message : verdict.messages) {
      anchor(message.place);
      for (Remark &note : message.notes)
        anchor(note.place);
    }
  }
}

static void checkKernels(Program &program, Collector &collector, const Settings &settings,
                         FileReport &report,
                         function_ref<void(size_t, size_t, StringRef)> progress) {
  struct Task {
    const Kernel *kernel;
    const Launch *launch;
    size_t verdict;
  };
  std::vector<Task> tasks;
  std::vector<Preconditions> preconditions;
  for (const Kernel &kernel : program.kernels) {
    Verdict &verdict = report.verdicts.emplace_back(Verdict{kernel.name, kernel.place});
    Preconditions &given = preconditions.emplace_back(settings.given);
    erase_if(given.assumptions, [&](const Assumption &assumption) {
      return assumption.findUnknownName(program, kernel).has_value();
    });
    for (const Assumption &assumption : given.assumptions)
      report.usedAssumptions.push_back(assumption.text);
    if (collector.lines.isIgnored(kernel.place))
      verdict.outcome = Outcome::Ignored;
    else
      for (const Launch &launch : kernel.launches)
        tasks.push_back({&kernel, &launch, report.verdicts.size() - 1});
  }

  std::vector<Verdict> results(tasks.size());
  // A kernel's other launches are skipped after a witness, a time-out or two doubts.
  constexpr unsigned maxSetbacks = 2;
  std::vector<unsigned> setbacks(report.verdicts.size());
  size_t finished = 0;
  runJobs(
      tasks.size(), {settings.jobs, settings.timeout}, settings.scratch,
      [&](size_t number) -> std::string {
        const Task &task = tasks[number];
        if (setbacks[task.verdict] >= maxSetbacks)
          return "";
        return checkLaunch(program, *task.kernel, *task.launch, preconditions[task.verdict],
                           collector);
      },
      [&](size_t number, const JobResult &result) {
        const Task &task = tasks[number];
        Verdict &verdict = results[number];
        if (!result.failure.empty())
          verdict = {
              "",
              {},
              Outcome::Unproved,
              {makeDoubt(task.kernel->name, task.kernel->place, "the proof " + result.failure)}};
        else if (!result.text.empty())
          verdict = deserialise(result.text).verdicts.at(0);
        if (verdict.outcome >= Outcome::Unproved && verdict.isPossible)
          setbacks[task.verdict] +=
              verdict.outcome > Outcome::Aliased || !result.failure.empty() ? maxSetbacks : 1;
        verdict.seconds = result.seconds;
        progress(++finished, tasks.size(), task.kernel->name);
      });
  for (size_t first = 0; first < tasks.size(); first += tasks[first].kernel->launches.size())
    mergeLaunches(report.verdicts[tasks[first].verdict], *tasks[first].kernel,
                  ArrayRef(results).slice(first, tasks[first].kernel->launches.size()));
}

FileReport checkFile(const Unit &unit, const Settings &settings,
                     function_ref<void(size_t, size_t, StringRef)> progress) {
  FileReport report;
  auto warn = [&](const Twine &text) -> Message & {
    return report.messages.emplace_back(Message{{text.str(), {unit.path, 0, 0, ""}}, false});
  };
  if (const std::error_code error =
          unit.folder.empty() ? std::error_code() : sys::fs::set_current_path(unit.folder)) {
    report.failure = "cannot enter '" + unit.folder + "': " + error.message();
    return report;
  }
  if (report.failure = unit.failure; !report.failure.empty())
    return report;
  LLVMContext context;
  Expected<Compiled> compiled = compile(unit, settings, context);
  if (!compiled) {
    report.failure = toString(compiled.takeError());
    return report;
  }
  if (!compiled->nvccFailure.empty())
    warn("Clang cannot compile the code under __NVCC__, so it is checked as if that were not "
         "defined")
        .notes.push_back({compiled->nvccFailure, {}});
  Collector collector(compiled->userFiles);
  Program program(std::move(compiled->device), collector);
  for (Kernel &kernel : program.kernels)
    kernel.isSelected =
        !collector.isLibraryFile(kernel.place.file) && isSelected(settings, kernel.name);
  if (none_of(program.kernels, std::mem_fn(&Kernel::isSelected))) {
    if (settings.kernels.empty())
      warn(program.kernels.empty()
               ? "there is no kernel to check; a template counts only where it is instantiated"
               : "the only kernels are those of system headers, which are not checked");
    return report;
  }

  if (compiled->host)
    append_range(report.messages, linkCallers(*compiled->host, unit, settings));
  // The launches must be found in this process, so a copy of it first sees whether that is safe.
  std::string &hostFailure = compiled->hostFailure;
  runJobs(
      compiled->host ? 1 : 0, {1, std::max(settings.timeout, 30U)}, settings.scratch,
      [&](size_t) { return findLaunches(program, compiled->host.get(), collector), ""; },
      [&](size_t, const JobResult &result) {
        hostFailure = result.failure.empty() ? "" : "its analysis " + result.failure;
      });
  findLaunches(program, hostFailure.empty() ? compiled->host.get() : nullptr, collector);
  erase_if(program.kernels, std::not_fn(&Kernel::isSelected));
  if (!hostFailure.empty()) {
    program.tables.clear();
    for (Kernel &kernel : program.kernels) {
      kernel.launches.front().lost = "the host code is not understood";
      kernel.launches.front().mayUseAnyAxis = true;
    }
    warn("the host code is not understood, so the kernels are checked for any launch")
        .notes.push_back({hostFailure, {}});
  }
  loseLaunchesByName(program, settings);
  checkKernels(program, collector, settings, report, progress);
  anchorPaths(report, unit.folder);
  return report;
}

} // namespace kernelc::cuda
