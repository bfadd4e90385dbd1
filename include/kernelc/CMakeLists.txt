add_subdirectory(Dialect/Simt/IR)
add_subdirectory(Dialect/Simt/Transforms)
add_subdirectory(Conversion)
