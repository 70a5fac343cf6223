"""The oldest pandas and Polars that give right answers. pyproject.toml declares the same."""

import re
from types import ModuleType

from .._errors import VersionError

OLDEST = {"pandas": "2.2.0", "polars": "1.33.1"}


def require_supported(package: ModuleType) -> None:
    name = package.__name__
    if _numbers(package.__version__) < _numbers(OLDEST[name]):
        raise VersionError(
            f"windrow needs {name} {OLDEST[name]} or later, not {package.__version__}; "
            f"run `pip install --upgrade {name}`"
        )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
