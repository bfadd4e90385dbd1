# What FetchContent and add_subdirectory get. kernelc is a tool of the enclosing build, so it is built
# on its own: by its Clang, optimised, and without that project's flags. With a sanitizer or another
# standard library, say, the plugin would not load.

if(NOT KERNELC_LLVM_PREFIX OR NOT EXISTS ${KERNELC_LLVM_PREFIX}/lib/cmake/mlir)
  set(v ${KERNELC_LLVM_MAJOR})
  message(FATAL_ERROR
    "Building kernelc needs Clang, LLVM and MLIR ${v}. Set MLIR_DIR to their lib/cmake/mlir, or on "
    "Debian run:\n  apt-get install clang-${v} lld-${v} libclang-${v}-dev libclang-cpp${v}-dev "
    "llvm-${v}-dev llvm-${v}-tools libmlir-${v}-dev mlir-${v}-tools libz3-dev")
endif()

include(ExternalProject)
include(${CMAKE_CURRENT_LIST_DIR}/KernelcEnable.cmake)

set(clang ${KERNELC_LLVM_PREFIX}/bin/clang++)
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/compiler)

find_program(kernelc_ninja ninja NO_CACHE)
if(kernelc_ninja)
  set(generator Ninja)
else()
  set(generator "Unix Makefiles")
endif()
set(linker "")
if(EXISTS ${KERNELC_LLVM_PREFIX}/bin/ld.lld)
  set(linker -fuse-ld=lld)
endif()

# A job for each core, if each can have 1.5 GB of memory.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
cmake_host_system_information(RESULT megabytes QUERY TOTAL_PHYSICAL_MEMORY)
math(EXPR jobs "(${megabytes} + 1499) / 1500")
if(NOT "$ENV{CMAKE_BUILD_PARALLEL_LEVEL}" STREQUAL "")
  set(jobs $ENV{CMAKE_BUILD_PARALLEL_LEVEL})
elseif(cores LESS jobs)
  set(jobs ${cores})
endif()

ExternalProject_Add(KernelcBuild
  SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}
  BINARY_DIR ${prefix}
  CMAKE_GENERATOR ${generator}
  CMAKE_ARGS --log-level=WARNING --no-warn-unused-cli
  CMAKE_CACHE_ARGS
    -DKERNELC_TESTS:BOOL=OFF
    -DMLIR_DIR:PATH=${KERNELC_LLVM_PREFIX}/lib/cmake/mlir
    -DCMAKE_PREFIX_PATH:STRING=${CMAKE_PREFIX_PATH}
    -DCMAKE_BUILD_TYPE:STRING=Release
    -DCMAKE_C_COMPILER:FILEPATH=${KERNELC_LLVM_PREFIX}/bin/clang
    -DCMAKE_CXX_COMPILER:FILEPATH=${clang}
    -DCMAKE_CXX_COMPILER_LAUNCHER:STRING=${CMAKE_CXX_COMPILER_LAUNCHER}
    # These would otherwise come from the environment. ccache cannot reuse a precompiled header that
    # has time stamps.
    -DCMAKE_C_FLAGS:STRING=
    "-DCMAKE_CXX_FLAGS:STRING=-Xclang -fno-pch-timestamp"
    "-DCMAKE_CXX_FLAGS_RELEASE:STRING=-O2 -DNDEBUG"
    -DCMAKE_EXE_LINKER_FLAGS:STRING=${linker}
    -DCMAKE_MODULE_LINKER_FLAGS:STRING=${linker}
  BUILD_COMMAND ${CMAKE_COMMAND} -E env --unset=MAKEFLAGS CCACHE_SLOPPINESS=pch_defines,time_macros
                ${CMAKE_COMMAND} --build . --parallel ${jobs}
  BUILD_ALWAYS ON
  BUILD_BYPRODUCTS
    ${prefix}/bin/kernelc ${prefix}/lib/libKernelcPlugin.so ${prefix}/lib/libKernelcRuntime.a
  USES_TERMINAL_BUILD ON
  INSTALL_COMMAND "")

_kernelc_import(${prefix} ${CMAKE_CURRENT_SOURCE_DIR}/include ${clang})
foreach(part kernelc Plugin Runtime)
  add_dependencies(Kernelc::${part} KernelcBuild)
endforeach()
