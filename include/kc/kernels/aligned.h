// Copies that make a tensor fit the fastest forms. Not for users.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc::detail {

inline constexpr Index line_bytes = 128;

/// The least length in whole units of `bytes` that holds `length` elements.
template <class T> Index aligned_length(Index length, Index bytes = abi::vector_bytes) {
  const Index each = bytes / Index{sizeof(T)};
  return ceil_div(length, each) * each;
}

template <class T> [[kc::tile_kernel]] void copy_rows(TileOut<T, 1, 8, 256> to, Slice<T, 3> from) {
  to.store(kc::load_like(from, to));
}

template <class T, int Rank>
void copy_tensor(Stream &stream, const auto &from, Tensor<T, Rank> &to) {
  if constexpr (Rank == 3)
    stream.launch<copy_rows<T>>(kc::partition<1, 8, 256>(to), from);
  else
    stream.copy(from, to);
}

/// New memory for a tensor of these extents, with each row lengthened to whole vectors.
template <class T, int Rank> Tensor<T, Rank> allocate_aligned(Stream &stream, Extents extents) {
  // The TMA unit loses up to a third of its speed on long rows that straddle cache lines.
  Index &length = extents.along[Rank - 1];
  length = aligned_length<T>(
      length, length * Index{sizeof(T)} > 4 * line_bytes ? line_bytes : abi::vector_bytes);
  return [&]<int... Axes>(std::integer_sequence<int, Axes...>) {
    return stream.allocate<T>(extents.along[Axes]...);
  }(std::make_integer_sequence<int, Rank>());
}

/// `x`, or a copy of it whose rows are aligned.
template <class T, int Rank> auto aligned(Stream &stream, const Tensor<T, Rank> &x) {
  using Element = std::remove_const_t<T>;
  if (is_aligned(x))
    return x.view();
  auto copy =
      allocate_aligned<Element, Rank>(stream, extents_of(x)).slice(Rank - 1, 0, x.extent(Rank - 1));
  copy_tensor(stream, x, copy);
  return std::as_const(copy).view();
}

template <class T, int Rank> bool has_whole_vectors(const Tensor<T, Rank> &x) {
  return is_aligned(x) && aligned_length<T>(x.extent(Rank - 1)) == x.extent(Rank - 1);
}

/// `x`, or a copy of it whose rows are aligned, and lengthened with zeros to whole vectors.
template <class T, int Rank> auto padded(Stream &stream, const Tensor<T, Rank> &x) {
  using Element = std::remove_const_t<T>;
  if (has_whole_vectors(x))
    return x.view();
  const Index length = x.extent(Rank - 1);
  auto copy = allocate_aligned<Element, Rank>(stream, extents_of(x))
                  .slice(Rank - 1, 0, aligned_length<T>(length));
  stream.fill(copy.slice(Rank - 1, length, copy.extent(Rank - 1)), Element());
  stream.copy(x, copy.slice(Rank - 1, 0, length));
  return std::as_const(copy).view();
}

/// An output, or if the fastest forms cannot write that, a longer tensor for `finish` to copy from.
template <class T, int Rank> class AlignedOutput {
public:
  AlignedOutput(Stream &stream, Tensor<T, Rank> &out)
      : stream_(stream), out_(out), is_direct_(has_whole_vectors(out)),
        target_(is_direct_ ? out.view() : allocate_aligned<T, Rank>(stream, extents_of(out))) {}

  Tensor<T, Rank> &get() { return target_; }
  void finish() {
    if (!is_direct_)
      copy_tensor(stream_, target_.slice(Rank - 1, 0, length()), out_);
  }

private:
  Index length() const { return out_.extent(Rank - 1); }

  Stream &stream_;
  Tensor<T, Rank> &out_;
  bool is_direct_;
  Tensor<T, Rank> target_;
};

} // namespace kc::detail
