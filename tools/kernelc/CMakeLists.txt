# The command carries two files of the manual.
function(embed file output)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${PROJECT_SOURCE_DIR}/${file} -DOUTPUT=${output}
            -P ${PROJECT_SOURCE_DIR}/tools/cmake/BytesToList.cmake
    DEPENDS ${PROJECT_SOURCE_DIR}/${file} VERBATIM)
endfunction()
embed(docs/errors.md ErrorsPage.inc)
embed(docs/examples/vecadd.cpp FirstProgram.inc)
add_custom_target(KernelcTexts DEPENDS ErrorsPage.inc FirstProgram.inc)
add_dependencies(KernelcGenerated KernelcTexts)

# The static LLVMSupport, because loading all of libLLVM would delay every command.
add_executable(kernelc
  Compile.cpp Doctor.cpp Installation.cpp Main.cpp OldGlibc.cpp Options.cpp Process.cpp
  Cuda.cpp Dependencies.cpp Explain.cpp Inspect.cpp LineProfile.cpp Link.cpp Project.cpp Python.cpp
  $<TARGET_OBJECTS:KernelcSupport>)
target_include_directories(kernelc PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(kernelc SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(kernelc KernelcTexts)
target_compile_options(kernelc PRIVATE -fno-exceptions)
target_link_libraries(kernelc PRIVATE
  $<TARGET_FILE:LLVMSupport> $<TARGET_FILE:LLVMDemangle> ${CMAKE_DL_LIBS} pthread)
target_compile_definitions(kernelc PRIVATE
  KERNELC_VERSION="${PROJECT_VERSION}" KERNELC_CLANG="${KERNELC_CLANG}")

# With this link, the build folder has the layout of an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/kc ${PROJECT_BINARY_DIR}/include/kc SYMBOLIC)
configure_file(kernelc-gdb.py ${PROJECT_BINARY_DIR}/lib/ COPYONLY)
