// Runs mutants under the sanitizer, and prints what it saw.
#pragma once

#include <kc/kc.h>

#include <cstdio>

/// Calls whichever kernel is current, so that one launch in the source serves many kernels.
template <class Kernel> struct Forward;
template <class... Params> struct Forward<void (*)(Params...)> {
  static inline void (*current)(Params...);
  static constexpr auto call = [](Params... arguments) { current(arguments...); };
};

enum class Finding { clean, stopped, divergence, race, false_claim };

template <class Action> Finding observe(Action action) {
  try {
    kc::Stream stream = kc::Device::cpu().new_stream();
    action(stream);
    stream.sync();
  } catch (const kc::Error &error) {
    if (__builtin_strstr(error.what(), "kernelc is at fault"))
      return Finding::false_claim;
    if (error.code() == kc::Errc::race)
      return Finding::race;
    if (error.code() == kc::Errc::trap && __builtin_strstr(error.what(), "waits at"))
      return Finding::divergence;
    if (error.code() != kc::Errc::unwritten)
      return Finding::stopped;
  }
  return Finding::clean;
}

inline void print(const char *kernel, Finding finding) {
  const char *const names[] = {"clean", "stopped", "divergence", "race", "false_claim"};
  std::printf("finding %s %s\n", kernel, names[static_cast<int>(finding)]);
  std::fflush(stdout);
}
