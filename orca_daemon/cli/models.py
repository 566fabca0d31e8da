"""`orca-daemon models` lists the provider's models, with their context windows and prices."""

import argparse
import asyncio
import os
import sys
from collections.abc import Iterator, Mapping, Sequence

from harness.providers.catalogue import ModelInfo
from orca_daemon.cli.parser import flags
from orca_daemon.notices import visible
from orca_daemon.services import Services


def main(options: argparse.Namespace) -> int:
    models = asyncio.run(_listed(flags(options)))
    for row in rows(models):
        print(row)
    if not models:
        print("The provider lists no models.", file=sys.stderr)
    return 0


def rows(models: Sequence[ModelInfo]) -> Iterator[str]:
    """Yields a line for each model, with its window, and its prices or else its description."""
    width = max((len(model.id) for model in models), default=0)
    for model in models:
        window = f"{model.window_tokens:>10,} tokens" if model.window_tokens else " " * 17
        has_price = model.input_price is not None and model.output_price is not None
        about = f"${model.input_price:g} in, ${model.output_price:g} out, a million" if has_price else model.name or ""
        yield visible(f"{model.id:{width}} {window}  {about}".rstrip())


async def _listed(given: Mapping[str, object]) -> list[ModelInfo]:
    services = Services(given)
    settings = services.load_config(os.path.realpath(".")).settings
    settings, picked = await services.discovery.completed(settings)
    if picked:
        print(visible(picked), file=sys.stderr)
    return await services.models.listing(settings)
