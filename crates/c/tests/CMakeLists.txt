# The example links the static library from C, and the tests link the shared one from C++.
cmake_minimum_required(VERSION 3.20)
project(windrow_tests LANGUAGES C CXX)

add_compile_options(-Wall -Wextra -Wpedantic -Werror -g -fsanitize=address,undefined
                    -fno-sanitize-recover=all)
add_link_options(-fsanitize=address,undefined)
add_subdirectory(../example example)
find_package(Threads REQUIRED)

# This one tests the link itself, so it runs as that step's last part.
add_executable(libm libm.c)
add_custom_command(TARGET libm POST_BUILD COMMAND libm)
target_compile_options(libm PRIVATE -fno-builtin)
target_link_libraries(libm PRIVATE windrow::static)

foreach(program api live engine_memory engine_calls)
  add_executable(${program} ${program}.cpp ../example/sales.c)
  target_compile_features(${program} PRIVATE cxx_std_17)
  target_link_libraries(${program} PRIVATE windrow::shared Threads::Threads)
endforeach()

enable_testing()
foreach(program live engine_memory engine_calls)
  add_test(NAME ${program} COMMAND ${program})
endforeach()
add_test(NAME installed COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/installed" "${WINDROW_PROFILE}"
         "${WINDROW_TARGET_DIR}" "${CMAKE_CURRENT_BINARY_DIR}/installed")
