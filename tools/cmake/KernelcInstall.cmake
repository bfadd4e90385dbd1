# Installation and packages. The parts find each other by relative paths, so the folders' names are
# fixed and the prefix can move. The build folder has the same layout.

include(CMakePackageConfigHelpers)

set(package lib/cmake/Kernelc)
configure_file(tools/cmake/KernelcConfig.cmake.in ${package}/KernelcConfig.cmake @ONLY)
configure_file(tools/cmake/KernelcEnable.cmake ${package}/ COPYONLY)
configure_file(tools/cmake/use-clang.sh ${package}/ COPYONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/${package}/KernelcConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)

# libMLIR is not on the system's search path.
set_target_properties(KernelcCompiler kernelc-cuda PROPERTIES INSTALL_RPATH ${LLVM_LIBRARY_DIR})

install(TARGETS kernelc DESTINATION bin COMPONENT compiler)
install(TARGETS KernelcPlugin KernelcRuntime DESTINATION lib COMPONENT compiler)
# These need the shared LLVM. The component `standalone` can take their place.
install(TARGETS KernelcCompiler kernelc-cuda DESTINATION lib COMPONENT plugin)
install(FILES tools/kernelc/kernelc-gdb.py DESTINATION lib COMPONENT compiler)
install(DIRECTORY tools/kernelc-cuda/include/ DESTINATION lib/kernelc-cuda-include COMPONENT compiler)
install(DIRECTORY include/kc DESTINATION include COMPONENT compiler PATTERN .* EXCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/${package} DESTINATION lib/cmake COMPONENT compiler)
install(FILES README.md DESTINATION share/doc/kernelc COMPONENT manual)
install(DIRECTORY docs DESTINATION share/doc/kernelc COMPONENT manual PATTERN .* EXCLUDE)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_NAME kernelc)
set(CPACK_PACKAGE_FILE_NAME kernelc-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The kernelc project")
set(CPACK_PACKAGE_DESCRIPTION
  "A Clang plugin that compiles the annotated functions of a C++20 file for
NVIDIA GPUs and for the CPU, and refuses those that could race.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
# The plugin uses C++ interfaces that may change between LLVM's minor versions.
set(llvm_version ">= 1:${LLVM_VERSION_MAJOR}.${LLVM_VERSION_MINOR}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "clang-${KERNELC_LLVM_MAJOR} (${llvm_version}), libmlir-${KERNELC_LLVM_MAJOR} (${llvm_version}), libz3-4")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "lld-${KERNELC_LLVM_MAJOR}, cmake")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "clangd-${KERNELC_LLVM_MAJOR}, gdb")
include(CPack)
