// LLVM's ExecuteAndWait neither says which signal ended a child nor passes signals on to it.
#include "Process.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

#include <atomic>
#include <csignal>
#include <cstring>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

using namespace llvm;

namespace kernelc {

static std::atomic<pid_t> child;
static std::atomic<int> deferredSignal;

static void defer(int signal, siginfo_t *info, void *) {
  deferredSignal = signal;
  // The terminal's signals have reached the child already.
  if (const pid_t pid = child; pid > 0 && info->si_code != SI_KERNEL)
    kill(pid, signal);
}

void deferTermination() {
  for (int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) // As under nohup.
      continue;
    action.sa_sigaction = defer;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

void finishTermination() {
  if (const int signal = deferredSignal) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

Expected<Outcome> execute(ArrayRef<std::string> command, Output output) {
  if (const int signal = deferredSignal)
    return Outcome{128 + signal, signal};
  std::vector<char *> argv;
  for (const std::string &word : command)
    argv.push_back(const_cast<char *>(word.c_str()));
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const scope_exit destroy([&] { posix_spawn_file_actions_destroy(&actions); });
  if (output == Output::ToStderr)
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t pid = 0;
  if (const int error = posix_spawnp(&pid, argv[0], &actions, nullptr, argv.data(), environ))
    return createStringError("cannot start '" + command[0] + "': " + sys::StrError(error));
  child = pid;
  if (const int signal = deferredSignal) // It came while the child was starting.
    kill(pid, signal);
  int status = 0;
  const pid_t waited = sys::RetryAfterSignal(-1, waitpid, pid, &status, 0);
  child = 0;
  if (waited != pid)
    return createStringError("cannot wait for '" + command[0] + "': " + sys::StrError());

  if (WIFSIGNALED(status))
    return Outcome{128 + WTERMSIG(status), WTERMSIG(status)};
  // The child dealt with any signal itself, so its status stands.
  deferredSignal = 0;
  return Outcome{WEXITSTATUS(status), 0};
}

Error checkForCrash(const Outcome &outcome, StringRef tool) {
  // The user knows of an interruption, and of a pipe that has closed.
  if (outcome.signal == 0 || outcome.signal == deferredSignal || outcome.signal == SIGPIPE)
    return Error::success();
  if (outcome.signal == SIGKILL)
    return createStringError(tool + " was killed, perhaps for lack of memory");
  return createStringError(tool + " was ended by signal " + Twine(outcome.signal) + " (" +
                           strsignal(outcome.signal) +
                           "); unless a limit of yours did that, please report it with the source");
}

Expected<std::string> capture(ArrayRef<std::string> command) {
  SmallString<128> log;
  if (std::error_code error = sys::fs::createTemporaryFile("kernelc", "log", log))
    return createStringError("cannot create a temporary file: " + error.message());
  const FileRemover remover(log);
  const SmallVector<StringRef> words(command);
  std::string failure;
  const int status = sys::ExecuteAndWait(words[0], words, std::nullopt, {"", log.str(), log.str()},
                                         /*SecondsToWait=*/0, /*MemoryLimit=*/0, &failure);
  auto printed = MemoryBuffer::getFile(log);
  const std::string text = printed ? (*printed)->getBuffer().trim().str() : "";
  if (status != 0)
    return createStringError(text.empty() ? failure : text);
  return text;
}

} // namespace kernelc
