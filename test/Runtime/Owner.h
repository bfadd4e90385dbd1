// Plays a CUDA program that lends its streams and memory to kernelc.
#pragma once

#include "../../lib/Runtime/Gpu/Driver.h"
#include "Kernels.h"

#include <dlfcn.h>

namespace kc::test {

namespace cuda = detail::cuda;

/// Calls the driver, which must succeed, with GPU 0's context current for no longer than that.
template <class... Arguments> void call_driver(const char *name, Arguments... arguments) {
  static void *const library = dlopen("libcuda.so.1", RTLD_NOW);
  cuda::Context *context = nullptr;
  ASSERT_EQ(cuda::driver.context_retain(&context, 0), cuda::Result::success);
  const cuda::ContextScope scope(context);
  EXPECT_EQ(reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...), 0) << name;
}

inline void *const per_thread_stream = reinterpret_cast<void *>(2);

/// A stream of the owner's.
class CudaStream {
public:
  enum Kind : unsigned { blocking, non_blocking };

  explicit CudaStream(Kind kind = non_blocking) { call_driver("cuStreamCreate", &handle_, kind); }
  CudaStream(const CudaStream &) = delete;
  CudaStream &operator=(const CudaStream &) = delete;
  ~CudaStream() { call_driver("cuStreamDestroy_v2", handle_); }

  void *handle() const { return handle_; }
  Stream borrow() const { return Device::gpu().unsafe_borrow_stream(handle_); }
  void sync() const { call_driver("cuStreamSynchronize", handle_); }
  void wait_for(const CudaStream &other) const {
    void *event = nullptr;
    call_driver("cuEventCreate", &event, cuda::event_without_timing);
    call_driver("cuEventRecord", event, other.handle_);
    call_driver("cuStreamWaitEvent", handle_, event, 0U);
    call_driver("cuEventDestroy_v2", event);
  }

private:
  void *handle_ = nullptr;
};

/// An executable graph, captured in CUDA's strictest mode.
class CudaGraph {
public:
  template <class Work> CudaGraph(void *stream, Work work) {
    call_driver("cuStreamBeginCapture_v2", stream, cuda::CaptureMode::global);
    EXPECT_NO_THROW(work());
    void *graph = nullptr;
    call_driver("cuStreamEndCapture", stream, &graph);
    if (!graph)
      throw std::runtime_error("the capture was ruined");
    call_driver("cuGraphInstantiateWithFlags", &executable_, graph, 0ULL);
    call_driver("cuGraphDestroy", graph);
  }
  CudaGraph(const CudaGraph &) = delete;
  CudaGraph &operator=(const CudaGraph &) = delete;
  ~CudaGraph() { call_driver("cuGraphExecDestroy", executable_); }

  void launch(void *stream) const { call_driver("cuGraphLaunch", executable_, stream); }
  void run(void *stream) const {
    launch(stream);
    call_driver("cuStreamSynchronize", stream);
  }

private:
  void *executable_ = nullptr;
};

/// Tests that need a GPU, or the stand-in driver.
class OnGpu : public testing::Test {
protected:
  void SetUp() override {
    if (!Device::open().is_gpu())
      GTEST_SKIP() << "needs a GPU";
  }
};

} // namespace kc::test
