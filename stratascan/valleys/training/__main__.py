"""Rebuild the default's rules from a seed: ``python -m stratascan.valleys.training``."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from stratascan.valleys.rules import SHIPPED
from stratascan.valleys.training.schedule import Schedule


def main(
    seed: Annotated[int, typer.Option(min=0, help="Fixes the problems and the fits.")] = 1,
    effort: Annotated[float, typer.Option(min=0, help="Scales the problems and the steps.")] = 1.0,
    out: Annotated[
        Path | None, typer.Option(help="A new file, in place of the shipped one.")
    ] = None,
) -> None:
    """Fit the rules of the default on generated problems."""
    if out is not None and (out.exists() or not out.parent.is_dir()):
        raise typer.BadParameter(f"{out} must be a new file in a folder that exists.")
    logging.basicConfig(format="%(asctime)s  %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("stratascan").setLevel(logging.INFO)
    Schedule(seed, effort).rules().save(out or SHIPPED)


if __name__ == "__main__":
    typer.run(main)
