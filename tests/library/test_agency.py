import asyncio
import threading

import pytest
from pydantic import model_validator

import mcp_swarms as swarms
from mcp_swarms import Agency, Agent, ScriptedModel, SendMessage, SendMessageQuick


def agent(name, *lines):
    return Agent(agent_name=name, model=ScriptedModel(lines))


def send(recipient, **fields):
    return ScriptedModel.call("send_message", recipient=recipient, **fields)


def last_seen(member):
    return member.model.requests[-1].turns[-1].text


def test_the_chart_says_who_may_be_addressed_and_who_may_message():
    ceo, dev = agent("CEO", send("Dev", message="Build"), "Built"), agent("Dev", "Ok", "Hello")
    qa = agent("QA")
    agency = Agency([ceo, dev, [ceo, dev, qa]], shared_instructions="Be kind")
    assert agency.get_completion("Go", additional_instructions="Quickly") == "Built"
    assert agency.get_completion("Hi", recipient_agent=dev) == "Hello"
    for member, recipients in ((ceo, ["Dev"]), (dev, ["QA"])):
        request = member.model.requests[0]
        assert request.tools[0].parameters["properties"]["recipient"]["enum"] == recipients
        assert (request.system, member.system_prompt) == ("Be kind", "")
    with pytest.raises(swarms.AgentNotFoundError, match="entry point 'QA'"):
        agency.get_completion("Hi", recipient_agent=qa)
    assert len(agency.conversation.messages) == 6


@pytest.mark.parametrize("chart", [[], ["CEO"], [[agent("A")]], [agent("A"), agent("A")]])
def test_a_bad_chart_is_refused(chart):
    with pytest.raises(swarms.InvalidInputError):
        Agency(chart)


def test_a_subclass_changes_the_description_the_fields_and_run():
    class Ticket(swarms.SendMessageBase):
        """File a ticket."""

        title: str

        def run(self):
            asked = self._get_main_thread().get_messages()[0].content
            return self._get_completion(self.title, additional_instructions=asked).upper()

    ceo, dev = agent("CEO", send("Dev", title="Bug"), "Done"), agent("Dev", "fixed")
    Agency([[ceo, dev]], send_message_tool_class=Ticket).get_completion("The site is down")
    tool = ceo.model.requests[0].tools[0]
    assert (tool.description, tool.parameters["required"]) == (
        "File a ticket.",
        ["recipient", "title"],
    )
    assert last_seen(dev) == "[CEO]\nBug\n\nThe site is down"
    assert last_seen(ceo) == "FIXED"


def test_run_may_be_async_or_call_its_parent():
    class Awaited(SendMessageQuick):
        async def run(self):
            return "<" + await self._aget_completion(self.message)

    class Wrapped(SendMessageQuick):
        def run(self):
            return "<" + super().run()

    for kind in (Awaited, Wrapped):
        ceo = agent("CEO", send("Dev", message="Hi"), "Done")
        Agency([[ceo, agent("Dev", "Ho")]], send_message_tool_class=kind).get_completion("Go")
        assert last_seen(ceo) == "<Ho"


def test_a_models_validation_goes_back_to_the_sender_and_counts_in_the_budget():
    class Polite(SendMessage):
        @model_validator(mode="after")
        def check(self):
            swarms.llm_validator(statement="It is polite.")(self.message)
            return self

    ceo = agent(
        "CEO",
        send("Dev", message="Now!"),
        {"reason": "It shouts.", "holds": False},
        send("Dev", message="Please"),
        {"reason": "Fine.", "holds": True},
        "Done",
    )
    dev = agent("Dev", "Gladly")
    agency = Agency([[ceo, dev]], send_message_tool_class=Polite)
    assert agency.get_completion("Go") == "Done"
    assert "It shouts" in ceo.model.requests[2].turns[-1].text
    assert (last_seen(dev), agency.usage.calls) == ("[CEO]\nPlease", 6)


def test_a_class_with_its_own_transport_is_recorded_and_its_errors_reported():
    class Remote(SendMessageQuick):
        def run(self):
            if self.message == "Crash":
                raise ConnectionError("unreachable")
            return "From afar"

    ceo = agent("CEO", send("Dev", message="Crash"), send("Dev", message="Hi"), "Done")
    agency = Agency([[ceo, agent("Dev")]], send_message_tool_class=Remote)
    agency.get_completion("Go")
    assert agency.conversation.get_str() == "User: Go\n\nCEO: Hi\n\nDev: From afar\n\nCEO: Done"
    assert "ConnectionError: unreachable" in agency.warnings[0]


def test_background_messages_outlive_get_completion():
    may_answer = threading.Event()

    async def slowly(request):
        await asyncio.to_thread(may_answer.wait)
        return "Finished"

    collect = ScriptedModel.call("get_response", recipient="Dev")
    again = send("Dev", message="More")
    ceo = agent("CEO", send("Dev", message="Build"), "Started", again, "Busy", collect, "Here")
    dev = Agent(agent_name="Dev", model=ScriptedModel(slowly))
    agency = Agency([[ceo, dev]], send_message_tool_class=swarms.SendMessageAsyncThreading)
    assert agency.get_completion("Go") == "Started"
    agency.get_completion("More")
    assert "Dev is busy" in last_seen(ceo)
    may_answer.set()
    assert agency.get_completion("And?") == "Here"
    assert last_seen(ceo) == "Finished"


def test_a_handoff_lasts():
    desk, expert = agent("Desk", send("Expert")), agent("Expert", "Solved", "Welcome")
    agency = Agency([desk, [desk, expert]], send_message_tool_class=swarms.SendMessageSwarm)
    assert [agency.get_completion(text) for text in ("Help", "Thanks")] == ["Solved", "Welcome"]


def test_an_agent_inside_a_message_class_has_its_tools():
    def look_up() -> str:
        return "42"

    clerk = Agent(
        model=ScriptedModel([ScriptedModel.call("look_up"), "It is 42"]),
        agent_name="Clerk",
        tools=[look_up],
    )

    class Informed(SendMessageQuick):
        def run(self):
            return self._get_completion(clerk.run(self.message))

    ceo, dev = agent("CEO", send("Dev", message="Which?"), "Done"), agent("Dev", "Ok")
    assert (
        Agency([ceo, [ceo, dev]], send_message_tool_class=Informed).get_completion("Go") == "Done"
    )
    assert last_seen(clerk) == "42"
    assert "It is 42" in last_seen(dev)
