# Builds windrow with cargo. After add_subdirectory, link windrow::static or windrow::shared.
cmake_minimum_required(VERSION 3.20)
project(windrow LANGUAGES C)

set(WINDROW_PROFILE release CACHE STRING "cargo's profile: release or dev")
set(WINDROW_TARGET_DIR "${CMAKE_CURRENT_BINARY_DIR}/target" CACHE PATH "cargo's target folder")
find_program(WINDROW_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
find_package(Threads REQUIRED)

if(WINDROW_PROFILE STREQUAL dev)
  set(folder "${WINDROW_TARGET_DIR}/debug")
else()
  set(folder "${WINDROW_TARGET_DIR}/${WINDROW_PROFILE}")
endif()
set(static "${folder}/libwindrow_c${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(shared "${folder}/libwindrow_c${CMAKE_SHARED_LIBRARY_SUFFIX}")

# It always runs, since cargo knows best what is out of date.
add_custom_target(windrow_cargo
  COMMAND "${CMAKE_COMMAND}" -E env "CARGO=${WINDROW_CARGO}" "READELF=${CMAKE_READELF}"
          "OBJCOPY=${CMAKE_OBJCOPY}" sh build "${WINDROW_PROFILE}" "${WINDROW_TARGET_DIR}"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  BYPRODUCTS "${static}" "${shared}"
  USES_TERMINAL
  VERBATIM)

foreach(kind static shared)
  string(TOUPPER ${kind} type)
  add_library(windrow_${kind} ${type} IMPORTED GLOBAL)
  add_library(windrow::${kind} ALIAS windrow_${kind})
  add_dependencies(windrow_${kind} windrow_cargo)
  set_target_properties(windrow_${kind} PROPERTIES IMPORTED_LOCATION "${${kind}}")
  target_include_directories(windrow_${kind} INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}/include")
endforeach()

set_target_properties(windrow_shared PROPERTIES IMPORTED_NO_SONAME TRUE)
target_link_libraries(windrow_static INTERFACE Threads::Threads ${CMAKE_DL_LIBS} m)
