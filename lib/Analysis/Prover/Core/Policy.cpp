#include "kernelc/Analysis/Prover/Policy.h"

namespace kernelc::prover {

Policy Policy::forKernelc() {
  return {
      .enforcesChecks = true,
      .excusesExitedThreads = false,
      .excusesSameValue = false,
      .hasFlatBuffers = false,
      .expectsPlainRaces = false,
      .firstProcedure = Procedure::LinearReal,
      .words = {
          .gridSize = "grid_dim().",
          .blockSize = "block_dim().",
          .blockId = "block_idx().",
          .threadId = "thread_idx().",
          .barrier = "kc::sync_threads()",
          .warpBarrier = "kc::warp::sync()",
          .contract = "kc::require or kc::block",
          .tensor = "tensor",
          .dataCure =
              "for places that depend on data, use kc::store_distinct, a kc::ScatterSlice or an "
              "atomic, or have the host check them as a kc::DistinctSlice or a kc::OffsetSlice",
          .hardCure = "a fixed kc::block, a kc::require on the sizes, or a slice with an "
                      "index for each axis would help",
          .escape = "; unsafe_at skips the proof",
          .sharedDataCure = "for places that depend on data, use kc::store_distinct or kc::atomic",
          .sizeCure =
              "a kc::require on the sizes, or a slice with an index for each axis, would help",
          .flagCure = "a flag must be released and acquired, and be clear at the start, as in a "
                      "kc::OnceSlice or a kc::ZeroedSlice",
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
                    .sharedDataCure = "the place depends on data; make the write atomic, or if you "
                                      "vouch for the data, end the line with '// kernelc-ignore'",
                    .sizeCure = "--grid or an --assume on the sizes would help",
                    .flagCure = "",
                    .blockVoteCure = "decide with __syncthreads_or, so that all threads agree "
                                     "whether to run the ",
                    .warpVoteCure = "",
                    .maskCure = "take the mask from a __ballot_sync of the condition, or let every "
                                "lane go on to the ",
                    .statesFixedShape = true}};
}

} // namespace kernelc::prover
