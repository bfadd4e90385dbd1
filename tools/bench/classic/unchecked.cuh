// As much of <kc/kc.h> as the classic kernels use, in CUDA and with no checks. Tensors are dense,
// inputs are read through the non-coherent cache, and vectors are taken to be aligned.
#pragma once

#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

#define KERNEL(...) __global__ __launch_bounds__(kc::product(__VA_ARGS__))
#define POPCOUNT __popc
#define KC_INLINE __device__ __forceinline__

namespace kc {

using Index = std::int64_t;
using f16 = __half;
using bf16 = __nv_bfloat16;

constexpr int product(int x, int y = 1, int z = 1) { return x * y * z; }
template <class A, class B> constexpr auto ceil_div(A a, B b) { return (a + (b - 1)) / b; }

template <class T> struct Dim3 {
  T x, y, z;
};
KC_INLINE Dim3<int> thread_idx() { return {int(threadIdx.x), int(threadIdx.y), int(threadIdx.z)}; }
KC_INLINE Dim3<Index> block_idx() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
KC_INLINE Dim3<Index> grid_dim() { return {gridDim.x, gridDim.y, gridDim.z}; }
KC_INLINE Index index_1d() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
KC_INLINE Dim3<Index> index_2d() {
  return {index_1d(), Index{blockIdx.y} * blockDim.y + threadIdx.y, 0};
}
KC_INLINE void require(bool) {}
KC_INLINE void sync_threads() { __syncthreads(); }
KC_INLINE bool sync_threads_or(bool predicate) { return __syncthreads_or(predicate); }

KC_INLINE void sync_grid() { cooperative_groups::this_grid().sync(); }

enum class Order { relaxed, acq_rel };

template <class T> struct AtomicRef {
  KC_INLINE T fetch_add(T value, Order order = Order::relaxed) const {
    return order == Order::relaxed ? atomicAdd(element, value)
                                   : ref().fetch_add(value, cuda::memory_order_acq_rel);
  }
  KC_INLINE T fetch_or(T value) const { return atomicOr(element, value); }
  KC_INLINE T load() const { return ref().load(cuda::memory_order_relaxed); }
  KC_INLINE void store(T value) const { ref().store(value, cuda::memory_order_relaxed); }
  KC_INLINE auto ref() const { return cuda::atomic_ref<T, cuda::thread_scope_device>(*element); }

  T *element;
};
template <class T> KC_INLINE AtomicRef<T> atomic(T &element) { return {&element}; }

template <class T, int N> struct alignas(sizeof(T) * N) Vec {
  constexpr T &operator[](int i) { return elements[i]; }
  constexpr const T &operator[](int i) const { return elements[i]; }

  T elements[N];
};
using f32x2 = Vec<float, 2>;
using f32x4 = Vec<float, 4>;

template <class T> KC_INLINE T read_only(const T *from) {
  if constexpr (sizeof(T) == 16)
    return __builtin_bit_cast(T, __ldg(reinterpret_cast<const int4 *>(from)));
  else if constexpr (std::is_class_v<T> && sizeof(T) == 8)
    return __builtin_bit_cast(T, __ldg(reinterpret_cast<const int2 *>(from)));
  else
    return __ldg(from);
}

template <class T, int Rank> struct View {
  using value_type = T;

  KC_INLINE Index extent(int axis) const { return extents[axis]; }
  KC_INLINE Index size() const { return extents[0]; }
  template <class... I> KC_INLINE T *at(I... indices) const {
    Index offset = 0;
    int axis = 0;
    ((offset = offset * extents[axis++] + indices), ...);
    return data + offset;
  }

  T *data;
  Index extents[Rank];
};

template <class T, int Rank = 1> struct Slice : View<T, Rank> {
  template <class... I> KC_INLINE T operator()(I... i) const { return read_only(this->at(i...)); }
  KC_INLINE T operator[](Index i) const { return (*this)(i); }
};
template <class T, int Rank = 1> struct DisjointSlice : View<T, Rank> {
  template <class... I> KC_INLINE T &operator()(I... i) const { return *this->at(i...); }
  KC_INLINE T &operator[](Index i) const { return (*this)(i); }
};
template <class T> struct ScatterSlice : View<T, 1> {
  KC_INLINE void store(T value, Index i) const { *this->at(i) = value; }
};
template <class T> struct AtomicSlice : View<T, 1> {
  KC_INLINE AtomicRef<T> operator[](Index i) const { return {this->at(i)}; }
};

/// Each declaration of a shared array has its own `Number`, and so its own memory.
template <int Number> struct Declaration {
  template <class T, int... Extents> struct Shared {
    using value_type = T;

    template <class... I> KC_INLINE T *at(I... indices) const {
      __shared__ __align__(16) T data[(Extents * ...)];
      int offset = 0;
      ((offset = offset * Extents + int(indices)), ...);
      return data + offset;
    }
    template <class... I> KC_INLINE T &operator()(I... i) const { return *at(i...); }
    KC_INLINE T &operator[](int i) const { return *at(i); }
  };
};
#define Shared Declaration<__COUNTER__>::Shared

template <class T> struct DynamicShared {
  KC_INLINE Index size() const { return 0; }
  KC_INLINE T &operator[](int i) const {
    extern __shared__ __align__(16) char dynamic[];
    return reinterpret_cast<T *>(dynamic)[i];
  }
};

template <int N, class T, int Rank, class... I>
KC_INLINE Vec<T, N> load_vec(Slice<T, Rank> array, I... i) {
  return read_only(reinterpret_cast<const Vec<T, N> *>(array.at(i...)));
}
template <int N, class Array, class... I> KC_INLINE auto load_vec(const Array &array, I... i) {
  return *reinterpret_cast<const Vec<typename Array::value_type, N> *>(array.at(i...));
}
template <class Array, class V, class... I> KC_INLINE void store_vec(Array &array, V v, I... i) {
  *reinterpret_cast<V *>(array.at(i...)) = v;
}

KC_INLINE unsigned shared_address(const void *element) { return __cvta_generic_to_shared(element); }
template <int N, class T, int Rank, class... I> KC_INLINE void copy_async(T &to, Slice<T, Rank> from, I... i) {
  static_assert(N * sizeof(T) == 16);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(&to)), "l"(from.at(i...)));
}
KC_INLINE void commit_copies() { asm volatile("cp.async.commit_group;"); }
template <int Pending> KC_INLINE void wait_copies() { asm volatile("cp.async.wait_group %0;" ::"n"(Pending)); }

