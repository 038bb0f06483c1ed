"""An answer's links and lines are checked against what the run was given."""

import pytest

from mcp_swarms import Agent, RoundRobinSwarm
from mcp_swarms.core.attachments import TEXT, Attachment
from mcp_swarms.core.citations import check_citations
from mcp_swarms.core.conversation import Message
from mcp_swarms.core.journal import TASK_KEY, Journal, Ledger, Posted, Value
from mcp_swarms.markup.addresses import page_of
from mcp_swarms.markup.prose import marking, prose
from mcp_swarms.server.viewer import standalone_page
from tests.support.harness import team
from tests.support.rendering import Page, result_with

FILES = (
    Attachment("docs/why.md", TEXT, "See https://file.test/a_(b).\nTwo\n"),
    Attachment("db", TEXT, "x"),
)
TASK = Message(index=0, role="User", content="Read https://task.test/a", metadata={}, files=FILES)
SOURCES = [{"url": "https://www.found.test/a/?utm_source=x", "title": ""}]
REPLY = Message(index=1, role="A", content="https://made.test", metadata={"sources": SOURCES})


def new_journal():
    return Journal(
        [
            Posted(key=TASK_KEY, message=TASK),
            Value(key="tool", value={"ok": True, "text": '{"url":"https:\\/\\/tool.test/a"}'}),
            Posted(key="tool/row", message=REPLY),
            Value(key="message", value={"ok": True, "text": "Another agent: https://made.test"}),
        ]
    )


async def checked(answer, journal=None):
    journal = journal or new_journal()
    await check_citations(answer, [TASK, REPLY], [], journal)
    return Ledger(journal.entries)


@pytest.mark.parametrize(
    "answer",
    [
        "(https://task.test/a), **https://found.test/a#top** and <https://tool.test/a>.",
        "[README.md](https://file.test/a_(b)), [task.test](https://task.test/a)",
        "[https://task.test](https://task.test/a)",
        "```\ncurl https://made.test\ndocs/why.md:999\n```\n`https://made.test`",
        "Open http://localhost:8000 or https://api.example.com/v1 at 10:30, or db:5432.",
        "docs/why.md:2, why.md:1-2, other/why.md:999 and unknown.py:999",
    ],
)
async def test_no_false_alarm(answer):
    assert (await checked(answer)).warnings == []


@pytest.mark.parametrize(
    ("answer", "warned", "shown"),
    [
        ("[A study](https://made.test/é)", "no search", "study no source https://made.test/%C3%A9"),
        ("See https://made.test.", "tool result: https://made.test", "made.test no source."),
        ("[1]: https://task.test/b", "https://task.test/b", "task.test/b no source"),
        ("[who.org](https://task.test/a)", "as who.org", "leads elsewhere https://task.test/a"),
        ("[https://task.te](https://task.test/a)", "another address", "leads elsewhere"),
        ("`docs/why.md:3`", "docs/why.md:3 (it has 2 lines)", "why.md:3 no such line"),
        ("In why.md:1-9.", "why.md:1-9", "why.md:1-9 no such line."),
    ],
)
async def test_a_fault_is_warned_of_and_marked(answer, warned, shown):
    ledger = await checked(answer)
    [warning] = ledger.warnings
    assert warned in warning
    with marking(ledger.marked):
        assert shown in Page(prose(answer)).text


async def test_the_strings_of_an_answer_in_json_are_checked():
    assert (await checked('{"reason": "See\\nwhy.md:9"}')).marked == {"why.md:9"}


async def test_the_warning_is_short_and_the_page_marks_every_link():
    answer = " ".join(f"https://made.test/{n}/{'x' * 300}" for n in range(50))
    ledger = await checked(answer)
    [warning] = ledger.warnings
    assert len(warning) < 600
    assert warning.endswith("and 46 more")
    with marking(ledger.marked):
        assert Page(prose(answer)).text.count("no source") == 50
    assert "no source" not in prose(answer)


async def test_a_new_answer_after_a_resume_withdraws_the_warning():
    journal = new_journal()
    assert (await checked("https://made.test", journal)).warnings
    ledger = await checked("No link.", journal)
    assert (ledger.warnings, ledger.marked) == ([], frozenset())


@pytest.mark.parametrize("tool", ["aggregate", "run_roundrobin", "send_message"])
async def test_a_caller_is_warned(swarm, provider, tool):
    provider.script = lambda call: "See https://task.test and https://made.test"
    task = {"message" if tool == "send_message" else "task": "Read https://task.test"}
    result = await swarm.call(tool, **task, agents=team("A", "B"))
    assert [w for w in result["warnings"] if w.endswith("result: https://made.test")]
    assert "marked" not in result


def test_the_library_warns_too(provider):
    provider.script = lambda call: "See https://made.test"
    swarm = RoundRobinSwarm(agents=[Agent(**agent) for agent in team("A", "B")])
    swarm.run("Go")
    assert [warning for warning in swarm.warnings if "https://made.test" in warning]


def test_a_page_marks_a_link_in_the_answer():
    answer = "[A study](https://made.test/a)"
    marked = frozenset([page_of("https://made.test/a")])
    result = result_with("First", answer, "B").model_copy(
        update={"answer": answer, "marked": marked}
    )
    assert "A study no source https://made.test/a" in Page(standalone_page("Title", result)).text
