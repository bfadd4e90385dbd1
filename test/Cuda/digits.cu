// Flat indices that are put together from quotients and remainders by sizes.
// RUN: %verdicts %s
// clang-format off
#define POSITION const int i = blockIdx.x * 256 + threadIdx.x

// A group's heads lie within the row only since the host has divided.
template <int Excess> __device__ void write_heads(float *out, int tokens, int heads, int ratio) {
  const int token = blockIdx.x, group = blockIdx.y, head = blockIdx.z;
  out[((token * heads) + group * (ratio + Excess) + head) * 64 + threadIdx.x] += 1;
}
__global__ void grouped(float *out, int tokens, int heads, int ratio) { write_heads<0>(out, tokens, heads, ratio); }     // proved
__global__ void spills_over(float *out, int tokens, int heads, int ratio) { write_heads<1>(out, tokens, heads, ratio); } // racy

template <int Excess> __device__ void permute(float *out, int n, int c, int h, int w) {
  POSITION;
  if (i >= n * c * h * w)
    return;
  const int image = i / (c * h * w), inner = i % (c * h * w);
  const int channel = inner / (h * w), pixel = inner % (h * w);
  out[((image * h + pixel / w) * w + pixel % w) * (c - Excess) + channel] += 1;
}
__global__ void channels_last(float *out, int n, int c, int h, int w) { permute<0>(out, n, c, h, w); } // proved
__global__ void too_narrow(float *out, int n, int c, int h, int w) { permute<1>(out, n, c, h, w); }    // racy

__global__ void split_heads(float *out, int rows, int heads, int width) { // proved
  const int batch = blockIdx.z / heads, head = blockIdx.z - batch * heads;
  POSITION;
  if (i < width)
    out[((batch * rows + blockIdx.y) * heads + head) * width + i] += 1;
}
__global__ void windows(float *out, int c, int kh, int kw, int oh, int ow) { // proved
  POSITION;
  if (i >= c * kh * kw)
    return;
  const int channel = i / (kh * kw), row = (i - channel * kh * kw) / kw, column = i % kw;
  const int image = blockIdx.z / oh, y = blockIdx.z % oh;
  out[((image * oh + y) * ow + blockIdx.y) * (c * kh * kw) + channel * kh * kw + row * kw + column] += 1;
}

void run(float *out, int n, int c, int h, int w, int k) {
  if (n <= 0 || c <= 0 || h <= 0 || w <= 0 || k <= 0)
    return;
  grouped<<<dim3(n, c, h / c), 64>>>(out, n, h, h / c);
  spills_over<<<dim3(n, c, h / c), 64>>>(out, n, h, h / c);
  channels_last<<<(n * c * h * w + 255) / 256, 256>>>(out, n, c, h, w);
  too_narrow<<<(n * c * h * w + 255) / 256, 256>>>(out, n, c, h, w);
  split_heads<<<dim3((w + 255) / 256, h, n * c), 256>>>(out, h, c, w);
  windows<<<dim3((c * k * k + 255) / 256, w, n * h), 256>>>(out, c, k, k, h, w);
}

// The quotient and the remainder pick a struct and its element.
struct Block { float scale; char values[32]; };
template <int Size> __device__ void quantise(Block *out, long width, long rows) {
  POSITION;
  const long at = (blockIdx.z * rows + blockIdx.y) * width + i;
  if (i < width)
    out[at / 32].values[at % Size] += 1;
}
__global__ void in_blocks(Block *out, long width, long rows) { quantise<32>(out, width, rows); }   // proved
__global__ void half_blocks(Block *out, long width, long rows) { quantise<16>(out, width, rows); } // racy

void run_blocks(Block *out, long n, int rows, int planes) {
  const long width = (n + 511) & ~511L;
  in_blocks<<<dim3((width + 255) / 256, rows, planes), 256>>>(out, width, rows);
  half_blocks<<<dim3((width + 255) / 256, rows, planes), 256>>>(out, width, rows);
}
