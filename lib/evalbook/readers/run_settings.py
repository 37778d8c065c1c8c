"""A run's settings in a few characters, which tell runs apart and show no secret, path, address or prompt."""

import hashlib
import re
from collections.abc import Mapping

import orjson

_SECRET = re.compile(
    r"keys?(?![a-z])|token$|secret|passw|credential|bearer|cookie|auth(?!ors?(?![a-z]))|header"
)
# Whole words that say where or how fast a model ran.
_PLUMBING = re.compile(
    r"(?<![a-z])((base)?url|host(name)?|port|endpoint|devices?|gpus?|batch|parallel(ize)?|concurren[a-z]+|connections"
    r"|retries|timeout|cach(e|ing)|trust_remote|max_memory|cpu_mem|offload|swap|eager|max_num|distributed|verbose|log)"
    r"(?![a-z])|^seed$"
)
# Named like one of those, and yet part of what is measured.
_MATTERS = re.compile(
    r"(?<![a-z])((bos|eos|eot|pad|unk|sep|cls|mask|start|end|stop|think|special|prefix)_token"
    r"|(answer|label|target|input|question|text|group)_key|dtype|tool_calls|log_?probs)$"
)


def _is_kept(key: str, value: object) -> bool:
    if _MATTERS.search(key):
        return True
    is_switch = str(value).lower() in ("true", "false") and not re.search("auth|^(hf_)?token$", key)
    return not _PLUMBING.search(key) and (is_switch or not _SECRET.search(key))


def brief(value: object) -> str:
    """A setting as it may be shown; '' where it is not set."""
    if value is None or value in ("", {}, []):
        return ""
    if isinstance(value, Mapping):
        kept = {key: brief(value[key]) for key in sorted(value) if _is_kept(key.lower(), value[key])}
        return ", ".join(f"{key}={each}" for key, each in kept.items() if each)
    words = value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
    words = re.sub(r" at 0x[0-9a-f]+", "", words)
    is_short = re.fullmatch(r"[\w\[\"-][\w.,:@+\[\]\"/-]{0,59}", words)
    return words if is_short and ":/" not in words and '"/' not in words else digest(words)


def digest(*parts: object) -> str:
    """A few characters that differ where these settings do."""
    words = re.sub(r" at 0x[0-9a-f]+", "", orjson.dumps(parts, option=orjson.OPT_SORT_KEYS).decode())
    return "#" + hashlib.sha256(words.encode()).hexdigest()[:6] if any(parts) else ""
