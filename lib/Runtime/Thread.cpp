#include "Thread.h"

#include "Fork.h"

#include <kc/host/error.h>

#include <cstring>
#include <memory>

#include <pthread.h>

namespace kc::detail {

void start_thread(const char *name, std::function<void()> main) {
  struct Start {
    const char *name;
    std::function<void()> main;
  };
  const auto run = [](void *erased) -> void * {
    const std::unique_ptr<Start> start(static_cast<Start *>(erased));
    pthread_setname_np(pthread_self(), start->name);
    start->main();
    return nullptr;
  };

  note_in_use(Resource::threads);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{8} << 20);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  auto *start = new Start{name, std::move(main)};
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, run, start);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    delete start;
    fail(Errc::out_of_memory, "cannot start a thread: %s", std::strerror(error));
  }
}

} // namespace kc::detail
