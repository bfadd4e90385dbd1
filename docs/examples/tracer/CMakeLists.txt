cmake_minimum_required(VERSION 3.21)
project(tracer LANGUAGES CXX)

find_package(Kernelc 0.2 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)

add_library(optics STATIC optics/geometry.cpp optics/light.cpp)
target_link_libraries(optics PUBLIC Eigen3::Eigen)
kernelc_enable(optics)

add_executable(tracer main.cpp render.cpp)
target_link_libraries(tracer PRIVATE optics)
kernelc_enable(tracer)
