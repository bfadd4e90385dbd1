// Atomic access to an element of an AtomicSlice or of a shared array, and fences.
#pragma once

#include <kc/device/half.h>
#include <kc/device/markers.h>

#include <type_traits>

namespace kc {

/// As `std::memory_order`. A load never releases and a store never acquires: given an order that
/// it cannot have, each takes its own half of `acq_rel`.
enum class Order : std::uint8_t { relaxed, acquire, release, acq_rel, seq_cst };

/// The threads among which an operation is atomic, and for which it orders other accesses.
enum class Scope : std::uint8_t { block, device, system };

namespace detail {

template <class T>
concept AnyHalf = std::is_same_v<T, f16> || std::is_same_v<T, bf16>;

/// The type that the compiler's atomic built-ins know.
template <class T> struct Builtin {
  using type = T;
};
// Also without the plugin, so that an editor or a linter can read a kernel.
#if defined(__clang__) && __clang_major__ >= 22
template <> struct Builtin<f16> {
  using type = _Float16;
};
template <> struct Builtin<bf16> {
  using type = __bf16;
};
#endif

KC_INLINE constexpr int builtin_order(Order order, int if_weak = 0) {
  if (order == Order::relaxed || order == Order::seq_cst)
    return order == Order::relaxed ? __ATOMIC_RELAXED : __ATOMIC_SEQ_CST;
  return if_weak != 0 ? if_weak : __ATOMIC_ACQUIRE + static_cast<int>(order) - 1;
}

/// No scope at all stands for every thread that can reach the element.
class OptionalScope {
public:
  KC_INLINE OptionalScope() = default;
  KC_INLINE OptionalScope(Scope scope) : scope_(static_cast<int>(scope)) {}

  template <class T> KC_INLINE T *apply(void *element) const {
    return static_cast<T *>(scope_ < 0 ? element : __kc_scoped(element, scope_));
  }

private:
  int scope_ = -1;
};

} // namespace detail

template <class T>
concept AtomicValue = !std::is_const_v<T> && std::is_trivially_copyable_v<T> &&
                      !std::is_pointer_v<T> && sizeof(T) <= 16 && alignof(T) == sizeof(T);

namespace detail {

/// The values that have more than loads, stores and exchanges.
template <class T>
concept AtomicInteger = std::is_integral_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8;
template <class T>
concept AtomicNumber =
    AtomicInteger<T> || AnyHalf<T> || std::is_same_v<T, float> || std::is_same_v<T, double>;

template <unsigned Bytes> struct AtomicBits {
  using type = Bits<Bytes>;
};
template <> struct AtomicBits<16> {
  using type = __uint128_t;
};

} // namespace detail

// The host's compiler would need a library for 16 bytes, but kernels do not.
#if defined(__clang__)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Watomic-alignment"
#endif

/// Unless told otherwise, an operation is relaxed, and atomic among all the threads that can reach
/// the element. Each `fetch_` gives the value from before.
template <AtomicValue T> class AtomicRef {
  using Bits = typename detail::AtomicBits<sizeof(T)>::type;
  using Builtin = typename detail::Builtin<T>::type;
  using Within = detail::OptionalScope;

public:
  KC_INLINE explicit AtomicRef(T &element) : element_(&element) {}
  AtomicRef(const AtomicRef &) = default;
  /// `h[i] = h[j]` would rebind a temporary and store nothing.
  AtomicRef &operator=(const AtomicRef &) = delete;

  KC_INLINE T load(Order order = Order::relaxed, Within scope = {}) const {
    return __builtin_bit_cast(T, __atomic_load_n(scope.apply<Bits>(element_),
                                                 detail::builtin_order(order, __ATOMIC_ACQUIRE)));
  }
  KC_INLINE void store(T value, Order order = Order::relaxed, Within scope = {}) const {
    __atomic_store_n(scope.apply<Bits>(element_), __builtin_bit_cast(Bits, value),
                     detail::builtin_order(order, __ATOMIC_RELEASE));
  }
  KC_INLINE T exchange(T value, Order order = Order::relaxed, Within scope = {}) const {
    return __builtin_bit_cast(T, __atomic_exchange_n(scope.apply<Bits>(element_),
                                                     __builtin_bit_cast(Bits, value),
                                                     detail::builtin_order(order)));
  }
  /// Stores `desired` if the element has the bits of `expected`, and else updates `expected`.
  /// It never fails spuriously.
  KC_INLINE bool compare_exchange(T &expected, T desired, Order order = Order::relaxed,
                                  Within scope = {}) const {
    auto old = __builtin_bit_cast(Bits, expected);
    const bool done = __atomic_compare_exchange_n(scope.apply<Bits>(element_), &old,
                                                  __builtin_bit_cast(Bits, desired), false,
                                                  detail::builtin_order(order), __ATOMIC_RELAXED);
    expected = __builtin_bit_cast(T, old);
    return done;
  }

#define KC_FETCH(name, condition)                                                                  \
  KC_INLINE T fetch_##name(T value, Order order = Order::relaxed, Within scope = {}) const         \
    requires(condition)                                                                            \
  {                                                                                                \
    return __builtin_bit_cast(T, __atomic_fetch_##name(scope.apply<Builtin>(element_),             \
                                                       __builtin_bit_cast(Builtin, value),         \
                                                       detail::builtin_order(order)));             \
  }
  KC_FETCH(add, detail::AtomicNumber<T>)
  KC_FETCH(min, detail::AtomicNumber<T>)
  KC_FETCH(max, detail::AtomicNumber<T>)
  KC_FETCH(and, detail::AtomicInteger<T>)
  KC_FETCH(or, detail::AtomicInteger<T>)
  KC_FETCH(xor, detail::AtomicInteger<T>)
#undef KC_FETCH

