// What the kernel library's host functions ask about their tensors.

#include "Storage.h"
#include "Text.h"

#include <kc/kernels/operands.h>

#include <algorithm>
#include <optional>

namespace kc::detail {
namespace {

constexpr Index word_bytes = sizeof(std::uint64_t);

std::optional<Layout> fold_layout(const Layout &layout, int rank) {
  Layout folded{layout.data, layout.element_size, rank};
  std::fill_n(folded.extents, rank, 1);
  for (int from = layout.rank - 1; from >= 0; --from) {
    const int to = std::max(from + rank - layout.rank, 0);
    if (folded.extents[to] == 1)
      folded.strides[to] = layout.strides[from];
    else if (layout.size() > 0 && layout.extents[from] != 1 &&
             layout.strides[from] != folded.strides[to] * folded.extents[to])
      return std::nullopt;
    folded.extents[to] *= layout.extents[from];
  }
  return folded;
}

} // namespace

bool can_fold(const View &view, int rank) { return fold_layout(view.layout, rank).has_value(); }

bool is_aligned(const View &view) {
  const Layout &layout = view.layout;
  for (int axis = 0; axis < layout.rank; ++axis) {
    const Index extent = layout.extents[axis], stride = layout.strides[axis];
    const bool suits = axis + 1 == layout.rank
                           ? stride == 1
                           : stride > 0 && stride * layout.element_size % abi::vector_bytes == 0;
    if (extent == 0 || extent > abi::max_mapped_extent || (extent > 1 && !suits))
      return false;
  }
  return reinterpret_cast<std::uintptr_t>(layout.data) % abi::vector_bytes == 0;
}

bool holds_words(const View &view) {
  const Layout &layout = view.layout;
  const int last = layout.rank - 1;
  auto counts = static_cast<std::uint64_t>(layout.extents[last]);
  for (int axis = 0; axis < last; ++axis)
    counts |= layout.strides[axis];
  return layout.strides[last] == 1 && word_bytes % layout.element_size == 0 &&
         (reinterpret_cast<std::uintptr_t>(layout.data) | counts * layout.element_size) %
                 word_bytes ==
             0;
}

View as_words(const View &view) {
  View words = view.share();
  Layout &layout = words.layout;
  const Index each = word_bytes / std::exchange(layout.element_size, word_bytes);
  layout.extents[layout.rank - 1] /= each;
  for (int axis = 0; axis + 1 < layout.rank; ++axis)
    layout.strides[axis] /= each;
  return words;
}

View Call::fold(const char *name, const View &view, int rank) const {
  View folded = view.share();
  const Layout &layout = view.layout;
  const std::optional<Layout> merged = fold_layout(layout, rank);
  if (!merged)
    fail(Errc::contract,
         "%s: the first %d axes of '%s' must be evenly spaced, but its extents are %s and its "
         "strides %s; clone it first",
         function_, layout.rank - rank + 1, name, extents_text(layout).c_str(),
         list_text(layout.strides, layout.rank).c_str());
  folded.layout = *merged;
  return folded;
}

void Call::expect(const char *name, const View &view, const Extents &extents) const {
  storage_of(view);
  const Layout &layout = view.layout;
  if (!std::equal(layout.extents, layout.extents + layout.rank, extents.along))
    fail(Errc::contract, "%s: the extents of '%s' are %s, but must be %s", function_, name,
         extents_text(layout).c_str(), list_text(extents.along, layout.rank).c_str());
}

void Call::limit(const char *name, Index size, Index most) const {
  if (size > most)
    fail(Errc::contract, "%s: '%s' has %ld elements, but may have at most %ld", function_, name,
         size, most);
}

Extents extents_of(const View &view) {
  storage_of(view);
  Extents extents;
  std::copy_n(view.layout.extents, view.layout.rank, extents.along);
  return extents;
}

} // namespace kc::detail
