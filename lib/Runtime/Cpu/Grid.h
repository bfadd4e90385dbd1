// Spreads a launch's blocks over the cores.
#pragma once

#include "../Backend.h"

namespace kc::detail {

/// The cores that the process may use, or `KC_CPU_THREADS`.
int cpu_thread_count();

/// Runs every block, on the calling thread and on whichever helpers are free. Throws a fault once
/// all of them have stopped.
void run_grid(const KernelCall &call);

} // namespace kc::detail