  KC_INLINE T fetch_sub(T value, Order order = Order::relaxed, Within scope = {}) const
    requires detail::AtomicNumber<T>
  {
    // A GPU can add atomically, but would need a loop to subtract a floating-point number.
    if constexpr (std::is_integral_v<T>)
      return __atomic_fetch_sub(scope.apply<T>(element_), value, detail::builtin_order(order));
    else
      return fetch_add(-value, order, scope);
  }

private:
  T *element_;
};

#if defined(__clang__)
#pragma clang diagnostic pop
#endif

template <AtomicValue T> KC_INLINE AtomicRef<T> atomic(T &element) { return AtomicRef<T>(element); }

/// Orders this thread's accesses, as `std::atomic_thread_fence` does. It waits for no one.
KC_INLINE void fence(Order order = Order::seq_cst, Scope scope = Scope::device) {
  __kc_fence(static_cast<int>(order), static_cast<int>(scope));
}

namespace detail {

/// Copies `value` in relaxed atomic words, which no optimiser may split, repeat or read back. A
/// scalar is no wider than its object's alignment, so it lies within one word.
template <unsigned First, unsigned Count, class T>
KC_INLINE void store_words(T &to, const T &value) {
  using Word = Bits<(alignof(T) < 8 ? alignof(T) : 8)>;
  if constexpr (Count > 1) {
    store_words<First, Count / 2>(to, value);
    store_words<First + Count / 2, Count - Count / 2>(to, value);
  } else {
    Word word;
    __builtin_memcpy(&word, reinterpret_cast<const Word *>(__builtin_addressof(value)) + First,
                     sizeof word);
    __atomic_store_n(reinterpret_cast<Word *>(__builtin_addressof(to)) + First, word,
                     __ATOMIC_RELAXED);
  }
}

template <class T> KC_INLINE void store_untorn(T &to, const T &value) {
  store_words<0, sizeof(T) / (alignof(T) < 8 ? alignof(T) : 8)>(to, value);
}

} // namespace detail
} // namespace kc
