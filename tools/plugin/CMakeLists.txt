add_library(KernelcCompiler MODULE Register.cpp)
target_link_libraries(KernelcCompiler PRIVATE KernelcFrontend)
target_link_options(KernelcCompiler PRIVATE LINKER:-z,defs,--exclude-libs=ALL,--gc-sections)
set_target_properties(KernelcCompiler PROPERTIES KERNELC_STATIC_MLIR ON)

add_library(KernelcPlugin MODULE Loader.cpp)
target_compile_definitions(KernelcPlugin PRIVATE
  KERNELC_CLANG_VERSION="${LLVM_VERSION_MAJOR}.${LLVM_VERSION_MINOR}"
  KERNELC_CLANG_LIBRARY="$<TARGET_SONAME_FILE_NAME:clang-cpp>"
  KERNELC_COMPILER_LIBRARY="$<TARGET_FILE_NAME:KernelcCompiler>")
target_link_libraries(KernelcPlugin PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(KernelcPlugin KernelcCompiler)
# Build tools and ccache watch only this file, so it must change whenever the compiler does.
set_property(TARGET KernelcPlugin PROPERTY LINK_DEPENDS $<TARGET_FILE:KernelcCompiler>)
