// RUN: %run %s
#include "Inputs/reference.h"

using namespace kc::kernels;

template <Pairing How> static void test_rope(Index heads, Index size) {
  const Index half = size / 2;
  const std::vector places{3, 0, 8, 8, 1, 5};
  const auto positions = stream().upload(places, 2, 3);
  // As if the queries were part of a larger projection.
  const auto x = random_tensor<kc::f16>(-1, 1, 2, 3, heads + 2, size).slice(2, 0, heads);
  const auto cosines = random_tensor<float>(-1, 1, 9, half);
  const auto sines = random_tensor<float>(-1, 1, 9, half);
  auto out = poisoned<kc::f16>(2, 3, heads, size);
  rope<How>(stream(), out, x, cosines, sines, positions);

  const Numbers in = numbers(x), cos = numbers(cosines), sin = numbers(sines);
  Numbers want(in.size());
  for (Index row = 0; row < 6 * heads; ++row)
    for (Index i = 0; i < half; ++i) {
      const Index a = row * size + (How == Pairing::halves ? i : 2 * i);
      const Index b = a + (How == Pairing::halves ? half : 1);
      const Index angle = places[row / heads] * half + i;
      want[a] = in[a] * cos[angle] - in[b] * sin[angle];
      want[b] = in[b] * cos[angle] + in[a] * sin[angle];
    }
  test::check_near(numbers(out), want, 1e-3);

  // As [batch, heads, tokens, d] lies, with the first sequence's positions for both.
  auto by_head = poisoned<kc::f16>(2, heads, 3, size).permute(0, 2, 1, 3);
  rope<How>(stream(), by_head, x.slice(0, 1).broadcast(0, 2), cosines, sines,
            positions.slice(0, 1).broadcast(0, 2));
  for (const Index i : {0, 1})
    test::check_equal(numbers(by_head.slice(i, i + 1)), numbers(out.slice(0, 1)));

  // The backward pass turns the other way, from the tables or from the kept rotations.
  auto rotations = poisoned<float>(2, 3, 2, half);
  auto back = poisoned<kc::f16>(2, 3, heads, size);
  rope<How>(stream(), back, rotations, x, cosines, sines, positions);
  test::check_equal(numbers(back), numbers(out));
  auto opposite = poisoned<float>(9, half);
  map(stream(), opposite, [](float sine) { return -sine; }, sines);
  rope<How>(stream(), out, x, cosines, opposite, positions);
  rope_backward<How>(stream(), back, x, cosines, sines, positions);
  test::check_near(numbers(back), numbers(out), 1e-3);
  stream().fill(back, kc::f16(77));
  rope_backward<How>(stream(), back, rotations, x);
  test::check_near(numbers(back), numbers(out), 1e-3);
  check_refused("the extents of 'rotations'",
                [&] { rope_backward<How>(stream(), back, rotations.slice(1, 0, 2), x); });

  // Each product overflows an f16, but their difference does not.
  const auto threes = stream().full(3.0F, 9, half);
  rope<How>(stream(), out, stream().full(kc::f16(60000), 2, 3, heads, size), threes, threes,
            positions);
  test::check_equal(std::ranges::count(numbers(out), 0), out.size() / 2);
  test::check_equal(std::ranges::count(numbers(out), INFINITY), out.size() / 2);

  check_out_of_bounds("index 8", [&] {
    rope<How>(stream(), out, x, cosines.slice(0, 8), sines.slice(0, 8), positions);
  });
  check_refused("must be even", [&] {
    rope<How>(stream(), out.slice(3, 0, 3), x.slice(3, 0, 3), cosines, sines, positions);
  });
}

static void test_embedding(Index width) {
  const auto table = random_tensor<kc::bf16>(-9, 9, 50, width);
  std::vector<Index> ids = test::random<Index>(21, 0, 50);
  ids[4] = -1;
  ids[20] = 49;
  auto out = poisoned<kc::bf16>(3, 7, width);
  embedding(stream(), out, table, stream().upload(ids, 3, 7));

  const Numbers rows = numbers(table);
  Numbers want;
  for (const Index id : ids)
    for (Index i = 0; i < width; ++i)
      want.push_back(id < 0 ? 0 : rows[id * width + i]);
  test::check_equal(numbers(out), want);
  check_out_of_bounds("index 49", [&] {
    embedding(stream(), out, table.slice(0, 49), stream().upload(ids, 3, 7));
  });
}

static void test_kv_cache(Index heads, Index size) {
  const std::vector slots{11, -1, 0, 4, 5};
  const auto both = random_tensor<kc::f16>(-9, 9, 5, 2 * heads, size);
  const auto keys = both.slice(1, 0, heads), values = both.slice(1, heads, 2 * heads);
  auto key_cache = poisoned<kc::f16>(4, 3, heads, size);
  auto value_cache = poisoned<kc::f16>(4, heads, 3, size).permute(0, 2, 1, 3);
  update_kv_cache(stream(), key_cache, value_cache, keys, values, stream().upload(slots));

  auto placed = [&](const Numbers &tokens) {
    const Index each = heads * size;
    Numbers cache(12 * each, 77);
    for (Index token = 0; token < 5; ++token)
      if (slots[token] >= 0)
        std::copy_n(tokens.begin() + token * each, each, cache.begin() + slots[token] * each);
    return cache;
  };
  test::check_equal(numbers(key_cache), placed(numbers(keys)));
  test::check_equal(numbers(value_cache), placed(numbers(values)));
  check_out_of_bounds("index 4", [&] {
    update_kv_cache(stream(), key_cache, value_cache, keys, values, stream().full(12, 5));
  });
}

static void test_target_past_the_classes() {
  const auto logits = random_tensor<float>(-1, 1, 3, 4);
  const auto targets = stream().upload(std::vector{3, -1, 4});
  auto losses = poisoned<float>(3);
  auto normalisers = poisoned<float>(3, 2), d_logits = poisoned<float>(3, 4);
  check_out_of_bounds("index 4", [&] {
    cross_entropy_backward(stream(), d_logits, logits, targets, normalisers, losses);
  });
}

int main() {
  test_target_past_the_classes();
  for (const auto [heads, size] : {std::pair{16, 128}, {19, 6}, {1, 200}, {35, 66}}) {
    test_rope<Pairing::halves>(heads, size);
    test_rope<Pairing::interleaved>(heads, size);
    test_kv_cache(heads, size);
  }
  for (const Index width : {5, 128, 301, 4104})
    test_embedding(width);
  return test::finish();
}
