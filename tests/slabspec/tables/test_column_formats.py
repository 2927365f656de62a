"""Column formats are inferred once and reused for new rows, and no data row is lost silently."""

import io
import random
import zipfile
from compression import bz2, gzip, lzma, zstd
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from slabcheck import InputError, Problem, exact_posterior

CASES = Path(__file__).parent / "cases"
CSV = "x,y\n1.5,1\n2.5,4\n7,2\n"
X_VALUES = [[1.5], [2.5], [7]]


@pytest.fixture
def write_file(tmp_path):
    def write_file(contents, name="table.csv"):
        (tmp_path / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return tmp_path / name

    return write_file


def test_new_rows_reuse_training_decimal_mark():
    problem = Problem.from_table(CASES / "decimal_comma_train.tsv", "y")
    assert problem.build_design_matrix(CASES / "decimal_comma_new.tsv").tolist() == [[5346, 20], [5905, 21]]
    predictions = exact_posterior(problem, progressbar=False).predict(CASES / "decimal_comma_new.tsv")
    assert predictions["mean"].tolist() == pytest.approx([1.338, 2.257], abs=5e-4)


@pytest.mark.parametrize(
    ("training_cells", "new_cells", "expected"),
    [
        ("1,5 2,25 7", "1,250", [1.25]),
        ("1.5 2.25 7", "1.250 950", [1.25, 950]),
        ("1,200.5 2.25 7", "1,250", [1250]),
        ("1.5 2.25 7", "1,250 2,5", [1.25, 2.5]),
        ("1.5 2.25 7", "1,250", None),  # the training column has no thousands separator
        ("1.5 2.25 7", "1.250 2,5", None),  # the first value must not depend on the second
    ],
)
def test_ambiguous_new_value_follows_training_format_or_is_rejected(write_file, training_cells, new_cells, expected):
    rows = "".join(f"{cell};{index**2}\n" for index, cell in enumerate(training_cells.split()))
    problem = Problem.from_table(write_file("x;y\n" + rows), "y")
    new_path = write_file("x;id\n" + "".join(f"{cell};1\n" for cell in new_cells.split()), "new.csv")
    if expected is None:
        with pytest.raises(InputError, match=r"'1.250' in row 1.*--decimal"):
            problem.build_design_matrix(new_path)
    else:
        assert problem.build_design_matrix(new_path)[:, 0].tolist() == expected


def test_text_column_stays_text_for_new_rows(write_file):
    problem = Problem.from_table(write_file("g,y\n01,1\n1,2\nother,4\n"), formula="y ~ C(g)")
    assert problem.build_design_matrix(write_file("g\n1\n01\n", "new.csv")).tolist() == [[1, 0], [0, 0]]


def test_thousands_separator_after_layout_sample_is_detected():
    with pytest.raises(InputError, match=r"'1.003' in row 451.*--decimal"):
        Problem.from_table(CASES / "thousands_after_row_400.csv", "y")
    problem = Problem.from_table(CASES / "thousands_after_row_400.csv", "y", decimal=",")
    assert np.polyfit(problem.X[:, 0], problem.y, 1)[0] == pytest.approx(0.00997, abs=5e-6)


def test_decimal_mark_is_inferred_from_whole_column(write_file):
    problem = Problem.from_table(write_file("x\ty\n" + "1.200\t1\n3.400\t2\n" * 500 + "2,5\t7\n"), "y")
    assert problem.X[[0, -1], 0].tolist() == [1200, 2.5]


@pytest.mark.parametrize(
    ("early_cell", "late_cell", "expected"),
    [("1", "2.5", 2.5), ("0.5", "1,200.5", 1200.5), ("0.5", "1,200", 1200), ("0,5", "1.200", 1200)],
)
def test_cell_after_sample_may_contradict_predicted_type(write_file, early_cell, late_cell, expected):
    contents = "y\tx\n" + f"1\t{early_cell}\n2\t7\n" * 500 + f"4\t{late_cell}\n"
    assert Problem.from_table(write_file(contents), "y").X[-1, 0] == expected


def test_ambiguous_unused_column_is_ignored(write_file):
    assert Problem.from_table(write_file("x;z;y\n1;1,200;1\n2;950;5\n"), "y", drop="z").n == 2


@pytest.mark.parametrize("code", ["-99,9", "-99.9", "−99,90", -99.9])
def test_missing_code_matches_by_value(code):
    problem = Problem.from_table(CASES / "missing_code_decimal_comma.csv", "y", missing=code)
    assert (problem.n, problem.to_record()["rows_left_out"]) == (58, 2)
    assert problem.X.min() > -99


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]", "category", "object", "str"])
def test_missing_code_matches_any_dtype(dtype):
    frame = pd.DataFrame({"x": pd.Series([1.5, -99.9, 2.5, 1.5]).astype(dtype), "y": [1, 2, 4, 8]})
    assert Problem.from_table(frame, "y", missing="-99.9").y.tolist() == [1, 4, 8]


