// Uses of what was given away, and all the ways to get it back.
// RUN: %verify -Xclang -verify-ignore-unexpected=note -ferror-limit=0 %s
#include "Inputs/kernels.h"

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <tuple>

void straight(Stream &s, Tensor a, Tensor b, Tensor c, Tensor d, Tensor e) {
  auto view = a.view();
  retire(std::move(a));
  s.launch<bump>(grid, view);
  s.launch<bump>(grid, a); // expected-error {{'a' is used after it was given away [kc-moved]}}
  a = s.zeros<float>(8);
  s.launch<bump>(grid, a);
  Tensor &alias = b;
  Tensor kept = std::move(b);
  s.download(alias); // expected-error {{kc-moved}}
  refill(b);
  inspect(b);
  kept = std::move(c);
  inspect(c); // expected-error {{kc-moved}}
  c.size();   // expected-error {{kc-moved}}
  if (c.has_storage())
    inspect(c);
  std::swap(c, d);
  inspect(c);
  d.slice(0, 1); // expected-error {{kc-moved}}
  // A launch only borrows.
  s.launch<bump>(grid, std::move(e));
  auto pieces = std::move(e).partition<64>();
  inspect(e); // expected-error {{kc-moved}}
  e = std::move(pieces).unpartition();
  s.launch<tiled<64>>(pieces, e); // expected-error {{'pieces' is used after}}
}

void both(Tensor first, Tensor second);
void bothLater(Tensor &&first, Tensor &&second) {
  retire(std::move(first));
  retire(std::move(second));
}

void oneCall(Stream &s, Tensor a, Tensor b, Tensor c, Tensor d, Tensor e) {
  both(std::move(a), std::move(a));                       // expected-error {{kc-moved}}
  bothLater(std::move(b), std::move(b));                  // expected-error {{kc-moved}}
  s.launch<tiled<64>>(std::move(c).partition<64>(), c);   // expected-error {{kc-moved}}
  (void)kc::call<copy>(grid, std::move(d), std::move(d)); // expected-error {{kc-moved}}
  (void)kc::call<bump>(kc::cover(e.size()), std::move(e));
}

void distinctUnlessProved(std::vector<Tensor> &v, std::size_t i, std::size_t j, Tensor &(*next)()) {
  bothLater(std::move(v[i]), std::move(v[j]));
  bothLater(std::move(next()), std::move(next()));
}

struct Options {
  bool keeps() const;
};

void branches(Stream &s, Tensor a, Tensor b, Tensor c, Tensor d, Tensor e, Tensor f, bool flag,
              int mode, const Options &options) {
  if (flag)
    retire(std::move(a));
  else
    inspect(a);
  if (!flag)
    inspect(a);
  inspect(a); // expected-error {{'a' is used after it may have been given away}}

  bool gone = false;
  if (ask()) {
    retire(std::move(b));
    gone = true;
  }
  if (!gone)
    inspect(b);
  if (!b.has_storage())
    b = s.zeros<float>(8);
  inspect(b);

  if (ask())
    return retire(std::move(c));
  inspect(c);

  switch (mode) {
  case 1:
    retire(std::move(d));
    [[fallthrough]];
  case 2:
    inspect(d); // expected-error {{kc-moved}}
    break;
  default:
    inspect(d);
  }
  if (mode > 1)
    inspect(d);

  if (!options.keeps())
    retire(std::move(e));
  if (options.keeps())
    inspect(e);
  retire(std::move(ask() ? c : f));
  inspect(f);
}

Tensor transform(Tensor tensor);

void loops(Stream &s, Tensor a, Tensor b, Tensor c, Tensor d, Tensor e, Tensor f, Tensor g, int n) {
  for (int i = 0; i < n; ++i) {
    Tensor own = s.zeros<float>(8);
    retire(std::move(own));
    a = transform(std::move(a));
    inspect(b);
    if (i == n - 1)
      retire(std::move(b));
    if (i == 0)
      retire(std::move(c));
  }
  inspect(a);
  while (ask())
    retire(std::move(d)); // expected-error {{kc-moved}}
  while (true) {
    inspect(e);
    if (ask()) {
      retire(std::move(e));
      break;
    }
  }
  inspect(e); // expected-error {{was given away}}
  do {
    inspect(f); // expected-error {{kc-moved}}
    if (ask()) {
      retire(std::move(f));
      continue;
    }
  } while (ask());
  for (int i = 0; i < 1; ++i)
    retire(std::move(g));
  for (int i = 0; i < 100; ++i) {
    g = s.zeros<float>(8);
    for (int j = 0; j < n; ++j)
      inspect(g);
    retire(std::move(g));
  }
  inspect(g); // expected-error {{kc-moved}}
}

void longLoops(Tensor a, Tensor b, Tensor c, Tensor d) {
  Tensor held;
  for (int i = 0; i < 100; ++i) {
    inspect(a); // expected-error {{kc-moved}}
    inspect(b);
    if (i == 50)
      retire(std::move(a));
    if (i == 99)
      retire(std::move(b));
    if (i % 2 == 0)
      held = std::move(c);
    else
      c = std::move(held);
    if (i == 0)
      retire(std::move(d));
  }
}

