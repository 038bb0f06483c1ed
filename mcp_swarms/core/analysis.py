"""Where a panel's answers agree and differ, as callers get it."""

from pydantic import BaseModel


class Claim(BaseModel):
    claim: str
    agents: list[str]


class Dispute(BaseModel):
    question: str
    positions: list[Claim]


class Analysis(BaseModel):
    agreed: list[Claim] = []
    disputed: list[Dispute] = []
    #: Made by one agent alone.
    unique: list[Claim] = []
    #: What the task asks, and no answer covers.
    unaddressed: list[str] = []
