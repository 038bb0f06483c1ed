"""What the tests give to the vendors' programs."""

import json


def ask(name, message="Hello?", **agent):
    agents = [{"agent_name": "A", "system_prompt": "You are terse.", "model_name": f"cli/{name}"}]
    return {"message": message, "agents": [agents[0] | agent], "wait_seconds": 100}


GEMINI_LOGIN = {"security": {"auth": {"selectedType": "gemini-api-key"}}}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path
