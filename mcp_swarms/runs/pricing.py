"""Under a daily limit, a model with no known price would be a way round it."""

from mcp_swarms.errors import ConfigurationError
from mcp_swarms.models.base import Model, Tokens
from mcp_swarms.models.registry import Models


class PricedModels(Models):
    """Those of `models` whose calls can be counted."""

    def __init__(self, models: Models) -> None:
        super().__init__(models.settings)
        self._models = models
        self._priced: set[str] = set()

    async def get(self, name: str | None) -> Model:
        model = await self._models.described(name)
        if model.name not in self._priced:
            if model.cost(Tokens(1, 1)) is None:
                raise ConfigurationError(
                    f"No price is known for {model.name}, so it cannot count towards this "
                    "server's daily limit. Choose another model, or have the operator give it "
                    "input_price and output_price in config.toml."
                )
            self._priced.add(model.name)
        return model
