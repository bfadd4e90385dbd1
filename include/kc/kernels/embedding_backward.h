// The gradient of a table of embeddings. The ids are sorted first, so that each row is added up in
// one order, and written once.
#pragma once

#include <kc/kernels/sort.h>
#include <kc/kernels/tiling.h>

#include <algorithm>

namespace kc::kernels {

/// `sorted_ids` rise, and `places` has the row of `d_out` that each belongs with.
template <class T, class I, int Rows, int Width>
[[kc::tile_kernel]] void embedding_backward_kernel(TileOut<T, Rows, Width> d_table,
                                                   Slice<T, 2> d_out, Slice<I> sorted_ids,
                                                   Slice<unsigned> places) {
  using Real = detail::Computed<T>;
  kc::require(places.size() == sorted_ids.size());
  const Index first = d_table.index(0) * Rows;
  auto is_before = [](I id, Index row) { return std::cmp_less(+id, row); };
  Index next =
      std::lower_bound(sorted_ids.begin(), sorted_ids.end(), first, is_before) - sorted_ids.begin();
  for (int row = 0; row < Rows; ++row) {
    Tile<Real, 1, Width> sum;
    for (; next < sorted_ids.size() && is_before(sorted_ids[next], first + row + 1); ++next)
      sum += kc::cast<Real>(kc::load<1, Width>(d_out, places[next], d_table.index(1)));
    d_table.store(kc::cast<T>(sum), row, 0);
  }
}

/// An id outside the table adds nothing.
template <detail::Output<2> DTable, detail::Input Ids, detail::Input<Ids::rank + 1> DOut>
  requires detail::Real<detail::ElementIn<DOut>> && detail::SameElements<DTable, DOut> &&
           std::is_integral_v<detail::ElementIn<Ids>>
void embedding_backward(Stream &stream, DTable &&d_table, const DOut &d_out, const Ids &ids) {
  const detail::Call call("embedding_backward");
  detail::Extents extents = detail::extents_of(ids);
  extents.along[Ids::rank] = detail::extent(d_table, 1);
  call.expect("d_out", d_out, extents);
  const auto list = call.fold<1>("ids", ids);
  auto sorted_ids = stream.allocate<detail::ElementIn<Ids>>(list.size());
  auto places = stream.allocate<unsigned>(list.size());
  sort(stream, sorted_ids, places, list, detail::numbers_below<unsigned>(stream, list.size()));
  stream.launch<KC_DEDUCE(embedding_backward_kernel)>(
      kc::partition<16, 1024>(d_table), call.fold<2>("d_out", d_out), sorted_ids, places);
}

} // namespace kc::kernels
