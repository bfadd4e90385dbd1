# Finds the LLVM that kernelc is for, without needing a compiler. KERNELC_LLVM_PREFIX is its prefix,
# or empty.

set(KERNELC_LLVM_MAJOR 22)

block(PROPAGATE KERNELC_LLVM_PREFIX)
  set(prefixes)
  if(MLIR_DIR)
    list(APPEND prefixes ${MLIR_DIR}/../../..)
  endif()
  list(APPEND prefixes ${CMAKE_PREFIX_PATH} /usr/lib/llvm-${KERNELC_LLVM_MAJOR} $ENV{CONDA_PREFIX})
  find_program(kernelc_clang clang-${KERNELC_LLVM_MAJOR} NO_CACHE)
  if(kernelc_clang)
    file(REAL_PATH ${kernelc_clang} kernelc_clang)
    cmake_path(SET kernelc_clang NORMALIZE ${kernelc_clang}/../..)
    list(APPEND prefixes ${kernelc_clang})
  endif()

  set(KERNELC_LLVM_PREFIX "")
  foreach(prefix IN LISTS prefixes)
    if(EXISTS ${prefix}/lib/clang/${KERNELC_LLVM_MAJOR} AND EXISTS ${prefix}/bin/clang++)
      file(REAL_PATH ${prefix} KERNELC_LLVM_PREFIX)
      break()
    endif()
  endforeach()
endblock()

# Has that LLVM's Clang compile kernelc, unless a compiler was named. Precedes project().
macro(kernelc_prefer_clang)
  if(KERNELC_LLVM_PREFIX AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
    set(CMAKE_CXX_COMPILER ${KERNELC_LLVM_PREFIX}/bin/clang++)
  endif()
endmacro()
