// The host's side of campaign.py: runs kernels under the sanitizer, and prints what it saw.
#pragma once

#include <kc/kc.h>

#include <cstdio>
#include <vector>

/// Calls whichever kernel is current, so that one launch in the source serves many kernels.
template <class Kernel> struct Forward;
template <class... Params> struct Forward<void (*)(Params...)> {
  static inline void (*current)(Params...);
  static constexpr auto call = [](Params... arguments) { current(arguments...); };
};

/// From the least to the most telling.
enum class Finding { clean, stopped, divergence, race };

template <class Action> Finding observe(Action action) {
  try {
    kc::Stream stream = kc::Device::cpu().new_stream();
    action(stream);
    stream.sync();
  } catch (const kc::Error &error) {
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
  const char *const names[] = {"clean", "stopped", "divergence", "race"};
  std::printf("finding %s %s\n", kernel, names[static_cast<int>(finding)]);
  std::fflush(stdout);
}

// For the random kernels.

inline void bump(unsigned &element, unsigned by) { element += by; }

using RandomKernel = void (*)(int, int, kc::Slice<int>, kc::DisjointSlice<unsigned>,
                              kc::DisjointSlice<unsigned>);

inline void try_random_kernel(const char *name, RandomKernel kernel) {
  struct Trial {
    int blocks, n, m;
    unsigned data_step;
  };
  constexpr Trial trials[] = {{1, 0, 0, 0},   {2, 1, 1, 1},  {3, 3, 2, 37},
                              {3, 33, 7, 21}, {2, 2, 4, 64}, {2, 130, 3, 5}};
  Forward<RandomKernel>::current = kernel;
  Finding worst = Finding::clean;
  for (const Trial &trial : trials) {
    std::vector<int> data(128);
    for (unsigned i = 0; i < data.size(); ++i)
      data[i] = static_cast<int>((i + 1) * trial.data_step % 251);
    const Finding finding = observe([&](kc::Stream &stream) {
      auto out = stream.zeros<unsigned>(4096), sink = stream.zeros<unsigned>(384);
      stream.launch<Forward<RandomKernel>::call>(kc::Grid{trial.blocks}, trial.n, trial.m,
                                                 stream.upload(data), out, sink);
    });
    worst = finding > worst ? finding : worst;
    if (worst >= Finding::divergence)
      break;
  }
  print(name, worst);
}
