// Control flow that would take minutes to structure is refused at once.
// RUN: %verify -Xclang -verify-ignore-unexpected=note %s
#include <kc/kc.h>

#define CASES_1(n)                                                                                 \
  case n:                                                                                          \
    sum += in[sum + (n)];
#define CASES_4(n) CASES_1(4 * (n)) CASES_1(4 * (n) + 1) CASES_1(4 * (n) + 2) CASES_1(4 * (n) + 3)
#define CASES_16(n) CASES_4(4 * (n)) CASES_4(4 * (n) + 1) CASES_4(4 * (n) + 2) CASES_4(4 * (n) + 3)
#define CASES_64(n)                                                                                \
  CASES_16(4 * (n)) CASES_16(4 * (n) + 1) CASES_16(4 * (n) + 2) CASES_16(4 * (n) + 3)
[[kc::kernel, kc::block(64)]] void falls_through(kc::Slice<int> in, kc::DisjointSlice<int> out) {
  int sum = 0;
  switch (in[kc::index_1d()]) {
    // expected-error@+1 {{too many cases or labels fall through}}
    CASES_64(0) CASES_64(1) CASES_64(2) CASES_64(3)
  }
  out[kc::index_1d()] = sum;
}
