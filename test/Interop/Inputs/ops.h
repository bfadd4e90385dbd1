// Between code from kernelc and code from another compiler. It needs neither's headers.
#pragma once

struct CUstream_st; // NOLINT(readability-identifier-naming)

/// y += gain * x, on the caller's stream and memory. Null stands for the CPU device's own stream.
void axpy(CUstream_st *cuda_stream, float gain, const float *x, float *y, long count);

/// c = a @ b, for row-major matrices of `n` by `n`.
using Multiply = void(CUstream_st *cuda_stream, const float *a, const float *b, float *c, int n);
/// Whether `multiply` works on kernelc's tensors, between two of its kernels.
bool check_lending(Multiply *multiply);
