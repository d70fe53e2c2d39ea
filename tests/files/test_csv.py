import csv
import gzip
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cli_support import read, write

import pyqmap

CLEAN = """\
event,label,pt,rho,width,isolation
1,é,30.5,20,1.25,0
2,b,1200.25,11.5,0.9,1.5
3,007,41,33,1.1,0.25
"""
COMMAND = "apply m.qmap in.csv -o out.parquet --key event --keep label --force"


def lines(change):
    return "".join(f"{change(line)}\n" for line in CLEAN.splitlines())


def applied(shell, text):
    Path("in.csv").write_bytes(text.encode())
    assert shell(COMMAND).status == 0
    return read("out.parquet")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n2", "\n  \n,,,,,\n,,\n2"),
        CLEAN.replace("event,label,pt", "Event,LABEL,pT"),
        CLEAN.replace("30.5", "+3.05E+1"),
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        "\ufeff\r\n,,,,,\r\n" + CLEAN,
        "# " + CLEAN,
        lines(lambda line: f"{line},"),
        CLEAN.replace("isolation", "isolation,,"),
        "Photons, 2018\n\n" + CLEAN,
        "Photons at high pt\n" + "a note\n" * 50 + CLEAN,
        "Photons at high pt,,,,,\nrho,cut at 40,,,,\n,,,,,\n" + CLEAN,
        "sep=;\r\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "|"),
        "# " + CLEAN.replace(",", "   "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace(",", "\t").replace(".", ",").replace("1200", "1\u00a0200"),
        CLEAN.replace("1200.25", '"1,200.25"'),
        lines(lambda line: ",".join(f'"{cell}"'.replace(".", ",") for cell in line.split(","))),
        lines(lambda line: ", ".join(f'"{cell}"' for cell in line.split(","))),
        lines(lambda line: f'{line},"two\nlines, or, three, or, four, more, lines"'),
        lines(lambda line: ",".join(reversed(line.split(",")))),
        lines(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    ],
)
def test_other_spellings_give_the_same_result(shell, qmap, text):
    table = {"pt": [30.5, 1200.25, 41], "rho": [20, 11.5, 33], "width": [1.25, 0.9, 1.1]}
    expected = qmap.map_events(table | {"isolation": [0, 1.5, 0.25]}, key=[[1, 2, 3]])
    assert applied(shell, text) == {
        "event": [1, 2, 3],
        "label": ["é", "b", "007"],
        **{f"{target}_corrected": values.tolist() for target, values in expected.items()},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",", ";").replace("1.1", "1,1"), "other numbers have a decimal point"),
        ("event;label;pt;rho;width;isolation\n1;a;1,200;1;1;0\n", "whether its comma is a decimal"),
        (CLEAN.replace("é", '"é').replace("007", '007"'), "takes the next rows for one cell"),
        ('pt,rho,width,isolation,event,label\n,,,,1,"a\n1,1,1,1,2,b\n', "takes the next rows"),
        (
            'pt,rho,width,isolation,event,label\n1,1,1,1,1,"a, b\n1,1,1,1,2,"c\n',
            "takes the next rows",
        ),
        (CLEAN.replace("é", '"é').replace(",b", ',b"'), "takes the next rows for one cell"),
        (CLEAN.replace("1200.25", "1,200.25"), "7 cell(s) in row 3, but 6 in its header"),
        (CLEAN.replace("41", "#DIV/0!"), "'#DIV/0!' in column 'pt', row 3"),
        (CLEAN.replace("\n1,", "\n,,GeV,GeV,,\n1,"), "remove the row if it holds units"),
        (CLEAN.replace("\n2,", "\n1.23457E+11,"), "a key needs integers"),
        (CLEAN.replace("\n2,", "\n,"), "'event' of in.csv has missing values"),
        (CLEAN[:-9], "5 cell(s) in row 4"),
        (CLEAN.replace("rho", "pt"), "2 columns named 'pt'"),
        (lines(lambda line: f"{line},x").replace("0,x", '0,"x'), "a quote that is not closed"),
        (CLEAN.encode("utf-16"), "is not UTF-8"),
        (CLEAN.encode("latin-1"), "is not UTF-8"),
        ((CLEAN + "4,a,1,1,1,1\n" * 1000).encode() + b"5,\xe9,1,1,1,1\n", "is not UTF-8"),
        ("", "is empty"),
        ("\n\n", "only empty lines"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_is_ambiguous_is_refused_by_its_cause(shell, text, message):
    Path("in.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    assert message in shell.refused(COMMAND)


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "NA", "null", "inf"])
def test_a_missing_number_gives_nan_in_its_own_row(shell, cell):
    clean = applied(shell, CLEAN)["width_corrected"]
    result = applied(shell, CLEAN.replace("1200.25", cell))["width_corrected"]
    assert result == pytest.approx([clean[0], float("nan"), clean[2]], nan_ok=True)


