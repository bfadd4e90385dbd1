# What a project gets from find_package(Kernelc) and from FetchContent: kernelc_enable(), and the
# targets Kernelc::Runtime, Kernelc::Plugin, Kernelc::kernelc and Kernelc::Clang.

set(KERNELC_FLAGS "" CACHE STRING "A list of kernelc's flags, for each target that has kernels")

# _kernelc_import(<prefix> <folder that holds kc/> <clang++>)
# The targets are global, as kernelc_enable() is.
function(_kernelc_import prefix includes clang)
  add_executable(Kernelc::Clang IMPORTED GLOBAL)
  add_executable(Kernelc::kernelc IMPORTED GLOBAL)
  add_library(Kernelc::Plugin MODULE IMPORTED GLOBAL)
  add_library(Kernelc::Runtime STATIC IMPORTED GLOBAL)
  set_target_properties(Kernelc::Clang PROPERTIES IMPORTED_LOCATION ${clang})
  set_target_properties(Kernelc::kernelc PROPERTIES IMPORTED_LOCATION ${prefix}/bin/kernelc)
  set_target_properties(Kernelc::Plugin PROPERTIES
    IMPORTED_LOCATION ${prefix}/lib/libKernelcPlugin.so)
  set_target_properties(Kernelc::Runtime PROPERTIES
    IMPORTED_LOCATION ${prefix}/lib/libKernelcRuntime.a
    IMPORTED_LINK_INTERFACE_LANGUAGES CXX
    INTERFACE_INCLUDE_DIRECTORIES ${includes}
    INTERFACE_COMPILE_FEATURES cxx_std_20
    INTERFACE_LINK_LIBRARIES "pthread;dl")
endfunction()

# CMake has one compiler for a whole project. Where that is not the plugin's Clang, a launcher puts
# Clang in its place for this target's C++ files, and the project's compiler still links.
function(_kernelc_substitute_clang target)
  get_target_property(clang Kernelc::Clang IMPORTED_LOCATION)
  file(REAL_PATH ${clang} wanted)
  file(REAL_PATH ${CMAKE_CXX_COMPILER} present)
  if(present STREQUAL wanted)
    return()
  endif()

  # Clang would take the headers of the newest GCC, whichever one's library is linked.
  set(gcc "")
  foreach(folder IN LISTS CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    if(NOT gcc AND EXISTS ${folder}/crtbegin.o)
      set(gcc ${folder})
    endif()
  endforeach()

  get_target_property(launcher ${target} CXX_COMPILER_LAUNCHER)
  if(NOT launcher)
    set(launcher "")
  endif()
  set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER
    sh ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/use-clang.sh
    ${CMAKE_CXX_COMPILER} ${clang} --gcc-install-dir=${gcc} ${launcher})
endfunction()

# kernelc_enable(<target> [<flag>...])
# Compiles the kernels in the target's C++ files, and links the runtime. The flags are those of the
# kernelc command, such as --arch=sm_80,sm_90a.
function(kernelc_enable target)
  if(NOT TARGET ${target})
    message(FATAL_ERROR "kernelc_enable: there is no target '${target}'")
  endif()
  get_target_property(type ${target} TYPE)
  get_target_property(imported ${target} IMPORTED)
  if(imported OR type MATCHES "^(INTERFACE_LIBRARY|UTILITY)$")
    message(FATAL_ERROR "kernelc_enable: '${target}' compiles nothing; enable the targets that use it")
  endif()
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "kernelc_enable: the project must enable the language CXX")
  endif()

  set(options ${ARGN})
  foreach(flag IN LISTS options)
    if(NOT flag MATCHES "^--[a-z]")
      message(FATAL_ERROR "kernelc_enable: '${flag}' is not a flag such as --arch=sm_90a")
    endif()
  endforeach()
  list(APPEND options ${KERNELC_FLAGS})
  set(architectures ${options})
  list(FILTER architectures INCLUDE REGEX "^--arch=")
  set_target_properties(${target} PROPERTIES KERNELC_ARCHITECTURES "${architectures}")
  list(TRANSFORM options REPLACE "^--" -fplugin-arg-kernelc-)
  get_target_property(plugin Kernelc::Plugin IMPORTED_LOCATION)
  # The dependency files name the plugin, so that a new kernelc compiles everything again.
  list(PREPEND options -fplugin=${plugin} "SHELL:-Xclang \"-fdepfile-entry=${plugin}\"" -DKC_PLUGIN)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${options}>")

  get_target_property(enabled ${target} KERNELC_ENABLED)
  if(enabled)
    return()
  endif()
  set_target_properties(${target} PROPERTIES KERNELC_ENABLED ON)
  # target_link_libraries() would clash with the project's own calls, with keywords or without.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES Kernelc::Runtime)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES Kernelc::Runtime)
  # Kernels that call into other files are finished when the target is linked.
  get_target_property(command Kernelc::kernelc IMPORTED_LOCATION)
  set_property(TARGET ${target} APPEND PROPERTY CXX_LINKER_LAUNCHER ${command} link --)
  # From version 3.28 on, CMake would have another tool look for C++ modules, with these flags.
  get_property(chosen TARGET ${target} PROPERTY CXX_SCAN_FOR_MODULES SET)
  if(NOT chosen)
    set_target_properties(${target} PROPERTIES CXX_SCAN_FOR_MODULES OFF)
  endif()
  _kernelc_substitute_clang(${target})
endfunction()

# kernelc_cuda_functions(<target> <file.cu>...)
# Lets kernels that are linked with the target call the __device__ functions of the files, which are
# compiled with the target's include folders and definitions.
function(kernelc_cuda_functions target)
  get_target_property(enabled ${target} KERNELC_ENABLED)
  if(NOT enabled)
    message(FATAL_ERROR "kernelc_cuda_functions: call kernelc_enable(${target}) first")
  endif()
  get_target_property(flags ${target} KERNELC_ARCHITECTURES)
  set(folders "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(definitions "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    string(MD5 name ${file})
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${target}-${name}.o)
    add_custom_command(OUTPUT ${object}
      COMMAND Kernelc::kernelc build -c ${file} -o ${object} -MF ${object}.d ${flags}
              "$<$<BOOL:${folders}>:-I$<JOIN:${folders},;-I>>"
              "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>"
      DEPENDS ${file} $<TARGET_FILE:Kernelc::Plugin>
      DEPFILE ${object}.d
      COMMAND_EXPAND_LISTS VERBATIM)
    target_sources(${target} PRIVATE ${object})
  endforeach()
endfunction()
