# Builds windrow with cargo, and installs it. After add_subdirectory or find_package, link windrow::static or windrow::shared.
cmake_minimum_required(VERSION 3.20)
file(STRINGS include/windrow.h version REGEX "^#define WINDROW_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(windrow VERSION ${version} LANGUAGES C)

set(WINDROW_PROFILE release CACHE STRING "cargo's profile: release or dev")
set(WINDROW_TARGET_DIR "${CMAKE_CURRENT_BINARY_DIR}/target" CACHE PATH "cargo's target folder")
find_program(WINDROW_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
find_package(Threads REQUIRED)

if(WINDROW_PROFILE STREQUAL dev)
  set(folder "${WINDROW_TARGET_DIR}/debug")
else()
  set(folder "${WINDROW_TARGET_DIR}/${WINDROW_PROFILE}")
endif()
set(static_name "libwindrow_c${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(shared_name "libwindrow_c${CMAKE_SHARED_LIBRARY_SUFFIX}")
set(static "${folder}/${static_name}")
set(shared "${folder}/${shared_name}")
# As build.rs sets it.
if(APPLE)
  set(soname "${shared_name}")
else()
  set(soname "${shared_name}.0")
endif()

# It always runs, since cargo knows best what is out of date.
add_custom_target(windrow_cargo ALL
  COMMAND "${CMAKE_COMMAND}" -E env "CARGO=${WINDROW_CARGO}" "LD=${CMAKE_LINKER}" "AR=${CMAKE_AR}"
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

set_target_properties(windrow_shared PROPERTIES IMPORTED_SONAME "${soname}")
target_link_libraries(windrow_static INTERFACE Threads::Threads ${CMAKE_DL_LIBS} m)

# A project that includes this one installs what it chooses.
if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  return()
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(made "${CMAKE_CURRENT_BINARY_DIR}/package")
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/windrow")
configure_package_config_file(package/windrow-config.cmake.in "${made}/windrow-config.cmake"
  INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file("${made}/windrow-config-version.cmake" COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH lib_to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(package/windrow.pc.in "${made}/windrow.pc" @ONLY)

install(FILES include/windrow.h TYPE INCLUDE)
install(FILES "$<TARGET_FILE:windrow_static>" TYPE LIB)
install(PROGRAMS "$<TARGET_FILE:windrow_shared>" TYPE LIB RENAME "${soname}")
if(NOT soname STREQUAL shared_name)
  file(CREATE_LINK "${soname}" "${made}/${shared_name}" SYMBOLIC)
  install(FILES "${made}/${shared_name}" TYPE LIB)
endif()
install(FILES "${made}/windrow-config.cmake" "${made}/windrow-config-version.cmake"
  DESTINATION "${package_dir}")
install(FILES "${made}/windrow.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
