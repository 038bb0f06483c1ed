"""A vendor's model that is called through OpenRouter, because only that has a key."""

from dataclasses import replace

from mcp_swarms.models.base import Tokens
from mcp_swarms.models.http.litellm_model import LiteLLMModel
from mcp_swarms.settings import ModelSettings


class RoutedModel(LiteLLMModel):
    """Has the vendor's own price and limits, as LiteLLM lists few of OpenRouter's models.

    Without a price, the budget could reserve nothing before a call.
    """

    def __init__(self, name: str, route: str, facts: ModelSettings, vendor_route: str) -> None:
        super().__init__(name, route, facts)
        self._at_vendor = LiteLLMModel(name, vendor_route, facts)
        self._has_vendor_limits = False

    async def describe(self) -> None:
        await super().describe()
        await self._at_vendor.describe()
        if not self._has_vendor_limits:  # Only once, to keep what calls have shown since.
            self._has_vendor_limits = True
            listed = self._at_vendor.traits
            self.traits = replace(
                self.traits,
                window=self.traits.window or listed.window,
                max_output=self.traits.max_output or listed.max_output,
                form=listed.form,
                temperature=listed.temperature,
                vision=listed.vision,
            )

    def cost(self, tokens: Tokens) -> float | None:
        listed = super().cost(tokens)
        return self._at_vendor.cost(tokens) if listed is None else listed
