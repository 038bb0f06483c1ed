"""Each message includes a summary of the main thread, which its recipient cannot see."""

from mcp_swarms import Agency, Agent, SendMessageQuick

summariser = Agent(agent_name="Summariser", system_prompt="Summarise the text in two sentences.")


class MessageWithSummary(SendMessageQuick):
    def run(self):
        thread = self._get_main_thread().get_messages()
        summary = summariser.run("\n".join(f"{said.role}: {said.content}" for said in thread))
        return self._get_completion(self.message, additional_instructions=f"So far: {summary}")


planner = Agent(agent_name="Planner", system_prompt="Ask the Cook for every menu.")
cook = Agent(agent_name="Cook")
agency = Agency([planner, [planner, cook]], send_message_tool_class=MessageWithSummary)
agency.get_completion("Plan a dinner for six. Two are vegan, and one cannot eat nuts.")
print(agency.conversation.get_str())
