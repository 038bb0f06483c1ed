"""A debate that reads well in the viewer's screenshots."""

from tests.support.harness import team

QUESTION = "Should our job queue move from PostgreSQL to Kafka, at 400 jobs a second?"
DEBATERS = [
    *team("Architect", model_name="claude-sonnet-5"),
    *team("Skeptic", model_name="gpt-5.4"),
    *team("Operator", model_name="gemini/gemini-2.5-pro"),
]
VERDICT = (
    "**Stay on PostgreSQL.** Add `SKIP LOCKED` now, and look again at 2,000 jobs a second.\n\n"
    "- **What carried it:** enqueueing stays atomic, and there is no new system to run.\n"
    "- **Dissent:** Architect still wants an event log before a third consumer arrives."
)
