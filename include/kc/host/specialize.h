// Template kernels whose arguments are known only when the program runs.
//
// The plugin embeds the source of a file that launches one. The runtime has that file compiled
// again with the values in a macro, and the plugin then instantiates the one `Site` that asked.
#pragma once

#include <kc/exports.h>
#include <kc/host/stream.h>

#include <type_traits>
#include <utility>

/// The template kernel `name`, with run-time values for its first template arguments. The launch
/// deduces the others, as for `KC_DEDUCE`.
#define KC_SPECIALIZE(name, ...)                                                                   \
  ::kc::specialize([]<auto... KcValues>() {                                                        \
    return [](auto &&...kc_arguments) {                                                            \
      name<KcValues...>(static_cast<decltype(kc_arguments)>(kc_arguments)...);                     \
    };                                                                                             \
  } __VA_OPT__(, ) __VA_ARGS__)

#ifndef KC_SPECIALIZED_WORDS
#define KC_SPECIALIZED_WORDS
#endif
#ifdef __clang__
#define KC_ANNOTATE(text) [[clang::annotate(text)]]
#else
#define KC_ANNOTATE(text)
#endif

namespace kc {

/// A partition whose extents are not constants. Only a specialised kernel takes one.
template <class T, int Rank> class RunTimePartition {
public:
  /// For `partition`.
  template <class... E>
  explicit RunTimePartition(Tensor<T, Rank> tensor, E... extents)
      : tensor_(std::move(tensor)), widths_{static_cast<Index>(extents)...} {}

  /// A tile's extent.
  Index width(int axis) const { return widths_[detail::checked_axis(axis, Rank)]; }

private:
  friend detail::Internals;
  const detail::View &untyped() const { return detail::Internals::view(tensor_); }

  Tensor<T, Rank> tensor_;
  Index widths_[Rank];
};

/// Divides a tensor into tiles of these extents.
template <class T, int Rank, detail::Extent... E>
  requires(sizeof...(E) == Rank && !std::is_const_v<T>)
RunTimePartition<T, Rank> partition(Tensor<T, Rank> &tensor, E... extents) {
  return RunTimePartition<T, Rank>(tensor.view(), extents...);
}
template <class T, int Rank, detail::Extent... E>
  requires(sizeof...(E) == Rank && !std::is_const_v<T>)
RunTimePartition<T, Rank> partition(Tensor<T, Rank> &&tensor, E... extents) {
  return RunTimePartition<T, Rank>(std::move(tensor), extents...);
}

namespace detail {

/// The values, then the partitions' extents, and a zero that keeps the array from being empty.
inline constexpr std::int64_t specialized_words[] = {KC_SPECIALIZED_WORDS 0};

template <class T>
concept TemplateValue = (std::is_arithmetic_v<T> || std::is_enum_v<T>) && sizeof(T) <= 8;

template <class T> constexpr std::int64_t to_word(T value) {
  if constexpr (std::is_floating_point_v<T>)
    return __builtin_bit_cast(std::int64_t, static_cast<double>(value));
  else
    return static_cast<std::int64_t>(value);
}
template <class T> constexpr T from_word(std::int64_t word) {
  if constexpr (std::is_floating_point_v<T>)
    return static_cast<T>(__builtin_bit_cast(double, word));
  else
    return static_cast<T>(word);
}

/// A `TileOut` that lacks its extents.
template <class T, int Rank> struct Pieces {
  explicit Pieces(const abi::SliceData<Rank> &data) : data(data) {}
  abi::SliceData<Rank> data;
};
template <class T, int Rank>
struct Passing<RunTimePartition<T, Rank>> : PassingAs<Pieces<T, Rank>, Rank> {};

template <class P> inline constexpr int word_count = 0;
template <class T, int Rank> inline constexpr int word_count<Pieces<T, Rank>> = Rank;

std::int64_t checked_width(Index width);

template <class A> void add_words(std::int64_t *&, const A &) {}
template <class T, int Rank>
void add_words(std::int64_t *&next, const RunTimePartition<T, Rank> &partition) {
  for (int axis = 0; axis < Rank; ++axis)
    *next++ = checked_width(partition.width(axis));
}

/// Gives an argument the extents that start at word `First`.
template <int First, class P> P &&with_extents(P &&passed) { return std::forward<P>(passed); }
template <int First, class T, int Rank> auto with_extents(Pieces<T, Rank> &&pieces) {
  return [&]<int... Axis>(std::integer_sequence<int, Axis...>) {
    return TileOut<T, static_cast<int>(specialized_words[First + Axis])...>(pieces.data);
  }(std::make_integer_sequence<int, Rank>());
}

/// One way to call a specialised kernel. With `Bytes` in its name, a second compilation that lays
/// the arguments out differently does not find it.
template <class Selector, class Values, std::size_t Bytes, class... P> struct Site;
template <class Selector, class... V, std::size_t Bytes, class... P>
struct Site<Selector, void(V...), Bytes, P...> {
  /// The plugin replaces the body.
  KC_ANNOTATE("kc.site") static abi::Origin *origin() { return nullptr; }

