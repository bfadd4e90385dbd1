kernelc_library(KernelcFrontend
  Action.cpp Attributes.cpp Diagnostics.cpp Embed.cpp Extract.cpp Kernels.cpp Signature.cpp
  LINK KernelcPipeline clang-cpp)
target_precompile_headers(KernelcFrontend PRIVATE ${PROJECT_SOURCE_DIR}/tools/cmake/ClangHeaders.h)