void exceptions(Stream &s, Tensor a, Tensor b, Tensor c) {
  try {
    retire(std::move(a));
    s.sync();
    a = s.zeros<float>(8);
  } catch (const kc::Error &) {
    inspect(a); // expected-error {{kc-moved}}
    return;
  }
  inspect(a);
  Tensor kept;
  try {
    s.sync();
    kept = std::move(b);
  } catch (...) {
    inspect(b);
  }
  if (ask()) {
    retire(std::move(c));
    throw 1;
  }
  inspect(c);
}

void consume(Tensor &t) { retire(std::move(t)); }
void consumeIf(Tensor &t, bool does) {
  if (does)
    consume(t);
}
void peek(Tensor &&t) { inspect(t); }
bool offer(Tensor &&t) {
  if (ask())
    return false;
  retire(std::move(t));
  return true;
}
void renew(Stream &s, Tensor &t) { t = s.zeros<float>(8); }
void show(const Tensor &t) { inspect(t); }
void ignore(const Tensor &t) {}

void helpers(Stream &s, Tensor a, Tensor b) {
  consumeIf(a, false);
  peek(std::move(a));
  if (!offer(std::move(a)))
    show(a);
  renew(s, a);
  consumeIf(a, true);
  ignore(a);
  show(a); // expected-error {{'a' is used after it was given away}}
  auto look = [&] { inspect(b); };
  look();
  auto owner = [held = std::move(b)] { inspect(held); };
  look(); // expected-error {{kc-moved}}
  auto next = std::move(owner);
  next();
  owner(); // expected-error {{kc-moved}}
}

struct Model {
  Model(Tensor w, Tensor b) : weights(std::move(w)), bias(std::move(b)), size(weights.size()) {}
  explicit Model(Tensor w) : weights(std::move(w)), size(w.size()) {} // expected-error {{kc-moved}}
  Tensor release() { return std::move(weights); }
  void forward(Stream &s) { s.launch<copy>(grid, weights, bias); }
  Tensor weights, bias;
  Index size;
};

void members(Stream &s, Model model, Model other) {
  auto weights = model.release();
  inspect(model.bias);
  model.forward(s); // expected-error {{kc-moved}}
  Model carried = std::move(model);
  carried.weights = std::move(weights);
  carried.forward(s);
  inspect(model.bias); // expected-error {{kc-moved}}
  model = std::move(other);
  model.forward(s);
}

void containers(Stream &s, Tensor a, Tensor b, std::vector<Tensor> v, std::map<int, Tensor> &map,
                std::size_t i, std::size_t j) {
  std::vector<Tensor> list;
  list.push_back(std::move(a));
  inspect(list[0]);
  inspect(a); // expected-error {{kc-moved}}
  a = std::move(list.back());
  inspect(list[0]); // expected-error {{kc-moved}}
  list.pop_back();
  list.push_back(s.zeros<float>(8));
  inspect(list[0]);

  retire(std::move(v[i]));
  inspect(v[j]);
  inspect(v[i]); // expected-error {{kc-moved}}
  v.erase(v.begin() + i);
  inspect(v[i]);
  for (Tensor &each : v)
    retire(std::move(each));
  v.clear();

  std::optional<Tensor> maybe(std::move(a));
  a = std::move(*maybe);
  inspect(*maybe); // expected-error {{kc-moved}}
  maybe.emplace(s.zeros<float>(8));
  inspect(*maybe);
  auto boxed = std::make_unique<Tensor>(std::move(a));
  inspect(a); // expected-error {{kc-moved}}
  if (!map.try_emplace(1, std::move(b)).second)
    inspect(b);
}

struct Restore {
  ~Restore() { place = std::move(saved); }
  Tensor &place;
  Tensor saved;
};
void subscribe(std::function<void()> callback);
void notify();
Tensor &choose(Tensor &a, Tensor &b);

void revivedOutOfSight(Stream &s, Tensor a, Tensor b, Tensor c, Tensor d) {
  {
    Restore restore{a, std::move(a)};
  }
  inspect(a);
  subscribe([&] { b = s.zeros<float>(8); });
  Tensor old = std::move(b);
  notify();
  inspect(b);
  Tensor &chosen = choose(c, d);
  old = std::move(c);
  chosen = s.zeros<float>(8);
  inspect(c);
}

void chains(Stream &s, Tensor a, Tensor b) {
  auto work = kc::call<copy>(grid, std::move(a), std::move(b));
  inspect(a); // expected-error {{kc-moved}}
  std::tie(a, b) = std::move(work).sync_on(s);
  s.launch<copy>(grid, a, b);
  (void)std::move(work).first(); // expected-error {{'work' is used after}}

  auto chain = kc::lazy(std::move(a));
  for (int i = 0; i < 10; ++i)
    chain = kc::call<bump>(grid, std::move(chain)).first();
  auto future = std::move(chain).async_on(s);
  auto result = std::move(future).get();
  future.is_ready(); // expected-error {{kc-moved}}

  auto [in, out] = kc::call<copy>(grid, std::move(result), kc::zeros<float>(8)).sync_on(s);
  auto host = kc::lazy(std::move(out)).to_host().sync_on(s);
  inspect(in);
  inspect(out); // expected-error {{kc-moved}}

  auto deferred = kc::defer([&](Stream &) { return std::move(b); });
  inspect(b);
  auto ones = kc::ones<float>(8);
  for (int i = 0; i < 2; ++i)
    std::move(ones).sync_on(s); // expected-error {{kc-moved}}
}
