"""What harnesses know of their own tasks and leave out of their results files."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def facts(harness: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))[harness]
