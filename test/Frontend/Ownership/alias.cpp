// Overlaps within one function, whatever lies between the tensor and the launch.
// RUN: %verify -Xclang -verify-ignore-unexpected=note -ferror-limit=0 %s
#include "Inputs/kernels.h"

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>

[[kc::kernel]] void biased(kc::DisjointSlice<float> out, std::optional<kc::Slice<float>> bias) {}

void optional(Stream &s, Tensor &a, Tensor &b) {
  s.launch<biased>(grid, a, b);
  s.launch<biased>(grid, a, std::nullopt);
  s.launch<biased>(grid, a, a); // expected-error {{'a' is both read and written [kc-alias]}}
}

void plain(Stream &s, Tensor &a, Tensor &b, bool flag) {
  s.launch<add>(grid, a, a, b);
  s.launch<add>(grid, a, b, a); // expected-error {{'a' is both read and written [kc-alias]}}
  s.launch<split>(grid, a, a);  // expected-error {{'a' is written through two arguments}}
  s.launch<KC_DEDUCE(scale)>(grid, 2.0f, a, b);
  s.launch<KC_DEDUCE(scale)>(grid, 2.0f, a, a); // expected-error {{kc-alias}}
  s.launch<scale<float>>(grid, 2, b, b);        // expected-error {{kc-alias}}
  s.launch<copy>(grid, std::as_const(a), a);    // expected-error {{kc-alias}}
  auto prepared = kc::prepare<copy>(s.device(), grid);
  s.launch(prepared, a, b);
  s.launch(prepared, b, b); // expected-error {{kc-alias}}
  if (flag && ask())
    s.launch<copy>(grid, a, a); // expected-error {{kc-alias}}
  for (Index i = 0; i < 3; ++i)
    if (ask())
      s.launch<copy>(grid, a, a); // expected-error {{kc-alias}}
  try {
    log("before");
    s.launch<copy>(grid, a, a); // expected-error {{kc-alias}}
  } catch (const kc::Error &) {
    s.launch<copy>(grid, b, b); // expected-error {{kc-alias}}
  }
  s.launch<tiled<64>>(a.partition<64>(), b);
  s.launch<tiled<64>>(a.partition<64>(), a); // expected-error {{kc-alias}}
  auto pieces = kc::partition<64>(b);
  s.launch<KC_DEDUCE(tiled)>(pieces, b); // expected-error {{the output 'pieces' overlaps 'b'}}
}

void pointers(Stream &s, bool flag, int mode) {
  auto a = s.zeros<float>(64), b = s.zeros<float>(64);
  const Tensor &seen = a;
  Tensor *p = &a, **pp = &p;
  s.launch<copy>(grid, seen, **pp); // expected-error {{the output '**pp' overlaps 'seen'}}
  *pp = &b;
  s.launch<copy>(grid, seen, *p);
  s.launch<copy>(grid, a, flag ? a : b);
  s.launch<copy>(grid, flag ? a : b, flag ? b : a);
  s.launch<copy>(grid, flag ? a : b, flag ? a : b); // expected-error {{kc-alias}}
  Tensor &either = ask() ? a : b;
  s.launch<copy>(grid, a, either);
  s.launch<copy>(grid, either, either); // expected-error {{kc-alias}}
  if (&either != &a)
    s.launch<copy>(grid, a, either);
  if (&seen != &a)
    s.launch<copy>(grid, seen, a);
  if (flag)
    p = &a;
  if (flag)
    s.launch<copy>(grid, a, *p); // expected-error {{kc-alias}}
  switch (mode) {
  case 0:
    p = &b;
    break;
  default:
    p = &b;
  }
  s.launch<copy>(grid, b, *p); // expected-error {{kc-alias}}
}

void reassigned(Stream &s) {
  auto a = s.zeros<float>(64), b = s.zeros<float>(64);
  auto old = a.view();
  s.launch<copy>(grid, old, a); // expected-error {{kc-alias}}
  std::swap(a, b);
  s.launch<copy>(grid, old, a);
  s.launch<copy>(grid, old, b); // expected-error {{kc-alias}}
  auto kept = std::move(b);
  s.launch<copy>(grid, old, kept); // expected-error {{kc-alias}}
  auto last = std::exchange(kept, s.clone(old));
  s.launch<copy>(grid, old, kept);
  s.launch<copy>(grid, old, last); // expected-error {{kc-alias}}
  refill(last);
  s.launch<copy>(grid, old, last);
  auto none = s.zeros<float>(0);
  s.launch<copy>(kc::cover(0), none, none);
}

