import re
from pathlib import Path

import pytest

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.evals import rows
from mcp_swarms.evals.rows import InputRow, read_rows

COLUMNS = ("question", "answer")


@pytest.fixture
def warned():
    return []


@pytest.fixture
def read(tmp_path, warned):
    def read(content, required=COLUMNS, aliases=None):
        path = tmp_path / "q.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_rows(path, required, warned.append, aliases or {})

    return read


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ('question,answer\n"a, b",0', 2),
        ("question;answer\r\na, b;0\r\n", 2),
        ("question\tanswer\ra, b\t0\r", 2),
        (" Question |ANSWER\na, b|0\n", 2),
        ("sep=:\nquestion:answer\na, b:0\n", 3),
        ('question, answer\n"a, b", 0\n', 2),
        ("\n;;\nquestion;answer;;\n;;;\n\na, b;0;;\n;;;\n", 6),
        ('question,answer,note\n"a, b",0,\n', 2),
        ("question;answer\na, b;0\n".encode("utf-16"), 2),
        ('\ufeff\n{"Question": "a, b", "answer": "0", "note": null}\n\n', 2),
        ('[\n {\n  "question": "a, b",\n  "answer": "0"\n }\n]\n', 2),
    ],
)
def test_ways_to_save_one_row(read, warned, content, line):
    assert read(content) == [InputRow(f"q.csv, line {line}", {"question": "a, b", "answer": "0"})]
    assert not warned


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("My quiz, part 1\n\nquestion;answer\nDéjà vu à côté;0\n", "line 1: Skipped 'My quiz"),
        (",question,answer\n0,Déjà vu à côté,0\n", "Column 1 has no name"),
        ("question,answer\nDéjà vu à côté,0\nquestion,answer\n", "copy of the header"),
    ],
)
def test_what_is_skipped_or_guessed_is_reported(read, warned, content, warning):
    assert [row.values for row in read(content)] == [{"question": "Déjà vu à côté", "answer": "0"}]
    assert len(warned) == 1
    assert warning in warned[0]


def test_cells_are_kept_as_written(read):
    huge = "x" * 300_000
    first, second = read(f'question,answer,Max Cost-USD\n"a\n\n""b""", 007 ,1\n{huge},a\u2028b\n')
    assert first.values == {"question": 'a\n\n"b"', "answer": " 007 ", "max_cost_usd": "1"}
    assert second == InputRow("q.csv, line 5", {"question": huge, "answer": "a\u2028b"})


@pytest.mark.parametrize(("written", "value"), [("0", 0), ("false", False), ("[]", [])])
def test_json_values_keep_their_types(read, written, value):
    (row,) = read(f'{{"question": "q", "answer": {written}}}')
    assert repr(row.values["answer"]) == repr(value)


def test_one_column_keeps_its_commas(read):
    found = read('Message\nRed, or blue; why?\n"Two\nlines"\n', ["task"], {"message": "task"})
    assert [row.values["task"] for row in found] == ["Red, or blue; why?", "Two\nlines"]


def test_a_title_that_is_a_column_name_is_ambiguous(read):
    with pytest.raises(InvalidInputError, match="line 2: This looks like the header"):
        read("Task\ntask,team\na,b\n", ["task"])


def test_a_guessed_encoding_is_reported(read, warned):
    question = "Combien coûte un café à côté de l'hôtel, où les élèves déjeunent en été ?"
    (row,) = read(f"question;answer\n{question};0\n".encode("cp1252"))
    assert row.values["question"] == question
    assert "is a guess" in warned[0]


def test_an_alias_does_not_replace_the_real_column(read):
    (row,) = read("message,task\na,b\n", ["task"], {"message": "task"})
    assert row.values == {"message": "a", "task": "b"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        ("[]", "has no rows"),
        ("question,answer\n,\n", "has no rows"),
        ("Quiz\nquestion;anwser\na;b\n", "line 2: There is no column 'answer'.*mean 'anwser'"),
        ("question,answer,Answer\na,b,c\n", "line 1: The column 'answer' appears 2 times"),
        ("```csv\nquestion,answer\na,1\n```\n", "line 4: .*Remove the ``` lines"),
        ("question,answer\na,\n", "line 2: 'answer' is empty"),
        ("question,answer,\na, b,c\n", "line 2: The row has 3 cells"),
        ('question,answer\na,1\n"b,2\nc,3\n', "line 3: A quote"),
        ('question,answer\n"a,1\n"b",2\n', "line 2: A quote"),
        ('{"question": "a", "answer": 1, "answer": 2}', "line 1: The key 'answer' appears"),
        ('{"question": "a", "answer": 1, "Answer": 2}', "line 1: The key 'answer' appears"),
        ('{"question": "a", "answer": NaN}', "NaN is not JSON"),
        ('{"question": "a"\n{"question": "b"}', "line 1: This is not valid JSON.*\n.*line 2"),
        ("{“question”: 1}", "straight quotes"),
        ('[{"question": "a", "answer": 1},\n3]', "line 2: This is not a JSON object"),
        ('[{"question": "a", "answer": 1}', "not closed"),
        (b"PK\x03\x04\x00", "is a workbook that cannot be read"),
    ],
)
def test_a_bad_file_is_refused(read, content, message):
    with pytest.raises(InvalidInputError, match=message):
        read(content)


def test_five_bad_rows_are_listed_at_once(read):
    with pytest.raises(InvalidInputError, match="More rows are bad") as caught:
        read("question,answer\n" + "a,\nb,1\n" * 9)
    assert re.findall(r"line (\d+)", str(caught.value)) == ["2", "4", "6", "8", "10"]


def test_limits(read, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROWS", 2)
    assert len(read("question,answer\n" + "a,1\n" * 2)) == 2
    with pytest.raises(InvalidInputError, match="more than 2 rows"):
        read("question,answer\n" + "a,1\n" * 3)
    monkeypatch.setattr(rows, "MAX_BYTES", 10**6)
    with pytest.raises(InvalidInputError, match="larger than 1 MB"):
        read("x" * (10**6 + 1))


def test_a_missing_file(tmp_path):
    with pytest.raises(InvalidInputError, match="Cannot read"):
        read_rows(tmp_path / "none.csv", COLUMNS, pytest.fail)


def test_the_example_questions():
    found = read_rows(Path(__file__).parents[2] / "examples/questions.csv", COLUMNS, pytest.fail)
    answers = {row.values["question"]: row.values["answer"] for row in found}
    assert len(answers) == 60
    for question, answer in answers.items():
        if code := re.fullmatch(r"What does print\((.*)\) show in Python 3\?", question):
            assert str(eval(code[1])) == answer
