// What a GPU cannot run is one error, at the user's line, with the calls that lead there.
// RUN: %verify -ferror-limit=0 %s

#include <kc/device.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdarg>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

// clang-format off
using In = kc::Slice<int>;
using Out = kc::DisjointSlice<int>;
#define KERNEL(name) [[kc::kernel, kc::block(32)]] void name(In in, Out out, int n)
#define RESULT out[kc::index_1d()]

int *allocate() { return new int; } // expected-error {{a kernel cannot use the heap [kc-unsupported]}}
int *fresh() { return allocate(); } // expected-note {{in 'allocate', called from here}}
KERNEL(heap) { delete fresh(); }    // expected-note {{in 'fresh', called from here}}

KERNEL(vector) {
  std::vector<int> values(n); // expected-error {{cannot use the heap}}
  values.push_back(1);
  RESULT = values[0];
}
KERNEL(string) {
  std::string text(n, 'x'); // expected-error {{cannot use the heap}}
  text += std::to_string(n);
  RESULT = text.size();
}
KERNEL(map) {
  std::map<int, int> counts;
  RESULT = ++counts[n]; // expected-error {{cannot use the heap}}
}
KERNEL(shared_ptr) { RESULT = *std::make_shared<int>(n); } // expected-error {{cannot use the heap}}

struct Shape {
  virtual int area() const { return 1; }
};
struct Square : Shape {
  int area() const override { return 4; }
};
KERNEL(virtual_call) {
  Shape shape;
  Square square;
  RESULT = (n ? &shape : &square)->area(); // expected-error {{cannot call a virtual function}}
}

int up(int n) { return n + 1; }
int down(int n) { return n - 1; }
constexpr int (*steps[])(int) = {up, down};
KERNEL(chosen) { RESULT = (n ? up : down)(n); } // expected-error {{through a function pointer}}
KERNEL(listed) { RESULT = steps[n](n); }        // expected-error {{through a function pointer}}

int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); // expected-error {{'fibonacci(int)' is recursive}}
}
KERNEL(recursion) { RESULT = fibonacci(n); } // expected-note {{in 'fibonacci'}}
bool is_odd(int n);
bool is_even(int n) { return n == 0 || is_odd(n - 1); } // expected-note {{in 'is_odd'}}
bool is_odd(int n) { return n != 0 && is_even(n - 1); } // expected-error {{cannot use recursion}}
KERNEL(mutual) { RESULT = is_even(n); }                 // expected-note {{in 'is_even'}}
int spin(void *self) { return reinterpret_cast<int (*)(void *)>(self)(self) + 1; } // expected-error {{cannot use recursion}}
KERNEL(spins) { RESULT = spin(reinterpret_cast<void *>(spin)); } // expected-note {{in 'spin'}}

KERNEL(wide) {
  long double x = n; // expected-error {{cannot use 'long double'}}
  RESULT = static_cast<int>(std::sqrt(x) * x);
}

int counter;
thread_local int own;
const int late = up(counter);
extern const int elsewhere[4];
KERNEL(global) {
  RESULT = counter++; // expected-error {{cannot use 'counter', a variable that lives on the host}}
  RESULT += counter;
}
KERNEL(thread_global) { RESULT = own; }     // expected-error {{cannot use 'own'}}
KERNEL(late_global) { RESULT = late; }      // expected-error {{cannot use 'late'}}
KERNEL(no_value) { RESULT = elsewhere[n]; } // expected-error {{has no value in this file}}
KERNEL(static_local) {
  static int calls;
  RESULT = ++calls; // expected-error {{a variable that lives on the host}}
}
KERNEL(static_guard) {
  static const int first = n; // expected-error {{initialised at run time}}
  RESULT = first;
}
int hidden;
KERNEL(global_through_memory) {
  int local = 0, *places[] = {&local, &hidden};
  RESULT = *places[n]; // expected-error {{cannot use 'hidden'}}
}

int lookup(int key);
KERNEL(no_body) { RESULT = lookup(n); } // expected-error {{'lookup(int)', which has no body}}
int sum(int count, ...) {
  va_list list;
  va_start(list, count);
  return va_arg(list, int);
}
KERNEL(variadic) { RESULT = sum(1, n); } // expected-error {{the variadic function 'sum(int, ...)'}}
KERNEL(assembly) { asm volatile("nop"); } // expected-error {{the host's assembly code}}
KERNEL(assembly_goto) {
  asm goto("" :: ::done); // expected-error {{the host's assembly code}}
done:;
}
int jump(int n) {
  void *labels[] = {&&one, &&two};
  goto *labels[n]; // expected-error {{computed 'goto'}}
one:
  return 1;
two:
  return 2;
}
KERNEL(computed_goto) { RESULT = jump(n); } // expected-note {{in 'jump'}}
KERNEL(stack) {
  int *values = static_cast<int *>(__builtin_alloca(n)); // expected-error {{size is not a constant}}
  RESULT = values[n];
}
KERNEL(cycles) { RESULT = __builtin_readcyclecounter(); } // expected-error {{built-in 'readcyclecounter'}}

KERNEL(from_integer) { *reinterpret_cast<int *>(n) = 1; }     // expected-error {{pointer from an integer}}
KERNEL(from_constant) { *reinterpret_cast<int *>(4096) = 1; } // expected-error {{pointer from an integer}}
KERNEL(from_bits) { *std::bit_cast<int *>(long{n}) = 1; }     // expected-error {{[kc-host-pointer]}}
KERNEL(forged) {
  const Out mine(kc::abi::SliceData<1>{nullptr, {n}, {1}, 99});
  mine[0] = 1; // expected-error {{this slice is forged}}
}
KERNEL(retyped) { std::bit_cast<Out>(in)[0] = 1; } // expected-error {{'in' is an input}}
KERNEL(unconst) { const_cast<int &>(in[0]) = 1; }  // expected-error {{'in' is read-only}}
constexpr int primes[] = {2, 3, 5};
KERNEL(table) { const_cast<int &>(primes[n]) = 1; } // expected-error {{'primes' is read-only}}
KERNEL(axis) { RESULT = in.extent(1); } // expected-error {{has rank 1, so it has no axis 1 [kc-bounds]}}

KERNEL(shared) {
  kc::Shared<int, 1 << 30, 1 << 30, 64> huge; // expected-error {{but a block has at most 232448}}
  RESULT = huge(0, 0, n);
}
KERNEL(local) {
  int huge[1 << 28];
  RESULT = huge[n]; // expected-error {{with 'huge', a thread has 1073741824 bytes of local arrays}}
}

template <int N> int tree(int n) {
  if constexpr (N == 0)
    return n * n + 1;
  else
    return tree<N - 1>(tree<N - 1>(n));
}
KERNEL(exponential) { RESULT = tree<40>(n); } // expected-error {{once its calls are inlined}}