def test_booleans_are_numbers(shell):
    as_words = CLEAN.replace(",20,", ",True,").replace(",33,", ",false,")
    as_digits = CLEAN.replace(",20,", ",1,").replace(",33,", ",0,")
    assert applied(shell, as_words) == applied(shell, as_digits)


def test_skipped_rows_are_counted(shell):
    Path("in.csv").write_text(CLEAN + ",,,,,\n" * 2, "utf-8")
    assert shell(COMMAND).err.count("pyqmap: warning: in.csv: skipped 2 row(s) of empty cells") == 1


def test_a_header_without_a_line_end_is_a_table_without_rows(shell):
    assert applied(shell, CLEAN.splitlines()[0])["event"] == []


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    ("last", "value", "type"),
    [
        ("-2", -2, pa.int64()),
        ("", None, pa.int64()),
        (str(2**64 - 1), 2**64 - 1, pa.uint64()),
        ("2.5", 2.5, pa.float64()),
        *((text, text, pa.string()) for text in ("x", "007", "0x1F", "True", str(2**70))),
    ],
)
def test_a_kept_column_gets_the_type_of_all_its_rows(shell, last, value, type):
    rows = "".join(f"{row},1,30,20,1,0\n" for row in range(500))
    result = applied(shell, f"{CLEAN.splitlines()[0]}\n{rows}500,{last},30,20,1,0\n")
    assert pq.read_schema("out.parquet").field("label").type == type
    assert result["label"][-1] == value
    assert result["event"] == list(range(501))


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    "label", ["a", '"a"', '"a,b"', "a" * 30_000], ids=["plain", "quoted", "with a comma", "large"]
)
def test_rows_keep_their_numbers_from_batch_to_batch(shell, label):
    text = CLEAN + "".join(f"{row},{label},{row}.5,20,1,0\n" for row in range(4, 100))
    assert applied(shell, text)["event"] == list(range(1, 100))
    Path("in.csv").write_text(text.replace("77.5", "x"), "utf-8")
    assert "'x' in column 'pt', row 77 below" in shell.refused(COMMAND)


def test_long_keys_are_exact(shell):
    result = applied(shell, CLEAN.replace("\n2,", f"\n{2**64 - 3},"))
    assert result["event"] == [1, 2**64 - 3, 3]


