// Elementwise functions of tensors.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc {
namespace detail {

/// Which elements of this run's piece lie inside the tensor, along the axes from `Axis` on.
template <int Axis = 0, class T, int... Extents>
KC_INLINE auto inside(const TileOut<T, Extents...> &out) {
  constexpr int width = make_shape<Extents...>()[Axis];
  const Index left = out.extent(Axis) - out.index(Axis) * width;
  const auto along = kc::iota<Axis, Extents...>() < static_cast<int>(left < width ? left : width);
  if constexpr (Axis + 1 == sizeof...(Extents))
    return along;
  else
    return along && inside<Axis + 1>(out);
}

template <class Gates> KC_INLINE Gates quick_sigmoid(const Gates &gates) {
  return kc::map([](auto x) { return quick_reciprocal(1 + quick_exp(-x)); }, gates);
}

template <int... Extents> inline constexpr int warps_for_elements = (Extents * ...) < 1024 ? 4 : 8;

/// Calls `launch.operator()<Extents...>()` with a tile for elementwise work on these tensors.
template <class Launch, class Out, class... In>
void with_elementwise_tile(const Stream &stream, Launch launch, const Out &out,
                           const In &...others) {
  constexpr int width = sizeof(ElementIn<Out>) < 4 ? 2048 : 1024, rows = width / 256;
  constexpr int narrow = 512, single = 128;
  if (are_flat(out, others...)) {
    // With an element for each thread, the last one has no tail to put together.
    if (is_brief(stream, out.size(), out.size() % 4 != 0 ? single : single / 4))
      launch.template operator()<single>();
    else if (is_brief(stream, out.size(), narrow))
      launch.template operator()<narrow>();
    else
      launch.template operator()<width>();
  } else if constexpr (Out::rank == 2)
    launch.template operator()<rows, 256>();
  else if constexpr (Out::rank == 3)
    launch.template operator()<1, rows, 256>();
  else if constexpr (Out::rank == 4)
    launch.template operator()<1, 1, rows, 256>();
}

} // namespace detail

namespace kernels {

template <class R, int... Extents, class F, class... T>
[[kc::tile_kernel]] void map_kernel(TileOut<R, Extents...> out, F function,
                                    Slice<T, sizeof...(Extents)>... inputs) {
  (kc::may_alias(inputs, out), ...);
  // The function may fail on values that it was not given, so it is not called for padding.
  auto guarded = [&](bool wanted, T... values) {
    return wanted ? detail::convert<R>(function(detail::convert<detail::Computed<T>>(values)...))
                  : R();
  };
  out.store(kc::map(guarded, detail::inside(out), kc::load_like(inputs, out)...));
}

/// `out = function(inputs...)`, element by element. Narrow floats reach it as `float`.
template <detail::Output Out, class F, detail::Input<detail::rank_of<Out>>... In>
  requires(sizeof...(In) > 0)
void map(Stream &stream, Out &&out, F function, const In &...inputs) {
  const detail::Call call("map");
  (call.expect("inputs", inputs, detail::extents_of(out)), ...);
  auto launch = [&]<int... Extents> {
    constexpr int rank = sizeof...(Extents);
    stream.launch<KC_DEDUCE(map_kernel)>(kc::partition<Extents...>(call.fold<rank>("out", out)),
                                         function, call.fold<rank>("inputs", inputs)...);
  };
  detail::with_elementwise_tile(stream, launch, out, inputs...);
}

template <class T, int... Extents>
[[kc::tile_kernel, kc::warps(detail::warps_for_elements<Extents...>)]] void
silu_multiply_kernel(TileOut<T, Extents...> out, Slice<T, sizeof...(Extents)> gate,
                     Slice<T, sizeof...(Extents)> up) {
  using Real = detail::Computed<T>;
  detail::require_alike(out, gate, up);
  kc::may_alias(gate, out);
  kc::may_alias(up, out);
  const auto gates = kc::cast<Real>(kc::load_like(gate, out));
  const auto ups = kc::cast<Real>(kc::load_like(up, out));
  out.store(kc::cast<T>(gates * detail::quick_sigmoid(gates) * ups));
}

/// `out = gate * sigmoid(gate) * up`, the activation of a SwiGLU layer.
template <detail::Output Out, detail::Input<detail::rank_of<Out>> Gate,
          detail::Input<detail::rank_of<Out>> Up>
  requires detail::Real<detail::ElementIn<Out>> && detail::SameElements<Out, Gate, Up>
void silu_multiply(Stream &stream, Out &&out, const Gate &gate, const Up &up) {
  const detail::Call call("silu_multiply");
  call.expect("up", up, detail::extents_of(gate));
  call.expect("out", out, detail::extents_of(gate));
  auto launch = [&]<int... Extents> {
    constexpr int rank = sizeof...(Extents);
    stream.launch<silu_multiply_kernel<detail::ElementIn<Gate>, Extents...>>(
        kc::partition<Extents...>(call.fold<rank>("out", out)), call.fold<rank>("gate", gate),
        call.fold<rank>("up", up));
  };
  detail::with_elementwise_tile(stream, launch, out, gate, up);
}

template <class T, int... Extents>
[[kc::tile_kernel, kc::warps(detail::warps_for_elements<Extents...>)]] void
silu_multiply_backward_kernel(TileOut<T, Extents...> d_gate, TileOut<T, Extents...> d_up,
                              Slice<T, sizeof...(Extents)> gate, Slice<T, sizeof...(Extents)> up,
                              Slice<T, sizeof...(Extents)> d_out) {
  using Real = detail::Computed<T>;
  detail::require_alike(d_gate, d_up, gate, up, d_out);
  const auto gates = kc::cast<Real>(kc::load_like(gate, d_gate));
  const auto ups = kc::cast<Real>(kc::load_like(up, d_gate));
  const auto upstream = kc::cast<Real>(kc::load_like(d_out, d_gate));
  const auto open = detail::quick_sigmoid(gates);
  const auto silu = gates * open;
  d_gate.store(kc::cast<T>(upstream * (ups * (open + silu * (1 - open)))));
  d_up.store(kc::cast<T>(upstream * silu));
}

template <detail::Output DGate, detail::Output<detail::rank_of<DGate>> DUp,
          detail::Input<detail::rank_of<DGate>> Gate, detail::Input<detail::rank_of<DGate>> Up,
          detail::Input<detail::rank_of<DGate>> DOut>
  requires detail::Real<detail::ElementIn<Gate>> && detail::SameElements<DGate, DUp, Gate, Up, DOut>
void silu_multiply_backward(Stream &stream, DGate &&d_gate, DUp &&d_up, const Gate &gate,
                            const Up &up, const DOut &d_out) {
  const detail::Call call("silu_multiply_backward");
  call.expect("up", up, detail::extents_of(gate));
  call.expect("d_out", d_out, detail::extents_of(gate));
  call.expect("d_gate", d_gate, detail::extents_of(gate));
  call.expect("d_up", d_up, detail::extents_of(gate));
  auto launch = [&]<int... Extents> {
    constexpr int rank = sizeof...(Extents);
    stream.launch<silu_multiply_backward_kernel<detail::ElementIn<Gate>, Extents...>>(
        kc::partition<Extents...>(call.fold<rank>("d_gate", d_gate)),
        kc::partition<Extents...>(call.fold<rank>("d_up", d_up)), call.fold<rank>("gate", gate),
        call.fold<rank>("up", up), call.fold<rank>("d_out", d_out));
  };
  detail::with_elementwise_tile(stream, launch, d_gate, d_up, gate, up, d_out);
}

} // namespace kernels
} // namespace kc
