// Queues of work for a device.
#pragma once

#include <kc/host/device.h>
#include <kc/host/event.h>
#include <kc/host/graph.h>
#include <kc/host/launch.h>
#include <kc/host/pinned.h>
#include <kc/host/tensor.h>

#include <type_traits>
#include <utility>
#include <vector>

/// What CUDA's `CUstream` and `cudaStream_t` point to.
struct CUstream_st; // NOLINT(readability-identifier-naming)

namespace kc {
namespace detail {

/// One more owner of the stream.
Stream share(StreamState *stream);

View allocate(StreamState *stream, const Layout &layout);
View borrow(StreamState *stream, const void *data, const Layout &layout);
View clone(StreamState *stream, const View &from);
void fill(StreamState *stream, const View &to, const void *element);
void copy(StreamState *stream, const View &from, const View &to);
void copy_from_host(StreamState *stream, const void *from, Index count, const View &to);
void copy_to_host(StreamState *stream, const View &from, void *to, Index count);
/// `copy_to_host` in two halves, of which only the second waits.
View begin_download(StreamState *stream, const View &from);
void end_download(const View &staged, void *to);

struct Loan {
  const View *view;
  bool writes;
};
void lend(StreamState *stream, const Loan *loans, std::size_t count, Action work);
CUstream_st *cuda_stream_of(StreamState *stream);

template <class T, int Rank> T *first_element(Tensor<T, Rank> &tensor) {
  return reinterpret_cast<T *>(Internals::view(tensor).layout.data);
}
template <class T, int Rank> const T *first_element(const Tensor<T, Rank> &tensor) {
  return reinterpret_cast<const T *>(Internals::view(tensor).layout.data);
}

/// Has `size()` elements one after another at `data()`, or is a `std::vector<bool>`.
template <class R>
concept HostRange = requires(const R &range) {
  typename R::value_type;
  range.size();
  range.begin();
} && (requires(const R &range) { range.data(); } || std::is_same_v<R, std::vector<bool>>);

/// Makes a vector of `count` elements, whose bytes `write` supplies.
template <class T, class Write> std::vector<T> host_vector(Index count, Write write) {
  if constexpr (std::is_same_v<T, bool>) {
    const auto bytes = host_vector<unsigned char>(count, write);
    return std::vector<T>(bytes.begin(), bytes.end());
  } else {
    std::vector<T> values(static_cast<std::size_t>(count), zeroed<T>());
    write(values.data());
    return values;
  }
}

template <class T> inline constexpr bool is_writable = false;
template <class T, int Rank>
inline constexpr bool is_writable<Tensor<T, Rank>> = !std::is_const_v<T>;
template <class T> inline constexpr bool is_writable<Pinned<T>> = true;

/// The view of a tensor or a pinned buffer that elements of type `T` are written to.
template <class T, class To> const View &destination(To &to) {
  static_assert(is_writable<To>, "the destination must be a tensor or pinned buffer, not const");
  static_assert(std::is_same_v<T, typename To::value_type>, "the element types differ");
  return Internals::view(to);
}

} // namespace detail

/// Runs work in order. Work on one tensor also runs in program order across streams, except that
/// readers may overlap. Any thread may use a stream. Its destructor waits for its work.
class Stream {
public:
  Device device() const;

  /// A tensor whose elements are unspecified.
  template <class T, detail::Extent... E> Tensor<T, sizeof...(E)> allocate(E... extents) {
    return detail::Internals::make<Tensor<T, sizeof...(E)>>(
        detail::allocate(state(), detail::dense_layout<T>(extents...)));
  }
  template <class T, detail::Extent... E>
  Tensor<T, sizeof...(E)> full(const T &value, E... extents) {
    auto tensor = allocate<T>(extents...);
    fill(tensor, value);
    return tensor;
  }
  /// A tensor of zero bytes.
  template <class T, detail::Extent... E> Tensor<T, sizeof...(E)> zeros(E... extents) {
    return full(detail::zeroed<T>(), extents...);
  }

  /// A row-major tensor in memory of this device that someone else owns. It must stay valid until
  /// the work that uses it is done. That work is not ordered with others' use of the memory.
  template <class T, detail::Extent... E>
  Tensor<T, sizeof...(E)> unsafe_borrow(T *data, E... extents) {
    return detail::Internals::make<Tensor<T, sizeof...(E)>>(
        detail::borrow(state(), data, detail::dense_layout<T>(extents...)));
  }

  /// Calls `work(cuda_stream, pointers...)` with the address of each tensor's first element, so
  /// that it can enqueue other CUDA code. That is ordered like a launch which reads the const
  /// tensors and writes the others. On the CPU device the stream is null, and `work` can use the
  /// memory at once.
  template <class F, class... Tensors> void unsafe_lend(F &&work, Tensors &&...tensors) {
    const detail::Loan loans[] = {{&detail::Internals::view(tensors),
                                   detail::is_writable<std::remove_reference_t<Tensors>>}...,
                                  {}};
    auto call = [&] {
      std::forward<F>(work)(detail::cuda_stream_of(state()), detail::first_element(tensors)...);
    };
    detail::lend(state(), loans, sizeof...(Tensors), detail::Action(call));
  }

