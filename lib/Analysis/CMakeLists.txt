kernelc_library(KernelcAnalysis Dependence.cpp LinearForm.cpp Resources.cpp MLIR LINK KernelcSimt)
add_subdirectory(Prover)
