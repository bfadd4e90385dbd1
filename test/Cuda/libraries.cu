// Cooperative groups, CUB and libcu++.
// RUN: %verdicts %s --block=128
// clang-format off
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cuda/atomic>
#include <mma.h>

namespace cg = cooperative_groups;
#define T threadIdx.x
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

template <typename Group> __device__ void exchange(const Group &group, int *x, int distance) {
  __shared__ int s[128];
  s[T] = x[ID];
  group.sync();
  x[ID] = s[T ^ distance];
}
__global__ void block(int *x) { exchange(cg::this_thread_block(), x, 64); }                            // proved
__global__ void tile(int *x) { exchange(cg::tiled_partition<8>(cg::this_thread_block()), x, 4); }      // proved
__global__ void past_tile(int *x) { exchange(cg::tiled_partition<8>(cg::this_thread_block()), x, 8); } // racy
__global__ void sized_tile(int *x) { exchange(cg::tiled_partition(cg::this_thread_block(), 16), x, 8); }       // proved
__global__ void past_sized_tile(int *x) { exchange(cg::tiled_partition(cg::this_thread_block(), 16), x, 16); } // racy
template <int Spacing> __device__ void fold(cg::thread_group group, int *x) {
  __shared__ int s[128];
  int *own = s + T / 16 * Spacing;
  for (int i = group.size() / 2; i > 0; i /= 2) {
    own[group.thread_rank()] = x[ID];
    group.sync();
    if (group.thread_rank() < i)
      x[ID] += own[group.thread_rank() + i];
    group.sync();
  }
}
__global__ void ranks(int *x) { fold<16>(cg::tiled_partition<16>(cg::this_thread_block()), x); }         // proved
__global__ void ranks_overlap(int *x) { fold<15>(cg::tiled_partition<16>(cg::this_thread_block()), x); } // racy
__global__ void any_group(int *x) { exchange<cg::thread_group>(cg::this_thread_block(), x, 64); }      // proved
__global__ void tile_sums(const float *x, float *sums, int n) { // proved
  const auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  const int row = blockIdx.x * tile.meta_group_size() + tile.meta_group_rank();
  if (row >= n)
    return;
  const float sum = cg::reduce(tile, cg::inclusive_scan(tile, x[ID]), cg::plus<float>());
  if (tile.any(sum > 0) && tile.thread_rank() == 0)
    sums[row] = sum;
}
template <int Size> __device__ auto wide() { return cg::tiled_partition<Size>(cg::this_thread_block()); }
__global__ void wide_tile(int *x) { exchange(wide<64>(), x, 32); }      // proved
__global__ void past_wide_tile(int *x) { exchange(wide<64>(), x, 64); } // racy
__global__ void block_as_tile(int *x) { exchange(wide<128>(), x, 64); } // proved
__global__ void one_wide_tile(int *x, int *sums) { // proved
  const auto tile = wide<64>();
  if (tile.meta_group_rank() == 0)
    return;
  exchange(tile, x, 32);
  const int sum = cg::reduce(tile, tile.shfl(x[ID], 40), cg::plus<int>());
  if (tile.thread_rank() == 0)
    sums[blockIdx.x] = sum;
}
__global__ void wide_tile_unsynced(int *x) { // racy
  __shared__ int s[128];
  wide<64>().sync();
  s[T] = x[ID];
  x[ID] = s[T ^ 32];
}
__global__ void half_of_wide_tile() { // divergent
  const auto tile = wide<64>();
  if (T < 32)
    tile.sync();
}
__global__ void grid(int *x, int *y, int steps) { // proved
  const cg::grid_group grid = cg::this_grid();
  for (int i = 0; i < steps; ++i) {
    y[grid.thread_rank()] = x[grid.thread_rank() + 1];
    grid.sync();
    x[grid.thread_rank()] = y[0];
    grid.sync();
  }
}
__global__ void grid_once(int *x, int *y, int steps) { // racy
  for (int i = 0; i < steps; ++i) {
    y[ID] = x[ID + 1];
    cg::this_grid().sync();
    x[ID] = y[0];
  }
}
__global__ void grid_in_part() { // divergent
  if (blockIdx.x == 0)
    cg::this_grid().sync();
}

template <cub::BlockReduceAlgorithm Algorithm> __global__ void reduce(const float *x, float *y) { // proved
  using Reduce = cub::BlockReduce<float, 128, Algorithm>;
  __shared__ typename Reduce::TempStorage scratch;
  const float sum = Reduce(scratch).Sum(x[ID]);
  if (T == 0)
    y[blockIdx.x] = sum;
}
template __global__ void reduce<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(const float *, float *);
template __global__ void reduce<cub::BLOCK_REDUCE_RAKING>(const float *, float *);
template __global__ void reduce<cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>(const float *, float *);

__global__ void reduce_twice(const double *x, double *y) { // racy
  using Reduce = cub::BlockReduce<double, 128>;
  __shared__ Reduce::TempStorage scratch;
  const double sum = Reduce(scratch).Sum(x[ID]);             // here
  const double squares = Reduce(scratch).Sum(x[ID] * x[ID]); // here
  if (T == 0)
    y[blockIdx.x] = sum / squares;
}

template <cub::BlockScanAlgorithm Algorithm> __global__ void scan(int *x) { // proved
  using Load = cub::BlockLoad<int, 128, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<int, 128, Algorithm>;
  using Store = cub::BlockStore<int, 128, 4, cub::BLOCK_STORE_TRANSPOSE>;
  __shared__ union {
    Load::TempStorage load;
    typename Scan::TempStorage scan;
    Store::TempStorage store;
  } scratch;
  int items[4];
  Load(scratch.load).Load(x + 512 * blockIdx.x, items);
  __syncthreads();
  Scan(scratch.scan).ExclusiveSum(items, items);
  __syncthreads();
  Store(scratch.store).Store(x + 512 * blockIdx.x, items);
}
template __global__ void scan<cub::BLOCK_SCAN_RAKING>(int *);
template __global__ void scan<cub::BLOCK_SCAN_WARP_SCANS>(int *);

template <int Lanes> __global__ void warps(long long *x) { // proved
  using Reduce = cub::WarpReduce<long long, Lanes>;
  using Scan = cub::WarpScan<long long, Lanes>;
  __shared__ typename Reduce::TempStorage sums[128 / Lanes];
  __shared__ typename Scan::TempStorage scans[128 / Lanes];
  long long v = Reduce(sums[T / Lanes]).Sum(x[ID]);
  Scan(scans[T / Lanes]).InclusiveSum(v, v);
  x[ID] = v;
}
template __global__ void warps<8>(long long *);
template __global__ void warps<32>(long long *);

__global__ void atomic_ref(int *x) { // proved
  cuda::atomic_ref<int, cuda::thread_scope_device> count(*x);
  count.store(count.load(cuda::memory_order_relaxed) + ID, cuda::memory_order_relaxed);
}

template <int Rows> __device__ void multiply(const half *a, float *c) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  float *own = c + ID / 32 * Rows * 16;
  load_matrix_sync(left, a, 16);
  load_matrix_sync(right, a, 16);
  load_matrix_sync(sum, own, 16, mem_row_major);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(own, sum, 16, mem_row_major);
}
__global__ void fragments(const half *a, float *c) { multiply<16>(a, c); }         // proved
__global__ void fragments_overlap(const half *a, float *c) { multiply<15>(a, c); } // racy
