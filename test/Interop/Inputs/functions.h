// What functions.cu defines, and device_functions.cpp too.
#pragma once

#ifdef __CUDACC__
#define DEVICE __device__
#else
#define DEVICE [[kc::device]]
#endif

// The host passes these in one register, in two, and in memory.
struct Small {
  short low;
  char high;
};
struct Point {
  float x, y, z;
};
struct Large {
  double weights[5];
};

DEVICE Small swapped(Small value);
DEVICE Point scaled(Point point, float by);
DEVICE Large reversed(Large value, signed char bias);
DEVICE float norm_of(const float *values, int count);
DEVICE int global_thread();

/// For blocks of 64 threads.
DEVICE float block_total(float value);
DEVICE void count_odd(int *counter, int value);
DEVICE unsigned first_lane_with(unsigned value);
