"""`orca-daemon models` lists the provider's models, with their context windows and prices."""

import argparse
import asyncio
import sys
from collections.abc import Iterator, Sequence

from harness.providers.catalogue import ModelInfo
from orca_daemon.common.launch import Launch
from orca_daemon.common.showing import visible
from orca_daemon.services.services import Services


def main(options: argparse.Namespace, launch: Launch) -> int:
    models = asyncio.run(_listed(launch))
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


async def _listed(launch: Launch) -> list[ModelInfo]:
    services = Services(launch)
    settings = services.load_config(launch.environment.working_folder).settings
    settings, picked = await services.discovery.completed(settings)
    if picked:
        print(visible(picked), file=sys.stderr)
    return await services.models.listing(settings)
