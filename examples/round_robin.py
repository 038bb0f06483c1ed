"""A writer and an editor pass a text back and forth."""

from mcp_swarms import Agent, RoundRobinSwarm

swarm = RoundRobinSwarm(
    agents=[
        Agent(agent_name="Writer", system_prompt="You write plainly."),
        Agent(agent_name="Editor", system_prompt="You return the text, shorter and clearer."),
    ],
    max_loops=2,
    shuffle=False,
    callback=lambda loop, reply: print(f"Loop {loop + 1}: {len(reply.split())} words"),
)
print(swarm.run("Announce that version 1 of our API closes in June."))
