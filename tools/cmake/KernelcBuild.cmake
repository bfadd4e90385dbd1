# Finds LLVM, and defines how the compiler's own libraries are built.

find_package(MLIR REQUIRED CONFIG HINTS ${KERNELC_LLVM_PREFIX}/lib/cmake/mlir)
find_package(Clang REQUIRED CONFIG HINTS ${MLIR_DIR}/../clang)
if(NOT LLVM_VERSION_MAJOR EQUAL KERNELC_LLVM_MAJOR)
  message(FATAL_ERROR "kernelc needs LLVM ${KERNELC_LLVM_MAJOR}, but found ${LLVM_VERSION}; "
                      "set MLIR_DIR to the right one's lib/cmake/mlir")
endif()
find_program(KERNELC_CLANG clang++ PATHS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH REQUIRED)
find_program(KERNELC_TABLEGEN mlir-tblgen PATHS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH REQUIRED)

add_compile_options(-Wall -Wextra -Wno-unused-parameter $<$<BOOL:${KERNELC_WERROR}>:-Werror>)

# Everything that TableGen writes; each compiler library waits for it.
add_custom_target(KernelcGenerated)

# The shared LLVM is a must: a static copy inside a plugin would register its options twice.
add_library(KernelcSettings INTERFACE)
target_include_directories(KernelcSettings INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(KernelcSettings SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/include ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${CLANG_INCLUDE_DIRS})
target_compile_options(KernelcSettings INTERFACE -fno-exceptions -fvisibility-inlines-hidden)
target_link_libraries(KernelcSettings INTERFACE LLVM)

# A target with KERNELC_STATIC_MLIR takes what it needs from MLIR's archives, if the distribution has
# them: loading libMLIR takes about as long as starting Clang. Their CMake targets would bring it along.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a)
list(FILTER archives EXCLUDE REGEX "Test|CAPI")
set(is_static "$<AND:$<BOOL:${archives}>,$<BOOL:$<TARGET_PROPERTY:KERNELC_STATIC_MLIR>>>")
add_library(KernelcMLIR INTERFACE)
target_link_libraries(KernelcMLIR INTERFACE
  "$<IF:${is_static},-Wl$<COMMA>--start-group;${archives};-Wl$<COMMA>--end-group,MLIR>")

# kernelc_tablegen(<file.td> <output> <generator> [<output> <generator>]... [FLAGS <flag>...])
function(kernelc_tablegen source)
  cmake_parse_arguments(arg "" "" FLAGS ${ARGN})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  file(GLOB_RECURSE all_sources ${PROJECT_SOURCE_DIR}/include/kernelc/*.td)
  while(arg_UNPARSED_ARGUMENTS)
    list(POP_FRONT arg_UNPARSED_ARGUMENTS output generator)
    add_custom_command(OUTPUT ${output}
      COMMAND ${KERNELC_TABLEGEN} ${generator} ${arg_FLAGS} ${includes}
              -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/${source}
              --write-if-changed -o ${output}
      DEPENDS ${all_sources} VERBATIM)
    list(APPEND outputs ${output})
  endwhile()
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  string(MAKE_C_IDENTIFIER ${name} name)
  add_custom_target(${name} DEPENDS ${outputs})
  add_dependencies(KernelcGenerated ${name})
endfunction()

# kernelc_library(<name> <source>... [MLIR] [LINK <library>...])
# MLIR links libMLIR and shares one precompiled header.
function(kernelc_library name)
  cmake_parse_arguments(arg MLIR "" LINK ${ARGN})
  add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC KernelcSettings ${arg_LINK})
  add_dependencies(${name} KernelcGenerated)
  set_property(GLOBAL APPEND PROPERTY KERNELC_LIBRARIES ${name})
  if(arg_MLIR)
    target_link_libraries(${name} PUBLIC KernelcMLIR)
    get_property(owner GLOBAL PROPERTY KERNELC_MLIR_HEADER_OWNER)
    if(owner)
      target_precompile_headers(${name} REUSE_FROM ${owner})
    else()
      target_precompile_headers(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tools/cmake/MLIRHeaders.h)
      set_property(GLOBAL PROPERTY KERNELC_MLIR_HEADER_OWNER ${name})
    endif()
  endif()
endfunction()