void pingPong(Stream &s, int steps) {
  auto a = s.zeros<float>(64), b = s.zeros<float>(64);
  Tensor *from = &a, *to = &b;
  for (int i = 0; i < steps; ++i) {
    s.launch<copy>(grid, *from, *to);
    Tensor *held = from;
    from = to;
    to = held;
  }
  s.launch<copy>(grid, *from, a);
  Tensor buffers[2] = {s.zeros<float>(64), s.zeros<float>(64)};
  for (int i = 0, now = 0; i < 100; ++i, now = 1 - now) {
    s.launch<copy>(grid, buffers[now], buffers[1 - now]);
    s.launch<copy>(grid, buffers[i & 1], buffers[(i & 1) ^ 1]);
    s.launch<copy>(grid, buffers[i % 2], buffers[i % 2]); // expected-error {{kc-alias}}
  }
  from = &a, to = &b;
  while (ask()) {
    s.launch<copy>(grid, *from, *to); // expected-error {{kc-alias}}
    from = to;
  }
}

void containers(Stream &s, std::vector<Tensor> &v, std::array<Tensor, 3> &fixed, Tensor *raw,
                std::map<std::string, Tensor> &named, std::size_t i, std::size_t j) {
  s.launch<copy>(grid, v[0], v[1]);
  s.launch<copy>(grid, v[i], v[j]);
  s.launch<copy>(grid, v[i], v[i + 1]);
  s.launch<copy>(grid, v.front(), v.back());
  s.launch<copy>(grid, v[1], v.at(1));                    // expected-error {{kc-alias}}
  s.launch<copy>(grid, v[i], v[i]);                       // expected-error {{kc-alias}}
  s.launch<copy>(grid, v.front(), *v.begin());            // expected-error {{kc-alias}}
  s.launch<copy>(grid, v.back(), v[v.size() - 1]);        // expected-error {{kc-alias}}
  s.launch<copy>(grid, std::get<2>(fixed), fixed.back()); // expected-error {{kc-alias}}
  s.launch<copy>(grid, raw[0], raw[1]);
  s.launch<copy>(grid, *raw, raw[0]); // expected-error {{kc-alias}}
  s.launch<copy>(grid, named["x"], named["y"]);
  s.launch<copy>(grid, named["x"], named.at("x")); // expected-error {{kc-alias}}
  std::span<Tensor> all(v);
  s.launch<copy>(grid, all[2], v[2]); // expected-error {{kc-alias}}
  Tensor &before = v[i++];
  s.launch<copy>(grid, before, v[i]);

  for (std::size_t from = 0; from < v.size(); ++from)
    for (std::size_t to = 0; to < v.size(); ++to)
      if (from != to)
        s.launch<copy>(grid, v[from], v[to]);
  for (std::size_t k = 0; k < v.size(); ++k)
    if (ask())
      s.launch<copy>(grid, v[0], v[k]);
  for (Tensor &each : v)
    if (&each != &v[0])
      s.launch<copy>(grid, v[0], each);
  for (Tensor &each : v)
    s.launch<copy>(grid, v[0], each); // expected-error {{kc-alias}}
  for (auto &[name, each] : named)
    s.launch<copy>(grid, each, each); // expected-error {{kc-alias}}
}

struct Buffers {
  Tensor in, out;
};

