"""`orca-daemon models`."""

import argparse
import asyncio
import os
import sys
from collections.abc import Mapping

from harness.providers.catalogue import ModelInfo
from orca_daemon.cli.parser import flags
from orca_daemon.host import config
from orca_daemon.host.door import Door, visible
from orca_daemon.host.services import Services


def main(options: argparse.Namespace) -> int:
    models = asyncio.run(_listed(flags(options)))
    width = max((len(model.id) for model in models), default=0)
    for model in models:
        window = f"{model.window_tokens:>10,} tokens" if model.window_tokens else ""
        has_price = model.input_price is not None and model.output_price is not None
        price = f"  ${model.input_price:g} in, ${model.output_price:g} out, a million" if has_price else ""
        print(visible(f"{model.id:{width}} {window}{price}".rstrip()))
    if not models:
        print("The provider lists no models.", file=sys.stderr)
    return 0


async def _listed(given: Mapping[str, object]) -> list[ModelInfo]:
    services = Services(given, Door(), None)
    settings = config.load(given, os.path.realpath("."), services.trust).settings
    settings, picked = await services.discovery.completed(settings)
    if picked:
        print(visible(picked), file=sys.stderr)
    return await services.models.listing(settings)
