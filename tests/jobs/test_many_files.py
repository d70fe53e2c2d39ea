import os
from pathlib import Path

import pytest
from cli_support import contents, read, small_map, write

from pyqmap._demo.photons import photons

NAMES = ["a.root", "b.parquet", "c.csv"]


@pytest.fixture
def tables(shell):
    tables = {name: photons("sim", 20 + seed, seed) for seed, name in enumerate(NAMES)}
    for name, table in tables.items():
        write(f"in/{name}", table)
    return tables


def inodes():
    return {path.name: path.stat().st_ino for path in Path("out").iterdir()}


def test_each_input_gets_its_output(shell, qmap, tables):
    assert "3 of 3 files written (63 rows)" in shell.ok("apply m.qmap 'in/*' in/a.root -o out")
    assert sorted(os.listdir("out")) == NAMES
    for name, table in tables.items():
        expected = qmap.map_events(table)["width"]
        assert read(f"out/{name}")["width_corrected"] == pytest.approx(expected, rel=1e-7)


def test_a_bad_file_is_named_and_a_second_run_does_only_that(shell, tables):
    os.truncate("in/a.root", 300)
    first = shell("apply m.qmap 'in/*' in/gone.csv -o out")
    assert first.status == 2
    assert [line.split()[1] for line in first.err.splitlines()] == ["in/gone.csv", "in/a.root"]
    assert "2 of 4 files written" in first.out
    before = inodes()
    assert sorted(before) == NAMES[1:]

    write("in/a.root", tables["a.root"])
    assert "1 of 3 files written (20 rows), 2 done before" in shell.ok("apply m.qmap 'in/*' -o out")
    assert before.items() < inodes().items()
    assert "3 of 3 files written" in shell.ok("apply m.qmap 'in/*' -o out --force")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("change", ["map", "input", "options", "output"])
def test_an_output_of_another_command_is_not_taken_as_done(shell, tables, name, change):
    command = f"apply m.qmap in/{name} -o out/"
    shell.ok(command)
    for path in ("m.qmap", f"in/{name}", f"out/{name}"):
        os.utime(path, (1e9, 1e9))
    if change == "map":
        small_map(seed=1).save("m.qmap")
    elif change == "input":
        write(f"in/{name}", photons("sim", 50))
    elif change == "options":
        command += " --key event"
    else:
        write(f"out/{name}", {"other": tables[name]["pt"]})
    assert f"out/{name} exists, but from another map, input or options" in shell.refused(command)
    shell.ok(f"{command} --force")
    assert "1 done before" in shell.ok(command)


def test_an_input_of_the_same_size_is_not_taken_for_the_old_one(shell, events):
    write("in/a.parquet", events)
    size = os.path.getsize("in/a.parquet")
    shell.ok("apply m.qmap in/a.parquet -o out/")
    write("in/a.parquet", events | {"width": events["width"][::-1]})
    assert os.path.getsize("in/a.parquet") == size
    assert "from another map, input" in shell.refused("apply m.qmap in/a.parquet -o out/")


def test_namesakes_keep_their_subfolders(shell, events):
    for folder in ("2017/a", "2018/a"):
        write(f"in/{folder}/nano.root", events)
    shell.ok("apply m.qmap 'in/**/*.root:Events' -o out")
    written = sorted(name for name in contents() if name.startswith("out"))
    assert written == ["out/2017/a/nano.root", "out/2018/a/nano.root"]


def test_a_glob_with_one_match_still_fills_a_folder(shell, tables):
    shell.ok("apply m.qmap 'in/*.csv' -o out")
    assert os.listdir("out") == ["c.csv"]


def test_two_trees_of_one_file_are_refused(shell, tables):
    assert "both be written" in shell.refused("apply m.qmap in/a.root:A in/a.root:B -o out")


def test_the_folder_of_the_inputs_is_refused(shell, tables):
    assert "is an input" in shell.refused("apply m.qmap 'in/*' -o in --force")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("change", ["the input's middle", "the output's middle", "its end"])
def test_done_means_whole_and_from_this_input(shell, name, change):
    table = photons("sim", 20_000)
    write(f"in/{name}", table)
    shell.ok(command := f"apply m.qmap in/{name} -o out/")
    content = bytearray(Path(f"out/{name}").read_bytes())
    if change == "the input's middle":
        table["width"][[9000, 9001]] = table["width"][[9001, 9000]]
        write(f"in/{name}", table)
    elif change == "its end":
        del content[len(content) * 3 // 4 :]
    else:
        content[len(content) // 2] ^= 1
    Path(f"out/{name}").write_bytes(content)
    assert "use --force" in shell.refused(command)


def test_an_input_keeps_its_output_when_others_come_and_go(shell, events):
    for name in "a/1", "b/1":
        write(f"in/{name}.parquet", events)
    shell.ok("apply m.qmap 'in/*/*' -o out")
    assert "1 done before" in shell.ok("apply m.qmap 'in/a/*' -o out")
    shell.ok("apply m.qmap 'in/a/*' -o flat")
    assert "may be the output of in/a/1" in shell.refused("apply m.qmap 'in/*/*' -o flat")
    assert sorted(name for name in contents() if name.startswith("out")) == [
        "out/a/1.parquet",
        "out/b/1.parquet",
    ]


def test_a_link_to_an_input_is_the_same_input(shell, events):
    write("in/a.parquet", events)
    os.symlink("a.parquet", "in/b.parquet")
    assert "1 of 1 files" in shell.ok("apply m.qmap 'in/*' ./in/../in/a.parquet -o out")


def test_outputs_are_not_taken_for_inputs(shell, events):
    write("in/a.parquet", events)
    shell.ok(command := "apply m.qmap '**/*.parquet' -o out --keep pt rho width isolation")
    assert "is an input" in shell.refused(command)


def test_force_replaces_no_input_and_no_stranger(shell, events):
    for name in "u/backup/mc/a.parquet", "u/mc/a.parquet":
        write(name, events)
    shell.ok("apply m.qmap u/backup/mc/a.parquet -o u/ --force")
    assert ("pt" in read("u/mc/a.parquet"), "width_corrected" in read("u/a.parquet")) == (
        True,
        True,
    )
    url = Path("u/mc/a.parquet").absolute().as_uri()
    assert "is an input" in shell.refused(f"apply m.qmap {url} -o u/mc/a.parquet --force")
