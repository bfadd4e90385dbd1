# Clang's lexer is linked alone, since loading all of Clang would slow each start.
kernelc_library(KernelcCudaCommand
  Baseline.cpp Bitcode.cpp Callers.cpp Clang.cpp ClangErrors.cpp Command.cpp Database.cpp File.cpp
  Jobs.cpp Json.cpp Kinds.cpp NvccSyntax.cpp Report.cpp Sarif.cpp Sources.cpp Tokens.cpp Verdict.cpp
  LINK KernelcCudaPipeline clangLex)
