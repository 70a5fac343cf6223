cmake_minimum_required(VERSION 3.20)
project(windrow_example LANGUAGES C)

set(WINDROW_SOURCE "${CMAKE_CURRENT_SOURCE_DIR}/../../.." CACHE PATH "A checkout of windrow")
add_subdirectory("${WINDROW_SOURCE}/crates/c" windrow)

add_executable(example main.c sales.c)
target_link_libraries(example PRIVATE windrow::static)