  /// An `abi::Thunk`, which only the second compilation instantiates.
  KC_ANNOTATE("kc.specialized") static void call(void *const *arguments) {
    static_assert(sizeof specialized_words / sizeof(std::int64_t) == first_word(sizeof...(P)) + 1);
    call(arguments, std::index_sequence_for<V...>(), std::index_sequence_for<P...>());
  }

  static constexpr int first_word(std::size_t argument) {
    const int counts[] = {word_count<P>..., 0};
    int first = sizeof...(V);
    for (std::size_t earlier = 0; earlier < argument; ++earlier)
      first += counts[earlier];
    return first;
  }

private:
  template <std::size_t... Value, std::size_t... Argument>
  static void call([[maybe_unused]] void *const *arguments, std::index_sequence<Value...>,
                   std::index_sequence<Argument...>) {
    constexpr auto kernel =
        Selector().template operator()<from_word<V>(specialized_words[Value])...>();
    kernel(with_extents<first_word(Argument)>(
        static_cast<P &&>(*static_cast<std::remove_reference_t<P> *>(arguments[Argument])))...);
  }
};

/// Compiles, or finds in memory or in the cache, and launches.
void launch_specialized(StreamState *stream, abi::Origin *origin, const AnyShape &shape,
                        abi::Array<std::int64_t> words, void *const *arguments);

} // namespace detail

/// A kernel that `Stream::launch` compiles when it first meets these values.
template <class Selector, class... V> class Specialized {
public:
  /// For `specialize`.
  explicit Specialized(V... values) : values_{detail::to_word(values)...} {}

private:
  friend Stream;

  template <detail::Shape S, class... A>
  void launch(detail::StreamState *stream, const S &shape, A &&...arguments) const {
    enqueue(stream, detail::AnyShape(shape), std::forward<A>(arguments)...);
  }
  template <detail::Argument First, class... A>
  void launch(detail::StreamState *stream, First &&first, A &&...arguments) const {
    enqueue(stream, {}, std::forward<First>(first), std::forward<A>(arguments)...);
  }

  template <class... A>
  void enqueue(detail::StreamState *stream, const detail::AnyShape &shape, A &&...arguments) const {
    using Site = detail::Site<Selector, void(V...), (sizeof(detail::Passed<A>) + ... + 0),
                              detail::Passed<A>...>;
    constexpr int count = Site::first_word(sizeof...(A));
    std::int64_t words[count + 1] = {};
    std::int64_t *next = words;
    for (std::size_t value = 0; value != sizeof...(V); ++value)
      *next++ = values_[value];
    (detail::add_words(next, arguments), ...);
    [&](const auto &...passed) {
      void *const pointers[] = {
          const_cast<void *>(static_cast<const void *>(__builtin_addressof(passed)))..., nullptr};
      detail::launch_specialized(stream, Site::origin(), shape, {words, count}, pointers);
    }(detail::PassingOf<A>::pass(std::forward<A>(arguments))...);
  }

  std::int64_t values_[sizeof...(V) + 1];
};

/// The kernel that `selector` returns, given `values` as its template arguments:
/// `specialize([]<int R>() { return blur<float, R>; }, radius)`.
template <class Selector, detail::TemplateValue... V>
Specialized<Selector, V...> specialize(Selector, V... values) {
  static_assert(std::is_empty_v<Selector> && std::is_default_constructible_v<Selector>,
                "the lambda that selects a kernel cannot capture");
  return Specialized<Selector, V...>(values...);
}

} // namespace kc
