// The functions that classic.py calls, in both builds.
#pragma once

#include "all.h"
static const std::size_t classic_count = classics.size();
#include "expert.h"
#ifndef __CUDACC__
#include "views.h"
#endif

#include <cstring>
#include <optional>

kc::Stream &benchmark_stream();
static std::optional<Run> current;

/// Runs a kernel at full size, and tells whether it gave the right results.
extern "C" void prepare(const char *name, bool *passed) {
  *passed = false;
  for (const Classic &classic : classics) {
    if (std::strcmp(classic.name, name) == 0) {
      classic.drive(current.emplace(benchmark_stream(), /*is_benchmark=*/true));
      *passed = current->passed();
    }
  }
}

extern "C" void replay() {
  if (current)
    current->replay();
}

extern "C" void release() { current.reset(); }

/// Separated by spaces, with the classic kernels on a line of their own.
extern "C" void list_names(char *names, std::int64_t size) {
  for (const Classic &classic : classics)
    std::snprintf(names + std::strlen(names), size - std::strlen(names), "%s%c", classic.name,
                  &classic == &classics[classic_count - 1] ? '\n' : ' ');
}
