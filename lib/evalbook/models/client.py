"""One request to an OpenAI-compatible server, with what to do about each way in which it can fail."""

import contextlib
import email.utils
import random
import re
import threading
import time
from typing import Any

import openai
import orjson

from evalbook.errors import InputError

TRIES = 3
FIRST_WAIT = 0.5  # seconds; it doubles with each try
PATIENCE = 900.0  # seconds of rate limiting, without one answer, before the run is given up
_PLAIN_HEADERS = (
    "host",
    "accept",
    "accept-encoding",
    "connection",
    "content-length",
    "content-type",
    "user-agent",
)


class Refused(InputError):
    """The server will not serve this route or model, though the key is good."""


def _retry_after(headers: Any) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with contextlib.suppress(TypeError, ValueError):
            return max(0.0, float(headers.get(name)) * unit)
    with contextlib.suppress(TypeError, ValueError):
        return email.utils.parsedate_to_datetime(headers.get("retry-after")).timestamp() - time.time()
    return 0.0


def _is_out_of_credit(status: int, error: dict[str, Any]) -> bool:
    """OpenAI says so in the error's code, and Anthropic only in the message of a 400."""
    coded = re.search(r"insufficient_quota|billing", f"{error.get('code')} {error.get('type')}")
    return status == 402 or bool(coded) or "credit balance is too low" in str(error.get("message"))


def _is_about_the_item(status: int, error: dict[str, Any]) -> bool:
    """OpenAI's 429 for a prompt past a whole minute's tokens, or OpenRouter's 403 for a flagged one."""
    if status == 429:
        return str(error.get("message")).startswith("Request too large")
    return status == 403 and isinstance(about := error.get("metadata"), dict) and "flagged_input" in about


class Client:
    """Shared by the threads that ask one server. Nothing that it returns or raises holds the key."""

    def __init__(self, url: str, key: str | None, own_account: bool, timeout: float, allowance: int) -> None:
        self.url, self._key, self.allowance = url, key, allowance
        self.stopped, self._lock = threading.Event(), threading.Lock()
        self._quiet_until, self._last_answer = 0.0, time.monotonic()
        self._limit_name = "max_tokens"
        self.optional: set[str] = set()
        """The settings that the study did not state, and that are left out once the server refuses them."""
        self._left_out: frozenset[str] = frozenset()

        def undress(request: Any) -> None:
            # The library adds the organisation, project and custom headers of the user's OpenAI account.
            for name in [name for name in request.headers if not own_account and name not in _PLAIN_HEADERS]:
                del request.headers[name]
            if key:
                request.headers["authorization"] = f"Bearer {key}"

        def hush(response: Any) -> None:
            # The library logs a reply's headers.
            response.headers.update(
                {
                    name: self._scrubbed(value)
                    for name, value in response.headers.items()
                    if key and key in value
                }
            )

        hooks: dict[str, Any] = {"request": [undress], "response": [hush]}
        transport = openai.DefaultHttpxClient(follow_redirects=False, event_hooks=hooks)
        self.api = openai.OpenAI(
            base_url=url, api_key="none", max_retries=0, timeout=timeout, http_client=transport
        )

    def _scrubbed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._scrubbed(name): self._scrubbed(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self._scrubbed(each) for each in value]
        # A stand-in such as 'EMPTY' or '1' is no secret, and replacing it would change the answers.
        return (
            value.replace(self._key, "[key]")
            if isinstance(value, str) and self._key and len(self._key) > 7
            else value
        )

    def _once(self, route: str, body: dict[str, Any]) -> tuple[int, Any, float]:
        """The status (0 for none), the reply, and how long the server asks us to wait."""
        body = {name: value for name, value in body.items() if name not in self._left_out}
        if "messages" in body:
            body = {self._limit_name if name == "max_tokens" else name: value for name, value in body.items()}
        try:
            status, content, wait = 200, self.api.post(route, body=body, cast_to=bytes), 0.0
        except openai.APIStatusError as error:
            status, content, wait = (
                error.status_code,
                error.response.content,
                _retry_after(error.response.headers),
            )
        except openai.APIConnectionError as error:
            return (
                0,
                {
                    "error": "no answer in time"
                    if isinstance(error, openai.APITimeoutError)
                    else "no connection"
                },
                0,
            )
        try:
            return status, self._scrubbed(orjson.loads(content)), wait
        except orjson.JSONDecodeError:
            return status, {"error": "the reply is not JSON"}, wait

    def _spend(self, requests: int) -> None:
        with self._lock:
            if requests > self.allowance:
                raise InputError("the cap on requests is reached. Run again to go on, or raise `max_requests`.")
            self.allowance -= requests

    def ask(self, route: str, body: dict[str, Any]) -> dict[str, Any] | None:
        """`reply` or `error`, and how many requests were `sent`; None once stopped. Raises what ends a run."""
        sent = waits = 0
        while not self.stopped.wait(max(0.0, self._quiet_until - time.monotonic())):
            if time.monotonic() < self._quiet_until:
                continue
            self._spend(1)
            limit_name, optional = self._limit_name, self.optional - self._left_out
            status, reply, wait = self._once(route, body)
            choices = reply.get("choices") if isinstance(reply, dict) else None
            if status == 200 and isinstance(choices, list) and choices and isinstance(choices[0], dict):
                self._last_answer = time.monotonic()
                return {"reply": reply, "sent": sent + 1}
            error = reply.get("error", reply) if isinstance(reply, dict) else reply
            details = error if isinstance(error, dict) else {"message": error}
            if status == 200 and str(details.get("code")).isdigit():
                status = int(details["code"])  # some gateways wrap an error in a 200
            # Servers quote a key with its middle starred out.
            message = re.sub(r"\S*\*{3}\S*|\s+", " ", str(details.get("message") or "no choices in the reply"))[
                :300
            ]
            said = f"HTTP {status}: {message}" if status else message
            if _is_out_of_credit(status, details):
                raise InputError(f"the quota at {self.url} is used up ({said}).")
            if _is_about_the_item(status, details):
                return {"error": said, "sent": sent + 1, "rejected": True}
            if status in (401, 403):
                why = "refused the key" if self._key else "wants a key, which `key_env` names"
                raise (InputError if status == 401 else Refused)(f"{self.url} {why} (HTTP {status}).")
            if status in (404, 405) or 300 <= status < 400:
                raise Refused(f"{self.url} does not serve this model at {route} ({said}).")
            if status == 429:
                self._spend(-1)
                wait = max(
                    wait, min(60, FIRST_WAIT * 2 ** min(waits, 8)) * random.SystemRandom().uniform(0.5, 1)
                )
                if time.monotonic() + wait - self._last_answer > PATIENCE:
                    raise InputError(
                        f"{self.url} limits the rate for more than {PATIENCE / 60:.0f} minutes ({said})."
                    )
                self._quiet_until, waits = max(self._quiet_until, time.monotonic() + wait), waits + 1
                continue
            sent += 1
            if (
                status == 400
                and "max_completion_tokens" in message
                and limit_name == "max_tokens"
                and sent < TRIES
            ):
                self._limit_name = "max_completion_tokens"
            elif status == 400 and (refused := {name for name in optional if name in message}):
                self._left_out |= refused  # a reasoning model takes no temperature
            elif sent >= TRIES or (400 <= status < 500 and status not in (408, 409)):
                return {"error": said, "sent": sent, "rejected": 400 <= status < 500}
            else:
                self.stopped.wait(min(60, max(wait, FIRST_WAIT * 2 ** (sent - 1))))
        return None
