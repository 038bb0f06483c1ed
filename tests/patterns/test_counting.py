import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_swarms.patterns.social.answers import same_answer
from mcp_swarms.patterns.social.counting import groups_of, next_in_vote
from tests.support.harness import team, write
from tests.support.standin import Refuse, Say

SAME = [
    ["75", "$75.00", "**75**", " 75. ", "75 dollars", '"75"', r"$\boxed{75}$", "`75`", "+75.0"],
    ["'abc'", "abc", '"abc"', "`abc`", "```python\n'abc'\n```", "Abc."],
    ["Paris", "paris.", "**PARIS**", "Paris!"],
    ["1,250,000", "1250000", "1.25 million"],
    ["-3", "−3", "-$3", "$-3.00"],
    ["0.5", ".5", "1/2"],
    ["[1, 'a', True]", '[1,"a",true]'],
    ["{'a': 1, 'b': 2}", '{"b": 2, "a": 1}'],
    ["''", ""],
    ["'  7 '", "  7 "],
    ["'*a*'", "*a*"],
    ["é", "e\u0301"],
    ["a*b", r"a\*b", "`a*b`"],
    ["my_name", r"my\_name", r"**my\_name**"],
]
DIFFERENT = [
    ("1.5", "15"), ("-3", "3"), ("1,5", "15"), ("007", "7"), ("5 km", "5 miles"), ("$5", "€5"),
    ("5", "5 million"), ("2", "2x"), ("2", "2 pi"), ("3", "3 or more"), ("0.5", "0.5%0"),
    ("'abc'", "'ABC'"), ("'abc'", "ABC"), ("'a b'", "'a  b'"), ("' 7'", "7"), ("'a.'", "'a'"),
    ("[1, 2]", "[2, 1]"), ("[1, 2]", "(1, 2)"), ("[1]", "[True]"), ("['a']", "['A']"),
    (r"'a\*b'", "'a*b'"), (r"\d", "d"), ("C", "C++"), ("__init__", "init"), ("5", "5!"),
    ("12345678901234567890", "12345678901234567891"),
]  # fmt: skip


@pytest.mark.parametrize("spellings", SAME, ids=lambda spellings: spellings[0])
def test_spellings_of_one_answer(spellings):
    assert [(a, b) for a in spellings for b in spellings if not same_answer(a, b)] == []


@pytest.mark.parametrize(("first", "second"), DIFFERENT)
def test_answers_that_only_look_alike(first, second):
    assert not same_answer(first, second)


@given(*[st.text("'\"[]{}(),:.$*`-\\/ 019ae%\n", max_size=8) | st.text()] * 2)
def test_any_two_texts_compare_the_same_both_ways(first, second):
    assert same_answer(first, second) == same_answer(second, first)


@given(st.lists(st.sampled_from(["a", "b", "c", None]), min_size=1, max_size=7))
def test_stopping_early_never_changes_the_winner(answers):
    voters = [str(at) for at in range(len(answers))]
    everyone, asked = dict(zip(voters, answers, strict=True)), {}
    while more := next_in_vote(voters, asked):
        asked |= {voter: everyone[voter] for voter in more}
    early, whole = groups_of(voters, asked), groups_of(voters, everyone)
    assert [group.answer for group in early[:1]] == [group.answer for group in whole[:1]]


async def count(swarm, provider, algorithm, choices, agents=None, **arguments):
    def script(call):
        choice = choices["ABCDE".index(call.agent)]
        return Refuse(401) if choice is None else {"reason": "So", "choice": choice}

    provider.script = script
    agents = agents or team(*"ABCDE"[: len(choices)])
    result = await swarm.call(
        "run_social_algorithm",
        task="Go",
        agents=agents,
        algorithm=algorithm,
        algorithm_args=arguments,
    )
    return json.loads(result["answer"]), sorted(call.agent for call in provider.calls)


