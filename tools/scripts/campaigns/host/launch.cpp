// Reads a kernel's name and a trial from each line, and prints what the CPU device does with them.
#include "launch.h"

#include <cstdio>

#include <sys/time.h>

int main() {
  campaign::Launcher launcher;
  char name[64], trial[1024];
  while (std::scanf("%63s %1023[^\n]", name, trial) == 2) {
    const campaign::Kernel *kernel = campaign::kernels;
    while (std::strcmp(kernel->name, name) != 0)
      ++kernel;
    // SIGPROF ends a trial that hangs.
    const itimerval limit = {.it_interval = {}, .it_value = {.tv_sec = 1, .tv_usec = 0}};
    setitimer(ITIMER_PROF, &limit, nullptr);
    std::puts(launcher.run(*kernel, campaign::parse_trial(trial)).c_str());
    std::fflush(stdout);
  }
}
