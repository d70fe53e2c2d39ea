include("${CMAKE_CURRENT_LIST_DIR}/pyqmapTargets.cmake")

# An older CMake refuses this feature in a project that has only C.
if(CMAKE_CXX_COMPILER_LOADED)
  set_property(TARGET pyqmap::pyqmap PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_17)
endif()
