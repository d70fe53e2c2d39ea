cmake_minimum_required(VERSION 3.18...4.0)
project(pyqmap LANGUAGES NONE)

option(PYQMAP_REQUIRE_EXTENSION "Fail if there is no C++ compiler" "$ENV{PYQMAP_REQUIRE_EXTENSION}")
option(PYQMAP_WERROR "Treat the warnings of GCC and Clang as errors" "$ENV{PYQMAP_WERROR}")

# Only a missing compiler gives a package without the extension. A compile error always fails.
include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  if(PYQMAP_REQUIRE_EXTENSION)
    message(FATAL_ERROR "No C++ compiler was found, and PYQMAP_REQUIRE_EXTENSION is set.")
  endif()
  message(WARNING "No C++ compiler was found, so pyqmap will run on numba.")
  install(FILES pyqmap/py.typed DESTINATION pyqmap)
  return()
endif()
enable_language(CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)  # it could mix the instruction sets

# Implicit fused multiply-add would make the backends differ in the last bit.
if(MSVC)
  add_compile_options(/fp:precise /W3)
  set(AVX2_FLAGS /arch:AVX2)
  set(AVX512_FLAGS /arch:AVX512)
else()
  add_compile_options(-ffp-contract=off -fno-trapping-math)
  add_compile_options(-Wall -Wextra $<$<BOOL:${PYQMAP_WERROR}>:-Werror>)
  set(AVX2_FLAGS -mavx2 -mfma -mbmi -mbmi2)
  set(AVX512_FLAGS ${AVX2_FLAGS} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()

add_library(pyqmap_core STATIC csrc/dispatch.cpp csrc/isa_baseline.cpp)
target_include_directories(pyqmap_core PUBLIC csrc)

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #if !defined(__x86_64__) && !defined(_M_X64)
  #error
  #endif
  int main() {}" PYQMAP_X86)
if(PYQMAP_X86)
  target_sources(pyqmap_core PRIVATE csrc/isa_avx2.cpp csrc/isa_avx512.cpp)
  target_compile_definitions(pyqmap_core PRIVATE PYQMAP_X86)
  set_source_files_properties(csrc/isa_avx2.cpp PROPERTIES COMPILE_OPTIONS "${AVX2_FLAGS}")
  set_source_files_properties(csrc/isa_avx512.cpp PROPERTIES COMPILE_OPTIONS "${AVX512_FLAGS}")
endif()

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core csrc/binding.cpp)
  target_link_libraries(_core PRIVATE pyqmap_core)
  install(TARGETS _core DESTINATION pyqmap)
else()
  add_executable(replay EXCLUDE_FROM_ALL tools/replay.cpp)
  target_link_libraries(replay PRIVATE pyqmap_core)
endif()
