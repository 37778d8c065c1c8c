"""A model behind an OpenAI-compatible endpoint."""

import hashlib
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from evalbook import text
from evalbook.errors import InputError
from evalbook.models import hub, keys
from evalbook.models.dataset import Dataset
from evalbook.models.language import LanguageModel, lettered
from evalbook.models.ledger import Ledger
from evalbook.models.replies import choice
from evalbook.prompts import CUT_OFF, UNPARSED, Prompt

if TYPE_CHECKING:
    from evalbook.models.specs import ModelSpec

FAILURES_IN_A_ROW = 20
Body = dict[str, Any]


def _written(reply: Body) -> Body:
    first = reply["choices"][0]
    message = first.get("message")
    content = message.get("content") if isinstance(message, dict) else first.get("text")
    if isinstance(content, list):
        content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    if first.get("finish_reason") in ("error", "abort") or (message is None and content is None):
        return {"error": "the reply holds no message"}
    return {"text": str(content or ""), "finish": first.get("finish_reason")}


def _echoed(reply: Body) -> Body:
    """The prompt's log-probabilities. A server that ignores `echo` gives those of its own token instead."""
    try:
        values, usage = reply["choices"][0]["logprobs"]["token_logprobs"], reply["usage"]
        covered = len(values) == usage["prompt_tokens"] + usage.get("completion_tokens", 0)
        return {"logprobs": [float(each) for each in values[1 : usage["prompt_tokens"]]] if covered else None}
    except (KeyError, TypeError, ValueError):
        return {"logprobs": None}


class Endpoint(LanguageModel):
    """Writes its answers, which are then parsed. Each request is sent once in a measurement."""

    def __init__(self, spec: "ModelSpec", dataset: Dataset, ledger: Ledger, run: str) -> None:
        super().__init__(dataset, spec.labels)
        self.spec, self.ledger, self.run = spec, ledger, run
        self.rehearsal: set[str] | None = None
        """Where this is set nothing is sent, and it collects the requests that would be."""
        self.version: str | None = None
        """In a rehearsal, the earlier version whose answers to give."""

    def _send(self, route: str, bodies: dict[str, Body], read: Callable[[Body], Body]) -> None:
        hub.require("openai", "openai")
        from evalbook.models.client import Client, Refused

        spec, lock, failures = self.spec, threading.Lock(), list[str]()
        keys.refuse_within(orjson.dumps(bodies))
        key = keys.key_for(spec.url, spec.key_env)
        own_account = key is not None and spec.key_env in (None, keys.OPENAI_KEY)
        client = Client(
            spec.url, key, own_account, spec.timeout, spec.max_requests - self.ledger.sent[self.run]
        )
        client.optional = {"temperature"} - spec.model_fields_set

        def ask(request: str) -> None:
            try:
                try:
                    found = client.ask(route, bodies[request])
                except Refused:
                    if read is not _echoed:
                        raise
                    found = {"rejected": True, "sent": 1}
                if found is not None:
                    with lock:
                        keep(request, found)
            except InputError:
                client.stopped.set()
                raise

        def keep(request: str, found: Body) -> None:
            ledger, reply, rejected = self.ledger, found.pop("reply", None), found.pop("rejected", False)
            if read is _echoed and (reply or rejected):  # that it cannot echo is an answer too
                found = {"sent": found["sent"], "version": ledger.version, **_echoed(reply or {})}
            elif reply and "error" not in (found := found | read(reply)):
                found |= {
                    "version": str(reply.get("model") or spec.openai),
                    "system": reply.get("system_fingerprint"),
                }
            if "error" not in found:
                failures.clear()
            elif not ledger.versions or not (rejected or request in ledger.unanswered):
                # Of a server that has answered, an item that it cannot take is no sign of a breakdown.
                failures.append(found["error"])
            ledger.add(found | {"request": request, "run": self.run})
            if read is _written and len(failures) >= min(
                FAILURES_IN_A_ROW, math.inf if ledger.versions else len(bodies)
            ):
                raise InputError(
                    f"{text.count(len(failures), 'request')} in a row to {spec.url} failed ({failures[-1]})."
                )

        with client.api, ThreadPoolExecutor(spec.concurrency) as pool:
            try:
                # The first goes alone, so that a bad key costs one request.
                first, *rest = bodies
                ask(first)
                for done in as_completed([pool.submit(ask, request) for request in rest]):
                    done.result()
            finally:
                client.stopped.set()

    def _ask(self, route: str, bodies: Sequence[Body], read: Callable[[Body], Body]) -> list[Body | None]:
        """The newest version's answer to each request; None where it failed."""
        ledger = self.ledger
        requests = [
            hashlib.sha256(orjson.dumps(body, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32] for body in bodies
        ]

        def open_ones() -> dict[str, Body]:
            return {
                request: body
                for request, body in zip(requests, bodies, strict=True)
                if (request, ledger.version) not in ledger.answers
                and ledger.unanswered.get(request) != self.run
            }

        if self.rehearsal is not None:
            self.rehearsal.update(open_ones())
        elif open_ones():
            with ledger.held():
                for _ in range(2):  # the second time, what a version answered that has been replaced since
                    if pending := open_ones():
                        try:
                            self._send(route, pending, read)
                        except InputError as error:
                            kept = " The answers so far are kept." if ledger.answers else ""
                            raise InputError(f"{self.spec.openai}: {error}{kept}") from None
        return [ledger.answers.get((request, self.version or ledger.version)) for request in requests]

    def answer(self, prompts: Sequence[Prompt]) -> list[str | None]:
        spec, prompts = self.spec, [lettered(prompt) for prompt in prompts]
        settings = {"model": spec.openai, "temperature": spec.temperature, "max_tokens": spec.max_tokens}

        def body(prompt: Prompt) -> Body:
            if not spec.chats:
                return settings | {"stop": ["\n"], **spec.parameters, "prompt": prompt.text}
            return settings | {**spec.parameters, "messages": [{"role": "user", "content": prompt.text}]}

        def understood(prompt: Prompt, found: Body | None) -> str | None:
            if found is None:
                return None
            if found["finish"] == "length":
                return CUT_OFF
            return choice(found["text"], prompt) if prompt.options else found["text"] or UNPARSED

        replies = self._ask(
            "/chat/completions" if spec.chats else "/completions", list(map(body, prompts)), _written
        )
        return list(map(understood, prompts, replies))

    def log_probabilities(self, texts: Sequence[str], standardised: bool = False) -> list[np.ndarray] | None:
        settings = {"model": self.spec.openai, "temperature": 0, "max_tokens": 1, "echo": True, "logprobs": 1}
        # One request finds out whether the server can do this at all.
        for some in (["Is this prompt echoed with its log-probabilities?"], texts):
            found = self._ask("/completions", [settings | {"prompt": each} for each in some], _echoed)
            values = [each["logprobs"] for each in found if each and each["logprobs"] is not None]
            if len(values) < len(some):
                return None
        return [np.array(each, float).reshape(-1, 1) for each in values]
