# Needs an installed windrow, and a Python with pyarrow, whose wheel has Arrow's C++ libraries.
cmake_minimum_required(VERSION 3.20)
project(windrow_acero LANGUAGES CXX)
find_package(windrow 0.1 REQUIRED)

execute_process(COMMAND python3 -c "import pyarrow; print(pyarrow.__path__[0], end='')"
  OUTPUT_VARIABLE pyarrow COMMAND_ERROR_IS_FATAL ANY)
file(GLOB arrow_libraries "${pyarrow}/libarrow.so.*" "${pyarrow}/libarrow_compute.so.*"
  "${pyarrow}/libarrow_acero.so.*")

add_executable(acero_example main.cpp window_node.cpp)
target_compile_features(acero_example PRIVATE cxx_std_20)
target_include_directories(acero_example SYSTEM PRIVATE "${pyarrow}/include")
target_link_libraries(acero_example PRIVATE windrow::static ${arrow_libraries})
