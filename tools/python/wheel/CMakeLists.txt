# The wheel: the Python package, and inside it an installation of kernelc.
#
# KERNELC_BUILD_DIR in the environment names a build folder to reuse, and KERNELC_CMAKE_FLAGS adds to
# a new one's flags.

cmake_minimum_required(VERSION 3.25)
project(KernelcWheel LANGUAGES NONE)

# A source distribution carries the repository inside itself.
find_path(repository tools/cmake/KernelcInstall.cmake REQUIRED NO_DEFAULT_PATH
  PATHS ${PROJECT_SOURCE_DIR}/../repository ${PROJECT_SOURCE_DIR}/../../..)
set(build "$ENV{KERNELC_BUILD_DIR}")
if(NOT build)
  set(build ${PROJECT_BINARY_DIR}/kernelc)
endif()
if(NOT EXISTS ${build}/CMakeCache.txt)
  separate_arguments(flags UNIX_COMMAND "$ENV{KERNELC_CMAKE_FLAGS}")
  # scikit-build-core names the compiler that built Python, which would keep CMake from choosing Clang.
  unset(ENV{CC})
  unset(ENV{CXX})
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND ${CMAKE_COMMAND} -S ${repository} -B ${build}
    -G ${CMAKE_GENERATOR} -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} -DKERNELC_TESTS=OFF
    -DPython3_EXECUTABLE=${Python_EXECUTABLE} ${flags})
endif()

load_cache(${build} READ_WITH_PREFIX "" KERNELC_DLPACK KERNELC_STANDALONE)
if(NOT KERNELC_DLPACK)
  message(FATAL_ERROR "${build} lacks Python's headers (3.11 or later) or dlpack.h; on Debian, install python3-dev")
endif()
file(STRINGS ${repository}/CMakeLists.txt same REGEX "^project.Kernelc VERSION ${SKBUILD_PROJECT_VERSION} ")
if(NOT same)
  message(FATAL_ERROR "pyproject.toml and CMakeLists.txt differ in kernelc's version")
endif()
if(KERNELC_STANDALONE)
  set(targets kernelc kernelc-clang KernelcPlugin)
  set(components compiler standalone)
else()
  set(targets kernelc kernelc-cuda KernelcPlugin)
  set(components compiler plugin)
endif()

# A job for each core, if each can have 1.5 GB of memory.
cmake_host_system_information(RESULT megabytes QUERY TOTAL_PHYSICAL_MEMORY)
include(ProcessorCount)
ProcessorCount(jobs)
math(EXPR room "(${megabytes} + 1499) / 1500")
if(DEFINED ENV{CMAKE_BUILD_PARALLEL_LEVEL})
  set(jobs $ENV{CMAKE_BUILD_PARALLEL_LEVEL})
elseif(room LESS jobs)
  set(jobs ${room})
endif()
add_custom_target(kernelc ALL USES_TERMINAL VERBATIM
  COMMAND ${CMAKE_COMMAND} --build ${build} --parallel ${jobs} --target ${targets})

set(staged ${PROJECT_BINARY_DIR}/staged)
foreach(component IN LISTS components ITEMS python)
  add_custom_command(TARGET kernelc POST_BUILD VERBATIM COMMAND ${CMAKE_COMMAND}
    --install ${build} --prefix ${staged} --component ${component} --strip)
endforeach()
install(DIRECTORY ${staged}/lib/python/kernelc DESTINATION . USE_SOURCE_PERMISSIONS)
install(DIRECTORY ${staged}/ DESTINATION kernelc/_prefix USE_SOURCE_PERMISSIONS
  REGEX "/staged/lib/python$" EXCLUDE)
