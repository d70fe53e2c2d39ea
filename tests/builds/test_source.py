"""The library as an experiment builds it: from the sources, with a compiler and CMake alone."""

import shutil
from dataclasses import replace

from maps import built
from member_cases import with_members
from programs import FROZEN, ROOT, blocks, cases, check_c_program, check_event_loop, run

import pyqmap

LIBRARY = '-Iprefix/include -Lprefix/lib -Wl,-rpath,"$PWD/prefix/lib" -lpyqmap'


def install(folder, options):
    places = '-DCMAKE_INSTALL_PREFIX="$PWD/prefix" -DCMAKE_INSTALL_LIBDIR=lib'
    run(f'cmake -S "$CLONE" -B build {places} {options}', folder)
    run("cmake --build build --parallel 2; cmake --install build", folder)


def build_example(name, folder, options=""):
    source = f'"$CLONE/examples/{name}"'
    run(f'cmake -S {source} -B {name} -DCMAKE_PREFIX_PATH="$PWD/prefix" {options}', folder)
    run(f"cmake --build {name}", folder)


def test_the_steps_of_the_manual(tmp_path):
    for name in "cmake", "csrc", "include", "examples", "fuzz", "pyqmap", "tools":
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "CMakeLists.txt", tmp_path)
    [steps] = [block for block in blocks("sh") if "cmake --install" in block]
    run(steps, tmp_path, PREFIX=str(tmp_path / "prefix"), CMAKE_BUILD_PARALLEL_LEVEL="2")
    cache = (tmp_path / "build/CMakeCache.txt").read_text()
    assert "Python_EXECUTABLE" not in cache
    check_event_loop("build/example/event_loop", tmp_path)
    build_example("c", tmp_path)
    check_c_program("c/correct", tmp_path)
    folder = '"$CLONE/tests/compatibility"'
    run(f"${{CXX:-c++}} -std=c++17 {folder}/interface.cpp {LIBRARY}", tmp_path)
    with_members().save(tmp_path / "members.qmap")
    assert run(f"./a.out {folder}/maps/chain-1.qmap members.qmap", tmp_path) == "passed\n"


def test_a_stacks_own_flags_change_neither_our_bits_nor_the_programs(tmp_path):
    flags = "-Ofast -ffast-math -march=native"
    install(tmp_path, f'-DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="{flags}"')
    assert "set_fast_math" not in run("nm prefix/lib/libpyqmap.so", tmp_path)
    build_example("event_loop", tmp_path)
    check_event_loop("event_loop/event_loop", tmp_path)


def test_within_a_project_it_is_static_and_leaves_the_other_libraries_so(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.18)
        project(analysis LANGUAGES C CXX)
        add_subdirectory("$ENV{CLONE}" pyqmap)
        add_library(own "$ENV{CLONE}/examples/c/main.c")
        target_link_libraries(own PRIVATE pyqmap::pyqmap)
        add_executable(correct "$ENV{CLONE}/examples/c/main.c")
        target_link_libraries(correct PRIVATE pyqmap::pyqmap)
    """)
    run("cmake -S . -B build -DCMAKE_BUILD_TYPE=None; cmake --build build --parallel 2", tmp_path)
    assert {path.name for path in tmp_path.rglob("lib*.*") if path.suffix in (".a", ".so")} == {
        "libown.a",
        "libpyqmap.a",
    }
    check_c_program("build/correct", tmp_path)


def test_eight_threads_share_a_map_under_thread_sanitizer(tmp_path):
    flags = "-O1 -g1 -fsanitize=thread"
    install(tmp_path, f'-DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="{flags}"')
    run(f'c++ -std=c++17 -pthread {flags} "$CLONE/tests/builds/threads.cpp" {LIBRARY}', tmp_path)
    warning = pyqmap.QuantileMap(replace(built("step")._model, has_continuous_control=False))
    warning.save(tmp_path / "warning.qmap")
    with_members().save(tmp_path / "members.qmap")
    count = len(list(cases(tmp_path))) + 2
    assert count > len(FROZEN) + 1
    # The sanitizer needs its own addresses to be free, and exits with 66 if it finds a race.
    command = 'setarch -R ./a.out *.qmap "$CLONE"/tests/compatibility/maps/*.qmap'
    assert int(run(command, tmp_path)) == 8 * count
