// Fills and copies. A device never touches the program's own memory: that goes through pooled
// pinned buffers, a piece at a time, so the program may free it at once.

#include "CopyPlan.h"
#include "Overlap.h"
#include "State.h"
#include "Text.h"

#include <kc/host/stream.h>

#include <algorithm>
#include <cstring>

namespace kc::detail {
namespace {

/// Large enough to hide a copy's latency, and small enough that the host's copy of one piece
/// overlaps the device's copy of another.
constexpr Index piece_bytes = Index{4} << 20;

bool is_pinned(const View &view) { return storage_of(view).place == Place::pinned; }

void check_device(const StreamState &stream, const View &view) {
  if (const DeviceState *owner = storage_of(view).device; owner != &stream.device)
    fail(Errc::device, "the %s belongs to %s, but the stream is on %s",
         is_pinned(view) ? "pinned buffer" : "tensor", owner->name.c_str(),
         stream.device.name.c_str());
}

void check_destination(const StreamState &stream, const View &to) {
  check_device(stream, to);
  if (self_overlap(to.layout) != Overlap::none)
    fail(Errc::alias, "the destination, of extents %s and strides %s, overlaps itself",
         extents_text(to.layout).c_str(), list_text(to.layout.strides, to.layout.rank).c_str());
}

void check_count(Index count, const View &to) {
  if (count != to.layout.size())
    fail(Errc::contract, "cannot copy %ld elements to a destination of extents %s", count,
         extents_text(to.layout).c_str());
}

Layout dense_like(const Layout &layout) {
  return Layout::dense(layout.element_size, layout.rank, layout.extents);
}

/// The piece of a contiguous view that starts at byte `offset`.
View piece_of(const View &view, Index offset) {
  View piece = view.share();
  piece.layout = dense_layout<char>(std::min(piece_bytes, view.layout.bytes() - offset));
  piece.layout.data = view.layout.data + offset;
  return piece;
}

/// Both are on the stream's device, with the same extents.
void enqueue_copy(StreamState &stream, const View &from, const View &to) {
  const Operand operands[] = {{from.storage.get(), false}, {to.storage.get(), true}};
  const std::scoped_lock lock(stream.device.mutex);
  check_host_access(operands);
  stream.enqueue(operands, plan_copy(from.layout, to.layout));
  if (is_pinned(from) || is_pinned(to))
    stream.queue->expect_wait();
}

/// Both are contiguous, on two devices of one kind.
void enqueue_peer_copy(StreamState &stream, const View &from, const View &to) {
  DeviceState &peer = *from.storage->device;
  const Operand operands[] = {{from.storage.get(), false}, {to.storage.get(), true}};
  const std::scoped_lock lock(stream.device.mutex, peer.mutex);
  stream.refuse_in_capture("copy from another device");
  check_host_access(operands);
  stream.device.backend->connect(*peer.backend);
  stream.enqueue(operands, plan_copy(from.layout, to.layout));
}

void copy_between_devices(StreamState &stream, const View &from, const View &to) {
  stream.last_ticket("copy from another device");
  const Device source = from.device();
  if (source.is_gpu() != Device(&stream.device).is_gpu()) {
    std::vector<char> bytes(static_cast<std::size_t>(from.layout.bytes()));
    copy_to_host(source.new_stream().state(), from, bytes.data(), from.layout.size());
    copy_from_host(&stream, bytes.data(), from.layout.size(), to);
  } else if (!from.layout.is_contiguous()) {
    copy_between_devices(stream, clone(source.new_stream().state(), from), to);
  } else if (!to.layout.is_contiguous()) {
    enqueue_copy(stream, clone(&stream, from), to);
  } else {
    enqueue_peer_copy(stream, from, to);
  }
}

/// The shortest of 1, 2 and 4 bytes that an element repeats; 0 if there is none.
std::uint32_t period_of(const char *element, std::size_t size) {
  for (const std::uint32_t width : {1U, 2U, 4U})
    if (size % width == 0 && std::memcmp(element, element + width, size - width) == 0)
      return width;
  return 0;
}

} // namespace

View allocate(StreamState *stream, const Layout &layout) {
  return allocate_view(stream->device, Place::device, layout, stream->queue.get());
}

View clone(StreamState *stream, const View &from) {
  storage_of(from);
  View to = allocate(stream, dense_like(from.layout));
  copy(stream, from, to);
  return to;
}

void fill(StreamState *stream, const View &to, const void *element) {
  check_destination(*stream, to);
  if (to.layout.size() == 0)
    return;
  const std::uint32_t width = period_of(static_cast<const char *>(element),
                                        static_cast<std::size_t>(to.layout.element_size));
  if (width != 0 && reinterpret_cast<std::uintptr_t>(to.layout.data) % width == 0 &&
      to.layout.is_contiguous() && !is_pinned(to)) {
    Fill command{to.layout.data, static_cast<std::size_t>(to.layout.bytes()), 0, width};
    std::memcpy(&command.pattern, element, width);
    const Operand operands[] = {{to.storage.get(), true}};
    const std::scoped_lock lock(stream->device.mutex);
    stream->enqueue(operands, command);
    // A new tensor often goes on to readers on several streams, which should then overlap.
    if (stream->device.streams.size() > 1)
      stream->queue->expect_wait();
    return;
  }
  const Index one = 1;
  View source = allocate(stream, Layout::dense(to.layout.element_size, 1, &one));
  copy_from_host(stream, element, 1, source);
  char *const data = source.layout.data;
  source.layout = to.layout;
  source.layout.data = data;
  std::fill_n(source.layout.strides, abi::max_rank, 0);
  enqueue_copy(*stream, source, to);
}

void copy(StreamState *stream, const View &from, const View &to) {
  check_destination(*stream, to);
  // A pinned buffer takes the shape of the other side.
  if (is_pinned(from) || is_pinned(to))
    check_count(from.layout.size(), to);
  const View source = is_pinned(from) ? from.reshape(dense_like(to.layout)) : from.share();
  const View target = is_pinned(to) ? to.reshape(dense_like(source.layout)) : to.share();
  if (source.layout.rank != target.layout.rank ||
      !std::equal(source.layout.extents, source.layout.extents + source.layout.rank,
                  target.layout.extents))
    fail(Errc::contract, "cannot copy a tensor of extents %s to one of %s",
         extents_text(source.layout).c_str(), extents_text(target.layout).c_str());
  if (target.layout.size() == 0)
    return;
  if (source.storage->device != &stream->device)
    return copy_between_devices(*stream, source, target);
  if (overlap(source.layout, target.layout) != Overlap::none)
    fail(Errc::alias, "the source and the destination of a copy overlap");
  enqueue_copy(*stream, source, target);
}

void copy_from_host(StreamState *stream, const void *from, Index count, const View &to) {
  check_destination(*stream, to);
  check_count(count, to);
  if (!to.layout.is_contiguous()) {
    const View dense = allocate(stream, dense_like(to.layout));
    copy_from_host(stream, from, count, dense);
    return enqueue_copy(*stream, dense, to);
  }
  for (Index offset = 0; offset < to.layout.bytes(); offset += piece_bytes) {
    const View piece = piece_of(to, offset);
    const View staged = allocate_idle_pinned(stream->device, piece.layout);
    std::memcpy(staged.layout.data, static_cast<const char *>(from) + offset,
                static_cast<std::size_t>(piece.layout.bytes()));
    enqueue_copy(*stream, staged, piece);
  }
}

View begin_download(StreamState *stream, const View &from) {
  check_device(*stream, from);
  View staged =
      allocate_view(stream->device, Place::pinned, dense_like(from.layout), stream->queue.get());
  if (from.layout.size() > 0)
    enqueue_copy(*stream, from.layout.is_contiguous() ? from.share() : clone(stream, from), staged);
  return staged;
}

void end_download(const View &staged, void *to) {
  const HostAccess access(staged, false);
  std::copy_n(staged.layout.data, staged.layout.bytes(), static_cast<char *>(to));
}

void copy_to_host(StreamState *stream, const View &from, void *to, Index count) {
  check_device(*stream, from);
  if (count != from.layout.size())
    fail(Errc::contract, "cannot download a tensor of extents %s into %ld elements",
         extents_text(from.layout).c_str(), count);
  const Ticket before = stream->last_ticket("download");
  if (from.layout.size() == 0)
    return stream->queue->sync(before);
  if (from.layout.bytes() <= piece_bytes)
    return end_download(begin_download(stream, from), to);

  // Each piece is a read of its own, so a write by another thread could fall between two of them;
  // that is a race in the host program, as it is for any container.
  const View dense = from.layout.is_contiguous() ? from.share() : clone(stream, from);
  View staged = begin_download(stream, piece_of(dense, 0));
  for (Index offset = 0; offset < dense.layout.bytes(); offset += piece_bytes) {
    View next;
    if (offset + piece_bytes < dense.layout.bytes())
      next = begin_download(stream, piece_of(dense, offset + piece_bytes));
    end_download(staged, static_cast<char *>(to) + offset);
    staged = std::move(next);
  }
}

} // namespace kc::detail