@pytest.mark.parametrize("encode", [pa.array, lambda texts: pa.array(texts).dictionary_encode()])
def test_text_does_not_become_a_formula(shell, events, encode):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1"]
    harmless = ["-1.5", "a=b", 'say "a,b"\n', ""]
    table = {name: values[:11] for name, values in events.items()}
    write("in.parquet", table | {"=name": encode(formulas + harmless)})
    shell.ok("apply m.qmap in.parquet -o out.csv --keep =name eta")
    with open("out.csv", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header[0] == "'=name"
    assert [row[0] for row in rows] == [f"'{text}" for text in formulas] + harmless
    assert [float(row[1]) for row in rows] == pytest.approx(table["eta"])


def test_bytes_that_are_not_text_are_refused_by_name(shell, events):
    write("in.parquet", events | {"blob": [b"\xff"] * 100})
    assert "column 'blob'" in shell.refused("apply m.qmap in.parquet -o out.csv --keep blob")


def test_a_point_before_three_digits_groups_them_in_a_file_of_decimal_commas(shell, small_batches):
    rows = "".join(f"{row};a;1.200;20;1;0\n" for row in range(100))
    header = CLEAN.splitlines()[0].replace(",", ";")
    with_commas = applied(shell, f"{header}\n{rows}100;a;30,5;20;1;0\n")
    assert with_commas == applied(
        shell, f"{header}\n{rows}100;a;30.5;20;1;0\n".replace("1.2", "12")
    )


@pytest.mark.parametrize("suffix", [".tsv", ".csv.gz", ".TSV.GZ"])
def test_tabs_and_gzip_are_read_and_written(shell, suffix):
    expected = applied(shell, CLEAN)["width_corrected"]
    separator, is_packed = "\t" if "tsv" in suffix.lower() else ",", len(suffix) > 4
    content = CLEAN.replace(",", separator).encode()
    Path(f"in{suffix}").write_bytes(gzip.compress(content) if is_packed else content)
    assert shell(f"apply m.qmap in{suffix} -o out/ --key event").status == 0
    with (gzip.open if is_packed else open)(f"out/in{suffix}", "rt") as file:
        rows = list(csv.DictReader(file, delimiter=separator))
    assert [float(row["width_corrected"]) for row in rows] == expected
    assert "1 done before" in shell(f"apply m.qmap in{suffix} -o out/ --key event").out


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252"])
def test_another_encoding_is_read_on_request(shell, encoding):
    expected = applied(shell, CLEAN)
    Path("in.csv").write_bytes(CLEAN.encode(encoding))
    assert "--encoding" in shell.refused(COMMAND)
    assert shell(f"{COMMAND} --encoding {encoding}").status == 0
    assert read("out.parquet") == expected
    assert "'rot13' is unknown" in shell.refused(f"{COMMAND} --encoding rot13")


def test_kept_cells_go_from_csv_to_csv_unchanged(shell):
    cells = ["1.10", "12E3", "NA", " a ", "-1,5", "", "true", 'a "b"\nc', "-inf"]
    with open("in.csv", "w", newline="", encoding="utf-8") as file:
        rows = [[cell, "30.50", "20", "1", "0"] for cell in cells]
        csv.writer(file).writerows([["code", "pt", "rho", "width", "isolation"], *rows])
    shell.ok("apply m.qmap in.csv -o out.csv --keep '*'")
    with open("out.csv", newline="", encoding="utf-8") as file:
        assert [row[:5] for row in csv.reader(file)][1:] == rows


@pytest.mark.parametrize("empty", ["", '""'])
def test_an_empty_cell_of_the_only_column_keeps_its_row(shell, empty):
    sample = {"y": np.linspace(0, 3, 50)}
    pyqmap.fit(sample, sample, y=pyqmap.Target("y", step=None)).save("y.qmap")
    Path("in.csv").write_text(f"y\n1,5\n{empty}\n2,5\n")
    shell.ok("apply y.qmap in.csv -o out.parquet")
    assert read("out.parquet")["y_corrected"] == pytest.approx([1.5, np.nan, 2.5], nan_ok=True)


def test_a_column_that_is_not_needed_can_show_the_decimal_mark(shell):
    header = "event;label;pt;rho;width;isolation;other\n"
    assert applied(shell, f"{header}1;a;1.200;20;1;0;0,5\n") == applied(
        shell, f"{header}1;a;1200;20;1;0;0\n"
    )


@pytest.mark.parametrize(
    ("separator", "cell"),
    [(",", "1001.0"), (",", "1001.00"), (",", '"1,001"'), (";", "1001,0"), (";", "1.001,00")],
)
def test_a_key_as_a_spreadsheet_writes_it(shell, separator, cell):
    mark = "." if separator == "," else ","
    rows = (
        ["event", "pt", "rho", "width", "isolation", "label"],
        [cell, f"30{mark}5", "20", "1", "0", "a"],
    )
    assert applied(shell, "\n".join(map(separator.join, rows)))["event"] == [1001]


@pytest.mark.parametrize("cell", ["1001.5", "1.23457E+11", "9007199254740992.0"])
def test_a_key_that_may_have_lost_digits_is_refused(shell, cell):
    Path("in.csv").write_text(CLEAN.replace("\n2,", f"\n{cell},"), "utf-8")
    assert "a key needs integers" in shell.refused(COMMAND)
