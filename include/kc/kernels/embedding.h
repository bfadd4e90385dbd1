// Looks up rows of a table.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc::kernels {

template <class T, class I, int Rows, int Width>
[[kc::tile_kernel]] void embedding_kernel(TileOut<T, Rows, Width> out, Slice<T, 2> table,
                                          Slice<I> ids) {
  kc::require(out.extent(0) == ids.size() && out.extent(1) == table.extent(1));
  auto check = [&](Index id) { return detail::check_unless_negative<0>(table, id); };
  if constexpr (Rows == 1) {
    const Index id = check(static_cast<Index>(ids[out.index(0)]));
    out.store(kc::load<1, Width>(table, id, out.index(1)));
  } else {
    const auto rows = kc::cast<Index>(kc::iota<0, Rows, 1>()) + out.index(0) * Rows;
    const auto columns = kc::cast<Index>(kc::iota<1, 1, Width>()) + out.index(1) * Width;
    const auto chosen = kc::select(rows < ids.size(), kc::cast<Index>(kc::gather(ids, rows)), -1);
    out.store(kc::gather(table, kc::map(check, chosen), columns));
  }
}

/// `out` has the extents of `ids`, and then the table's width. A negative id gives zeros.
template <detail::Input Ids, detail::Output<Ids::rank + 1> Out, detail::Input<2> Table>
  requires detail::SameElements<Out, Table> && std::is_integral_v<detail::ElementIn<Ids>>
void embedding(Stream &stream, Out &&out, const Table &table, const Ids &ids) {
  const detail::Call call("embedding");
  detail::Extents extents = detail::extents_of(ids);
  extents.along[Ids::rank] = detail::extent(table, 1);
  call.expect("out", out, extents);
  auto to = call.fold<2>("out", out);
  const auto list = call.fold<1>("ids", ids);
  constexpr auto kernel = KC_DEDUCE(embedding_kernel);
  if (table.extent(1) <= 256)
    stream.launch<kernel>(kc::partition<16, 64>(to), table, list);
  else
    stream.launch<kernel>(kc::partition<1, 2048>(to), table, list);
}

} // namespace kc::kernels
