"""A message class with fields of its own. The docstring is what the sending model reads."""

from pydantic import Field

from mcp_swarms import Agency, Agent, SendMessageBase


class FileTicket(SendMessageBase):
    """File a ticket with a colleague, and get their resolution."""

    problem: str = Field(description="What is wrong, and how to see it.")
    done_when: str = Field(description="How they will know that it is fixed.")

    def run(self):
        return self._get_completion(f"{self.problem}\nDone when: {self.done_when}")


support = Agent(agent_name="Support", system_prompt="File a ticket for every bug report.")
engineer = Agent(agent_name="Engineer")
agency = Agency([support, [support, engineer]], send_message_tool_class=FileTicket)
agency.get_completion("Exports lose their last row.")
print(agency.conversation.get_str())
