// The whole library of kernels. Only those that a program calls are compiled.
#pragma once

#include <kc/kernels/argmax.h>
#include <kc/kernels/attention.h>
#include <kc/kernels/attention_backward.h>
#include <kc/kernels/cross_entropy.h>
#include <kc/kernels/embedding.h>
#include <kc/kernels/embedding_backward.h>
#include <kc/kernels/gemm.h>
#include <kc/kernels/grouped_gemm.h>
#include <kc/kernels/histogram.h>
#include <kc/kernels/kv_cache.h>
#include <kc/kernels/map.h>
#include <kc/kernels/norm.h>
#include <kc/kernels/norm_backward.h>
#include <kc/kernels/quantized_gemm.h>
#include <kc/kernels/rope.h>
#include <kc/kernels/sample.h>
#include <kc/kernels/scan.h>
#include <kc/kernels/select.h>
#include <kc/kernels/softmax.h>
#include <kc/kernels/softmax_backward.h>
#include <kc/kernels/sort.h>
#include <kc/kernels/sum.h>
#include <kc/kernels/transpose.h>
