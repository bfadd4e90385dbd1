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

struct SiluMultiply {
  KC_INLINE float operator()(float gate, float up) const {
    return gate * quick_reciprocal(1 + quick_exp(-gate)) * up;
  }
  KC_INLINE double operator()(double gate, double up) const {
    return gate / (1 + __builtin_exp(-gate)) * up;
  }
};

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

} // namespace kernels

namespace detail {

template <class Out, class F, class... In>
void launch_map(const Call &call, Stream &stream, Out &out, F function, const In &...inputs) {
  constexpr auto kernel = KC_DEDUCE(kernels::map_kernel);
  constexpr int width = sizeof(ElementIn<Out>) < 4 ? 2048 : 1024, rows = width / 256;
  if (are_flat(out, inputs...))
    stream.launch<kernel>(kc::partition<width>(call.fold<1>("out", out)), function,
                          call.fold<1>("inputs", inputs)...);
  else if constexpr (Out::rank == 2)
    stream.launch<kernel>(kc::partition<rows, 256>(out), function, inputs...);
  else if constexpr (Out::rank == 3)
    stream.launch<kernel>(kc::partition<1, rows, 256>(out), function, inputs...);
  else if constexpr (Out::rank == 4)
    stream.launch<kernel>(kc::partition<1, 1, rows, 256>(out), function, inputs...);
}

} // namespace detail

namespace kernels {

/// `out = function(inputs...)`, element by element. Narrow floats reach it as `float`.
template <detail::Output Out, class F, detail::Input<detail::rank_of<Out>>... In>
  requires(sizeof...(In) > 0)
void map(Stream &stream, Out &&out, F function, const In &...inputs) {
  const detail::Call call("map");
  (call.expect("inputs", inputs, detail::extents_of(out)), ...);
  detail::launch_map(call, stream, out, function, inputs...);
}

/// `out = gate * sigmoid(gate) * up`, the activation of a SwiGLU layer.
template <detail::Output Out, detail::Input<detail::rank_of<Out>> Gate,
          detail::Input<detail::rank_of<Out>> Up>
  requires detail::Real<detail::ElementIn<Out>> && detail::SameElements<Out, Gate, Up>
void silu_multiply(Stream &stream, Out &&out, const Gate &gate, const Up &up) {
  const detail::Call call("silu_multiply");
  call.expect("up", up, detail::extents_of(gate));
  call.expect("out", out, detail::extents_of(gate));
  detail::launch_map(call, stream, out, detail::SiluMultiply(), gate, up);
}

template <class T, int... Extents>
[[kc::tile_kernel]] void
silu_multiply_backward_kernel(TileOut<T, Extents...> d_gate, TileOut<T, Extents...> d_up,
                              Slice<T, sizeof...(Extents)> gate, Slice<T, sizeof...(Extents)> up,
                              Slice<T, sizeof...(Extents)> d_out) {
  using Real = detail::Computed<T>;
  const auto gates = kc::cast<Real>(kc::load_like(gate, d_gate));
  const auto ups = kc::cast<Real>(kc::load_like(up, d_gate));
  const auto upstream = kc::cast<Real>(kc::load_like(d_out, d_gate));
  const auto open =
      kc::map([](Real x) { return detail::quick_reciprocal(1 + detail::quick_exp(-x)); }, gates);
  const auto silu = gates * open;
  d_gate.store(kc::cast<T>(upstream * ups * (open + silu * (1 - open))));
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
  if (detail::are_flat(d_gate, d_up, gate, up, d_out))
    launch.template operator()<2048>();
  else
    launch.template operator()<8, 256>();
}

} // namespace kernels
} // namespace kc
