// RUN: %verify -Xclang -verify-ignore-unexpected=note -Wno-format -Wno-format-security %s
#include <kc/kc.h>

#include <cstdio>

[[kc::kernel]] void formats(kc::Slice<char> text, int n) {
  std::printf("%d %d\n", n);   // expected-error {{lacks an argument for '%d'}}
  std::printf("%ld\n", n);     // expected-error {{has the wrong type for '%ld'}}
  std::printf("%5.1f\n", n);   // expected-error {{has the wrong type for '%5.1f'}}
  std::printf("%n", &n);       // expected-error {{has no conversion '%n'}}
  std::printf("%");            // expected-error {{has no conversion '%'}}
  std::printf("%s", &text[0]); // expected-error {{'%s' prints only literals}}
  std::printf(&text[0]);       // expected-error {{the format of 'printf' must be a literal}}
  kc::unsafe_ptx(&text[0]);    // expected-error {{inline PTX must be a literal}}
}

[[kc::kernel]] void scope(kc::AtomicSlice<int> x, kc::Scope scope) {
  x[0].fetch_add(1, kc::Order::relaxed, scope); // expected-error {{must be a constant}}
}

[[kc::kernel]] void two_dynamic_arrays() {
  kc::DynamicShared<int> a;
  kc::DynamicShared<int> b; // expected-error {{only one 'kc::DynamicShared'}}
  a[0] = b[0];
}