void wrappers(Stream &s, Buffers &buffers, std::pair<Tensor, Tensor> &two) {
  auto &[in, out] = buffers;
  s.launch<copy>(grid, in, out);
  s.launch<copy>(grid, buffers.out, out); // expected-error {{kc-alias}}
  auto &[first, second] = two;
  s.launch<copy>(grid, first, two.second);
  s.launch<copy>(grid, second, two.second); // expected-error {{kc-alias}}
  auto [left, right] = std::tie(in, in);
  s.launch<copy>(grid, left, right); // expected-error {{kc-alias}}
  auto [head, tail] = std::pair(in.slice(0, 9), in.slice(8, 16));
  s.launch<copy>(grid, head, tail); // expected-error {{kc-alias}}

  std::optional<Tensor> maybe = in.view();
  s.launch<copy>(grid, *maybe, in); // expected-error {{kc-alias}}
  maybe = s.zeros<float>(8);
  s.launch<copy>(grid, maybe.value(), in);
  auto shared = std::make_shared<Tensor>(s.zeros<float>(8));
  auto again = shared;
  auto own = std::make_unique<Tensor>(s.zeros<float>(8));
  s.launch<copy>(grid, *shared, *own);
  s.launch<copy>(grid, *shared, *again); // expected-error {{kc-alias}}
  auto reference = std::ref(out);
  s.launch<copy>(grid, out, reference.get()); // expected-error {{kc-alias}}
  std::vector<Tensor *> list{&in, &out, &in};
  s.launch<copy>(grid, *list[0], *list[1]);
  s.launch<copy>(grid, *list[0], *list[2]); // expected-error {{kc-alias}}
  std::vector<Tensor> views;
  views.push_back(in.view());
  views.emplace_back(out.view());
  s.launch<copy>(grid, views[0], out);
  s.launch<copy>(grid, views.back(), out); // expected-error {{kc-alias}}
}

void views(Stream &s, Tensor &t, Matrix &m, Index n, Index i) {
  constexpr Index half = 32;
  s.launch<copy>(grid, t.slice(0, half), t.slice(half, 2 * half));
  s.launch<copy>(grid, t.slice(0, half + 1), t.slice(half, 64)); // expected-error {{kc-alias}}
  s.launch<copy>(grid, t.slice(4, 4), t);
  s.launch<copy>(grid, t.slice(4, 5), t); // expected-error {{kc-alias}}
  s.launch<copy>(grid, t.slice(10, 30).slice(10, 20), t.slice(10, 20));
  // expected-error@+1 {{kc-alias}}
  s.launch<copy>(grid, t.slice(10, 30).slice(9, 20), t.slice(10, 20));
  s.launch<copy>(grid, t.slice(0, n), t.slice(n, 2 * n));
  s.launch<copy>(grid, t.slice(0, n / 2), t.slice(n / 2, n));
  s.launch<copy>(grid, t.slice(0, n), t.slice(i, i + n));
  s.launch<copy>(grid, t.slice(i * n, (i + 1) * n), t.slice((i + 1) * n, (i + 2) * n));
  // Apart if n is 2.
  s.launch<copy>(grid, t.slice(0, n - 1), t.slice(1, n));
  if (n > 2)
    s.launch<copy>(grid, t.slice(0, n - 1), t.slice(1, n));       // expected-error {{kc-alias}}
  s.launch<copy>(grid, t.slice(0, n), t.slice(0, n));             // expected-error {{kc-alias}}
  s.launch<copy>(grid, t.slice(0, n + 1), t.slice(n, 2 * n));     // expected-error {{kc-alias}}
  s.launch<copy>(grid, t.slice(i, i + 2), t.slice(i + 1, i + 3)); // expected-error {{kc-alias}}
  s.launch<copy>(grid, t.slice(0, t.size()), t);                  // expected-error {{kc-alias}}
  s.launch<copy>(grid, t.slice(0, number()), t);
  const Index count = number();
  s.launch<copy>(grid, t.slice(0, count), t.slice(0, count)); // expected-error {{kc-alias}}
  s.launch<copy>(grid, t.step(0, 2), t.slice(1, n).step(0, 2));
  s.launch<copy>(grid, t.step(0, 2), t.step(0, 3)); // expected-error {{kc-alias}}

  s.launch<copy2d>(grid, m.slice(1, 0, 4), m.slice(1, 4, 8));
  s.launch<copy2d>(grid, m.slice(1, 0, n), m.slice(1, n, 2 * n));
  s.launch<copy2d>(grid, m.slice(1, 0, 5), m.slice(1, 4, 8)); // expected-error {{kc-alias}}
  s.launch<copy2d>(grid, m.slice(0, 0, 4), m.slice(1, 4, 8)); // expected-error {{kc-alias}}
  s.launch<copy2d>(grid, m.slice(0, 4).slice(1, 0, 4), m.slice(4, 8).slice(1, 0, 4));
  s.launch<copy2d>(grid, m.permute(1, 0), m); // expected-error {{kc-alias}}
  s.launch<copy2d>(grid, m.permute(1, 0).slice(0, 4), m.slice(1, 4, 8));
  s.launch<flatten>(grid, m, m.view(m.size())); // expected-error {{kc-alias}}
  s.launch<flatten>(grid, t.view(8, 8).slice(0, 4), t.slice(32, 64));
  // expected-error@+1 {{kc-alias}}
  s.launch<flatten>(grid, t.view(8, 8).slice(0, 4), t.view(64).slice(31, 64));

  auto square = s.zeros<float>(8, 8);
  s.launch<flatten>(grid, square.slice(1, 0, 4), square.view(64).slice(4, 8));
  // expected-error@+1 {{kc-alias}}
  s.launch<flatten>(grid, square.slice(1, 0, 4), square.view(64).slice(4, 9));
  auto line = s.zeros<float>(64);
  // expected-error@+1 {{kc-alias}}
  s.launch<copy>(grid, line.slice(0, line.size() - 1), line.slice(1, line.size()));
  for (Index k = 0; k < 4; ++k)
    // expected-error@+1 {{kc-alias}}
    s.launch<copy>(grid, line.slice(16 * k, 16 * k + 16), line.slice(48, 64));
  s.launch<copy>(grid, t.slice(0, 1).broadcast(0, 8), line);
  s.launch<copy>(grid, line, t.slice(0, 1).broadcast(0, 8)); // expected-error {{overlaps itself}}
}

