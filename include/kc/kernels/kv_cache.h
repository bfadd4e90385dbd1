// Writes new keys and values into a paged cache.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc::kernels {

/// The grid counts tokens, tiles of `Heads` heads and tiles of `Width` elements.
template <int Heads, int Width, class T, class I>
[[kc::tile_kernel, kc::warps(8)]] void
update_kv_cache_kernel(ScatterSlice<T, 4> key_cache, ScatterSlice<T, 4> value_cache,
                       Slice<T, 3> keys, Slice<T, 3> values, Slice<I> slots) {
  kc::require(key_cache.extent(1) > 0);
  const Index token = tile_idx(0), slot = static_cast<Index>(slots[token]);
  if (slot < 0)
    return;
  const Index page = slot / key_cache.extent(1), place = slot % key_cache.extent(1);
  auto write = [&](T key, T value, Index head, Index column) {
    if (head < keys.extent(1) && column < keys.extent(2)) {
      key_cache.store(key, page, place, head, column);
      value_cache.store(value, page, place, head, column);
    }
  };
  kc::map(write, kc::load<1, Heads, Width>(keys, token, tile_idx(1), tile_idx(2)),
          kc::load<1, Heads, Width>(values, token, tile_idx(1), tile_idx(2)),
          kc::cast<Index>(kc::iota<0, Heads, 1>()) + tile_idx(1) * Heads,
          kc::cast<Index>(kc::iota<1, 1, Width>()) + tile_idx(2) * Width);
}

/// The caches are [pages, page size, heads, d], `keys` and `values` [tokens, heads, d], and `slots`
/// [tokens]. A slot is `page * page size + place`; a token with a negative one is skipped.
template <detail::Output<4> KeyCache, detail::Output<4> ValueCache, detail::Input<3> Keys,
          detail::Input<3> Values, detail::Input<1> Slots>
  requires detail::SameElements<KeyCache, ValueCache, Keys, Values> &&
           std::is_integral_v<detail::ElementIn<Slots>>
void update_kv_cache(Stream &stream, KeyCache &&key_cache, ValueCache &&value_cache,
                     const Keys &keys, const Values &values, const Slots &slots) {
  const detail::Call call("update_kv_cache");
  const Index tokens = detail::extent(slots, 0);
  const Index heads = detail::extent(key_cache, 2), size = detail::extent(key_cache, 3);
  call.expect("value_cache", value_cache, detail::extents_of(key_cache));
  call.expect("keys", keys, {{tokens, heads, size}});
  call.expect("values", values, {{tokens, heads, size}});
  auto launch = [&]<class K, class V>(auto &&to_keys, auto &&to_values, const K &from_keys,
                                      const V &from_values) {
    using T = detail::ElementIn<K>;
    constexpr int rows = 8, width = sizeof(T) < 8 ? 128 : 32;
    stream.launch<update_kv_cache_kernel<rows, width, T, detail::ElementIn<Slots>>>(
        Grid{tokens, ceil_div(heads, rows), ceil_div(detail::extent(from_keys, 2), width)}, to_keys,
        to_values, from_keys, from_values, slots);
  };
  // A scatter writes each element on its own, so they had better be wide.
  if (detail::hold_words(key_cache, value_cache, keys, values))
    launch(detail::as_words(key_cache), detail::as_words(value_cache), detail::as_words(keys),
           detail::as_words(values));
  else
    launch(key_cache, value_cache, keys, values);
}

} // namespace kc::kernels
