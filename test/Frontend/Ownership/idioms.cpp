// Patterns of real programs. Each error also shows that the check got to the end of its function.
// RUN: %verify -Xclang -verify-ignore-unexpected=note -ferror-limit=0 -w %s
#include "Inputs/kernels.h"

#include <algorithm>
#include <coroutine>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <variant>

void inner(Stream &s, const Tensor &in, Tensor &out) { s.launch<copy>(grid, in, out); }

struct DoubleBuffer {
  Tensor &front() { return buffers[current]; }
  Tensor &back() { return buffers[1 - current]; }
  void flip() { current ^= 1; }
  std::array<Tensor, 2> buffers;
  int current = 0;
};
struct SelfPointing {
  void step(Stream &s) {
    inner(s, *now, *next);
    std::swap(now, next);
  }
  Tensor a, b, *now = &a, *next = &b;
};

void doubleBuffers(Stream &s, DoubleBuffer &given, int steps) {
  for (int i = 0; i < steps; ++i) {
    inner(s, given.front(), given.back());
    given.flip();
  }
  DoubleBuffer own{{s.zeros<float>(8), s.zeros<float>(8)}};
  Tensor &first = own.front();
  own.flip();
  inner(s, first, own.front());
  inner(s, first, own.back()); // expected-error {{kc-alias}}
  SelfPointing pair{s.zeros<float>(8), s.zeros<float>(8)};
  pair.step(s);
  inner(s, pair.a, *pair.now);
  inner(s, pair.a, *pair.next); // expected-error {{kc-alias}}
}

struct Layer {
  Tensor &forward(Stream &s, const Tensor &in) {
    s.launch<add>(grid, in, weights, out);
    return out;
  }
  Tensor weights, out;
  Layer *next;
};

void networks(Stream &s, std::vector<Layer> &layers, Layer &one, const Tensor *x) {
  for (Layer &layer : layers)
    x = &layer.forward(s, *x);
  for (Layer *layer = one.next; layer; layer = layer->next)
    retire(std::move(layer->out));
  Layer &last = layers.back();
  last.forward(s, last.forward(s, *x)); // expected-error {{kc-alias}}
}

class Pool {
public:
  Tensor get(Stream &s) {
    if (idle.empty())
      return s.zeros<float>(8);
    Tensor tensor = std::move(idle.back());
    idle.pop_back();
    return tensor;
  }
  void put(Tensor tensor) { idle.push_back(std::move(tensor)); }

private:
  std::vector<Tensor> idle;
};

void pooled(Stream &s, Pool &pool) {
  for (int i = 0; i < 50; ++i) {
    auto a = pool.get(s), b = pool.get(s);
    inner(s, a, b);
    pool.put(std::move(a));
    pool.put(std::move(b));
    inspect(a); // expected-error {{kc-moved}}
  }
}

void refillAll(Stream &s, Tensor *tensors, int count) {
  for (int i = 0; i < count; ++i)
    tensors[i] = s.zeros<float>(8);
}

void algorithms(Stream &s, std::vector<Tensor> &v, std::list<Tensor> &list,
                std::map<int, Tensor> &map, std::variant<int, Tensor> &variant) {
  auto old = v[0].view();
  std::reverse(v.begin(), v.end());
  inner(s, old, v[0]);
  retire(std::move(v[5]));
  for (Tensor &each : v)
    each = s.zeros<float>(8);
  inspect(v[5]);
  for (auto it = v.begin(); it != v.end(); it = v.erase(it))
    retire(std::move(*it));
  for (; !list.empty(); list.pop_front())
    retire(std::move(list.front()));
  for (auto &[key, each] : map)
    retire(std::move(each));
  Tensor fixed[4];
  refillAll(s, fixed, 4);
  retire(std::move(fixed[3]));
  refillAll(s, fixed, 4);
  inspect(fixed[3]);
  inner(s, std::get<Tensor>(variant), std::get<Tensor>(variant)); // expected-error {{kc-alias}}
}

