"""Three agents discuss a design. The agent with the highest bid speaks next."""

from mcp_swarms import Agent, GroupChat

chat = GroupChat(
    agents=[
        Agent(agent_name="Operator", system_prompt="You are on call for what gets built."),
        Agent(agent_name="Developer", system_prompt="You want to ship this week."),
        Agent(agent_name="Accountant", system_prompt="You pay the cloud bill."),
    ],
    max_loops=6,
    conclude=True,
    max_cost_usd=1,
)
print(chat.run("Should our job queue move from PostgreSQL to Kafka?"))
print(chat.usage)
