"""An OpenAI-compatible server: which key it gets, what it accepts, and what its errors mean."""

import base64
import json
import os
import random
import re
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from sentcnn.errors import SentCNNError, import_extra
from sentcnn.labelling.policy import Unanswered
from sentcnn.system.remote import without_secrets

OPENAI = "https://api.openai.com/v1"
SECONDS_TO_CONNECT, SECONDS_TO_ANSWER = 10.0, 300.0
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0  # in seconds; each is twice the last
RETRIES, RETRIES_OF_A_RATE_LIMIT = 4, 9  # the latter outlast a limit by the minute
MAX_ANSWER_TOKENS = 2000  # with a reasoning model's thoughts
# What an error says, in the words of OpenAI, Azure, Anthropic, vLLM and llama.cpp.
NO_CREDIT = re.compile(r"insufficient.(quota|credit|balance|funds)|credit balance")
FILTERED = re.compile(r"content.(filter|policy|management)|invalid_prompt|flagged")
TOO_LONG = re.compile(r"context.(length|size|window)|prompt is too long")
SCHEMA_OPTION = re.compile(r"response.format|json.schema")


class Service:
    """Threads may share one. Setting `stopping` ends their retries."""

    def __init__(self, url: str, model: str, stopping: threading.Event) -> None:
        self._openai = openai = import_extra("openai", "chat")
        self._model, self._stopping = model, stopping
        self._refused: set[str] = set()  # of the `_options`
        self._has_answered = False
        self.address = without_secrets(url).rstrip("/").removesuffix("/chat/completions")
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            raise SentCNNError(
                "--url is no web address. Give one such as http://localhost:11434/v1, "
                "with any marks in a password percent-encoded."
            ) from None

        key, headers = os.environ.get("SENTCNN_API_KEY", "").strip(), {}
        if self.address in (OPENAI, os.environ.get("OPENAI_BASE_URL", "").rstrip("/")):
            key = key or os.environ.get("OPENAI_API_KEY", "").strip()
        else:  # the client would fill these headers from the variables that are meant for OpenAI
            custom = re.findall(r"([\w-]+)\s*:.*", os.environ.get("OPENAI_CUSTOM_HEADERS", ""))
            headers = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *custom], openai.omit)
        if not (key.isascii() and key.isprintable()):
            raise SentCNNError(
                "the key holds a character that no key has. Set SENTCNN_API_KEY anew."
            )
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        login = (
            base64.b64encode(f"{user}:{password}".encode()).decode() if "@" in parts.netloc else ""
        )
        headers["Authorization"] = f"Basic {login}" if login else f"Bearer {key or 'none'}"
        query = dict(parse_qsl(parts.query))
        written = re.findall(r"=([^&]+)", parts.query)
        self._secrets = {key, login, password or user, *query.values(), *written} - {""}
        self._client = openai.OpenAI(
            base_url=self.address,
            api_key=key or "none",
            default_headers=headers,
            default_query=query,
            timeout=openai.Timeout(SECONDS_TO_ANSWER, connect=SECONDS_TO_CONNECT),
            max_retries=0,  # it would retry an empty account too
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )

    def complete(self, messages: list[dict[str, str]], schema: dict[str, Any]) -> tuple[str, str]:
        """The answer, and why it ended: the server's reason, "refusal", or "context" if the text
        did not fit. No error is chained to the client's own, which may quote a key."""
        retries = 0
        while True:
            options = self._options(schema)
            pause = FIRST_PAUSE * 2**retries * random.uniform(1, 1.5)
            try:
                reply = self._client.chat.completions.with_raw_response.create(
                    model=self._model, messages=messages, **options
                )
                return self._read(reply.text)
            except self._openai.APIConnectionError as error:
                fault = self._shown(f"no answer from {self.address}: {error.__cause__ or error}")
                if not self._has_answered and "Connect" in type(error.__cause__).__name__:
                    raise SentCNNError(f"{fault}. Check --url, and that the server runs.") from None
                if "ReadTimeout" in repr(error.__cause__):  # the server may yet charge for it
                    raise Unanswered(fault) from None
                status = 0
            except self._openai.APIStatusError as error:
                status, body = error.status_code, error.response.text.lower()
                fault = f"{self.address} answered {status}{self._quote(status, error.body)}"
                if remedy := self._remedy(status, body):
                    raise SentCNNError(f"{fault}. {remedy}") from None
                if status < 500 and status not in (408, 409, 429):
                    if FILTERED.search(body):
                        return "", "content_filter"
                    if status == 413 or TOO_LONG.search(body):
                        return "", "context"
                    body = SCHEMA_OPTION.sub("response_format", body)
                    if named := [name for name in options if name in body]:
                        self._refused.add(named[0])
                        continue
                    raise Unanswered(fault) from None
                with suppress(KeyError, ValueError):
                    pause = max(pause, float(error.response.headers["retry-after"]))
            retries += 1
            if status == 429 and retries > RETRIES_OF_A_RATE_LIMIT:
                raise SentCNNError(f"{fault}. Wait a while, or lower --jobs.")
            is_spent = status != 429 and retries > RETRIES
            if is_spent or self._stopping.wait(min(pause, LONGEST_PAUSE)):
                raise Unanswered(fault)

    def _options(self, schema: dict[str, Any]) -> dict[str, Any]:
        """Ollama knows only the older name of the limit, which reasoning models refuse."""
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        form = {"name": "label", "strict": True, "schema": schema}
        options = {
            "temperature": 0,
            limit: MAX_ANSWER_TOKENS,
            "response_format": {"type": "json_schema", "json_schema": form},
        }
        return {name: value for name, value in options.items() if name not in self._refused}

    def _read(self, body: str) -> tuple[str, str]:
        try:
            choice = json.loads(body)["choices"][0]
            message = choice.get("message") or {}
            content = message.get("content") or ""
            if isinstance(content, list):  # in parts, of which some may be thoughts
                content = "".join(part.get("text", "") for part in content)
            ending = "refusal" if message.get("refusal") else choice.get("finish_reason")
        except (ValueError, LookupError, TypeError, AttributeError):
            ending = "error"
        if ending == "error":
            raise Unanswered(f"{self.address} gave no chat completion{self._quote(200, body)}")
        self._has_answered = True
        return str(content), str(ending)

    def _remedy(self, status: int, body: str) -> str:
        """For an error that every other text would meet too; else ""."""
        if status == 402 or NO_CREDIT.search(body):
            return "The account has no credit left. Add some."
        if status == 401 or (status == 403 and "flagged" not in body):
            return f"Set SENTCNN_API_KEY to a key that may use {self._model} there."
        if status in (404, 405):
            return f"Check that it has the model {self._model}, and --url, which often ends in /v1."
        if status < 400:
            return "Redirects are not followed. Give the final address as --url."
        return ""

    def _quote(self, status: int, body: Any) -> str:
        """The server's own words. Those about a wrong key often hold a part of it."""
        words = body.get("message", body) if isinstance(body, dict) else body
        return f": {self._shown(str(words))[:300]}" if words and status != 401 else ""

    def _shown(self, message: str) -> str:
        for secret in sorted(self._secrets, key=len, reverse=True):
            message = message.replace(secret, "***")
        return " ".join(message.split()).rstrip(".")
