"""What a user can set in the default extraction."""

from dataclasses import dataclass
from typing import Literal

Stage = Literal["noise-columns", "necks", "strata", "flat-regions", "cuts", "mending", "clumps"]


@dataclass(frozen=True)
class Settings:
    """``sensitivity`` multiplies evidence, and its root divides margins."""

    sensitivity: float = 1.0
    min_cluster_size: float = 0
    background: bool = True
    without: tuple[str, ...] = ()  # Stages to leave out, for ablations.