def test_stray_quotes_are_rejected():
    with pytest.raises(InputError, match=r"quote in row 5 of stray_quotes\.csv encloses data rows"):
        Problem.from_table(CASES / "stray_quotes.csv", "y", drop="note")


def test_multiline_cell_is_accepted(write_file):
    path = write_file('x,y,note\n1.5,1,"one,\ntwo"\n2.5,4,2" pipe\n7,2,\n')
    assert Problem.from_table(path, "y", drop="note").X.tolist() == X_VALUES


@pytest.mark.parametrize("options", [{"response": "y", "drop": "name"}, {"formula": "y ~ x4"}])
def test_row_of_totals_and_means_is_rejected(options):
    with pytest.raises(InputError, match="Row 61 has totals or means"):
        Problem.from_table(CASES / "total_row.csv", **options)


def test_labeled_summary_row_needs_only_one_aggregate(write_file):
    contents = "x,y,name\n1,2,a\n2,5,b\n4,6,c\n3,13,Total\n"
    with pytest.raises(InputError, match="Row 4 has totals"):
        Problem.from_table(write_file(contents), "y", drop="name")
    assert Problem.from_table(write_file(contents.replace("Total", "d")), "y", drop="name").n == 4


def test_na_among_uppercase_codes_requires_option(cli, write_file):
    path = CASES / "level_named_na.csv"
    with pytest.raises(InputError, match=r"--not-missing NA.*--missing NA"):
        Problem.from_table(path, "y")
    assert Problem.from_table(path, "y", missing="NA").n == 40
    assert Problem.from_table(path, "y", drop="region").n == 60
    assert cli("exact", path, "--response=y", "--not-missing=NA", "--json").record["terms"][-1] == "region[T.NA]"
    problem = Problem.from_table(path, formula="y ~ x1 + region", not_missing="NA")
    design = problem.build_design_matrix(write_file("x1,region\n1,NA\nNA,NA\n"))
    np.testing.assert_array_equal(design, [[1, 0, 1], [np.nan] * 3])


def test_named_index_is_a_column(tmp_path):
    frame = pd.read_csv(io.StringIO(CSV))
    frame.set_index("x").to_parquet(tmp_path / "table.parquet")
    for table in (frame.set_index("x"), frame.set_index("x", drop=False), tmp_path / "table.parquet"):
        assert Problem.from_table(table, "y").X.tolist() == X_VALUES


@pytest.mark.parametrize("dtype", [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())])
def test_arrow_backed_columns_are_converted(dtype):
    columns = {
        "g": pa.array(["u", "v", None, "u"], dtype),
        "x": pa.array(["1.5", "2.5", "3", "7"], dtype),
        "y": pa.array(map(Decimal, "1432")),
    }
    problem = Problem.from_table(pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype), "y")
    assert np.c_[problem.X, problem.y].tolist() == [[0, 1.5, 1], [1, 2.5, 4], [0, 7, 2]]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("missing_cell", ["", " ", '""', "#N/A"])
def test_missing_new_rows_keep_their_index(write_file, newline, missing_cell):
    problem = Problem.from_table(write_file(CSV), "y")
    for comments in ([], ["# comment"]):
        contents = newline.join(["x", missing_cell, "1", *comments, missing_cell, "3", "NA", "", ""])
        np.testing.assert_array_equal(
            problem.build_design_matrix(write_file(contents))[:, 0], [np.nan, 1, np.nan, 3, np.nan]
        )


