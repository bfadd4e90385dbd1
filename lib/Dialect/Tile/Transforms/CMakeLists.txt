kernelc_library(KernelcTileTransforms
  Aliases.cpp CountLoops.cpp FindGroups.cpp FindRuns.cpp Forms/AddTMAForm.cpp Forms/Fetches.cpp
  Forms/Specialize.cpp Padding.cpp
  GroupLoads.cpp Indices.cpp InsertBarriers.cpp JoinReads.cpp Kernels.cpp Layouts/Anchors.cpp
  Layouts/AssignLayouts.cpp Layouts/Stores.cpp LowerRoles.cpp NarrowFloats.cpp Persist.cpp Pipeline.cpp
  PlanMemory.cpp Precompute.cpp RaiseMarkers.cpp RelayScalars.cpp Roles.cpp Schedule/Channels.cpp Schedule/Costs.cpp
  Schedule/Evaluate.cpp Schedule/Graph.cpp Schedule/ListScheduler.cpp Schedule/Rewrite.cpp
  Schedule/Search.cpp Scratch.cpp Sharing/Cluster.cpp Sharing/Rows.cpp Sharing/Stream.cpp
  Sharing/Sums.cpp SplitRoles.cpp UnifyScalars.cpp Validate.cpp
  MLIR LINK KernelcSimtTransforms KernelcTile)
