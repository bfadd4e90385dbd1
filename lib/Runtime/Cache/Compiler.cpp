#include "Compiler.h"

#include "../Text.h"

#include <cerrno>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include <fcntl.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace kc::detail {
namespace {

Path if_executable(const Path &path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error) || access(path.c_str(), X_OK) != 0)
    return {};
  return std::filesystem::canonical(path, error);
}

std::vector<char *> pointers_to(const std::vector<std::string> &words) {
  std::vector<char *> pointers;
  for (const std::string &word : words)
    pointers.push_back(const_cast<char *>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

} // namespace

Path find_compiler(const Path &preferred) {
  if (const char *named = std::getenv("KC_COMPILER"); named && *named != '\0')
    return if_executable(named);
  Path found = if_executable(preferred);
  const char *search = std::getenv("PATH");
  std::istringstream folders(search ? search : "");
  for (std::string folder; found.empty() && std::getline(folders, folder, ':');)
    found = if_executable(Path(folder) / "kernelc");
  return found;
}

int run_logged(const std::vector<std::string> &command, const std::vector<std::string> &environment,
               const Path &folder, const Path &log) {
  const std::vector<char *> words = pointers_to(command), settings = pointers_to(environment);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  pid_t child = 0;
  const int error = posix_spawn(&child, words[0], &actions, nullptr, words.data(), settings.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    write_file(log, text("cannot start '%s': %s", words[0], std::strerror(error)));
    return -1;
  }
  int status = 0;
  while (waitpid(child, &status, 0) != child)
    if (errno != EINTR) // The program ignores SIGCHLD.
      return -1;
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

Progress::Progress(const std::string &what) {
  if (isatty(STDERR_FILENO) == 0)
    return;
  thread_ = std::jthread([what](const std::stop_token &stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    int seconds = 0;
    while (!never.wait_for(lock, stop, std::chrono::seconds(1),
                           [&] { return stop.stop_requested(); })) {
      // A line that wraps could not be erased.
      winsize window{};
      ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
      const std::string line = text("kernelc: %d s: compiling %s", ++seconds, what.c_str());
      if (seconds >= 2)
        std::fprintf(stderr, "\r%.*s\33[K", window.ws_col > 0 ? window.ws_col - 1 : 79,
                     line.c_str());
    }
    if (seconds >= 2)
      std::fputs("\r\33[K", stderr);
  });
}

} // namespace kc::detail
