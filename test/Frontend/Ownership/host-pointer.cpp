// Pointers at any depth of a kernel's parameter, and their fix-its.
// RUN: %verify %s
// RUN: not %kcc -fsyntax-only -ferror-limit=0 -fdiagnostics-parseable-fixits %s 2>&1 | FileCheck %s
// clang-format off
#include <kc/kc.h>

#include <array>
#include <vector>

// CHECK: fix-it:{{.*}}:{[[@LINE+1]]:25-[[@LINE+1]]:38}:"kc::Slice<float> "
[[kc::kernel]] void raw(const float *in) {} // expected-error {{'in' is a pointer into the host's memory, which a kernel cannot follow; pass a 'kc::Slice<float>' [kc-host-pointer]}}
// CHECK: fix-it:{{.*}}:{[[@LINE+1]]:43-[[@LINE+1]]:44}:""
[[kc::kernel]] void reference(const float &gain) {} // expected-error {{'gain' is a reference}}
// CHECK: fix-it:{{.*}}:"kc::DisjointSlice<int, 2> "
[[kc::kernel]] void owner(kc::Tensor<int, 2> out) {} // expected-error {{pass a 'kc::DisjointSlice<int, 2>'}}
[[kc::kernel]] void library(std::vector<int> list) {} // expected-error {{'list' has the type 'std::vector<int>', which holds a pointer}}
[[kc::kernel]] void code(float (*f)(float)) {} // expected-error {{'f' is a pointer to the host's code}}

struct Shape { virtual float area() const; };
[[kc::kernel]] void dynamic(Shape shape) {} // expected-error {{points to a virtual table}}

// CHECK: fix-it:{{.*}}:"kc::DisjointSlice<double> "
struct Node { int size; double *data; }; // expected-error {{'tree.nodes[0].data' is a pointer}}
struct Forest { std::array<Node, 2> nodes; };
struct Tree : Forest { kc::Slice<float> fine; };
[[kc::kernel]] void nested(Tree tree) {} // expected-note {{it is part of this parameter of 'nested'}}

template <class F> [[kc::kernel]] void apply(F f) {} // expected-note 6 {{it is part of this parameter of 'apply'}}

struct Model {
  float bias;
  void named(kc::Stream &s) {
    // CHECK: fix-it:{{.*}}:{[[@LINE+1]]:15-[[@LINE+1]]:15}:"*"
    auto f = [this] { return bias; }; // expected-error {{the lambda captures 'this'}}
    s.launch<apply<decltype(f)>>(kc::Grid{}, f); // expected-note {{'apply' is given that type here}}
  }
  void implied(kc::Stream &s) {
    // CHECK: fix-it:{{.*}}:{[[@LINE+1]]:16-[[@LINE+1]]:16}:", *this"
    auto f = [&] { return bias; }; // expected-error {{the lambda captures 'this'}}
    s.launch<KC_DEDUCE(apply)>(kc::Grid{}, f); // expected-note {{given that type here}}
  }
  void copied(kc::Stream &s) {
    s.launch<KC_DEDUCE(apply)>(kc::Grid{}, [*this] { return bias; });
  }
};

void captures(kc::Stream &s, float gain, std::vector<float> &host, const float *table) {
  // CHECK: fix-it:{{.*}}:{[[@LINE+1]]:17-[[@LINE+1]]:18}:""
  auto named = [&gain] { return gain; }; // expected-error {{the lambda captures 'gain' by reference, which a kernel cannot follow into the host's memory; capture it by value}}
  s.launch<KC_DEDUCE(apply)>(kc::Grid{}, named); // expected-note {{given that type here}}
  // CHECK: fix-it:{{.*}}:{[[@LINE+1]]:20-[[@LINE+1]]:20}:", gain"
  auto implied = [&] { return gain; }; // expected-error {{captures 'gain' by reference}}
  s.launch<KC_DEDUCE(apply)>(kc::Grid{}, [implied] { return implied(); }); // expected-note {{given that type here}}
  // CHECK-NOT: fix-it:
  auto heap = [&host] { return host[0]; }; // expected-error {{pass its data in a slice}}
  s.launch<KC_DEDUCE(apply)>(kc::Grid{}, heap); // expected-note {{given that type here}}
  auto pointer = [=] { return table[0]; }; // expected-error {{'f.table' is a pointer}}
  s.launch<KC_DEDUCE(apply)>(kc::Grid{}, pointer); // expected-note {{given that type here}}
}
