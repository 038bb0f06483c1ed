"""Your own procedure: a draft, then critics at once, until none objects."""

from mcp_swarms import Agent, SocialAlgorithms, ask_all


def until_nobody_objects(agents, task, rounds=3):
    author, *critics = agents
    draft = author.run(task)
    for _ in range(rounds):
        replies = ask_all(critics, f"Name one flaw, or say only OK:\n{draft}")
        flaws = [reply for reply in replies if reply and reply.strip() != "OK"]
        if not flaws:
            break
        draft = author.run(f"Fix these flaws, and give the whole text: {flaws}")
    return draft


swarm = SocialAlgorithms(
    agents=[Agent(agent_name=name) for name in ("Author", "Lawyer", "Customer")],
    social_algorithm=until_nobody_objects,
    output_type="str",
)
print(swarm.run("Write our refund policy in four sentences.", rounds=2).final_outputs)
