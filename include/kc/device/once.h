// Cells that one thread publishes and any number wait for.
#pragma once

#include <kc/device/slice.h>

#include <optional>

namespace kc {
namespace detail {

/// Each word holds four bytes of the value and is 0 until it is written. So a reader needs no fence
/// to know that it has the whole value.
template <class T> struct OnceCell {
  static constexpr int count = (sizeof(T) + 3) / 4;
  std::uint64_t words[count];
};

} // namespace detail

/// Cells that are empty when the kernel starts. It takes a `kc::fresh`. With `Order::relaxed`, the
/// value still arrives whole, but orders no other access and costs no fence.
template <class T>
class OnceSlice : public detail::SliceBase<detail::OnceCell<T>, 1, abi::Access::atomic,
                                           abi::Guarantee::zeroed> {
  static_assert(BitwiseCopyable<T>, "a published value must be trivially copyable");
  static constexpr int count = detail::OnceCell<T>::count;

public:
  using OnceSlice::SliceBase::SliceBase;

  /// The checker proves that this happens at most once for each cell.
  KC_INLINE void publish(Index index, const T &value, Order order = Order::release) const {
    std::uint32_t parts[count] = {};
    __builtin_memcpy(parts, __builtin_addressof(value), sizeof(T));
    constexpr std::uint64_t written = std::uint64_t{1} << 32;
    std::uint64_t *words = this->at(index).words;
    for_later_words([&](int word) { atomic(words[word]).store(written | parts[word]); });
    auto store_first = [&](detail::StoreKind kind) {
      __kc_store(words, sizeof *words, static_cast<int>(kind), written | parts[0], 0);
    };
    store_first(order == Order::relaxed ? detail::StoreKind::once
                                        : detail::StoreKind::once_releasing);
  }

  /// Nothing while the cell is empty.
  KC_INLINE std::optional<T> try_get(Index index, Order order = Order::acquire) const {
    std::uint64_t *words = this->at(index).words;
    const std::uint64_t first = atomic(words[0]).load(order);
    std::uint32_t parts[count] = {static_cast<std::uint32_t>(first)};
    bool is_whole = first != 0;
    for_later_words([&](int word) {
      const std::uint64_t later = atomic(words[word]).load();
      parts[word] = static_cast<std::uint32_t>(later);
      is_whole &= later != 0;
    });
    if (!is_whole)
      return std::nullopt;
    return detail::from_bits<T>(parts);
  }

  /// It waits for ever unless the thread that publishes is running, or comes to run.
  KC_INLINE T wait(Index index, Order order = Order::acquire) const {
    std::uint64_t *words = this->at(index).words;
    auto wait_for = [&](int word, Order own) {
      std::uint64_t found = 0;
      do
        found = atomic(words[word]).load(own);
      while (found == 0);
      return static_cast<std::uint32_t>(found);
    };
    std::uint32_t parts[count] = {wait_for(0, order)};
    for_later_words([&](int word) { parts[word] = wait_for(word, Order::relaxed); });
    return detail::from_bits<T>(parts);
  }

private:
  template <class F> KC_INLINE static void for_later_words(F visit) {
    detail::unrolled<count - 1>([&](int word) { visit(word + 1); });
  }
};

} // namespace kc
