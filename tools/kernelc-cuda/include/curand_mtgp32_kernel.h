// Clang's CUDA mode always includes this header. It is found here only where cuRAND is missing.