namespace fast {
KC_INLINE float rsqrt(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
KC_INLINE float exp(float x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504F));
  return x;
}
KC_INLINE float tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}
} // namespace fast

namespace warp {
KC_INLINE int lane() { return threadIdx.x % 32; }
KC_INLINE void sync() { __syncwarp(); }
KC_INLINE unsigned ballot(bool predicate) { return __ballot_sync(~0U, predicate); }
template <class T> KC_INLINE T shuffle_down(T v, int by) { return __shfl_down_sync(~0U, v, by); }
template <int Count> KC_INLINE Vec<bf16, 2 * Count> load_matrix(const bf16 &row) {
  Vec<unsigned, Count> words;
  if constexpr (Count == 2)
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];" : "=r"(words[0]), "=r"(words[1]) : "r"(shared_address(&row)));
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(shared_address(&row)));
  return reinterpret_cast<const Vec<bf16, 2 * Count> &>(words);
}
KC_INLINE f32x4 mma(const Vec<bf16, 8> &rows, const Vec<bf16, 4> &columns, f32x4 sum) {
  const auto *a = reinterpret_cast<const unsigned *>(&rows), *b = reinterpret_cast<const unsigned *>(&columns);
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  return sum;
}
template <int Size> struct Group {
  KC_INLINE static int lane() { return threadIdx.x % Size; }
  template <class T, class Combine> KC_INLINE static T reduce(T v, Combine combine) {
    for (int step = 1; step < Size; step *= 2)
      v = combine(v, __shfl_xor_sync(~0U, v, step));
    return v;
  }
  template <class T> KC_INLINE static T sum(T v) {
    return reduce(v, [](T a, T b) { return a + b; });
  }
};
template <class T> KC_INLINE T sum(T v) { return Group<32>::sum(v); }
template <class T> KC_INLINE T inclusive_scan(T v) {
  for (int step = 1; step < 32; step *= 2)
    if (const T before = __shfl_up_sync(~0U, v, step); lane() >= step)
      v += before;
  return v;
}
} // namespace warp

