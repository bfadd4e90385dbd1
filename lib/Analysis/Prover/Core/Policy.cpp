#include "kernelc/Analysis/Prover/Policy.h"

namespace kernelc::prover {

Policy Policy::forKernelc() {
  return {.enforcesChecks = true,
          .excusesExitedThreads = false,
          .excusesSameValue = false,
          .fencesOrder = false,
          .hasFlatBuffers = false,
          .expectsPlainRaces = false,
          .firstProcedure = Procedure::LinearReal,
          .words = {.gridSize = "grid_dim().",
                    .blockSize = "block_dim().",
                    .blockId = "block_idx().",
                    .threadId = "thread_idx().",
                    .barrier = "kc::sync_threads()",
                    .warpBarrier = "kc::warp::sync()",
                    .contract = "kc::require or kc::block",
                    .tensor = "tensor",
                    .dataCure = "for places that depend on data, use a kc::ScatterSlice, a "
                                "kc::AtomicSlice or kc::atomic",
                    .hardCure = "a fixed kc::block, a kc::require on the sizes, or a slice with an "
                                "index for each axis would help",
                    .escape = "; unsafe_at skips the proof",
                    .blockVoteCure = "decide with kc::sync_threads_or or kc::block_broadcast, so "
                                     "that all threads agree whether to run the ",
                    .warpVoteCure = "decide with a vote or a shuffle, so that all lanes agree "
                                    "whether to run the ",
                    .maskCure = "",
                    .statesFixedShape = false}};
}

Policy Policy::forCuda() {
  return {.enforcesChecks = false,
          .excusesExitedThreads = true,
          .excusesSameValue = true,
          .fencesOrder = true,
          .hasFlatBuffers = true,
          .expectsPlainRaces = true,
          .firstProcedure = Procedure::Simplex,
          .words = {.gridSize = "gridDim.",
                    .blockSize = "blockDim.",
                    .blockId = "blockIdx.",
                    .threadId = "threadIdx.",
                    .barrier = "__syncthreads()",
                    .warpBarrier = "__syncwarp()",
                    .contract = "an assert, --assume, --block or --grid",
                    .tensor = "array",
                    .dataCure = "the place depends on data; make the write atomic, or if you vouch "
                                "for the data, end the line with '// kernelc-ignore'",
                    .hardCure = "--block, --grid or an --assume on the sizes would help",
                    .escape = "",
                    .blockVoteCure = "decide with __syncthreads_or, so that all threads agree "
                                     "whether to run the ",
                    .warpVoteCure = "",
                    .maskCure = "take the mask from a __ballot_sync of the condition, or let every "
                                "lane go on to the ",
                    .statesFixedShape = true}};
}

} // namespace kernelc::prover
