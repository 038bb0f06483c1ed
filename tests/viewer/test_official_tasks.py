import asyncio
import json
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.outside


async def test_the_official_client_finishes_one_task_and_cancels_another(server, provider):
    provider.script = lambda call: provider.held() if "Slow" in call.text else "Done."
    command = ["node", Path(__file__).with_name("tasks.js"), f"{server}/mcp"]
    quick, slow = json.loads(await asyncio.to_thread(subprocess.check_output, command, timeout=60))
    assert (quick["kind"], quick["status"]) == ("task", "completed")
    assert quick["result"]["structuredContent"]["answer"] == "Done."
    assert (slow["kind"], slow["status"]) == ("task", "cancelled")
