// The price of European call options, with the C math library.
#include "../run.h"

KERNEL(256)
void black_scholes(float rate, float volatility, kc::Slice<float> spot, kc::Slice<float> strike,
                   kc::Slice<float> years, kc::DisjointSlice<float> price) {
  const Index i = kc::index_1d();
  if (i >= price.size())
    return;
  const auto normal = [](float d) { return 0.5F * std::erfc(-0.70710678F * d); };
  const float spread = volatility * std::sqrt(years[i]);
  const float d = (std::log(spot[i] / strike[i]) + rate * years[i]) / spread + 0.5F * spread;
  price[i] = spot[i] * normal(d) - strike[i] * std::exp(-rate * years[i]) * normal(d - spread);
}

DRIVER(black_scholes) {
  const Index n = run.size(600, 1 << 24);
  const auto spot = run.random(5, 30, n), strike = run.random(1, 50, n);
  const auto years = run.random(0.25, 10, n), price = run.zeros(n);
  run.launch<black_scholes>({{kc::ceil_div(n, 256)}, {256}}, 0.02F, 0.3F, spot, strike, years,
                            price);
  run.expect(price, 1e-4, [&](Index i) {
    const auto normal = [](double d) { return (1 + std::erf(d / std::sqrt(2.0))) / 2; };
    const double spread = 0.3 * std::sqrt(years[i]), today = strike[i] * std::exp(-0.02 * years[i]);
    const double d = std::log(spot[i] / today) / spread + spread / 2;
    return spot[i] * normal(d) - today * normal(d - spread);
  });
}
