"""Every serialization of a table yields the reference values, or an error that names the cause."""

import gzip
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from slabcheck import InputError, Problem, exact_posterior
from slabspec.tables.delimited import SAMPLE_LINES

REFERENCE = "dose,größe,y\n1.5,1200,-0.25\n2.25,950,1.5\n0.125,3400,2\n4,2750,3.75\n"
EXPECTED_VALUES = [[1.5, 1200, -0.25], [2.25, 950, 1.5], [0.125, 3400, 2], [4, 2750, 3.75]]
HEADER, *ROWS = REFERENCE.splitlines()
DECIMAL_COMMA = REFERENCE.replace(",", ";").replace(".", ",")


def join_lines(*lines):
    return "\n".join(lines) + "\n"


@pytest.fixture
def load_table(tmp_path):
    def load_table(contents, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return Problem.from_table(path, **({} if "formula" in options else {"response": "y"}), **options)

    return load_table


def assert_reference_values(problem, terms=("dose", "größe")):
    assert problem.terms == terms
    assert np.c_[problem.X, problem.y].tolist() == EXPECTED_VALUES
    assert problem.to_record()["rows_left_out"] == 0


VARIANTS = {
    "reference": REFERENCE,
    "tabs": REFERENCE.replace(",", "\t"),
    "semicolons": REFERENCE.replace(",", ";"),
    "pipes": REFERENCE.replace(",", "|"),
    "aligned": join_lines(*(" " + line.replace(",", "   ") for line in [HEADER, *ROWS])),
    "tabs and spaces": join_lines(
        HEADER.replace(",", "\t"), *(row.replace(",", "  ", 1).replace(",", "\t") for row in ROWS)
    ),
    "padded": REFERENCE.replace(",", " , "),
    "all quoted": join_lines(*('"' + line.replace(",", '","') + '"' for line in [HEADER, *ROWS])),
    "decimal commas": DECIMAL_COMMA,
    "decimal commas and spaces": DECIMAL_COMMA.replace(";", " "),
    "thousands points": DECIMAL_COMMA.replace("1200", "1.200").replace("3400", "3.400"),
    "thousands commas": REFERENCE.replace("1200", '"1,200"'),
    "thousands spaces": DECIMAL_COMMA.replace("1200", "1\u202f200"),
    "minus sign": REFERENCE.replace("-", "−"),
    "CRLF": REFERENCE.replace("\n", "\r\n"),
    "CR": REFERENCE.replace("\n", "\r"),
    "no final newline": REFERENCE.strip(),
    "Excel's sep line": "sep=;\n" + DECIMAL_COMMA,
    "titles": "Study 7,,\nPatients,4,\n,,\n" + REFERENCE,
    "a title with an odd quote": 'The 2" pipes\n' + REFERENCE,
    "a name on two lines": REFERENCE.replace("dose", '"dose\n"'),
    "zero-width space": REFERENCE.replace("dose", "dose\u200b"),
    "comments": join_lines("# a, b, c", HEADER, "# first half", *ROWS[:2], '# 2" pipe', *ROWS[2:], "# end"),
    "NumPy's header": "# made by a script\n# " + REFERENCE,
    "NumPy's header and spaces": "# " + REFERENCE.replace(",", " "),
    "blank rows": join_lines("", HEADER, *ROWS[:2], "", ",,", "  ", *ROWS[2:], ",,", ""),
    "row numbers": join_lines("," + HEADER, *(f"{k},{row}" for k, row in enumerate(ROWS))),
    "row numbers, saved twice": join_lines("Unnamed: 0," + HEADER, *(f"{k},{row}" for k, row in enumerate(ROWS))),
    "R's row names": join_lines(HEADER, *(f'"{k}",{row}' for k, row in enumerate(ROWS))).replace(",", " "),
    "trailing separators": REFERENCE.replace("\n", ",\n"),
    "trailing separators only in the data": join_lines(HEADER, *(row + "," for row in ROWS)),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_variants_yield_reference_values(load_table, variant, encoding):
    assert_reference_values(load_table(VARIANTS[variant].encode(encoding)))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_default_encodings_are_detected(load_table, encoding):
    assert_reference_values(load_table(DECIMAL_COMMA.encode(encoding)))


def test_explicit_encoding_is_used(load_table):
    assert_reference_values(
        load_table(REFERENCE.replace("größe", "年龄").encode("gbk"), encoding="gbk"), ("dose", "年龄")
    )


INVALID_FILES = {
    "is empty": "",
    "No table was found": HEADER,
    "name for each column": join_lines(*ROWS),
    "Line 5 of table.csv has 2 cells": REFERENCE[:-6],
    "Line 3 of table.csv has 4 cells": REFERENCE.replace("950", "9,50"),
    "Line 4 of table.csv has 2 cells": REFERENCE.replace("0.125,", "").replace(",", " "),
    "has a name for each": REFERENCE.replace("größe", "").replace(",", "\t"),
    "one name fewer": join_lines("größe,y", *ROWS),
    "More than one column is named 'y'": REFERENCE.replace("dose", "y"),
    "row 2 holds 'n.d.'": REFERENCE.replace("950", "n.d."),
    r"such as '\(0.25\)' in row 1": REFERENCE.replace("-0.25", "(0.25)"),
    "'größe' is inf in row 2": REFERENCE.replace("950", "inf"),
    "Row 5 has totals": REFERENCE + "7.875,8300,7\n",
    "Row 5 has totals or means": REFERENCE + "1.97,2075,1.75\n1.61,1189,1.65\n",
    "row 5 holds 'Source: the clinic'": REFERENCE + "Source: the clinic,,\n",
    "row 3 holds 'ND' .text cells: 4": "x,y\n1.5,1\n2.5,2\n" + "ND,3\nND,4\n" * 2,
    "'#v' could be data or a comment": "site,x,y\nu,1,2\n#v,3,5\nv,4,1\n",
    "quote numbers": "x,y\n1,200,3\n2,500,1\n3,250,4\n",
    "'1.200' in row 1.*--decimal": "x\ty\n1.200\t3\n950\t1\n",
    "'dose' lacks 4": join_lines(HEADER, *("," + row.partition(",")[2] for row in ROWS)),
    "quote in table.csv encloses data rows": 'x,y,"note\n1,2,u\n2,4,v"\n3,5,w\n4,9,u\n',
    "unclosed quote": REFERENCE + '1,2,"3',
    "not plain text": gzip.compress(REFERENCE.encode()),
    "is corrupt": b"PK\x03\x04" + bytes(40),
    "legacy or encrypted": b"\xd0\xcf\x11\xe0" + bytes(40),
}


@pytest.mark.parametrize("message", INVALID_FILES)
def test_invalid_file_raises_with_cause(load_table, message):
    with pytest.raises(InputError, match=message):
        load_table(INVALID_FILES[message])


@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
def test_ambiguous_decimal_mark_requires_option(load_table, mark, other):
    text = f"x;y\n1{mark}250;1\n3{mark}500;2\n7;4\n"
    with pytest.raises(InputError, match="--decimal"):
        load_table(text)
    assert load_table(text, decimal=mark).X[:, 0].tolist() == [1.25, 3.5, 7]
    assert load_table(text, decimal=other).X[:, 0].tolist() == [1250, 3500, 7]


def test_ambiguous_comma_after_sample_requires_option(load_table):
    text = "x;y\n" + "1;2\n3;5\n" * SAMPLE_LINES + "1,250;4\n"
    with pytest.raises(InputError, match=r"'1,250'.*--decimal"):
        load_table(text)
    assert load_table(text, decimal=",").X[-1, 0] == 1.25


def test_typed_numbers_in_mixed_column_are_unchanged():
    frame = pd.DataFrame({"x": [1.234, "1.234", "2,5"], "y": [1, 2, 4]})
    assert Problem.from_table(frame, "y", decimal=",").X[:, 0].tolist() == [1.234, 1234, 2.5]


def test_units_row_requires_header_option(load_table):
    text = join_lines(HEADER, "mg,,kg", *ROWS)
    with pytest.raises(InputError, match="--header 1 or --header 2"):
        load_table(text)
    assert_reference_values(load_table(text, header=1))


def test_numeric_column_names_require_header_option(load_table):
    text = join_lines("2019,2020,y", *ROWS)
    with pytest.raises(InputError, match="--header"):
        load_table(text)
    assert_reference_values(load_table(text, header=1), ("2019", "2020"))


def test_rows_with_missing_values_are_counted(load_table):
    problem = load_table(REFERENCE + "NA,1,1\n1,?,\n1,-999,1\n1,lost,1\n", missing=["-999", "lost"])
    assert np.c_[problem.X, problem.y].tolist() == EXPECTED_VALUES
    assert "Rows left out: 4 of 8, for missing values (1 in y, 1 in dose and 3 in größe)." in problem.describe()


def test_missing_values_in_unused_column_drop_no_rows(load_table):
    assert (
        load_table(REFERENCE + "NA,1,1\n", drop="dose").n
        == load_table(REFERENCE + "NA,1,1\n", formula="y ~ größe").n
        == 5
    )


def test_data_starting_with_hash_is_not_a_comment(load_table):
    problem = load_table(join_lines("#," + HEADER, *(f"#{k},{row}" for k, row in enumerate(ROWS))), drop="#")
    assert_reference_values(problem)


def test_center_points_are_not_summary_rows(load_table):
    assert load_table("x,z,y\n10,1,4\n10,3,5\n20,1,7\n20,3,9\n15,2,6.25\n15,2,6.5\n").n == 6


def test_wide_table_is_parsed(load_table):
    problem = load_table(
        join_lines(
            ",".join(["y", *(f"a_long_name_{j:0120}" for j in range(1100))]), *(",".join(k * 1101) for k in "124")
        )
    )
    assert problem.X.shape == (3, 1100)


@settings(
    max_examples=150, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    st.sampled_from(sorted(VARIANTS)), st.integers(0, 120), st.integers(0, 8), st.text(',;\t "#\n\r.-1eNx', max_size=4)
)
def test_corrupt_table_raises_only_input_error(load_table, variant, index, deleted_count, insertion):
    with suppress(InputError):
        problem = load_table(VARIANTS[variant][:index] + insertion + VARIANTS[variant][index + deleted_count :])
        assert np.isfinite(problem.X).all()


def test_xlsx_and_parquet_yield_reference_values(tmp_path):
    frame = pd.DataFrame(EXPECTED_VALUES, columns=HEADER.split(","))
    frame.to_parquet(tmp_path / "t.parquet")
    assert_reference_values(Problem.from_table(tmp_path / "t.parquet", "y"))
    with pd.ExcelWriter(tmp_path / "t.xlsx") as workbook:
        frame[::-1].to_excel(workbook, sheet_name="old")
        frame.astype({"dose": str}).to_excel(workbook, sheet_name="new", startrow=2, startcol=1)
        workbook.sheets["new"]["A1"] = "Study 7"
    with pytest.raises(InputError, match=r"'old' and 'new'.*--sheet"):
        Problem.from_table(tmp_path / "t.xlsx", "y")
    assert_reference_values(Problem.from_table(tmp_path / "t.xlsx", "y", sheet="new"))


def test_decimal_comma_in_worksheet_applies_only_to_text(tmp_path):
    pd.DataFrame({"x": [1.234, 2.125, "1,25"], "y": [1, 2, 4]}).to_excel(tmp_path / "t.xlsx", index=False)
    assert Problem.from_table(tmp_path / "t.xlsx", "y").X[:, 0].tolist() == [1.234, 2.125, 1.25]


@pytest.mark.parametrize("options", [{"sheet": "a"}, {"sep": "ab"}, {"decimal": ";"}, {"header": 0}, {"encoding": "x"}])
def test_invalid_read_option_is_rejected(load_table, options):
    with pytest.raises(InputError, match=next(iter(options))):
        load_table(REFERENCE, **options)


def test_file_over_size_limit_is_rejected(load_table, monkeypatch):
    monkeypatch.setattr("slabspec.support.file_input.MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="file size limit"):
        load_table(REFERENCE)


def test_numeric_table_does_not_import_formulaic(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n3,5\n")
    code = "import sys, slabcheck; slabcheck.Problem.from_table('t.csv', 'y'); sys.exit('formulaic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "response", "drop", "n", "p", "first"),
    [
        ("diabetes.data", "Y", (), 442, 10, (59, 151)),
        ("prostate.data", "lpsa", ("train",), 97, 8, (-0.579818495, -0.4307829)),
        ("winequality-red.csv", "quality", (), 1599, 11, (7.4, 5)),
        ("Hitters.csv", "Salary", (), 263, 19, (315, 475)),
        ("Auto.data", "mpg", ("name",), 392, 7, (8, 18)),
        ("Hald.txt", "Y", (), 13, 4, (7, 78.5)),
        ("Ozone35.csv", "y", (), 178, 35, (5760, 5)),
    ],
)
def test_public_tables_load_unmodified(shared_data, cli, name, response, drop, n, p, first):
    problem = Problem.from_table(shared_data / name, response, drop=drop)
    assert (problem.n, problem.p) == (n, p)
    assert (problem.X[0, 0], problem.y[0]) == pytest.approx(first, rel=1e-15)
    if p < 30:
        outcome = cli("exact", shared_data / name, "--response", response, *(f"--drop={d}" for d in drop), "--json")
        assert (outcome.status, outcome.record["terms"]) == (0, list(problem.terms))
        rescaled = replace(problem, X=problem.X * np.logspace(-9, 9, p), y=problem.y * 1e-6)
        np.testing.assert_allclose(exact_posterior(rescaled).inclusion, outcome.record["inclusion"], atol=1e-9)
