kernelc_library(KernelcSimtTransforms
  Accesses.cpp Assumptions.cpp AttachTarget.cpp CleanUp.cpp Conditions.cpp ExactArithmetic.cpp
  FastPath.cpp FormTransfers.cpp GroupChecks.cpp HoistLoads.cpp Interleave.cpp JoinCollectives.cpp
  LaunchCheck.cpp LoopHints.cpp Loops.cpp MergeGuards.cpp NumberSites.cpp Prove/Bindings.cpp
  Prove/ClaimFacts.cpp Prove/Claims.cpp Prove/KernelChecks.cpp Prove/LaunchConditions.cpp
  Prove/ProposeHoists.cpp Prove/Prove.cpp Prove/Report.cpp Prove/TermEmitter.cpp SettleChecks.cpp
  SpecializeSlices.cpp StartEarly.cpp StridedLoop.cpp Structure.cpp Unroll.cpp VerifyLimits.cpp
  MLIR LINK KernelcAnalysis KernelcProver KernelcSimt)
