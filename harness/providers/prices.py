"""This module looks up a model's window and prices in genai-prices. That package's tables take 0.1 s to load, so call
these functions in a thread.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from harness.kernel import Usage
from harness.pricing import Pricing
from harness.providers.catalogue import ModelInfo
from harness.providers.services import Service

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_SAMPLE_TOKENS = 1000  # a million would fall in the dearer tier for long prompts
_FREE_CACHE_SECONDS = 3600


def input_window(service: Service, model: str) -> int | None:
    known = _calculate(service, model, Usage())
    if not known or not (window := known.model.context_window):
        return None
    from_size, output_only = service.output_share
    return window - output_only if window >= from_size else window


def with_cost(service: Service, model: str, usage: Usage, cache_writes: int) -> Usage:
    known = _calculate(service, model, usage, cache_writes)
    return replace(usage, cost=float(known.total_price)) if known else usage


def pricing(service: Service, model: str) -> Pricing | None:
    """Returns how the model's prices for cached and for long input relate to its plain price, if they are known."""
    from genai_prices.types import TieredPrices

    if not (known := _calculate(service, model, Usage(_SAMPLE_TOKENS))) or not known.input_price:
        return None
    cached = _calculate(service, model, Usage(_SAMPLE_TOKENS, _SAMPLE_TOKENS)) or known
    written = _calculate(service, model, Usage(_SAMPLE_TOKENS), _SAMPLE_TOKENS) or known
    price = known.model_price.input_mtok
    return Pricing(
        float(cached.input_price / known.input_price),
        float(written.input_price / known.input_price),
        # A service that charges for filling its cache keeps it for five minutes. The others keep theirs for longer.
        Pricing().cache_seconds if written.input_price > known.input_price else _FREE_CACHE_SECONDS,
        price.tiers[0].start if isinstance(price, TieredPrices) and price.tiers else None,
    )


def completed(service: Service, listed: ModelInfo) -> ModelInfo:
    """Fills in the window and prices that the service's own list leaves out."""
    if not (known := _calculate(service, listed.id, Usage(_SAMPLE_TOKENS, 0, _SAMPLE_TOKENS))):
        return listed
    sent, received = (float(price * 10**6 / _SAMPLE_TOKENS) for price in (known.input_price, known.output_price))
    window = listed.window_tokens or input_window(service, listed.id)
    return replace(listed, window_tokens=window, input_price=sent, output_price=received)


def _calculate(service: Service, model: str, usage: Usage, cache_writes: int = 0) -> "PriceCalculation | None":
    import genai_prices

    try:
        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=cache_writes,
            output_tokens=usage.output_tokens,
        )
        return genai_prices.calc_price(counts, model.rpartition("models/")[2], provider_id=service.prices)
    except (LookupError, ValueError):  # a model that it does not know, or counts that contradict each other
        return None