  /// A tensor with the elements of a vector, an array, a span or a pinned buffer, in row-major
  /// order. The source is free for other use as soon as this returns.
  template <class T, detail::Extent... E> auto upload(const std::vector<T> &from, E... extents) {
    return upload_any(from, extents...);
  }
  template <class From, detail::Extent... E, class = typename From::value_type>
  auto upload(const From &from, E... extents) {
    return upload_any(from, extents...);
  }
  /// Waits for the tensor, and returns its elements in row-major order.
  template <class T, int Rank>
  std::vector<std::remove_const_t<T>> download(const Tensor<T, Rank> &tensor) {
    return detail::host_vector<std::remove_const_t<T>>(tensor.size(), [&](void *to) {
      detail::copy_to_host(state(), detail::Internals::view(tensor), to, tensor.size());
    });
  }
  /// The same, into a vector, an array or a span of the right size. It saves touching fresh pages,
  /// which takes longer than the copy.
  template <class T, int Rank, class To> void download(const Tensor<T, Rank> &tensor, To &&to) {
    static_assert(std::is_same_v<decltype(to.data()), std::remove_const_t<T> *>,
                  "the destination must hold writable elements of the tensor's type");
    detail::copy_to_host(state(), detail::Internals::view(tensor), to.data(),
                         static_cast<Index>(to.size()));
  }
  /// A contiguous copy on this stream's device, of a tensor on any device.
  template <class T, int Rank>
  Tensor<std::remove_const_t<T>, Rank> clone(const Tensor<T, Rank> &tensor) {
    return detail::Internals::make<Tensor<std::remove_const_t<T>, Rank>>(
        detail::clone(state(), detail::Internals::view(tensor)));
  }

  /// Each waits for a vector of integers, and gives a copy that nothing can change. They throw
  /// `Errc::contract` if it falls anywhere, or if it repeats a value.
  template <class I> Offsets<std::remove_const_t<I>> checked_offsets(const Tensor<I> &offsets) {
    return checked<abi::Guarantee::rising>(offsets);
  }
  template <class I> Distinct<std::remove_const_t<I>> checked_distinct(const Tensor<I> &indices) {
    return checked<abi::Guarantee::distinct>(indices);
  }

  /// Copies a tensor of any device, a pinned buffer or what `upload` takes, to a tensor or a pinned
  /// buffer. Two tensors must have the same extents; otherwise the sizes must agree.
  template <class From, class To> void copy(const From &from, To &&to) {
    using T = typename From::value_type;
    const detail::View &view = detail::destination<T>(to);
    if constexpr (!detail::HostRange<From>) {
      detail::copy(state(), detail::Internals::view(from), view);
    } else if constexpr (std::is_same_v<From, std::vector<bool>>) {
      const std::vector<std::conditional_t<sizeof(T) == 1, unsigned char, T>> bytes(from.begin(),
                                                                                    from.end());
      detail::copy_from_host(state(), bytes.data(), static_cast<Index>(bytes.size()), view);
    } else {
      detail::copy_from_host(state(), from.data(), static_cast<Index>(from.size()), view);
    }
  }
  template <class To>
  void fill(To &&tensor, const typename std::remove_reference_t<To>::value_type &value) {
    detail::fill(state(), detail::destination<std::remove_cvref_t<decltype(value)>>(tensor),
                 &value);
  }

  /// Checks the shape and the arguments, then enqueues. A refused launch changes nothing.
  template <auto K, detail::Shape S, class... A> void launch(const S &shape, A &&...arguments) {
    enqueue<K>({detail::AnyShape(shape)}, std::forward<A>(arguments)...);
  }
  /// For a tile kernel, whose partitions fix the grid.
  template <auto K, detail::Argument First, class... A>
  void launch(First &&first, A &&...arguments) {
    enqueue<K>({}, std::forward<First>(first), std::forward<A>(arguments)...);
  }
  template <auto K, class... A> void launch(const Prepared<K> &prepared, A &&...arguments) {
    enqueue<K>(prepared.plan_, std::forward<A>(arguments)...);
  }
  /// What follows the kernel is as for the others: any shape, then the arguments.
  template <class Selector, class... V, class... A>
  void launch(const Specialized<Selector, V...> &kernel, A &&...arguments) {
    kernel.launch(state(), std::forward<A>(arguments)...);
  }

  /// Waits for everything enqueued so far, and throws if a kernel failed.
  void sync();
  Event record();
  /// Makes later work on this stream wait for an event of any stream.
  void wait(const Event &event);

  /// Calls `work`, recording what it enqueues on this stream instead of running it.
  template <class F> Graph capture(F &&work) {
    auto call = [&] { std::forward<F>(work)(); };
    return capture_action(detail::Action(call));
  }

  /// For the host headers.
  detail::StreamState *state() const {
    if (!state_)
      detail::fail(Errc::moved, "the stream was moved from");
    return state_.get();
  }

private:
  friend Stream detail::share(detail::StreamState *stream);
  explicit Stream(detail::StreamState *state) : state_(state) {}

  template <class From, class... E> auto upload_any(const From &from, E... extents) {
    if constexpr (sizeof...(E) == 0) {
      return upload_any(from, from.size());
    } else {
      auto tensor = allocate<typename From::value_type>(extents...);
      copy(from, tensor);
      return tensor;
    }
  }
  template <abi::Guarantee Guarantee, class I> auto checked(const Tensor<I> &integers) {
    static_assert(std::is_integral_v<I> && sizeof(I) <= 8, "only integers can be checked");
    return detail::Internals::make<detail::Checked<std::remove_const_t<I>, Guarantee>>(
        detail::checked_copy(state(), detail::Internals::view(integers), std::is_signed_v<I>,
                             Guarantee));
  }

  template <auto K, class... A> void enqueue(const detail::Plan &plan, A &&...arguments) {
    auto call = [&] { detail::call_kernel<K>(std::forward<A>(arguments)...); };
    detail::launch(state(), plan, detail::Action(call));
  }
  Graph capture_action(detail::Action work);

  detail::Handle<detail::StreamState> state_;
};

} // namespace kc
