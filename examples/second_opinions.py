"""Independent answers, merged by `aggregate`."""

from mcp_swarms import Agent, aggregate

reviewers = [
    Agent(agent_name=angle.title(), system_prompt=f"You review plans for {angle}.")
    for angle in ("security", "speed", "upkeep")
]
plan = "We will keep session tokens in localStorage, and refresh them every 30 days."
for row in aggregate(reviewers, plan, type="list", synthesis_words=200):
    print(f"## {row['role']}\n{row['content']}\n")
