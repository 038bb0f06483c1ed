"""A cluster's replicas and workers, as the processes that an operator would start."""

import json
import re
import subprocess
import threading

from tests.support.harness import COMMAND, until


class Process:
    def __init__(self, environment, *arguments):
        logging = {"MCP_SWARMS_LOG_FORMAT": "json", "MCP_SWARMS_LOG_LEVEL": "info"}
        self.popen = subprocess.Popen(
            [*COMMAND, *arguments], env=environment | logging, stderr=subprocess.PIPE, text=True
        )
        self.lines = []
        #: The status that it last logged for each conversation.
        self.statuses = {}
        threading.Thread(target=self._read, daemon=True).start()

    @classmethod
    def replica(cls, environment):
        return cls(environment, "serve", "--transport", "http", "--port", "0")

    @classmethod
    def worker(cls, environment):
        return cls(environment, "worker")

    @property
    def is_alive(self):
        return self.popen.poll() is None

    @property
    def url(self):
        return re.search(r"(http://\S+)/mcp", self._announcement())[1]

    async def started(self):
        await until(lambda: self._announcement() or not self.is_alive)
        assert self.is_alive, "".join(self.lines)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def _announcement(self):
        return next((line for line in self.lines if line.startswith(("Serving", "Taking"))), None)

    def _read(self):
        with self.popen.stderr as lines:
            for line in lines:
                self.lines.append(line)
                if line.startswith("{") and "mcp_swarms.runs.active_run" in line:
                    facts = json.loads(line)
                    if "status" in facts:
                        self.statuses[facts["conversation_id"]] = facts["status"]
