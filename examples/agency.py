"""You talk to the lead, who may consult two specialists in private."""

from mcp_swarms import Agency, Agent

lead = Agent(agent_name="Lead", system_prompt="Consult your specialists before you answer.")
dba = Agent(agent_name="DBA", description="knows PostgreSQL")
sre = Agent(agent_name="SRE", description="knows deployments")

agency = Agency([lead, [lead, dba], [lead, sre]], shared_instructions="Be brief.")
print(agency.get_completion("How do we add a NOT NULL column without downtime?"))
print(agency.get_completion("And how would we roll that back?"))
