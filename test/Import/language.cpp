// The core language gives on the device what it gives on the host.
// RUN: %run %s -std=c++23

#include "agree.h"

#include <expected>
#include <functional>
#include <string_view>
#include <utility>

using test::agree, test::mix, test::mix_all;

void control_flow() {
  agree([](int i) {
    unsigned sum = 0;
    for (int a = 0; a < 7; ++a) {
      if ((i + a) % 3 == 0)
        continue;
      for (int b = a; b >= 0; --b) {
        if (b * a == i)
          return sum + 1000;
        if (b + i % 5 == 4)
          break;
        sum = sum * 3 + b;
      }
      do
        sum ^= 8;
      while (++sum % 4 != 0);
    }
    return sum;
  });
  agree([](int i) {
    int k = 0, n = i, steps = 0;
    for (; k < i; k += 3) // The counter's last value lies past the bound.
      switch (k % 11) {
      case 0:
      case 9:
        n += 2;
        [[fallthrough]];
      case 3:
        n *= -1;
        break;
      case 5:
        continue;
      default:
        ++n;
      }
    if (i & 1)
      goto inside; // A loop with two entries.
    while (steps < i % 9) {
      n += 7;
    inside:
      n ^= ++steps;
    }
    unsigned char wraps = 250;
    for (; wraps != i % 6; ++wraps)
      ++steps;
    return mix(k, n, steps);
  });
}

struct Counter {
  int &log, digit;
  ~Counter() { log = log * 5 + digit; }
};
struct Left {
  int left;
  int twice() const { return 2 * left; }
};
struct Right {
  long right;
  long plus(int n) const { return right + n; }
};
struct Both : Left, Right {
  int operator[](int a, int b) const { return a * left + b; }
  int self(this const Both &both) { return both.left; }
};
template <int N> constexpr int power(int x) {
  if constexpr (N == 0)
    return 1;
  else
    return x * power<N - 1>(x);
}
int apply(int (*f)(int), int x) { return f(x); }

void classes_and_closures() {
  agree([](int i) {
    int log = 0;
    for (int k = 0; k < 3; ++k) {
      const Counter outer{log, 1};
      if (k == i % 5)
        continue;
      const Counter inner[] = {{log, 2}, {log, 3}};
      if (k == i % 4)
        break;
    }
    return log;
  });
  agree([gain = test::opaque(3)](int i) {
    int total = 0;
    auto add = [&](auto... terms) { [&] { total += gain * (terms + ...); }(); };
    auto next = [n = i]() mutable { return n++; };
    add(next(), 'a');
    add(next());
    const Both both{{i}, {7}};
    const Right &right = both;
    const auto [low, high] = std::pair(i % 7, i / 7);
    int Left::*const member = &Left::left;
    return mix(total, both[low, high], right.plus(i), both.*member, both.self(), power<3>(i),
               apply(power<2>, i), apply([](int x) { return -x; }, i),
               std::invoke(&Left::twice, both), std::mem_fn(&Right::plus)(both, i));
  });
  agree([](int i) {
    auto half = [](int n) -> std::expected<int, char> {
      if (n % 2)
        return std::unexpected('o');
      return n / 2;
    };
    return half(i) ? *half(i) : half(i).error();
  });
}

constexpr short grid[3][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}, {-1, -2}};
constexpr const char *names[] = {"zero", "one", "", "three"};
constexpr std::string_view views[] = {"alpha", "beta", "gamma"};
struct Link {
  double weight;
  const Link *next;
};
constexpr Link last{0.5, nullptr}, middle{4, &last}, first{16, &middle};

void tables() {
  agree([](int i) {
    static constexpr bool flags[] = {true, false, true};
    const long local[] = {4, 8, 15, 16, 23, 42};
    std::uint64_t hash = mix(grid[i % 3][i % 4], flags[i % 3], local[i % 6], "text"[i % 5]);
    for (const char *letter = names[i % 4]; *letter; ++letter)
      hash = mix(hash, *letter);
    for (const Link *link = i & 1 ? &first : &middle; link; link = link->next)
      hash = mix(hash, link->weight * 2);
    return mix(hash, mix_all(views[i % 3]), views[i % 3] == "beta");
  });
}

struct Node {
  int value;
  Node *next;
};
union Either {
  long number;
  int *pointer;
};
Either pass(Either either) { return either; }

void pointers() {
  agree([](int i) {
    int a = 1, b = 2, row[5] = {3, 4, 5, 6, 7};
    int *places[] = {&a, &b, row + i % 5, nullptr};
    std::swap(places[i % 4], places[i / 4 % 4]);
    for (int k = 0; int *place : places)
      if (++k, place)
        *place += k * i;
    int *end = row + 5, *at = row + i % 3;
    (i & 8 ? a : b) -= *pass({.pointer = at}).pointer;
    return mix(a, b, mix_all(row), end - at, at < end, end[-1], places[0] == &a);
  });
  agree([](int i) {
    Node nodes[6], *head = nullptr;
    for (int k = 0; k < 6; ++k) {
      Node **link = &head;
      nodes[k].value = (i + 3) * (k + 1) % 17;
      while (*link && (*link)->value < nodes[k].value)
        link = &(*link)->next;
      nodes[k].next = std::exchange(*link, &nodes[k]);
    }
    std::uint64_t hash = 0;
    for (; head; head = head->next)
      hash = mix(hash, head->value, head - nodes);
    return hash;
  });
}

using Float4 = float __attribute__((ext_vector_type(4)));
using Float3 = float __attribute__((ext_vector_type(3)));
using Int4 = int __attribute__((vector_size(16)));

void numbers() {
  agree([](int i) {
    const unsigned __int128 wide = (static_cast<unsigned __int128>(mix(i)) << 40) * (i + 3);
    const __int128 negative = -static_cast<__int128>(wide >> 2);
    const _BitInt(37) odd = i * 1000003;
    int sum, product;
    return mix(wide >> 64, wide / (i + 1), wide % mix(i, 1), negative / 77, negative >> i % 128,
               static_cast<double>(wide) / 0x1p70, static_cast<__int128>(i * 1e25) >> 60, odd * -3,
               __builtin_add_overflow(i << 23, 1 << 30, &sum), sum,
               __builtin_mul_overflow(i, 1 << 25, &product), product);
  });
  agree([](int i) {
    Float4 v = {1.0f * i, 2, -3, 4};
    v.xy = v.wz * 2 + v.xx;
    v[i % 4] += 1;
    const Float3 rows[] = {v.xyz, v.wzy};
    Int4 n = __builtin_convertvector(v, Int4) / (Int4{1, 2, 3, 4} + i % 2);
    n = n > 2 ? n << 1 : -n;
    return mix(n[0], n[i % 4], rows[i % 2].z + 50, __builtin_reduce_add(n), __builtin_reduce_max(n),
               __builtin_reduce_xor(n), __builtin_elementwise_abs(v).y,
               __builtin_reduce_min(v) + 50, __builtin_elementwise_exp2(v * 0 + 2).x + 0.5f);
  });
  agree([](int i) {
    const _Float16 half = static_cast<_Float16>(i) / 8;
    const __bf16 brain = static_cast<__bf16>(i * 0.25f);
    return static_cast<float>(half + half) + static_cast<float>(brain) + (half < 3);
  });
}

int main() {
  control_flow();
  classes_and_closures();
  tables();
  pointers();
  numbers();
  return test::finish();
}
