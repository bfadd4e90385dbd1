// Attributes that are wrong wherever they stand, which the parser refuses.
// RUN: %verify %s

// clang-format off
int variable;
constexpr int constant = 32;
[[using kc: kernel, block(constant)]] void fine() {}

[[kc::kernel, kc::block(variable)]] void named() {} // expected-error {{'kc::block' takes integer constants [kc-contract]}}
[[kc::kernel, kc::block(variable + 1)]] void sum() {} // expected-error {{takes integer constants}}
[[kc::kernel, kc::block(1.5)]] void fraction() {} // expected-error {{takes integer constants}}
[[kc::kernel, kc::block("32")]] void text() {} // expected-error {{takes integer constants}}
[[kc::kernel, kc::block(missing)]] void unknown() {} // expected-error {{undeclared identifier 'missing'}}
[[kc::kernel, kc::block]] void none() {} // expected-error {{takes 1 to 3 arguments, but has 0}}
[[kc::kernel, kc::block(1, 1, 1, 1)]] void four() {} // expected-error {{takes 1 to 3 arguments, but has 4}}
[[kc::kernel(1)]] void argument() {} // expected-error {{takes 0 arguments, but has 1}}
[[kc::kernel]] int object; // expected-error {{applies only to a function}}

template <class T> [[kc::kernel, kc::block(T::size)]] void late() {} // expected-error {{constant expression}} expected-note 0+ {{}}
struct Mutable { static int size; }; // expected-note 0+ {{}}
template void late<Mutable>(); // expected-note {{in instantiation}}
