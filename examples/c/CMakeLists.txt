cmake_minimum_required(VERSION 3.18)
project(correct LANGUAGES C CXX)  # a static pyqmap needs the C++ runtime

find_package(pyqmap REQUIRED)

add_executable(correct main.c)
target_link_libraries(correct PRIVATE pyqmap::pyqmap)
