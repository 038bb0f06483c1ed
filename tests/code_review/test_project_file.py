import pytest

from mcp_swarms.code_review.dismissals import dismissed_by
from mcp_swarms.code_review.findings import Coverage, Finding, Review
from mcp_swarms.code_review.project_file import NAME, add_dismissed, read_project_file
from mcp_swarms.code_review.triage import is_dismissed
from mcp_swarms.errors import InvalidInputError

QUOTE = 'if path == "C:\\new" or """ in text:\n\treturn 1  # é\x1b'
FINDING = Finding(
    id="F1",
    file="db.py",
    line=4,
    new_line=4,
    quote=QUOTE,
    severity="high",
    title="The path is wrong",
    detail="",
    fix="",
    found_by=["A"],
)
COVERAGE = Coverage(reviewed=[], skipped=[], unread=0, reviewers_asked=1, reviewers_answered=1)
REVIEW = Review(verdict="findings", findings=[FINDING], dropped=[], coverage=COVERAGE)


@pytest.mark.parametrize("item", ["F1: on purpose", " f1 - on purpose ", "1 on purpose"])
def test_a_finding_is_named_as_people_type_it(item):
    assert [(f.id, f.reason) for f in dismissed_by([item], REVIEW)] == [("F1", "on purpose")]


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("F1", "Say why F1"),
        ("F2: no", "The open ones are F1"),
        ("the first one", "one finding's id"),
        ("F1, F2: both", "one finding's id"),
    ],
)
def test_a_wrong_dismissal_names_the_cause(item, message):
    with pytest.raises(InvalidInputError, match=message):
        dismissed_by([item], REVIEW)


@pytest.mark.parametrize("start", ["", "# Ours\r\ndismissed = []\r\n", "[review]\nlanguage = 'de'"])
def test_a_dismissal_is_read_back_once_with_its_last_reason(tmp_path, start):
    (tmp_path / NAME).write_bytes(start.encode())
    for reason in ("first", "second"):
        add_dismissed(tmp_path, "api/", dismissed_by([f"F1: {reason}"], REVIEW)[0])
    [found] = read_project_file(tmp_path, "api/").dismissed
    assert (found.file, found.quote, found.reason) == ("db.py", QUOTE, "second")
    assert is_dismissed(FINDING, [found]) is True
    assert not is_dismissed(FINDING.model_copy(update={"title": "Another fault"}), [found])
    assert not read_project_file(tmp_path, "web/").dismissed
    assert (tmp_path / NAME).read_bytes().startswith(start.encode()[:8])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_review_table_is_read_as_people_save_it(tmp_path, encoding):
    text = '[review]\r\nfail_on = "High"\r\nlanguage = "Français"\r\npaths = "!docs/"\r\n'
    (tmp_path / NAME).write_bytes(text.encode(encoding))
    table = read_project_file(tmp_path, "").review
    assert (table.fail_on, table.language, table.paths) == ("high", "Français", ["!docs/"])


def test_in_a_folder_only_its_exclusions_apply(tmp_path):
    (tmp_path / NAME).write_text('review.paths = ["src/", "!*.md", "!api/old/", "!web/old/"]')
    assert read_project_file(tmp_path, "api/").review.paths == ["!*.md", "!/old/"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[review]\nmodels = ["x"]', "`review.models` is unknown"),
        ("[review]\nmax_cost_usd = 99", "`review.max_cost_usd` is unknown"),
        ("[review]\nlanguage = “de”", "Use straight quotes"),
        ('[[dismissed]]\nfile = "a"\ntitle = "b"\nquote = "c"', "reason` is required"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, message):
    (tmp_path / NAME).write_text(text)
    with pytest.raises(InvalidInputError, match=message):
        read_project_file(tmp_path, "")


def test_a_link_is_not_written_through(tmp_path):
    (tmp_path / "other.toml").touch()
    (tmp_path / NAME).symlink_to("other.toml")
    with pytest.raises(InvalidInputError, match="is a link"):
        add_dismissed(tmp_path, "", dismissed_by(["F1: no"], REVIEW)[0])
    assert not (tmp_path / "other.toml").read_text()
