cmake_minimum_required(VERSION 3.18)
project(event_loop LANGUAGES CXX)

find_package(pyqmap REQUIRED)

add_executable(event_loop main.cpp)
target_link_libraries(event_loop PRIVATE pyqmap::pyqmap)
