# The package `kernelc`, in lib/python, and the code that `kernelc build --python` links into modules.

find_package(Python3 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python3_Development.Module_FOUND)
  message(STATUS "Python's headers (3.11 or later) are missing, so its package is left out")
  return()
endif()

# Debian's copy of DLPack is too old. Its makers ship the header with apache-tvm-ffi.
function(has_exchange_api result folder)
  file(STRINGS ${folder}/dlpack/dlpack.h found REGEX "DLPackExchangeAPIHeader")
  if(NOT found)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
execute_process(OUTPUT_VARIABLE tvm_ffi OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET COMMAND
  ${Python3_EXECUTABLE} -c "import importlib.util as u; print(*u.find_spec('tvm_ffi').submodule_search_locations)")
find_path(KERNELC_DLPACK dlpack/dlpack.h VALIDATOR has_exchange_api
  HINTS ${PROJECT_BINARY_DIR}/dlpack/tvm_ffi/include ${tvm_ffi}/include)
if(NOT KERNELC_DLPACK)
  message(STATUS "dlpack.h (1.3 or later) is missing, so Python's package is left out; "
                 "'pip install apache-tvm-ffi' brings it")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/lib/python/kernelc)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} kernelc/*.py kernelc/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${package}/../${source} SYMBOLIC)
endforeach()

add_custom_command(OUTPUT Package.inc
  COMMAND ${CMAKE_COMMAND} -E chdir ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_COMMAND} -E tar cf
          ${CMAKE_CURRENT_BINARY_DIR}/Package.zip --format=zip --mtime=2020-01-01 ${sources}
  COMMAND ${CMAKE_COMMAND} -DINPUT=Package.zip -DOUTPUT=Package.inc
          -P ${PROJECT_SOURCE_DIR}/tools/cmake/BytesToList.cmake
  DEPENDS ${sources} VERBATIM)
add_custom_target(KernelcPythonArchive DEPENDS Package.inc)
add_dependencies(KernelcGenerated KernelcPythonArchive)

add_library(KernelcPython STATIC
  native/Archive.cpp native/Array.cpp native/Callable.cpp native/Chooser.cpp native/Cover.cpp
  native/Entry.cpp native/Module.cpp native/Objects.cpp native/Parameter.cpp native/Streams.cpp
  native/Torch.cpp)
add_dependencies(KernelcPython KernelcPythonArchive)
target_include_directories(KernelcPython PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(KernelcPython SYSTEM PRIVATE ${Python3_INCLUDE_DIRS} ${KERNELC_DLPACK})
target_link_libraries(KernelcPython PUBLIC KernelcRuntime pthread ${CMAKE_DL_LIBS})

add_library(KernelcPythonNative MODULE native/Native.cpp)
target_link_libraries(KernelcPythonNative PRIVATE KernelcPython)
target_link_options(KernelcPythonNative PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
set_target_properties(KernelcPythonNative PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})
add_dependencies(kernelc KernelcPythonNative)

install(TARGETS KernelcPython DESTINATION lib COMPONENT compiler)
install(TARGETS KernelcPythonNative DESTINATION lib/python/kernelc COMPONENT python)
install(FILES ${sources} DESTINATION lib/python/kernelc COMPONENT python)
