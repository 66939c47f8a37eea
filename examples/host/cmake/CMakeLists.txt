# cmake -S . -B build -Dkcc_DIR=KCC_CHECKOUT/cmake && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(graph LANGUAGES CXX)

find_package(CUDAToolkit REQUIRED)
find_package(kcc REQUIRED)

add_executable(graph main.cpp)
target_compile_features(graph PRIVATE cxx_std_17)
target_link_libraries(graph PRIVATE CUDA::cudart_static CUDA::cublas)
kcc_add_kernels(graph SOURCES ../kernels.k TARGETS sm_80 sm_90)