/// kernelc knows the size of the block. All the kernels that call these have 256 threads.
inline constexpr int block_warps = 8;

template <class T, class Use> KC_INLINE T with_warp_totals(T total, Use use) {
  __shared__ __align__(16) T totals[block_warps];
  if (warp::lane() == 31)
    totals[threadIdx.x / 32] = total;
  __syncthreads();
  const T result = use(totals);
  __syncthreads();
  return result;
}
template <class T, class Combine> KC_INLINE T block_reduce(T v, Combine combine) {
  return with_warp_totals(warp::Group<32>::reduce(v, combine), [&](const T *totals) {
    T all = totals[0];
    for (int other = 1; other < block_warps; ++other)
      all = combine(all, totals[other]);
    return all;
  });
}
template <class T> KC_INLINE T block_sum(T v) {
  return block_reduce(v, [](T a, T b) { return a + b; });
}
KC_INLINE float block_max(float v) {
  return block_reduce(v, [](float a, float b) { return fmaxf(a, b); });
}
template <class T> KC_INLINE T block_exclusive_scan(T v) {
  const T inclusive = warp::inclusive_scan(v), before = __shfl_up_sync(~0U, inclusive, 1);
  return with_warp_totals(inclusive, [&](const T *totals) {
    T sum = 0;
    for (int other = 0; other < block_warps; ++other)
      if (other < threadIdx.x / 32)
        sum += totals[other];
    return warp::lane() == 0 ? sum : sum + before;
  });
}

struct Grid {
  Index x = 1, y = 1, z = 1;
  operator dim3() const { return dim3(x, y, z); }
};
struct Config {
  Grid grid, block;
  Index shared_bytes = 0;
};

inline void succeed(cudaError_t result) {
  if (result == cudaSuccess)
    return;
  std::fprintf(stderr, "FAILED: %s\n", cudaGetErrorString(result));
  std::abort();
}

/// CUDA must be told which kernels use `sync_grid`.
template <auto Kernel> inline constexpr bool waits_for_grid = false;

template <class T, int Rank> struct Tensor {
  template <template <class, int> class Kind> operator Kind<T, Rank>() const { return {view}; }
  operator ScatterSlice<T>() const { return {view}; }
  operator AtomicSlice<T>() const { return {view}; }

  View<T, Rank> view;
  std::size_t count;
  std::shared_ptr<void> owner;
};

struct Stream {
  template <class T, class... I> auto upload(const std::vector<T> &values, I... extents) {
    T *data = nullptr;
    succeed(cudaMalloc(&data, values.size() * sizeof(T)));
    succeed(cudaMemcpy(data, values.data(), values.size() * sizeof(T), cudaMemcpyDefault));
    return Tensor<T, sizeof...(I)>{{data, {extents...}}, values.size(), {data, cudaFree}};
  }
  template <class T, int Rank> std::vector<T> download(const Tensor<T, Rank> &tensor) {
    std::vector<T> values(tensor.count);
    succeed(
        cudaMemcpy(values.data(), tensor.view.data, tensor.count * sizeof(T), cudaMemcpyDefault));
    return values;
  }
  /// Only with zero.
  template <class T> void fill(const Tensor<T, 1> &tensor, T) {
    succeed(cudaMemsetAsync(tensor.view.data, 0, tensor.count * sizeof(T)));
  }
  template <auto Kernel, class... Arguments>
  void launch(Config shape, const Arguments &...arguments) {
    cudaLaunchAttribute cooperative{.id = cudaLaunchAttributeCooperative, .val = {.cooperative = 1}};
    const cudaLaunchConfig_t config{shape.grid, shape.block, std::size_t(shape.shared_bytes), nullptr, &cooperative, waits_for_grid<Kernel>};
    succeed(cudaLaunchKernelEx(&config, Kernel, arguments...));
  }
};

} // namespace kc
