#include "Fork.h"

#include <kc/host/error.h>

#include <pthread.h>

namespace kc::detail {

std::atomic<unsigned> lost_in_fork = 0;

void note_in_use(Resource resource) {
  static std::atomic<unsigned> in_use = 0;
  if (in_use.fetch_or(static_cast<unsigned>(resource)) == 0)
    pthread_atfork(nullptr, nullptr, [] { lost_in_fork = in_use.load(); });
}

void fail_after_fork() {
  fail(Errc::device, "this process was forked after its parent had used the device, which does not "
                     "survive that; fork first, or start a new program (in Python, by 'spawn')");
}

} // namespace kc::detail
