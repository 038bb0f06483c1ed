"""Rules that must hold for any input. The examples are seeded in conftest.py."""

import json
from fractions import Fraction
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.calls.attempt import cleaned
from mcp_swarms.core.calls.history import instruction, main_history
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.calls.request import build_request
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.models.base import Capabilities, Reply, ToolCall
from mcp_swarms.patterns.groupchat.bidding import BID, Bid, ranking

hundredths = st.integers(0, 100).map(lambda n: Fraction(n, 100))
words = st.text(st.characters(codec="utf-8", exclude_characters="\x00"), min_size=1).filter(
    str.strip
)


@given(
    st.lists(st.tuples(hundredths, st.booleans(), st.booleans()), max_size=6),
    hundredths,
    hundredths,
)
def test_the_speaker_is_the_one_that_exact_arithmetic_picks(offers, penalty, threshold):
    expected, best = None, threshold
    for name, (score, has_text, is_recent) in enumerate(offers):
        if has_text and score - penalty * is_recent > best:
            expected, best = name, score - penalty * is_recent
    bids = {n: Bid(float(score), "x" * has_text) for n, (score, has_text, _) in enumerate(offers)}
    penalties = {n: float(penalty) for n, (*_, is_recent) in enumerate(offers) if is_recent}
    assert next(iter(ranking(bids, penalties, float(threshold))), None) == expected


@given(
    st.floats(-2, 2),
    words,
    st.sampled_from(["{}", "```json\n{}\n```", "My bid: {} Thanks.", "<think>{{a}}</think>{}"]),
    st.booleans(),
    st.booleans(),
)
def test_a_bid_is_read_however_it_is_wrapped(score, message, wrapping, reverse, as_call):
    fields = [("score", score), ("message", message)]
    text = json.dumps(dict(fields[::-1] if reverse else fields))
    reply = (
        Reply(tool_calls=(ToolCall("1", "respond", text),))
        if as_call
        else Reply(wrapping.format(text))
    )
    assert BID.read(BID.find(cleaned(reply))) == {
        "score": min(max(score, 0), 1),
        "message": message.strip(),
    }


@given(st.text("{}[]\":, scoremagNaInfity0.19\\'") | st.text())
def test_any_reply_is_a_valid_bid_or_none_or_a_value_error(text):
    for candidate in (text, '{"score": ' + text):
        if (found := BID.find(Reply(candidate))) is not None:
            try:
                bid = BID.read(found)
            except ValueError:
                continue
            assert 0 <= bid["score"] <= 1
            assert isinstance(bid["message"], str)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["User", "A", "B"]),
            st.integers(1, 400),
            st.sampled_from([(), "AB", "BC"]),
        ),
        max_size=25,
    ),
    st.none() | st.integers(1500, 5000),
    st.sampled_from(["tool", "schema", "prompt"]),
)
def test_the_shape_of_every_request(said, window, form):
    conversation = Conversation()
    conversation.add("User", "The task", "The rules")
    for number, (role, length, thread) in enumerate(said):
        private = {"thread": list(thread)} if role in thread else {}
        conversation.add(
            role, f"<{number}>" + " word" * (1 if role == "User" else length), **private
        )
    turns = (*main_history("A", conversation.messages), instruction("Your turn"))
    warnings = []
    question = Question(AgentSpec(agent_name="A"), turns, output=BID)
    request = build_request(question, Capabilities(window=window, form=form), warnings.append)

    roles = [turn.role for turn in request.turns]
    assert roles[0] == roles[-1] == "user"
    assert all(first != second for first, second in pairwise(roles))
    assert all(part.strip() for turn in request.turns for part in turn.parts)
    assert request.turns[0].parts[:2] == ("The task", "The rules")
    assert "Your turn" in request.turns[-1].parts
    assert request.temperature is None
    text = "".join(turn.text for turn in request.turns)
    for message in conversation.messages[1:]:
        count = text.count(message.content.partition(" ")[0])
        is_visible = message.thread != ("B", "C")
        assert count <= is_visible if warnings else count == is_visible
    if window:
        assert request.size + request.max_tokens <= window