def test_sheet_option_applies_to_new_rows(tmp_path, write_file):
    frame = pd.read_csv(io.StringIO(CSV))
    with pd.ExcelWriter(tmp_path / "table.xlsx") as workbook:
        (frame * 2).to_excel(workbook, sheet_name="other", index=False)
        frame.to_excel(workbook, sheet_name="data", index=False)
    frame.to_excel(tmp_path / "single.xlsx", index=False)
    problem = Problem.from_table(tmp_path / "table.xlsx", "y", sheet="data")
    for path in (tmp_path / "table.xlsx", tmp_path / "single.xlsx", write_file(CSV)):
        assert problem.build_design_matrix(path).tolist() == X_VALUES


def compress_zip(contents, names=("table.csv",)):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, contents)
    return buffer.getvalue()


COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress, "zip": compress_zip}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_csv_is_read_within_uncompressed_size_limit(write_file, monkeypatch, suffix):
    name, compressed = f"table.csv.{suffix}", COMPRESSORS[suffix](CSV.encode() + b"\n" * 2000)
    assert Problem.from_table(write_file(compressed, name), "y").X.tolist() == X_VALUES
    with pytest.raises(InputError, match="Cannot read"):
        Problem.from_table(write_file(compressed[:-10], name), "y")
    monkeypatch.setattr("slabspec.support.file_input.MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="file size limit"):
        Problem.from_table(write_file(compressed, name), "y")


def test_zip_with_several_files_is_rejected(write_file):
    with pytest.raises(InputError, match="contains 2 files"):
        Problem.from_table(write_file(compress_zip(CSV, ["a.csv", "b.csv"]), "tables.zip"), "y")


def test_feather_and_stata_are_read(tmp_path):
    frame = pd.read_csv(io.StringIO(CSV))
    frame.to_feather(tmp_path / "table.feather")
    for version in (114, 118):
        frame.to_stata(tmp_path / f"{version}.dta", write_index=False, version=version)
    for name in ("table.feather", "114.dta", "118.dta"):
        assert Problem.from_table(tmp_path / name, "y").X.tolist() == X_VALUES


def test_dash_reads_standard_input(cli, write_file, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CSV.encode())))
    from_stdin, from_file = (cli("exact", table, "--response=y", "--json").record for table in ("-", write_file(CSV)))
    assert from_stdin["inclusion"] == from_file["inclusion"]
    assert "Standard input is empty" in cli("exact", "-", "--response=y").err


NUMERIC_CELLS = ["1.5", "-2.25", "950", "1e-3", "NA", "", "#N/A", "?"]
VALID_TEXT_CELLS = ["ok", "", "NA", '"a\nb"', '"a,b"', ' "c"']
SUSPECT_TEXT_CELLS = ['"re-run', 'pipe 2"', '"', "#3", "Total"]


@pytest.mark.parametrize("seed", range(4))
def test_every_data_row_is_used_or_counted(write_file, seed):
    rng = random.Random(seed)
    for text_cells in [VALID_TEXT_CELLS, VALID_TEXT_CELLS + SUSPECT_TEXT_CELLS] * 20:
        rows = [(*rng.choices(NUMERIC_CELLS, k=2), rng.choice(text_cells)) for _ in range(rng.randrange(7))]
        rows = [*filter(any, rows), ("0.5", "3", "ok"), ("8", "0.25", "ok")]
        sep, newline, column_order = rng.choice(",;\t|"), rng.choice(["\n", "\r\n", "\r"]), rng.sample(range(3), 3)
        contents = newline.join(sep.join(row[j] for j in column_order) for row in [("x", "y", "note"), *rows])
        try:
            problem = Problem.from_table(write_file(contents), "y", drop="note", header=rng.choice([None, 1]))
        except InputError:
            assert any(note in SUSPECT_TEXT_CELLS for *_, note in rows), contents
            continue
        complete_rows = [[float(x), float(y)] for x, y, _ in rows if x[-1:].isdigit() and y[-1:].isdigit()]
        assert np.c_[problem.X, problem.y].tolist() == complete_rows, contents
        assert problem.n + problem.to_record()["rows_left_out"] == len(rows), contents
