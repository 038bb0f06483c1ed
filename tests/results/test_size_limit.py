import pytest

from mcp_swarms.results.markdown import result_text
from mcp_swarms.results.size_limit import fit_to_limit, page
from mcp_swarms.sizes import json_size
from tests.support.harness import RESULT_CAP, team
from tests.support.rendering import result_with

FINDINGS = {"findings": [f"Finding {n}. " + "Détail. " * 60 for n in range(32)]}


@pytest.mark.parametrize("length", [20, 9_000, 50_000])
async def test_data_is_whole_and_takes_no_room_from_the_answer(swarm, provider, length):
    provider.script = lambda call: FINDINGS if "findings" in call.fields else "a" * length
    schema = {"type": "object", "properties": {"findings": {"type": "array"}}}
    result = await swarm.call("send_message", message="Go", agents=team("A"), answer_schema=schema)
    assert result["data"] == FINDINGS
    assert len(result["answer"]) >= min(length, 9_000)
    assert all(message["content"] for message in result["messages"])


@pytest.mark.parametrize("piece", ["😀", "<b>é", "数<据", "`", "```\n", "\x01"])
def test_each_form_fits_in_bytes(piece):
    result = result_with(piece * 9_000, piece * 9_000, piece * 20)
    result.data = None
    for fitted in (fit_to_limit(result), page(result, 0)):
        assert len(result_text(fitted).encode()) < RESULT_CAP
        assert json_size(fitted.model_dump()) < RESULT_CAP
    assert fit_to_limit(result).answer
