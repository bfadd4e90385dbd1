// Inline PTX, and Hopper's mbarriers, bulk copies and clusters. Nothing here is proved
// or checked, and the CPU device refuses to launch a kernel that uses it.
//
// Functions with PTX are templates, so that only the files which call them compile their bodies.
#pragma once

#include <kc/device.h>

namespace kc {
namespace detail {

/// The letter for the register that holds a `T`.
template <class T> constexpr char register_letter() {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> &&
                    (sizeof(T) == 2 || sizeof(T) == 4 || sizeof(T) == 8),
                "a PTX register has 2, 4 or 8 bytes; for a pointer, pass kc::unsafe_address(p)");
  if (std::is_same_v<T, float> || std::is_same_v<T, double>)
    return sizeof(T) == 4 ? 'f' : 'd';
  if (sizeof(T) == 8)
    return 'l';
  return sizeof(T) == 4 ? 'r' : 'h';
}

template <class... Inputs> struct PtxTypes {
  template <class... Outputs>
  static constexpr char letters[] = {register_letter<Outputs>()..., '=',
                                     register_letter<Inputs>()..., '\0'};
};

template <class T> KC_INLINE std::uint64_t to_register(T value) {
  return __builtin_bit_cast(Bits<sizeof(T)>, value);
}
template <class T> KC_INLINE void from_register(T &value, std::uint64_t word) {
  value = __builtin_bit_cast(T, static_cast<Bits<sizeof(T)>>(word));
}

inline constexpr int oldest_arch = 75, hopper = 90;

template <class T, int Count> struct PtxResult {
  using Type = Vec<T, Count>;
};
template <class T> struct PtxResult<T, 1> {
  using Type = T;
};

template <int Arch, class... Inputs> struct Ptx {
  template <class... Outputs>
  KC_INLINE static void run(const char *text, Inputs... inputs, Outputs &...outputs) {
    [[maybe_unused]] const std::uint64_t ptx =
        __kc_ptx(__kc_text(text), __kc_text(PtxTypes<Inputs...>::template letters<Outputs...>),
                 Arch, to_register(inputs)...);
    [[maybe_unused]] int number = 0;
    (from_register(outputs, __kc_ptx_result(ptx, number++)), ...);
  }
};

} // namespace detail

/// Runs PTX that needs at least the architecture `Arch`. As in CUDA, `%0` and on stand for the
/// results, and then for the `inputs`. It may touch any memory. Gives
/// nothing, a `Result`, or with a `Count` above 1 a `Vec` of them.
template <class Result = void, int Arch = detail::oldest_arch, int Count = 1, class... Inputs>
KC_INLINE typename detail::PtxResult<Result, Count>::Type unsafe_ptx(const char *text,
                                                                     Inputs... inputs) {
  using Ptx = detail::Ptx<Arch, Inputs...>;
  if constexpr (std::is_void_v<Result>) {
    Ptx::run(text, inputs...);
  } else {
    Vec<Result, Count> results;
    [&]<int... I>(std::integer_sequence<int, I...>) {
      Ptx::run(text, inputs..., results[I]...);
    }(std::make_integer_sequence<int, Count>());
    if constexpr (Count == 1)
      return Result(results[0]);
    else
      return results;
  }
}

/// The generic address, for PTX.
KC_INLINE std::uint64_t unsafe_address(const void *pointer) { return __kc_address(pointer); }

/// The address within shared memory, for PTX's `.shared` instructions.
template <class = void> KC_INLINE std::uint32_t unsafe_shared_address(const void *pointer) {
  return static_cast<std::uint32_t>(
      unsafe_ptx<std::uint64_t>("cvta.to.shared.u64 %0, %1;", unsafe_address(pointer)));
}

