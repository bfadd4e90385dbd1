kernelc_library(KernelcFrontend
  Action.cpp Attributes.cpp CudaFunctions.cpp Diagnostics.cpp Embed.cpp Export/Exporter.cpp
  Export/Lookups.cpp Export/Manifest.cpp Export/Names.cpp Export/Snapshot.cpp Export/Stubs.cpp
  Export/Tables.cpp Extract.cpp Finish.cpp Kernels.cpp Ownership/Calls.cpp Ownership/Checker.cpp
  Ownership/Conditions.cpp Ownership/Effects.cpp Ownership/Expressions.cpp Ownership/Flow.cpp
  Ownership/HostApi.cpp Ownership/HostPointers.cpp Ownership/Integers.cpp Ownership/Launches.cpp
  Ownership/Loops.cpp Ownership/Memory.cpp Ownership/Objects.cpp Ownership/Obligations.cpp
  Ownership/Overlap.cpp Ownership/Report.cpp Ownership/StandardLibrary.cpp
  Ownership/Substitution.cpp Ownership/Terms.cpp Ownership/Types.cpp Register.cpp Signature.cpp
  LINK KernelcPipeline KernelcRuntime clang-cpp)
target_precompile_headers(KernelcFrontend PRIVATE ${PROJECT_SOURCE_DIR}/tools/cmake/ClangHeaders.h)
set_source_files_properties(Export/Tables.cpp PROPERTIES
  COMPILE_DEFINITIONS KERNELC_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)
