# The `check` target runs two lit suites: the files of this folder, and a generated one with a test
# for each GoogleTest program and each example of the manual.

find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(KERNELC_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

set(generated_suite ${PROJECT_BINARY_DIR}/programs)
file(REMOVE_RECURSE ${generated_suite})

# Everything that the tests run.
add_custom_target(check-depends)
add_dependencies(check-depends kernelc kernelc-cuda kernelc-opt KernelcPlugin KernelcRuntime)
if(TARGET kernelc-clang)
  add_dependencies(check-depends kernelc-clang)
endif()

# kernelc_unittest(<name> <source>... [GPU] [LINK <library>...])
# A GoogleTest program. With GPU, `tools/dev bundle` also ships it, to run under KC_DEVICE=gpu.
function(kernelc_unittest name)
  cmake_parse_arguments(arg GPU "" LINK ${ARGN})
  add_executable(${name} EXCLUDE_FROM_ALL ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main ${arg_LINK})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(check-depends ${name})
  file(GENERATE OUTPUT ${generated_suite}/unit/${name}.test
       CONTENT "RUN: '$<TARGET_FILE:${name}>' --gtest_brief=1\n")
  if(arg_GPU)
    file(GENERATE OUTPUT ${generated_suite}/unit/${name}.gpu CONTENT $<TARGET_FILE:${name}>)
  endif()
  set_property(GLOBAL APPEND PROPERTY KERNELC_UNITTEST_SOURCES ${arg_UNPARSED_ARGUMENTS})
endfunction()

# Each folder with a CMakeLists.txt holds GoogleTest programs.
file(GLOB unittest_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${unittest_lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/examples/*.cpp)
foreach(example ${examples})
  cmake_path(GET example STEM name)
  file(WRITE ${generated_suite}/examples/${name}.test "RUN: %run '${example}'\n")
endforeach()

get_property(unittest_sources GLOBAL PROPERTY KERNELC_UNITTEST_SOURCES)
set(suite_name kernelc)
set(suite_root ${CMAKE_CURRENT_SOURCE_DIR})
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
set(suite_name kernelc-programs)
set(suite_root ${generated_suite})
configure_file(lit.site.cfg.py.in ${generated_suite}/lit.site.cfg.py @ONLY)

add_custom_target(check
  COMMAND ${KERNELC_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR} ${generated_suite}
  USES_TERMINAL VERBATIM)
add_dependencies(check check-depends)
