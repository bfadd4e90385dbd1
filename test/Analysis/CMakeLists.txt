kernelc_unittest(ProverTests
  Properties/EmitterTest.cpp Properties/LemmasTest.cpp Properties/MachineTest.cpp
  Properties/Reference.cpp Properties/TermsTest.cpp
  LINK KernelcSimtTransforms)
target_include_directories(ProverTests PRIVATE
  ${PROJECT_SOURCE_DIR}/lib/Analysis/Prover ${PROJECT_SOURCE_DIR}/lib/Dialect/Simt/Transforms)
target_include_directories(ProverTests SYSTEM PRIVATE ${KERNELC_Z3_INCLUDE_DIR})
