// How tensors become a kernel's arguments, and prepared launches.
//
// On the host, a kernel's body is a stub that hands its descriptor and its packed arguments to the
// runtime. So a launch tells the runtime what it wants and then calls the kernel, which leaves
// conversions and deduction to C++.
#pragma once

#include <kc/host/checked.h>
#include <kc/host/device.h>
#include <kc/host/shape.h>
#include <kc/host/tensor.h>

#include <optional>
#include <type_traits>
#include <utility>

/// In place of a kernel: deduces a template kernel's arguments from those of the launch.
#define KC_DEDUCE(...)                                                                             \
  ([](auto &&...kc_arguments) -> decltype((__VA_ARGS__)(static_cast<decltype(kc_arguments)>(       \
                                  kc_arguments)...)) {                                             \
    return (__VA_ARGS__)(static_cast<decltype(kc_arguments)>(kc_arguments)...);                    \
  })

namespace kc {
namespace detail {

/// Stands for a writable tensor. Deduction looks through bases, but not through conversions.
template <class T, int Rank>
struct WritableTensor : Slice<T, Rank>,
                        DisjointSlice<T, Rank>,
                        ScatterSlice<T, Rank>,
                        AtomicSlice<T, Rank> {
  explicit WritableTensor(const abi::SliceData<Rank> &data)
      : Slice<T, Rank>(data), DisjointSlice<T, Rank>(data), ScatterSlice<T, Rank>(data),
        AtomicSlice<T, Rank>(data) {}
};

template <class I, abi::Guarantee Guarantee>
struct CheckedTensor : CheckedSlice<I, Guarantee>, Slice<I> {
  explicit CheckedTensor(const abi::SliceData<1> &data)
      : CheckedSlice<I, Guarantee>(data), Slice<I>(data) {}
};

/// How a launch passes an argument of type `A`, which may be const.
template <class A> struct Passing {
  template <class Value> static Value &&pass(Value &&value) { return std::forward<Value>(value); }
};
template <class As, int Rank> struct PassingAs {
  template <class Owner> static As pass(const Owner &owner) {
    return As(Internals::view(owner).template slice_data<Rank>());
  }
};
template <class T, int Rank>
struct Passing<Tensor<T, Rank>> : PassingAs<WritableTensor<T, Rank>, Rank> {};
template <class T, int Rank>
struct Passing<Tensor<const T, Rank>> : PassingAs<Slice<T, Rank>, Rank> {};
template <class T, int Rank>
struct Passing<const Tensor<T, Rank>> : PassingAs<Slice<std::remove_const_t<T>, Rank>, Rank> {};
template <class T, int... Extents>
struct Passing<Partition<T, Extents...>> : PassingAs<TileOut<T, Extents...>, sizeof...(Extents)> {};

template <class T, int... Extents> struct Passing<RaggedPartition<T, Extents...>> {
  static RaggedOut<T, Extents...> pass(const RaggedPartition<T, Extents...> &partition) {
    return partition;
  }
};

template <class I, abi::Guarantee Guarantee>
struct Passing<Checked<I, Guarantee>> : PassingAs<CheckedTensor<I, Guarantee>, 1> {};
template <class I, abi::Guarantee Guarantee>
struct Passing<const Checked<I, Guarantee>> : Passing<Checked<I, Guarantee>> {};

/// `A` is const if the optional is.
template <class A> struct PassingOptional {
  template <class Optional> static auto pass(Optional &&given) {
    using Value = std::remove_cvref_t<decltype(Passing<A>::pass(*given))>;
    return given ? std::optional<Value>(Passing<A>::pass(*given)) : std::nullopt;
  }
};
template <class A> struct Passing<std::optional<A>> : PassingOptional<A> {};
template <class A> struct Passing<const std::optional<A>> : PassingOptional<const A> {};

template <class A> using PassingOf = Passing<std::remove_reference_t<A>>;
template <class A> using Passed = decltype(PassingOf<A>::pass(std::declval<A>()));

template <class T, int Rank, abi::Access Access, abi::Guarantee Guarantee> struct SliceKind {
  using Element = T;
  static constexpr int rank = Rank;
  static constexpr abi::Access access = Access;
  static constexpr abi::Guarantee guarantee = Guarantee;
};
template <class T, int Rank, abi::Access Access, abi::Guarantee Guarantee>
SliceKind<T, Rank, Access, Guarantee> slice_kind(const SliceBase<T, Rank, Access, Guarantee> *);

template <class Parameter>
inline constexpr abi::Guarantee guarantee_of =
    decltype(slice_kind(static_cast<std::remove_cvref_t<Parameter> *>(nullptr)))::guarantee;

template <class T> T &without_optional(T &);
template <class T> T &without_optional(std::optional<T> &);
template <class T> const T &without_optional(const std::optional<T> &);
/// The value of an optional, or the type itself.
template <class T> using Required = decltype(without_optional(std::declval<T &>()));
template <class T> inline constexpr bool is_optional = !std::is_same_v<Required<T>, T &>;

/// Says why an argument does not fit, in one error whose note names the position and both types.
template <int Position, class Parameter, class Argument> constexpr void explain_argument() {
  using Given = std::remove_cvref_t<Argument>;
  if constexpr (std::is_convertible_v<Passed<Argument>, Parameter>) {
    return;
  } else if constexpr (is_optional<Parameter>) {
    explain_argument<Position, std::remove_reference_t<Required<Parameter>>, Required<Argument>>();
  } else if constexpr (is_optional<Argument> || std::is_same_v<Given, std::nullopt_t>) {
    static_assert(Position < 0, "an argument may be absent, but the parameter is no std::optional");
  } else if constexpr (!requires(std::remove_cvref_t<Parameter> *slice) { slice_kind(slice); }) {
    static_assert(Position < 0, "an argument does not convert to the kernel's parameter");
  } else if constexpr (guarantee_of<Parameter> == abi::Guarantee::zeroed) {
    static_assert(Position < 0, "a OnceSlice or a ZeroedSlice takes kc::fresh(count)");
  } else if constexpr (guarantee_of<Parameter> != abi::Guarantee::none) {
    static_assert(Position < 0,
                  "an OffsetSlice takes what checked_offsets gives, and a DistinctSlice "
                  "what checked_distinct gives, with the same type of integers");
  } else if constexpr (!requires { Given::rank; }) {
    static_assert(Position < 0, "the argument for a slice must be a tensor");
  } else {
    using Wanted = decltype(slice_kind(static_cast<std::remove_cvref_t<Parameter> *>(nullptr)));
    if constexpr (!std::is_same_v<typename Wanted::Element, typename Given::value_type>)
      static_assert(Position < 0, "a tensor's element type is not that of the kernel's parameter");
    else if constexpr (Wanted::rank != Given::rank)
      static_assert(Position < 0, "a tensor's rank is not that of the kernel's parameter");
    else if constexpr (Wanted::access == abi::Access::tile)
      static_assert(Position < 0, "a TileOut takes a writable partition with the same extents");
    else if constexpr (!requires(Given &tensor) { tensor.view(); })
      static_assert(Position < 0, "a partition binds only to a TileOut");
    else
      static_assert(Position < 0, "a const tensor cannot be a kernel's output [kc-alias]");
  }
}

template <class... A, class... P, int... Position>
constexpr void explain_arguments(void (*)(P...), std::integer_sequence<int, Position...>) {
  if constexpr (sizeof...(A) != sizeof...(P))
    static_assert(sizeof...(A) == sizeof...(P), "wrong number of arguments for this kernel");
  else
    (explain_argument<Position + 1, P, A>(), ...);
}

template <auto K, class... A> void call_kernel(A &&...arguments) {
  if constexpr (std::is_invocable_v<decltype(K), Passed<A>...>)
    K(PassingOf<A>::pass(std::forward<A>(arguments))...);
  else if constexpr (std::is_pointer_v<decltype(K)>)
    explain_arguments<A...>(K, std::make_integer_sequence<int, sizeof...(A)>());
  else
    static_assert(std::is_pointer_v<decltype(K)>,
                  "the kernel does not take these arguments: check their number, element types, "
                  "ranks and partitions, and that no output is const");
}

template <class... P> void call_with_zeros(void (*kernel)(P...)) {
  kernel(zeroed<std::remove_cvref_t<P>>()...);
}

/// A shape, and what is known about it.
struct Plan {
  AnyShape requested;
  /// Set once `shape` holds the checked form of `requested`.
  const abi::Kernel *kernel = nullptr;
  DeviceState *device = nullptr;
  abi::Shape shape = {};
};

// `call` calls the kernel.
Plan make_plan(Device device, const AnyShape &shape, Action call);
void launch(StreamState *stream, const Plan &plan, Action call);
Index count_resident_blocks(const Plan &plan);

} // namespace detail

/// A launch shape that is known to suit the kernel `K` and one device.
template <auto K> class Prepared {
public:
  /// For `prepare`.
  Prepared(Device device, const detail::AnyShape &shape) {
    static_assert(std::is_pointer_v<decltype(K)>,
                  "prepare needs a kernel with all its template arguments, not KC_DEDUCE");
    auto call = [] {
      if constexpr (std::is_pointer_v<decltype(K)>)
        detail::call_with_zeros(K);
    };
    plan_ = detail::make_plan(device, shape, detail::Action(call));
  }

  /// How many blocks of this shape the device can hold at once, as `kc::sync_grid` needs.
  Index resident_blocks() const { return detail::count_resident_blocks(plan_); }

private:
  friend class Stream;

  detail::Plan plan_;
};

/// Loads `K`, and checks `shape` once against its contract and the device.
template <auto K, detail::Shape S> Prepared<K> prepare(Device device, const S &shape) {
  return {device, detail::AnyShape(shape)};
}
/// For a tile kernel whose partitions fix the grid.
template <auto K> Prepared<K> prepare(Device device) { return {device, detail::AnyShape()}; }

/// The largest grid of its own blocks with which `K` can use `kc::sync_grid`.
template <auto K> Index resident_blocks(Device device) {
  return prepare<K>(device, Grid{1}).resident_blocks();
}

using abi::Form;

/// The form of its kernel that this thread's latest launch took.
Form last_form();

template <class Selector, class... V> class Specialized;

namespace detail {

template <class T> inline constexpr bool is_prepared = false;
template <auto K> inline constexpr bool is_prepared<Prepared<K>> = true;

/// A kernel's argument, as opposed to what may precede the arguments.
template <class A>
concept Argument = !Shape<A> && !is_prepared<std::remove_cvref_t<A>>;

} // namespace detail
} // namespace kc
