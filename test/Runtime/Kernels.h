// What the compiler would make of a kernel, written out, and what else the tests share.
#pragma once

#include <kc/host.h>

#include <gtest/gtest.h>

#include <cstring>
#include <mutex>
#include <numeric>
#include <string>
#include <vector>

namespace kc::test {

using Body = void (*)(const void *arguments, abi::Thread *thread);

constexpr abi::Entry cpu_entry(Body body, bool cooperative = false) {
  return {nullptr, body, 0, 0, 0, 0, 0, 0, cooperative ? 1U : 0U};
}

struct KernelSpec {
  const char *name = "";
  std::vector<const char *> params = {};
  std::vector<abi::Entry> cpu = {};
  const char *ptx = nullptr;
  /// The forms in `ptx`. By default there is one, called `name`.
  std::vector<abi::Entry> gpu = {};
  std::vector<abi::Site> sites = {};
  bool (*check)(const void *, const abi::Shape *, abi::FaultRecord *) = nullptr;
  abi::Track track = abi::Track::simt;
  Dim3<int> block = {0, 0, 0};
  int domain = 1;
  int max_threads = 0;
  bool whole_warps = false;
};

/// A kernel's descriptor. Calling it does what the kernel's body does on the host.
class Stub {
public:
  explicit Stub(KernelSpec spec);

  template <class... A> void operator()(const A &...arguments) {
    std::call_once(described_, [&] { (describe(arguments), ...); });
    alignas(16) char buffer[256] = {};
    [[maybe_unused]] std::size_t index = 0;
    (std::memcpy(buffer + params_[index++].offset, &arguments, sizeof arguments), ...);
    kc_kernel_called(&kernel_, buffer);
  }

private:
  template <class A> void describe(const A &argument) {
    add_param(sizeof(A), alignof(A), std::is_same_v<A, int> ? abi::Scalar::i32 : abi::Scalar{});
    if constexpr (requires { detail::slice_kind(&argument); }) {
      using Kind = decltype(detail::slice_kind(&argument));
      add_slice(Kind::rank, sizeof(typename Kind::Element), Kind::access, tile_of(&argument));
    }
  }
  static std::vector<int> tile_of(const void *) { return {}; }
  template <class T, int... E> static std::vector<int> tile_of(const TileOut<T, E...> *) {
    return {E...};
  }
  void add_param(std::uint32_t size, std::uint32_t alignment, abi::Scalar type);
  void add_slice(std::uint32_t rank, std::uint32_t element_size, abi::Access access,
                 const std::vector<int> &tile);

  KernelSpec spec_;
  std::once_flag described_;
  std::vector<abi::Param> params_;
  std::vector<abi::SliceParam> slices_;
  abi::Array<abi::Entry> cpu_entries_, gpu_entries_;
  std::vector<abi::Image> images_;
  void *module_state_ = nullptr, *kernel_state_ = nullptr;
  abi::Module module_;
  abi::Kernel kernel_;
};

/// A stub is never destroyed, like the constant data that it stands for.
#define KC_STUB(...) static ::kc::test::Stub &stub = *new ::kc::test::Stub({__VA_ARGS__})

template <class T> T &at(const abi::SliceData<1> &slice, Index index) {
  return static_cast<T *>(slice.data)[index * slice.strides[0]];
}
template <class T> T &at(const abi::SliceData<2> &slice, Index row, Index column) {
  return static_cast<T *>(slice.data)[row * slice.strides[0] + column * slice.strides[1]];
}
inline Index index_1d(const abi::Thread &thread) {
  return thread.block_idx[0] * thread.shape.block[0] + thread.thread_idx[0];
}

/// out = 3 * a + b, on both kinds of device, with a thread for each element in row-major order and
/// 64 to a block. It requires equal extents.
void mix(Slice<unsigned, 2> a, Slice<unsigned, 2> b, DisjointSlice<unsigned, 2> out);

/// Keeps a stream of the CPU device busy until it is opened or destroyed.
class Gate {
public:
  explicit Gate(Stream &stream);
  Gate(const Gate &) = delete;
  Gate &operator=(const Gate &) = delete;
  ~Gate() { open(); }
  void open() const;

private:
  int number_;
};

inline unsigned *address_of(const Tensor<unsigned, 2> &tensor) {
  return reinterpret_cast<unsigned *>(detail::Internals::view(tensor).layout.data);
}

/// 0, 1, 2...
template <class T = unsigned> std::vector<T> counting(Index count) {
  std::vector<T> values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), T{});
  return values;
}

/// Succeeds if `action` throws `code` with `words` in its message.
template <class Action>
testing::AssertionResult throws(Errc code, const std::string &words, Action action) {
  try {
    action();
  } catch (const Error &error) {
    if (error.code() == code && std::string(error.what()).find(words) != std::string::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "code " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

#define EXPECT_ERROR(code, words, ...)                                                             \
  EXPECT_TRUE(::kc::test::throws(::kc::Errc::code, words, [&] { __VA_ARGS__; }))

} // namespace kc::test
