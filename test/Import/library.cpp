// The allocation-free standard library gives on the device what it gives on the host.
// RUN: %run %s

#include "agree.h"

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <cctype>
#include <charconv>
#include <chrono>
#include <cstring>
#include <numeric>
#include <optional>
#include <ranges>
#include <span>
#include <tuple>
#include <variant>

using test::agree, test::mix, test::mix_all;

template <int N> std::array<int, N> scrambled(int seed) {
  std::array<int, N> values;
  std::generate(values.begin(), values.end(), [&] { return seed = (seed * 37 + 11) % 101; });
  return values;
}

void algorithms() {
  agree([](int i) {
    auto v = scrambled<40>(i);
    std::sort(v.begin(), v.end() - i % 40, std::greater());
    return mix_all(v);
  });
  agree([](int i) {
    auto v = scrambled<9>(i);
    std::ranges::nth_element(v, v.begin() + 4);
    return v[4];
  });
  agree([](int i) {
    auto v = scrambled<12>(i), w = v;
    std::rotate(v.begin(), v.begin() + i % 12, v.end());
    std::next_permutation(v.begin(), v.end());
    std::copy_backward(v.begin(), v.begin() + i % 7, v.end() - 2);
    std::partial_sum(w.begin(), w.end(), w.begin());
    const auto odd = std::partition(v.begin(), v.end(), [](int n) { return n % 2; });
    return mix(mix_all(v), odd - v.begin(), std::lower_bound(w.begin(), w.end(), i) - w.begin(),
               std::inner_product(v.begin(), v.end(), w.begin(), 0), v < w, v == w,
               std::reduce(v.begin(), v.end()), std::ranges::count(v, i), std::gcd(i, 36),
               std::midpoint(i, -9), std::clamp(i, 5, 50), std::max({i, 7, v[0]}));
  });
  agree([](int i) {
    namespace views = std::views;
    const auto v = scrambled<10>(i);
    const std::span<const int> tail = std::span(v).subspan(i % 10);
    return mix(mix_all(tail | views::reverse | views::take(4)), std::as_bytes(tail)[0],
               mix_all(views::iota(0, i % 20) | views::filter([](int n) { return n % 3; }) |
                       views::transform([&](int n) { return n * tail.back(); })));
  });
}

using Value = std::variant<char, double, std::array<short, 3>>;

Value make_value(int i) {
  if (i % 3 == 0)
    return static_cast<char>(i % 100);
  return i % 3 == 1 ? Value(i * 0.5) : Value(std::array<short, 3>{1, 2, static_cast<short>(i)});
}

struct Weigh {
  long operator()(char letter) const { return letter; }
  long operator()(double number) const { return static_cast<long>(4 * number); }
  long operator()(const std::array<short, 3> &row) const { return row[2] - row[0]; }
  long operator()(const auto &a, const auto &b) const { return (*this)(a) * 7 - (*this)(b); }
};

void vocabulary() {
  agree([](int i) {
    Value a = make_value(i), b = make_value(i / 3);
    if (i % 5 == 0)
      a = b;
    const double *number = std::get_if<double>(&a);
    return mix(std::visit(Weigh(), a), std::visit(Weigh(), a, b), a < b, number ? *number : 0);
  });
  agree([](int i) {
    int n = i;
    const std::optional<int *> place = i % 2 ? std::optional(&n) : std::nullopt;
    if (place)
      ++**place;
    auto tuple = std::tuple_cat(std::tuple(n, 'x'), std::pair(2.5f, i % 3 == 0));
    std::bitset<100> bits(mix(i));
    (bits <<= i % 70).flip(i % 100);
    const auto u = static_cast<unsigned>(i);
    return mix(std::apply([](auto... all) { return mix(all...); }, tuple), bits.count(),
               bits.test(i % 90), std::popcount(u), std::countl_zero(u), std::bit_ceil(u),
               std::rotl(u, i), std::bit_cast<unsigned>(i * 0.1f), std::tie(n, i) > std::tie(i, n));
  });
  agree([](int i) {
    using namespace std::chrono;
    const year_month_day date = sys_days(days(i * 97));
    return mix(duration_cast<seconds>(minutes(i) + 1500ms).count(), int(date.year()),
               unsigned(date.day()), round<seconds>(duration<double>(i * 0.25)).count());
  });
}

void text() {
  agree([](int i) {
    const std::string_view line = "key = value; n = 1234567";
    char digits[12] = {};
    int parsed = 0;
    const char *end = std::to_chars(digits, digits + 11, i * -991).ptr;
    std::from_chars(digits, end, parsed);
    return mix(line.find(" = ", i % 25), line.rfind('e', i), line.find_first_of(digits), parsed,
               line.substr(i % 20).compare("n = 1") < 0, line.substr(i % 9).starts_with("val"),
               mix_all(digits), std::hash<std::string_view>()(line.substr(i % 24)),
               std::hash<double>()(i * 0.5));
  });
  agree([](int i) {
    char buffer[32], other[8];
    std::memset(buffer, 'a' + i % 26, sizeof buffer);
    std::strcpy(buffer + i % 4, i & 4 ? "one two" : "three");
    std::strcat(buffer, "!?");
    std::strncat(buffer, "tail", i % 6);
    std::strncpy(other, buffer + 3, sizeof other);
    std::memmove(buffer + i % 3, buffer + 1, i % 5);
    auto place = [&](const char *found) { return found ? found - buffer : -1; };
    return mix(mix_all(buffer), mix_all(other), std::strlen(buffer), std::strcmp(buffer, "p") < 0,
               std::memcmp(buffer, other, 2) > 0, place(std::strchr(buffer, 't')),
               place(std::strrchr(buffer, 'e')), place(std::strstr(buffer, "e t")),
               place(std::strpbrk(buffer, "w!")), std::strspn(buffer, "one"),
               std::strcspn(buffer, " ?"));
  });
  agree([](int i) {
    return mix(!std::isalnum(i), !std::isalpha(i), !std::isblank(i), !std::iscntrl(i),
               !std::isdigit(i), !std::isgraph(i), !std::islower(i), !std::isprint(i),
               !std::ispunct(i), !std::isspace(i), !std::isupper(i), !std::isxdigit(i),
               std::tolower(i), std::toupper(i));
  });
}

void random_numbers() {
  agree([](int i) {
    std::minstd_rand small(i + 1);
    std::mt19937 large(i);
    return mix(small(), large(), std::uniform_int_distribution(0, i)(large),
               std::uniform_int_distribution(-5, i)(small),
               std::bernoulli_distribution(0.3)(small));
  });
  agree([](int i) {
    std::minstd_rand engine(i + 1);
    const float uniform = std::uniform_real_distribution<float>(-1, 1)(engine);
    return uniform + static_cast<float>(std::normal_distribution<double>()(engine));
  });
}

int main() {
  algorithms();
  vocabulary();
  text();
  random_numbers();
  return test::finish();
}
