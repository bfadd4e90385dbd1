#pragma once

#include <functional>

namespace kc::detail {

/// Starts a thread that lasts as long as the process, with room on its stack for any kernel.
void start_thread(const char *name, std::function<void()> main);

} // namespace kc::detail
