// Work that other code enqueues on our streams and tensors.

#include "State.h"

#include <kc/host/stream.h>

#include <exception>

namespace kc::detail {

void lend(StreamState *stream, const Loan *loans, std::size_t count, Action work) {
  std::vector<Operand> operands;
  for (const Loan &loan : std::span(loans, count)) {
    Storage &storage = storage_of(*loan.view);
    if (storage.device != &stream->device)
      fail(Errc::device, "cannot lend a tensor of %s with a stream of %s",
           storage.device->name.c_str(), stream->device.name.c_str());
    operands.push_back({&storage, loan.writes});
  }

  std::unique_lock lock(stream->device.mutex);
  stream->refuse_in_recording("be lent");
  stream->wait_for_conflicts(operands, stream->owners_capture());
  lock.unlock();
  // Even if it throws, the other code may have enqueued something.
  std::exception_ptr error;
  try {
    stream->queue->lend(work);
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  const OwnersCapture capture = stream->owners_capture();
  if (!capture)
    stream->queue->count_foreign_work();
  stream->note_uses(operands, capture);
  if (error)
    std::rethrow_exception(error);
}

CUstream_st *cuda_stream_of(StreamState *stream) {
  return static_cast<CUstream_st *>(stream->queue->cuda_stream());
}

} // namespace kc::detail
