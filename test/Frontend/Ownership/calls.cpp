// An overlap is reported at the call that makes it, unless a guard on the way may prevent it.
// RUN: %verify -Xclang -verify-ignore-unexpected=note -ferror-limit=0 %s
#include "Inputs/kernels.h"

#include <algorithm>
#include <cassert>
#include <functional>
#include <stdexcept>
#include <thread>

void inner(Stream &s, const Tensor &in, Tensor &out) { s.launch<copy>(grid, in, out); }
void middle(Stream &s, Tensor *out, const Tensor *in) {
  log("middle");
  inner(s, *in, *out);
}
template <class... A> void outer(Stream &s, A &&...arguments) { middle(s, &arguments...); }
template <auto K, class... A> void run(Stream &s, A &&...arguments) {
  s.launch<K>(grid, std::forward<A>(arguments)...);
}
void byValue(Stream &s, Tensor in, Tensor out) { inner(s, in, out); }
void later(Stream &s, Tensor &in, Tensor &out);
Tensor &pick(Tensor &a, Tensor &b, bool first) { return first ? a : b; }
Tensor row(Tensor &t, Index i, Index width = 8) { return t.slice(i * width, (i + 1) * width); }
void shift(Stream &s, Tensor &t, Index n, Index by) {
  s.launch<copy>(grid, t.slice(0, n), t.slice(by, by + n));
}
void step(Stream &s, Tensor &now, Tensor &next) {
  inner(s, now, next);
  std::swap(now, next);
}
void afresh(Stream &s, Tensor &in, Tensor &out) {
  Tensor old = std::exchange(out, s.zeros<float>(8));
  inner(s, in, old);
}

void helpers(Stream &s, Tensor &a, Tensor &b, bool flag) {
  outer(s, a, b);
  outer(s, a, a);                       // expected-error {{'a' is both read and written}}
  run<copy>(s, b, b);                   // expected-error {{kc-alias}}
  run<KC_DEDUCE(scale)>(s, 1.0f, b, b); // expected-error {{kc-alias}}
  byValue(s, a.slice(0, 8), a.slice(8, 16));
  byValue(s, a.slice(0, 8), a.slice(7, 15)); // expected-error {{kc-alias}}
  later(s, a, a);                            // expected-error {{kc-alias}}
  inner(s, a, pick(a, b, false));
  inner(s, a, pick(a, b, flag));
  inner(s, a, pick(a, b, true)); // expected-error {{kc-alias}}
  byValue(s, row(a, 0), row(a, 1));
  byValue(s, row(a, 1), row(a, 0, 9)); // expected-error {{kc-alias}}
  shift(s, a, 8, 8);
  shift(s, a, 8, number());
  shift(s, a, 0, 0);
  shift(s, a, 8, 7); // expected-error {{kc-alias}}
  for (int i = 0; i < 10; ++i)
    step(s, a, b);
  afresh(s, a, a);
  if (flag)
    step(s, a, a); // expected-error {{kc-alias}}
  auto *pointer = &inner;
  pointer(s, b, b); // expected-error {{kc-alias}}
}

void later(Stream &s, Tensor &in, Tensor &out) { inner(s, in, out); }

void ifDistinct(Stream &s, Tensor &in, Tensor &out) {
  if (&in != &out)
    inner(s, in, out);
}
void viaCopy(Stream &s, const Tensor &in, Tensor &out) {
  Tensor spare;
  const Tensor *from = &in;
  if (from == &out) {
    spare = s.clone(in);
    from = &spare;
  }
  inner(s, *from, out);
}
void asksFirst(Stream &s, Tensor &in, Tensor &out) {
  if (overlaps(in, out))
    throw std::invalid_argument("overlap");
  inner(s, in, out);
}
void withFlag(Stream &s, Tensor &in, Tensor &out, bool inPlace) {
  if (inPlace)
    return s.launch<bump>(grid, out);
  inner(s, in, out);
}
enum class Mode { InPlace, Apart };
void withMode(Stream &s, Tensor &in, Tensor &out, Mode mode) {
  switch (mode) {
  case Mode::InPlace:
    s.launch<bump>(grid, out);
    break;
  case Mode::Apart:
    inner(s, in, out);
  }
}
void eitherWay(Stream &s, Tensor &in, Tensor &out) {
  if (ask())
    s.launch<copy>(grid, in, out);
  else
    s.launch<add>(grid, in, in, out);
}
void validated(Stream &s, Tensor &a, Tensor &b, Tensor &out, int rounds) {
  assert(a.size() == b.size());
  if (out.size() != b.size())
    throw std::invalid_argument("sizes differ");
  if (out.size() == 0)
    return;
  for (int i = 0; i < rounds; ++i)
    s.launch<add>(grid, a, b, out);
}
void optionalInput(Stream &s, Tensor &out, const Tensor *bias = nullptr) {
  if (bias)
    inner(s, *bias, out);
}

