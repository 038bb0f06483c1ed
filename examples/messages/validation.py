"""Checks by rule and by model. A refusal goes back to the sender, who can try again."""

import re

from pydantic import field_validator

from mcp_swarms import Agency, Agent, SendMessage, llm_validator


class CheckedMessage(SendMessage):
    @field_validator("message")
    @classmethod
    def no_addresses(cls, message):
        if re.search(r"\S+@\S+", message):
            raise ValueError("leave customers' e-mail addresses out")
        return message

    @field_validator("message")
    @classmethod
    def stands_alone(cls, message):
        return llm_validator("The text can be understood without any other context.")(message)


support = Agent(agent_name="Support", system_prompt="Ask Billing about anything to do with money.")
billing = Agent(agent_name="Billing")
agency = Agency([support, [support, billing]], send_message_tool_class=CheckedMessage)
agency.get_completion("I was charged twice in March.")
print(agency.conversation.get_str())
