#include "Jobs.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;

namespace kernelc::cuda {

static constexpr rlim_t maxMemoryGiB = 6;
static constexpr int outOfMemory = 99;
/// A job that only waits, as for a pipe, is stopped after so many times its CPU time.
static constexpr unsigned patience = 20;

static std::string getResultPath(StringRef scratch, pid_t job) {
  return (scratch + "/job-" + Twine(job)).str();
}

[[noreturn]] static void runChild(JobLimits limits, StringRef scratch, pid_t parent,
                                  function_ref<std::string()> work) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const int file =
      open(getResultPath(scratch, getpid()).c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  if (getppid() != parent || file < 0)
    _exit(1);
  const rlimit none{0, 0};
  setrlimit(RLIMIT_CORE, &none);
  if (limits.seconds > 0) {
    const rlimit time{limits.seconds, limits.seconds + 1},
        memory{maxMemoryGiB << 30, maxMemoryGiB << 30};
    setrlimit(RLIMIT_CPU, &time);
    setrlimit(RLIMIT_AS, &memory);
    alarm(patience * limits.seconds);
    dup2(file, STDERR_FILENO);
    std::set_new_handler([] { _exit(outOfMemory); });
    install_bad_alloc_error_handler([](void *, const char *, bool) { _exit(outOfMemory); });
  }
  const std::string text = work();
  if (ftruncate(file, 0) != 0 || lseek(file, 0, SEEK_SET) != 0)
    _exit(1);
  raw_fd_ostream out(file, /*shouldClose=*/false);
  (out << text).flush();
  _exit(out.has_error() ? 1 : 0);
}

static std::string describeFailure(int status, unsigned seconds) {
  if (WIFEXITED(status))
    return WEXITSTATUS(status) == 0 ? ""
           : WEXITSTATUS(status) == outOfMemory
               ? "needed more than " + std::to_string(maxMemoryGiB) + " GiB"
               : "failed";
  if (WTERMSIG(status) == SIGXCPU || WTERMSIG(status) == SIGALRM)
    return "took more than " + std::to_string(seconds) + " s";
  return "ended with signal " + std::to_string(WTERMSIG(status)) + " (" +
         strsignal(WTERMSIG(status)) + ")";
}

void runJobs(size_t count, JobLimits limits, StringRef scratch,
             function_ref<std::string(size_t)> work, function_ref<void(size_t, JobResult)> done) {
  DenseMap<pid_t, size_t> running;
  const pid_t parent = getpid();
  // Otherwise each job would tidy the freed memory anew, and copy every page that this touches.
  malloc_trim(0);
  for (size_t next = 0; next < count || !running.empty();) {
    if (next < count && running.size() < limits.parallel) {
      outs().flush();
      const pid_t job = fork();
      if (job == 0)
        runChild(limits, scratch, parent, [&] { return work(next); });
      if (job > 0)
        running[job] = next++;
      else if (running.empty())
        done(next++, {"", "could not start: " + sys::StrError(), 0});
      if (job > 0 || running.empty())
        continue;
    }
    int status = 0;
    rusage usage{};
    const pid_t job = sys::RetryAfterSignal(-1, wait4, -1, &status, 0, &usage);
    if (job < 0)
      return;
    const auto own = running.find(job);
    if (own == running.end())
      continue;
    JobResult result{"", describeFailure(status, limits.seconds), 0};
    for (const timeval &time : {usage.ru_utime, usage.ru_stime})
      result.seconds += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
    const std::string path = getResultPath(scratch, job);
    if (auto file = MemoryBuffer::getFile(path))
      result.text = (*file)->getBuffer();
    (void)sys::fs::remove(path);
    const size_t number = own->second;
    running.erase(own);
    done(number, std::move(result));
  }
}

} // namespace kernelc::cuda