void guards(Stream &s, Tensor &a, Tensor &b, int rounds) {
  ifDistinct(s, a, a);
  viaCopy(s, a, a);
  asksFirst(s, a, a);
  withFlag(s, a, a, true);
  withFlag(s, a, a, ask());
  withFlag(s, a, a, false); // expected-error {{kc-alias}}
  withMode(s, a, a, Mode::InPlace);
  withMode(s, a, a, Mode::Apart); // expected-error {{kc-alias}}
  eitherWay(s, a, a);             // expected-error {{kc-alias}}
  validated(s, a, b, a, 0);
  validated(s, a, b, a, rounds); // expected-error {{kc-alias}}
  optionalInput(s, a);
  optionalInput(s, a, &a); // expected-error {{kc-alias}}
  auto own = s.zeros<float>(8), view = own.view();
  ifDistinct(s, view, own); // expected-error {{kc-alias}}
}

void alternate(Stream &s, Tensor &from, Tensor &to, int left) {
  if (left == 0)
    return;
  inner(s, from, to);
  alternate(s, to, from, left - 1);
}
void forgetsToSwap(Stream &s, Tensor &from, Tensor &to, int left) {
  if (left == 0)
    return;
  inner(s, from, to);
  forgetsToSwap(s, to, to, left - 1); // expected-error {{kc-alias}}
}
void retries(Stream &s, const Tensor &in, Tensor &out) {
  if (&in == &out)
    return retries(s, s.clone(in), out);
  inner(s, in, out);
}
void odd(Stream &s, Tensor &a, Tensor &b, int n);
void even(Stream &s, Tensor &a, Tensor &b, int n) {
  inner(s, a, b);
  if (n > 0)
    odd(s, b, a, n - 1);
}
void odd(Stream &s, Tensor &a, Tensor &b, int n) { even(s, a, b, n); }

void recursion(Stream &s, Tensor &a, Tensor &b) {
  alternate(s, a, b, 5);
  alternate(s, a, a, 5); // expected-error {{kc-alias}}
  retries(s, a, a);
  even(s, a, b, 3);
  even(s, a, a, 3); // expected-error {{kc-alias}}
}

// The calls double at each of 40 levels.
template <int Depth> void tree(Stream &s, Tensor &in, Tensor &out) {
  if constexpr (Depth == 0) {
    inner(s, in, out);
  } else {
    tree<Depth - 1>(s, in, out);
    tree<Depth - 1>(s, out, in);
  }
}
void deep(Stream &s, Tensor &a, Tensor &b) {
  tree<40>(s, a, b);
  tree<40>(s, a, a); // expected-error {{kc-alias}}
}

template <class F> void twice(F &&f) {
  f();
  f();
}

void lambdas(Stream &s) {
  auto a = s.zeros<float>(64), b = s.zeros<float>(64);
  auto into = [&](Tensor &out) { inner(s, a, out); };
  into(b);
  into(a); // expected-error {{kc-alias}}
  auto generic = [&s](auto &in, auto &out) { s.launch<copy>(grid, in, out); };
  generic(a, b);
  generic(b, b);              // expected-error {{kc-alias}}
  std::invoke(generic, a, a); // expected-error {{kc-alias}}
  std::function<void(Tensor &)> stored = into;
  stored(b);
  stored(a); // expected-error {{kc-alias}}
  Tensor &same = a;
  twice([&] { inner(s, same, b); });
  twice([&] { inner(s, same, a); });     // expected-error {{kc-alias}}
  s.capture([&] { inner(s, same, a); }); // expected-error {{kc-alias}}
  Tensor *target = &a;
  [&] { target = &b; }();
  inner(s, a, *target);
  std::thread([&] { inner(s, same, a); }).join(); // expected-error {{kc-alias}}
  auto never = [&] { inner(s, b, b); };           // expected-error {{kc-alias}}
}

class Solver {
public:
  Solver(Stream &s) : s(s), front(s.zeros<float>(8)), back(s.zeros<float>(8)) {}
  Tensor &current() { return front; }
  void advance() {
    inner(s, front, back);
    std::swap(front, back);
    ++steps;
  }
  void read(Tensor &out) { inner(s, front, out); }
  void wrong() {
    inner(s, this->front, current()); // expected-error {{kc-alias}}
  }
  void share() { back = front.view(); }

private:
  Stream &s;
  Tensor front, back;
  int steps = 0;
};

struct Layer {
  const Tensor &in;
  Tensor &out;
  void operator()(Stream &s) const { inner(s, in, out); }
};

struct Stage {
  virtual void apply(Stream &s, Tensor &in, Tensor &out) { inner(s, in, out); }
};
template <class Derived> struct Mixin {
  void apply(Stream &s, Tensor &out) { inner(s, static_cast<Derived *>(this)->weights, out); }
};
struct Dense : Mixin<Dense> {
  Tensor weights;
};

Tensor global;
void fromGlobal(Stream &s, Tensor &out) { inner(s, global, out); }

void classes(Stream &s, Tensor &a, Tensor &b, Stage &unknown, Dense &dense) {
  Solver solver(s);
  for (int i = 0; i < 100; ++i)
    solver.advance();
  solver.read(a);
  solver.read(solver.current()); // expected-error {{kc-alias}}
  solver.share();
  solver.advance(); // expected-error {{kc-alias}}
  Layer{a, b}(s);
  Layer{a, a}(s); // expected-error {{kc-alias}}
  unknown.apply(s, a, a);
  Stage known;
  known.apply(s, a, a); // expected-error {{kc-alias}}
  dense.apply(s, a);
  dense.apply(s, dense.weights); // expected-error {{kc-alias}}
  fromGlobal(s, a);
  fromGlobal(s, global); // expected-error {{kc-alias}}
}
