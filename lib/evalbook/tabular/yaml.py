"""A YAML file as lists, objects and text."""

from typing import Any

import yaml

from evalbook.errors import InputError
from evalbook.tabular.file import File, too_large

MAX_BYTES = 32 << 20
MAX_DEPTH = 100
MAX_ALIASED = 1_000_000  # values that aliases may add


class _Loader(yaml.CSafeLoader):
    """Keeps every value as typed, as a CSV does, so that names like `no`, `007` and `1.10` survive."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }


_FLOATS = {".nan": None, ".NaN": None, ".inf": "inf", "-.inf": "-inf"}
_Loader.add_constructor("tag:yaml.org,2002:str", lambda _, node: _FLOATS.get(node.value, node.value))


def _check_size(text: str) -> None:
    """Measure the document from its events, before anything is built: the C loader recurses without a bound."""
    sizes: dict[str | None, int] = {}
    open_at: list[tuple[str | None, int]] = []
    count = aliased = 0
    for event in yaml.parse(text, _Loader):
        count += 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_at.append((event.anchor, count))
            sizes[event.anchor] = MAX_ALIASED + 1  # an alias to it from within never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_at.pop()
            sizes[anchor] = count - start
        elif isinstance(event, yaml.AliasEvent):
            count, aliased = count + sizes.get(event.anchor, 0), aliased + sizes.get(event.anchor, 0)
        if len(open_at) > MAX_DEPTH:
            raise InputError(f"YAML is nested more than {MAX_DEPTH} levels deep.")
        if aliased > MAX_ALIASED:
            raise InputError(f"YAML aliases repeat more than {MAX_ALIASED:,} values.")


def load(file: File) -> Any:
    """The file's document, or the list of them if there are several."""
    if len(file.data) > MAX_BYTES:
        raise too_large("the YAML file", MAX_BYTES)
    text = file.text
    try:
        _check_size(text)
        documents = [each for each in yaml.load_all(text, _Loader) if each is not None]
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{line}not plain YAML ({error.problem}).") from None
    except (yaml.YAMLError, KeyError, AttributeError, ValueError) as error:  # a value that does not fit its tag
        if isinstance(error, InputError):
            raise
        raise InputError(f"not plain YAML ({str(error)[:200]}).") from None
    return documents[0] if len(documents) == 1 else documents