void scans(Stream &s, Tensor &t, Index n) {
  for (Index width = n / 2; width > 0; width /= 2)
    s.launch<copy>(grid, t.slice(width, 2 * width), t.slice(0, width));
  for (Index i = 0; i < n; ++i) {
    s.launch<copy>(grid, t.slice(0, i), t.slice(i, i + 1));
    s.launch<copy>(grid, t.slice(0, i + 1), t.slice(i, i + 1)); // expected-error {{kc-alias}}
  }
  for (Index at : {32, 31})
    s.launch<copy>(grid, t.slice(0, 32), t.slice(at, 64)); // expected-error {{kc-alias}}
}

void states(Stream &s, Tensor a, Tensor b, const std::string &mode, unsigned left) {
  if (mode == "last")
    retire(std::move(a));
  if (mode != "last")
    inspect(a);
  while (left--)
    retire(left == 0 ? std::move(b) : s.clone(b));
  std::optional<Tensor> slot;
  while (ask()) {
    if (slot) {
      retire(std::move(*slot));
      slot.reset();
    } else {
      slot = s.zeros<float>(8);
    }
  }
  Tensor c = s.zeros<float>(8);
again:
  retire(std::move(c)); // expected-error {{kc-moved}}
  if (ask())
    goto again;
}

void callPointer(Stream &s, Tensor &t, void (*f)(Stream &, const Tensor &, Tensor &)) {
  f(s, t, t);
}
void callFunction(Tensor &t, const std::function<void(Tensor &)> &f) { f(t); }
void checksNull(Stream &s, Tensor *in, Tensor *out) {
  if (!in || out == nullptr)
    return;
  inner(s, *in, *out);
}

void callbacks(Stream &s, Tensor &a, Tensor &b, Tensor *given) {
  checksNull(s, given, given); // expected-error {{kc-alias}}
  callPointer(s, a, inner);    // expected-error {{kc-alias}}
  callFunction(b, [&](Tensor &out) { inner(s, a, out); });
  callFunction(a, [&](Tensor &out) { inner(s, a, out); }); // expected-error {{kc-alias}}
}

auto atFileScope = [](Stream &s, Tensor &t) {
  inner(s, t, t); // expected-error {{kc-alias}}
};

template <class F> bool isRefused(F action) {
  try {
    action();
  } catch (const kc::Error &) {
    return true;
  }
  return false;
}

void expectsRefusals(Stream &s, Tensor a, Tensor b, Index at) {
  auto symbolic = [&] { s.launch<copy>(grid, a, a.slice(at, at + 8)); };
  isRefused(symbolic);
  symbolic(); // expected-error {{kc-alias}}
  if (ask())
    retire(std::move(b));
  isRefused([&] { inspect(b); });
  retire(std::move(a));
  isRefused([&] { inspect(a); }); // expected-error {{kc-moved}}
}

struct Task {
  struct promise_type {
    Task get_return_object();
    std::suspend_never initial_suspend();
    std::suspend_never final_suspend() noexcept;
    void return_void();
    void unhandled_exception();
  };
};

Task coroutine(Stream &s, Tensor a) {
  for (int i = 0; i < 3; ++i)
    a = co_await kc::call<bump>(grid, std::move(a)).first().async_on(s);
  retire(std::move(a));
  inspect(a); // expected-error {{kc-moved}}
}

struct Base {
  explicit Base(Tensor t) : t(std::move(t)) {}
  virtual ~Base() = default;
  Tensor t;
};
struct Derived : virtual Base {
  using Base::Base;
  union {
    int number;
    float real;
  };
  unsigned low : 3, : 2, high : 1;
};

void unusualSyntax(Stream &s, Tensor &t, int n, Tensor Base::*member) {
  Derived derived(t.view());
  derived.number = derived.low++;
  inspect(derived.*member);
  int lengths[n];
  [&] { return lengths[0] + t.size(); }();
  Tensor &checked = n ? t : throw n;
  n = ({ n + 1; }) ?: n / 0;
  switch (n) {
  case 1 ... 5:
    asm volatile("" : "+r"(n));
  }
  std::vector<bool> bits(3);
  bits[0] = bits.back();
  __int128 wide = __int128(1) << 100;
  wide *= -9223372036854775807 - 1;
  inner(s, checked, t); // expected-error {{kc-alias}}
}
