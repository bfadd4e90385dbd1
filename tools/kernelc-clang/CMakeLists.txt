# The component `standalone`: a compiler that needs no LLVM, GCC or system header where it runs.

find_library(KERNELC_LLD liblldELF.a PATHS ${LLVM_LIBRARY_DIR} NO_DEFAULT_PATH)
find_library(KERNELC_ZSTD libzstd.a)
find_library(KERNELC_Z3_LIBRARY z3)
find_program(KERNELC_DPKG dpkg-query)
set(KERNELC_STANDALONE OFF CACHE INTERNAL "Whether the component can be built")
if(NOT KERNELC_LLD OR NOT KERNELC_ZSTD OR NOT KERNELC_DPKG OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  message(STATUS "Debian's liblld-${KERNELC_LLVM_MAJOR}-dev or libzstd-dev is missing, so a wheel "
                 "will need Clang and MLIR")
  return()
endif()

set(KERNELC_STANDALONE ON CACHE INTERNAL "Whether the component can be built")

set(absent ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM absent X86 NVPTX)
list(TRANSFORM absent REPLACE "(.+)" "KERNELC_ABSENT(\\1)\n")
list(JOIN absent "" absent)
file(CONFIGURE OUTPUT AbsentTargets.def CONTENT "${absent}")

add_executable(kernelc-clang EXCLUDE_FROM_ALL Absent.cpp Main.cpp ../kernelc/OldGlibc.cpp)
target_include_directories(kernelc-clang PRIVATE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(kernelc-clang SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_options(kernelc-clang PRIVATE -fno-exceptions)

# As files, since the targets of both kinds would bring the shared libraries along.
get_property(own GLOBAL PROPERTY KERNELC_LIBRARIES)
add_dependencies(kernelc-clang ${own} KernelcRuntime)
list(TRANSFORM own REPLACE "(.+)" "$<TARGET_FILE:\\1>")
file(GLOB archives ${LLVM_LIBRARY_DIR}/lib[cLM]*.a)
list(FILTER archives INCLUDE REGEX "/lib(clang[A-Z]|LLVM|MLIR)[^/]*$")
target_link_libraries(kernelc-clang PRIVATE ${own} $<TARGET_FILE:KernelcRuntime>
  ${KERNELC_LLD} ${LLVM_LIBRARY_DIR}/liblldCommon.a ${archives} ${KERNELC_ZSTD} ${KERNELC_Z3_LIBRARY} z)
# At a fixed address it starts sooner, and is smaller.
target_link_options(kernelc-clang PRIVATE -fuse-ld=lld -no-pie -s LINKER:--gc-sections,--icf=all,--as-needed)
set_target_properties(kernelc-clang PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH $ORIGIN)

set(only COMPONENT standalone EXCLUDE_FROM_ALL)
install(TARGETS kernelc-clang DESTINATION lib ${only})
install(PROGRAMS kernelc-cuda.sh DESTINATION lib RENAME kernelc-cuda ${only})
install(DIRECTORY ${LLVM_LIBRARY_DIR}/clang/${KERNELC_LLVM_MAJOR}/include
  DESTINATION lib/clang/${KERNELC_LLVM_MAJOR} ${only}
  REGEX "/(arm|riscv|hvx|hexagon|altivec|vecintrin|opencl|ppc_|openmp_|hlsl|lasx|lsx|msa|velintrin)[^/]*$" EXCLUDE)
configure_file(Sysroot.cmake.in Sysroot.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/Sysroot.cmake ${only})
