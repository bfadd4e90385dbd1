// The kernels of arguments.py. Each writes one number.
#include <kc/kc.h>

#pragma clang diagnostic ignored "-Wmathematical-notation-identifier-extension"

using Out = kc::DisjointSlice<double>;

double join(auto... digits) {
  double number = 0;
  ((number = number * 10 + static_cast<double>(digits)), ...);
  return number;
}

struct Pair {
  int first, second;
};

template <class... T> [[kc::kernel, kc::block(1)]] void digits(Out out, Pair pair, T... in) {
  out[kc::index_1d()] = join(pair.first, pair.second, in...);
}
template void digits(Out, Pair, long, long, long);

[[kc::kernel, kc::block(1)]]
void clashes(Out out, int in, int in_, int, int _4, int _shape, int a$b, int x² = 7) {
  out[kc::index_1d()] = join(in, in_, x² == 7 ? 3 : 5, _4, _shape, a$b, x²);
}

int is_(kc::Stream &) { return 1; }
int is(kc::Stream &) { return 2; }
int cost$(kc::Stream &) { return 3; }

// Python reads the micro sign as the Greek letter, and the ligature as two letters.
[[kc::kernel, kc::block(1)]] void units(Out out, int \u00B5, int \u03BC, int \uFB01t) {
  out[kc::index_1d()] = join(\u00B5, \u03BC, \uFB01t);
}
int \u00B5s(kc::Stream &) { return 1; }
int \u03BCs(kc::Stream &) { return 2; }

struct Base {
  int x;
};
struct Derived : Base {
  int x, from, from_;
};

[[kc::kernel, kc::block(1)]] void fields(Out out, Derived value) {
  out[kc::index_1d()] = join(value.Base::x, value.x, value.from, value.from_);
}

int span(kc::Stream &, const kc::Tensor<float> &, int low, int high) { return high - low; }
int span(kc::Stream &, const kc::Tensor<double> &, int high, int low) { return high - low; }

int either(kc::Stream &, int whole) { return whole; }
double either(kc::Stream &, double real) { return 2 * real; }

[[kc::kernel, kc::block(1)]]
void floats(Out out, kc::f16 half, float single, double full, kc::f8e4m3 e4m3) {
  out[kc::index_1d()] = static_cast<double>(half) + single + full + static_cast<double>(e4m3);
}

template <class T> [[kc::kernel, kc::block(1)]] void lone(Out out, T value) {
  out[kc::index_1d()] = static_cast<double>(value);
}
template void lone(Out, float);
template void lone(Out, double);
template void lone(Out, short);

template <float Single, int Count, double Full>
[[kc::kernel, kc::block(1)]] void constants(Out out) {
  out[kc::index_1d()] = Single + Count * Full;
}

template <auto Any> [[kc::kernel, kc::block(1)]] void any_constant(Out out) {
  out[kc::index_1d()] = Any;
}

template <class T = float> [[kc::kernel, kc::block(1)]] void by_default(Out out, T value) {
  out[kc::index_1d()] = value;
}
template void by_default(Out, float);

template <class T, class U>
[[kc::kernel, kc::block(1)]] void mixed(Out out, kc::Slice<T>, T like_array, U alone) {
  out[kc::index_1d()] = static_cast<double>(like_array) - alone;
}
template void mixed(Out, kc::Slice<float>, float, float);
