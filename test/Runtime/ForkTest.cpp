#include "Kernels.h"

#include <sys/wait.h>
#include <unistd.h>

namespace kc::test {
namespace {

/// The child's exit status, or -1 if it crashed or hung.
template <class Child> int in_forked_child(Child child) {
  const pid_t process = fork();
  if (process == 0) {
    alarm(20);
    _exit(child());
  }
  int status = 0;
  waitpid(process, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST(Fork, AChildIsRefusedAndCanDestroyWhatItInherits) {
  const Device device = Device::open();
  Stream stream = device.new_stream();
  auto a = stream.upload(counting(200), 10, 20), out = stream.zeros<unsigned>(10, 20);
  Graph graph = stream.capture([&] { stream.launch<mix>(cover(200), a, a, out); });
  graph.replay(stream);
  Event event = stream.record();
  auto future = ones<int>(4).to_host().async_on(stream);

  const int accepted = in_forked_child([&] {
    const std::function<void()> uses[] = {[&] { stream.launch<mix>(cover(200), a, a, out); },
                                          [&] { stream.download(out); },
                                          [&] { stream.sync(); },
                                          [&] { graph.replay(stream); },
                                          [&] { event.sync(); },
                                          [&] { future.is_ready(); },
                                          [&] { device.new_stream(); },
                                          [] { Device::open(); }};
    int count = 0;
    for (const auto &use : uses)
      count += throws(Errc::device, "was forked", use) ? 0 : 1;
    std::ignore = std::tuple(std::move(stream), std::move(a), std::move(graph), std::move(event),
                             std::move(future));
    return count;
  });
  EXPECT_EQ(accepted, 0);
  EXPECT_EQ(stream.download(out)[199], 4 * 199U);
}

} // namespace
} // namespace kc::test