namespace detail {

/// What carries a parameter or a result of a CUDA function through inline PTX.
template <class T>
using CallWord = std::conditional_t<std::is_floating_point_v<T>, T, std::uint64_t>;

template <class T> KC_INLINE CallWord<T> to_call_word(T value) {
  if constexpr (std::is_reference_v<T>)
    return unsafe_address(__builtin_addressof(value));
  else if constexpr (std::is_pointer_v<T>)
    return unsafe_address(value);
  else
    return static_cast<CallWord<T>>(value);
}

template <class T>
concept Number = (std::is_arithmetic_v<T> || std::is_enum_v<T>) && sizeof(T) <= 8;

template <auto Function, class Result, class... Parameters>
KC_INLINE Result call_cuda(Result (*)(Parameters...),
                           std::type_identity_t<Parameters>... arguments) {
  static_assert(
      ((Number<Parameters> || std::is_pointer_v<Parameters> || std::is_reference_v<Parameters>) &&
       ...) &&
          (Number<Result> || std::is_void_v<Result>),
      "kc::unsafe_call passes numbers, pointers and references, and returns a number or nothing");
  using Types = PtxTypes<CallWord<Parameters>...>;
  const char *letters = Types::template letters<>;
  if constexpr (!std::is_void_v<Result>)
    letters = Types::template letters<CallWord<Result>>;
  [[maybe_unused]] const std::uint64_t ptx =
      __kc_ptx(__kc_call_text(reinterpret_cast<const void *>(Function)), __kc_text(letters),
               oldest_arch, to_register(to_call_word<Parameters>(arguments))...);
  if constexpr (!std::is_void_v<Result>) {
    CallWord<Result> result{};
    from_register(result, __kc_ptx_result(ptx, 0));
    return static_cast<Result>(result);
  }
}

} // namespace detail

/// Calls a `__device__` function of a CUDA file as it is, without proving or checking it.
template <auto Function, class... Arguments> KC_INLINE auto unsafe_call(Arguments &&...arguments) {
  return detail::call_cuda<Function>(Function, static_cast<Arguments &&>(arguments)...);
}

namespace unsafe {

/// Names an mbarrier, whose state is a word of shared memory. A phase ends once `count` threads and
/// all the expected bytes have arrived.
class Mbarrier {
public:
  KC_INLINE explicit Mbarrier(std::uint64_t &state) : state_(&state) {}

  /// For one thread to call, ahead of a barrier.
  KC_INLINE void init(int count) const { act<Action::init>(count); }
  KC_INLINE void arrive() const { act<Action::arrive>(0); }
  KC_INLINE void arrive_and_expect(int bytes) const { act<Action::arrive_and_expect>(bytes); }
  /// Waits for the end of phase number `phase`, of which only the lowest bit counts.
  KC_INLINE void wait(int phase) const { act<Action::wait>(phase & 1); }
  template <class = void> KC_INLINE std::uint32_t address() const {
    return unsafe_shared_address(state_);
  }

private:
  using Action = detail::MbarrierAction;
  template <Action A> KC_INLINE void act(int operand) const {
    __kc_mbarrier(state_, static_cast<int>(A), operand, /*ring=*/false);
  }

  std::uint64_t *state_;
};

/// Copies by the tensor memory accelerator, each started by one thread. Addresses and sizes are
/// multiples of 16 bytes.
namespace tma {

/// From a tensor to shared memory. The bytes arrive at `barrier`.
template <class = void>
KC_INLINE void load(void *to, const void *from, int bytes, Mbarrier barrier) {
  unsafe_ptx<void, detail::hopper>(
      "{ .reg .b64 from; cvta.to.global.u64 from, %1; "
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [from], %2, [%3]; }",
      unsafe_shared_address(to), unsafe_address(from), bytes, barrier.address());
}

/// From shared memory to a tensor.
template <class = void> KC_INLINE void store(void *to, const void *from, int bytes) {
  unsafe_ptx<void, detail::hopper>(
      "{ .reg .b64 to; cvta.to.global.u64 to, %0; "
      "cp.async.bulk.global.shared::cta.bulk_group [to], [%1], %2; cp.async.bulk.commit_group; }",
      unsafe_address(to), unsafe_shared_address(from), bytes);
}

/// A `CUtensorMap`, which the host has encoded with the driver and uploaded.
struct alignas(64) TensorMap {
  std::uint64_t words[16];
};

/// A map that this thread's copies can use. They read it through a cache of their own, which could
/// otherwise still hold an earlier map from the same address.
class FencedMap {
public:
  template <class = void>
  KC_INLINE explicit FencedMap(const TensorMap &map) : address_(unsafe_address(&map)) {
    unsafe_ptx<void, detail::hopper>("fence.proxy.tensormap::generic.acquire.sys [%0], 128;",
                                     address_);
  }
  KC_INLINE std::uint64_t address() const { return address_; }

private:
  std::uint64_t address_;
};

/// The box of a two-dimensional map that starts at (`row`, `column`). `to` is aligned to 128 bytes.
template <class = void>
KC_INLINE void load_box(void *to, FencedMap map, int row, int column, Mbarrier barrier) {
  unsafe_ptx<void, detail::hopper>(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3}], [%4];",
      unsafe_shared_address(to), map.address(), column, row, barrier.address());
}

