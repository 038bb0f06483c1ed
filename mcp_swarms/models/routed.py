"""A vendor's model that is called through OpenRouter, because only that has a key."""

from dataclasses import replace

from mcp_swarms.models.base import Tokens
from mcp_swarms.models.http.litellm_model import LiteLLMModel
from mcp_swarms.models.pricing.dated_list import DatedList
from mcp_swarms.settings import ModelSettings


class RoutedModel(LiteLLMModel):
    """Has the vendor's own price and limits, as LiteLLM lists few of OpenRouter's models.

    Without a price, the budget could reserve nothing before a call.
    """

    def __init__(
        self, name: str, route: str, facts: ModelSettings, vendor_route: str, dated: DatedList
    ) -> None:
        super().__init__(name, route, facts, dated)
        self._at_vendor = LiteLLMModel(name, vendor_route, facts, dated)
        self._has_vendor_limits = False

    async def describe(self) -> None:
        await super().describe()
        await self._at_vendor.describe()
        if not self._has_vendor_limits:  # Only once, to keep what calls have shown since.
            self._has_vendor_limits = True
            if self.cost(Tokens()) is None:
                self.listed_price = self._at_vendor.listed_price
            listed = self._at_vendor.traits
            self.traits = replace(
                self.traits,
                window=self.traits.window or listed.window,
                max_output=self.traits.max_output or listed.max_output,
                form=listed.form,
                temperature=listed.temperature,
                vision=listed.vision,
            )
