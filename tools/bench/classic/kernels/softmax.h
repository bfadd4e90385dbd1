// The softmax of each row, with a block for each.
#pragma once

#include "../run.h"

KERNEL(256) void softmax(kc::Slice<float, 2> in, kc::DisjointSlice<float, 2> out) {
  kc::require(in.extent(0) == kc::grid_dim().x);
  kc::require(out.extent(0) == in.extent(0) && out.extent(1) == in.extent(1));
  const Index row = kc::block_idx().x, cols = in.extent(1);
  const int t = kc::thread_idx().x;
  float top = -INFINITY;
  for (Index c = t; c < cols; c += 256)
    top = std::fmax(top, in(row, c));
  top = kc::block_max(top);
  float sum = 0;
  for (Index c = t; c < cols; c += 256)
    sum += kc::fast::exp(in(row, c) - top);
  const float scale = 1 / kc::block_sum(sum);
  for (Index c = t; c < cols; c += 256)
    out(row, c) = kc::fast::exp(in(row, c) - top) * scale;
}

template <auto Kernel> void drive_row_softmax(Run &run) {
  const Index rows = run.size(3, 8192), cols = run.size(600, 4096);
  const auto in = run.random(-20, 20, rows, cols), out = run.zeros(rows, cols);
  run.launch<Kernel>({{rows}, {256}}, in, out);
  run.expect(out, 1e-6, [&](Index i) {
    const Index first = i - i % cols;
    return 1 / sum_of(first, first + cols, [&](Index j) { return std::exp(in[j] - in[i]); });
  });
}

DRIVER(softmax) { drive_row_softmax<softmax>(run); }
