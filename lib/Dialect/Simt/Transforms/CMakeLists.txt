kernelc_library(KernelcSimtTransforms
  CleanUp.cpp ExactArithmetic.cpp LaunchCheck.cpp LoopHints.cpp Loops.cpp NumberSites.cpp SpecializeSlices.cpp
  Straighten.cpp Structure.cpp VerifyLimits.cpp
  Conditions.cpp Interleave.cpp
  MLIR LINK KernelcAnalysis KernelcSimt)
