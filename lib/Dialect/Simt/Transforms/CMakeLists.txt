kernelc_library(KernelcSimtTransforms
  Accesses.cpp Assumptions.cpp AttachTarget.cpp
  CleanUp.cpp Conditions.cpp ExactArithmetic.cpp FastPath.cpp
  GroupChecks.cpp HoistLoads.cpp Interleave.cpp LaunchCheck.cpp LoopHints.cpp Loops.cpp
  MergeGuards.cpp NumberSites.cpp SpecializeSlices.cpp StridedLoop.cpp Structure.cpp Unroll.cpp VerifyLimits.cpp
  Prove/Bindings.cpp Prove/DerivedConditions.cpp Prove/KernelChecks.cpp Prove/Prove.cpp Prove/Report.cpp
  MLIR LINK KernelcAnalysis KernelcProver KernelcSimt)