struct Io {
  kc::Slice<float> in;
  kc::DisjointSlice<float> out;
};
struct Many : Io {
  float gain = 1;
  std::array<kc::Slice<float>, 2> more;
};
[[kc::kernel]] void withIo(Io io) {}
[[kc::kernel]] void withMany(Many many, kc::DisjointSlice<float> extra) {}
template <class F> [[kc::kernel]] void generate(F f, kc::DisjointSlice<float> out) {}

Io connect(const Tensor &in, Tensor &out) { return {in, out}; }

[[kc::kernel]] void elsewhere(kc::Slice<float> in, kc::DisjointSlice<float> out);

// Its body may have a kc::may_alias, so only the launch can refuse the very same view.
void onlyDeclared(Stream &s) {
  auto t = s.zeros<float>(16);
  s.launch<elsewhere>(grid, t, t);
  s.launch<elsewhere>(grid, t.slice(0, 0, 8), t.slice(0, 4, 12)); // expected-error {{kc-alias}}
}

void structsOfSlices(Stream &s, Tensor &a, Tensor &b, Tensor &c) {
  s.launch<withIo>(grid, Io{a, b});
  s.launch<withIo>(grid, Io{a, a});      // expected-error {{kc-alias}}
  s.launch<withIo>(grid, connect(b, b)); // expected-error {{kc-alias}}
  Io io{.in = a, .out = b};
  io.in = b;
  s.launch<withIo>(grid, io); // expected-error {{the output 'io.out' overlaps 'io.in'}}
  io.out = c;
  s.launch<withIo>(grid, io);
  s.launch<withMany>(grid, Many{{a, b}, 2, {a, a}}, c);
  Many many{{a, b}, 2, {a, c}};
  s.launch<withMany>(grid, many, c); // expected-error {{the output 'c' overlaps 'many.more[1]'}}
  auto fetch = [from = kc::Slice<float>(a)](Index i) { return i; };
  s.launch<KC_DEDUCE(generate)>(grid, fetch, b);
  s.launch<KC_DEDUCE(generate)>(grid, fetch, a); // expected-error {{overlaps 'fetch.from'}}
}

void lazy(Stream &s, Tensor &t) {
  (void)kc::call<copy>(grid, t.slice(0, 8), t.slice(8, 16));
  (void)kc::call<copy>(grid, t.view(), t.view()); // expected-error {{kc-alias}}
  auto a = s.zeros<float>(64);
  auto seen = a.view();
  auto [out, in] =
      kc::call<KC_DEDUCE(tiled)>(std::move(a).partition<64>(), kc::ones<float>(64)).sync_on(s);
  auto back = std::move(out).unpartition();
  s.launch<copy>(grid, in, back);
  s.launch<copy>(grid, seen, back); // expected-error {{kc-alias}}
  (void)kc::ones<float>(64).then([](Tensor x) {
    return kc::call<copy>(grid, x.view(), std::move(x)); // expected-error {{kc-alias}}
  });
  (void)kc::zip(t.view(), t.view()).then([](auto x, auto y) { // expected-error {{kc-alias}}
    return kc::call<copy>(grid, std::move(x), std::move(y));
  });
}
