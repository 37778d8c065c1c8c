"""What a corpus's record holds: its text, and its own id."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

USUAL = ("text",)
# Where the usual field has no text, any of these marks a conversation, an instruction or a preference.
CHAT = {"messages", "conversations", "conversation", "dialog", "dialogue", "turns", "chat"}
CHAT |= {"chosen", "rejected", "prompt", "completion", "instruction", "response"}
IDS = ("id", "_id", "uuid", "doc_id", "document_id", "record_id", "conversation_id", "prompt_id", "idx")
_ROLES = frozenset(("system", "user", "assistant", "human", "gpt", "tool"))


def strings(value: Any) -> Iterator[str]:
    """Every string inside a value, such as the turns of a conversation without their speakers."""
    if isinstance(value, bytes):
        yield value.decode(errors="replace")
    elif isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for name, part in value.items():
            if not (name in ("role", "from") and isinstance(part, str) and part in _ROLES):
                yield from strings(part)
    elif isinstance(value, list | tuple):
        for part in value:
            yield from strings(part)


def id_field(names: Collection[str]) -> str | None:
    by_lower = {name.lower(): name for name in names}
    return next((by_lower[name] for name in IDS if name in by_lower), None)


def own_id(record: Mapping[str, Any]) -> str:
    """Empty where it has none."""
    value = record[name] if (name := id_field(record)) else None
    return "" if value is None else str(value)[:200]


def is_chat(names: Collection[str], fields: Sequence[str]) -> bool:
    """Whether a record with these names is read whole, where `fields` find no text in it."""
    return tuple(fields) == USUAL and not CHAT.isdisjoint(names)


def texts(record: Mapping[str, Any], fields: Sequence[str]) -> dict[str, list[str]]:
    """The strings under each field."""
    found = {name: list(strings(record.get(name))) for name in fields}
    if is_chat(record, fields) and not any(found[USUAL[0]]):
        return {USUAL[0]: list(strings([record[name] for name in record if name.lower() not in IDS]))}
    return found