@pytest.mark.parametrize(
    ("choices", "answer", "winner", "agreement"),
    [
        (["80", "$75.00", 75], "$75.00", "$75.00", 0.667),
        (["NaCl", "nacl", "NaCl"], "NaCl", "NaCl", 1),
        ([None, "Lyon", "Paris"], "Lyon", None, 0.333),
        (["5 km", "5", "5 miles"], "5 km", "5 km", 0.667),
    ],
)
async def test_a_vote_answers_as_a_voter_wrote(swarm, provider, choices, answer, winner, agreement):
    found, asked = await count(swarm, provider, "vote", choices)
    assert (found["answer"], found["winner"], found["agreement"]) == (answer, winner, agreement)
    assert asked == ["A", "B", "C"]


@pytest.mark.parametrize(
    "text",
    [
        'It starts as {1: 2}. So:\n```json\n{"reason": "It grows", "choice": "{1: 3}"}\n```',
        '{"reason": "Calling f("", "x") adds 1.", "choice": "{1: 3}"}',
        '{"reason": "No closing quote.\n "choice": "{1: 3}"\n}',
    ],
)
async def test_a_choice_after_untidy_reasoning_is_read_without_asking_again(swarm, provider, text):
    provider.script = lambda call: Say(text)
    lone = {"agents": team("A"), "algorithm": "vote", "algorithm_args": {"allow_one": True}}
    result = await swarm.call("run_social_algorithm", task="Go", **lone)
    assert (json.loads(result["answer"])["answer"], len(provider.calls)) == ("{1: 3}", 1)


async def test_listed_options_stay_apart_and_are_read_leniently(swarm, provider):
    found, asked = await count(
        swarm, provider, "vote", ["1.10", "1.1", "no"], options=["1.1", "1.10", "No"]
    )
    assert (found["tally"], len(asked)) == ({"1.10": 1, "1.1": 1, "No": 1}, 3)


@pytest.mark.parametrize(("choices", "asked"), [("xyy", ["B", "C"]), ("xxy", ["A", "B", "C"])])
async def test_stop_early_asks_the_most_expensive_only_if_needed(swarm, provider, choices, asked):
    models = {"A": "gpt-5.4", "B": "gpt-4o-mini", "C": "gemini/gemini-3.8-flash"}
    agents = [team(name, model_name=model)[0] for name, model in models.items()]
    found, were_asked = await count(swarm, provider, "vote", choices, agents, stop_early=True)
    assert (found["answer"], were_asked) == (choices[1], asked)


@pytest.mark.parametrize(
    ("choices", "answer", "winner", "agreement", "calls"),
    [
        ("aabc", "a", "a", 1, 2),
        ("abbc", "b", "b", 0.667, 3),
        ("abcd", "d", None, 0.25, 4),
        (["a", None, "b", None], "b", None, 0.25, 4),
    ],
)
async def test_a_cascade_asks_until_two_agree(
    swarm, provider, choices, answer, winner, agreement, calls
):
    found, asked = await count(swarm, provider, "cascade", choices)
    assert (found["answer"], found["winner"], found["agreement"]) == (answer, winner, agreement)
    assert asked == list("ABCD"[:calls])


async def test_a_teams_algorithm_and_arguments_are_its_defaults(home, swarm, provider):
    agents = "agents: [{agent_name: A}, {agent_name: B}, {agent_name: C}]"
    write(home, {"teams/t.yaml": f"algorithm: vote\nalgorithm_args:\n  stop_early: true\n{agents}"})
    provider.script = lambda call: {"reason": "So", "choice": "x"} if call.forced else "Words"
    for arguments, calls in [
        ({}, 2),
        ({"algorithm_args": {"stop_early": False}}, 3),
        ({"algorithm": "pipeline"}, 3),
    ]:
        result = await swarm.call("run_social_algorithm", task="Go", team="t", **arguments)
        assert result["usage"]["calls"] == calls
