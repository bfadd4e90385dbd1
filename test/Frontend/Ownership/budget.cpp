// One call whose summary, with the caller's conditions put in, takes exponential time to combine.
// RUN: %kernelc check %s
#include <kc/kc.h>

[[kc::kernel]] void copy(kc::DisjointSlice<float> to, kc::Slice<float> from) {
  to[kc::index_1d()] = from[kc::index_1d()];
}

template <int... I> struct Pairs {
  static void launch(kc::Stream &stream, kc::Tensor<float> &a, kc::Tensor<float> &b,
                     decltype(I != 0)... first, decltype(I != 0)... second) {
    if (((first && second) || ...))
      stream.launch<copy>(kc::cover(1), a, b);
  }
  static void run(kc::Stream &stream, kc::Tensor<float> &a, kc::Tensor<float> &b,
                  decltype(I + 0)... x, decltype(I + 0)... y) {
    launch(stream, a, b, x > 0 ..., y > 0 ...);
  }
};
template struct Pairs<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                      22, 23, 24, 25, 26, 27, 28, 29, 30, 31>;
