"""What a notebook's kernel remembers: where its studies' files go, and whether they may be quoted."""

import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Destination:
    """Where a study's sections export their files when shown."""

    out: Path | None = None
    figure_format: str = "svg"
    quotes: bool = True


@dataclass
class Kernel:
    studies: dict[Path, Any] = field(default_factory=dict)
    """By their source, the latest last. Each has a `destination` and a `claim`."""
    ledgers: dict[str, Any] = field(default_factory=dict)
    """By pillar."""

    def load(self, study: Any) -> None:
        self.studies.pop(study.source, None)
        self.studies[study.source] = study

    @property
    def study(self) -> Any:
        return next(reversed(self.studies.values()), None)

    @property
    def quotes(self) -> bool:
        """A table does not say which study it is of, so one private study is enough to leave it out."""
        return all(study.destination.quotes for study in self.studies.values())

    @property
    def destination(self) -> Destination | None:
        return self.study and replace(self.study.destination, quotes=self.quotes)


def kernel() -> Kernel:
    """This kernel's memory, which IPython keeps. Outside a notebook nothing is remembered."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell.meta.setdefault("evalbook", Kernel()) if shell else Kernel()
