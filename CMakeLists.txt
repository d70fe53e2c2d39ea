cmake_minimum_required(VERSION 3.18...4.0)
file(READ pyqmap/_version.py version_line)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(pyqmap VERSION ${version} LANGUAGES NONE)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)  # else the enclosing project decides
  option(BUILD_SHARED_LIBS "Build a shared library, and not a static one" ON)
endif()
option(PYQMAP_REQUIRE_EXTENSION "Fail if there is no C++ compiler" "$ENV{PYQMAP_REQUIRE_EXTENSION}")
option(PYQMAP_WERROR "Treat the warnings of GCC and Clang as errors" "$ENV{PYQMAP_WERROR}")

# Only a missing compiler gives a Python package without the extension. A compile error always fails.
if(SKBUILD AND NOT PYQMAP_REQUIRE_EXTENSION)
  include(CheckLanguage)
  check_language(CXX)
  if(NOT CMAKE_CXX_COMPILER)
    message(WARNING "No C++ compiler was found, so pyqmap will run on numba.")
    install(FILES pyqmap/py.typed DESTINATION pyqmap)
    return()
  endif()
endif()
enable_language(CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)  # it could mix the instruction sets

# These follow a stack's own flags, and so win. Fast-math and implicit fused multiply-add would
# change the last bits.
if(MSVC)
  add_compile_options(/fp:precise /W3)
  set(AVX2_FLAGS /arch:AVX2)
  set(AVX512_FLAGS /arch:AVX512)
else()
  add_compile_options(-fno-fast-math -ffp-contract=off -fno-trapping-math)
  # Linked with fast-math or -Ofast, a library would flush every subnormal number of its program.
  add_link_options(-O2 -fno-fast-math -fno-unsafe-math-optimizations)
  add_compile_options(-Wall -Wextra $<$<BOOL:${PYQMAP_WERROR}>:-Werror>)
  set(AVX2_FLAGS -mavx2 -mfma -mbmi -mbmi2)
  set(AVX512_FLAGS ${AVX2_FLAGS} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()

# The loader, the planner and the kernels are compiled once, for the library and for Python.
add_library(pyqmap_objects OBJECT
  csrc/kernel/dispatch.cpp csrc/kernel/isa_baseline.cpp
  csrc/load/checks.cpp csrc/load/container.cpp csrc/load/json.cpp csrc/load/manifest.cpp
  csrc/load/arrays.cpp csrc/load/borders.cpp csrc/load/frame.cpp csrc/load/members.cpp
  csrc/load/sha256.cpp
  csrc/plan/columns.cpp csrc/plan/forests.cpp csrc/plan/groves.cpp csrc/plan/lanes.cpp
  csrc/plan/lookups.cpp csrc/plan/networks.cpp csrc/plan/plan.cpp csrc/plan/schedule.cpp
  csrc/plan/borders.cpp csrc/plan/frames.cpp csrc/plan/search.cpp csrc/plan/sliced.cpp)
target_include_directories(pyqmap_objects PUBLIC csrc include)

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #if !defined(__x86_64__) && !defined(_M_X64)
  #error
  #endif
  int main() {}" PYQMAP_X86)
if(PYQMAP_X86)
  target_sources(pyqmap_objects PRIVATE csrc/kernel/isa_avx2.cpp csrc/kernel/isa_avx512.cpp)
  target_compile_definitions(pyqmap_objects PRIVATE PYQMAP_X86)
  set_source_files_properties(csrc/kernel/isa_avx2.cpp PROPERTIES COMPILE_OPTIONS "${AVX2_FLAGS}")
  set_source_files_properties(csrc/kernel/isa_avx512.cpp
    PROPERTIES COMPILE_OPTIONS "${AVX512_FLAGS}")
endif()

add_library(pyqmap csrc/library.cpp $<TARGET_OBJECTS:pyqmap_objects>)
add_library(pyqmap::pyqmap ALIAS pyqmap)
target_compile_features(pyqmap PUBLIC $<BUILD_INTERFACE:cxx_std_17>)
target_include_directories(pyqmap PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
if(BUILD_SHARED_LIBS AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  # The standard library's templates would otherwise be exported too.
  target_link_options(pyqmap PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
endif()

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core csrc/python/binding.cpp)
  target_link_libraries(_core PRIVATE pyqmap_objects)
  install(TARGETS _core DESTINATION pyqmap)
  # `pyqmap config` names these.
  set(CMAKE_INSTALL_BINDIR pyqmap/_library/bin)
  set(CMAKE_INSTALL_INCLUDEDIR pyqmap/_library/include)
  set(CMAKE_INSTALL_LIBDIR pyqmap/_library/lib)
else()
  include(GNUInstallDirs)
  # These are built only by name: by the Makefile, or as csrc/timing.cpp says.
  add_executable(pyqmap_replay EXCLUDE_FROM_ALL tools/replay.cpp)
  target_link_libraries(pyqmap_replay PRIVATE pyqmap_objects)
  add_executable(pyqmap_fuzzer EXCLUDE_FROM_ALL fuzz/loader.cpp)
  target_link_libraries(pyqmap_fuzzer PRIVATE pyqmap_objects -fsanitize=fuzzer)
  add_executable(pyqmap_timing EXCLUDE_FROM_ALL csrc/timing.cpp)
  target_link_libraries(pyqmap_timing PRIVATE pyqmap_objects)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pyqmap)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(pyqmapConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS pyqmap EXPORT pyqmap INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/pyqmap DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT pyqmap NAMESPACE pyqmap:: FILE pyqmapTargets.cmake DESTINATION ${package_folder})
install(FILES cmake/pyqmapConfig.cmake ${PROJECT_BINARY_DIR}/pyqmapConfigVersion.cmake
  DESTINATION ${package_folder})