template <class = void>
KC_INLINE void store_box(FencedMap map, int row, int column, const void *from) {
  unsafe_ptx<void, detail::hopper>("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group "
                                   "[%0, {%1, %2}], [%3]; cp.async.bulk.commit_group;",
                                   map.address(), column, row, unsafe_shared_address(from));
}

/// These two fence the map for each copy.
template <class = void>
KC_INLINE void load_box(void *to, const TensorMap &map, int row, int column, Mbarrier barrier) {
  load_box(to, FencedMap(map), row, column, barrier);
}
template <class = void>
KC_INLINE void store_box(const TensorMap &map, int row, int column, const void *from) {
  store_box(FencedMap(map), row, column, from);
}

/// Lets copies see this thread's earlier writes to shared memory. A barrier then does for the rest.
template <class = void> KC_INLINE void fence() {
  unsafe_ptx<void, detail::hopper>("fence.proxy.async;");
}

/// Waits for all the stores that this thread has started.
template <class = void> KC_INLINE void wait_for_stores() {
  unsafe_ptx<void, detail::hopper>("cp.async.bulk.wait_group 0;");
}

} // namespace tma

/// Declaring one groups the kernel's blocks in clusters of this shape, which must divide the grid.
template <int X, int Y = 1, int Z = 1> class Cluster {
  static_assert(X >= 1 && Y >= 1 && Z >= 1 && X * Y * Z <= 8, "a cluster has 1 to 8 blocks");

public:
  static constexpr int size = X * Y * Z;

  KC_INLINE Cluster() : rank_(unsafe_ptx<int, detail::hopper>("mov.u32 %0, %%cluster_ctarank;")) {
    __kc_cluster(X, Y, Z);
  }

  /// This block's place in its cluster.
  KC_INLINE int rank() const { return rank_; }

  /// A barrier for every thread of the cluster.
  KC_INLINE void sync() const {
    unsafe_ptx<void, detail::hopper>("barrier.cluster.arrive;\n\tbarrier.cluster.wait;");
  }

  /// What block `rank` holds in its own copy of a shared `element`.
  template <class T> KC_INLINE T load(const T &element, int rank) const {
    static_assert(sizeof(T) == 4 || sizeof(T) == 8, "the element must have 4 or 8 bytes");
    return unsafe_ptx<T, detail::hopper>(sizeof(T) == 4 ? "ld.shared::cluster.b32 %0, [%1];"
                                                        : "ld.shared::cluster.b64 %0, [%1];",
                                         remote(&element, rank));
  }
  template <class T>
  KC_INLINE void store(T &element, int rank, std::type_identity_t<T> value) const {
    static_assert(sizeof(T) == 4 || sizeof(T) == 8, "the element must have 4 or 8 bytes");
    unsafe_ptx<void, detail::hopper>(sizeof(T) == 4 ? "st.shared::cluster.b32 [%0], %1;"
                                                    : "st.shared::cluster.b64 [%0], %1;",
                                     remote(&element, rank), value);
  }

private:
  KC_INLINE static std::uint32_t remote(const void *element, int rank) {
    return unsafe_ptx<std::uint32_t, detail::hopper>("mapa.shared::cluster.u32 %0, %1, %2;",
                                                     unsafe_shared_address(element), rank);
  }

  int rank_;
};

} // namespace unsafe
} // namespace kc
