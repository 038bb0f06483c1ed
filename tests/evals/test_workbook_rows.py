import pytest
import xlwt

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.evals.rows import InputRow, read_rows
from tests.support.documents import saved, workbook

HEADER = ["question", "answer"]


@pytest.fixture
def read(tmp_path):
    def read(book, required=HEADER, aliases=None):
        (path := tmp_path / "q").write_bytes(saved(book))
        warnings = []
        return read_rows(path, required, warnings.append, aliases or {}), warnings

    return read


def test_a_title_and_empty_rows_and_columns_are_skipped(read):
    rows = [[], [None, " Question", None, "ANSWER"], [" "], [None, "a,\nb", None, 0]]
    found, warnings = read(workbook(["Quiz"], *rows))
    assert found == [InputRow("q, sheet 'Sheet', row 5", {"question": "a,\nb", "answer": "0"})]
    assert warnings == ["q, sheet 'Sheet', row 1: Skipped 'Quiz', which is above the header."]


def test_a_title_that_is_a_column_name_is_not_the_header(read):
    book = workbook(["Task"], ["id", "message"], [7, "Go"])
    [row], _ = read(book, ["task"], {"message": "task"})
    assert row.values == {"id": "7", "task": "Go"}


def test_every_visible_sheet_with_the_columns_is_used(read):
    book = workbook(["How to fill this in"])
    for name in ("Easy", "Old", "Hard"):
        sheet = book.create_sheet(name)
        sheet.append(HEADER)
        sheet.append([name, 1])
    book["Old"].sheet_state = "hidden"
    book.create_sheet("Empty")
    found, warnings = read(book)
    assert [row.values["question"] for row in found] == ["Easy", "Hard"]
    assert warnings == [
        "q, sheet 'Old': Skipped, as it is hidden.",
        "q, sheet 'Sheet': Skipped, as it has no column 'question'.",
        "q, sheet 'Easy': Its rows are used, as one of 2 such sheets.",
        "q, sheet 'Hard': Its rows are used, as one of 2 such sheets.",
    ]


def test_what_may_surprise_is_named(read):
    book = workbook([*HEADER, "id"], ["a", "=1+1", 1, "note"], [*HEADER, "id"], ["b", 2], ["c", 3])
    book.active.row_dimensions[4].hidden = True
    book.active.merge_cells("C4:C5")
    found, warnings = read(book)
    assert [row.values["question"] for row in found] == ["a", "b", "c"]
    expected = ["copy of the header", "Column D has no", "1 hidden row", "C4:C5", "B2 is read as"]
    assert all(part in warning for part, warning in zip(expected, warnings, strict=True))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["question", "anser"], ["a", 1]], "sheet 'Sheet', row 1: There is no column 'answer'"),
        ([HEADER, [], ["a"]], "sheet 'Sheet', row 3: 'answer' is empty"),
        ([[*HEADER, "Answer"], ["a", 1, 2]], "'answer' appears 2 times"),
        ([HEADER], "has no rows"),
        ([], "has no rows"),
    ],
)
def test_a_bad_sheet_is_refused(read, rows, message):
    with pytest.raises(InvalidInputError, match=message):
        read(workbook(*rows))


def test_an_old_workbook_is_read(read):
    sheet = (book := xlwt.Workbook()).add_sheet("Quiz")
    for at, value in enumerate([*HEADER, "6 times 7?", 42]):
        sheet.write(*divmod(at, 2), value)
    assert [row.values for row in read(book)[0]] == [{"question": "6 times 7?", "answer": "42"}]
