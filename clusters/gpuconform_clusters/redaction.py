"""The one place that knows what must not be written out. Every log line, history entry and error passes through it.

A secret is known by where it came from, never by its name. It is a value that a target takes from `${VAR}` or puts
into a process's `env`, a credential that the kit itself holds, or text with the shape of a token.
"""

import base64
import json
import os
import re
import threading
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

BLANK = "[redacted]"
SHORTEST = 4
"""A shorter value, such as a log level of 2, is in every line by chance."""
_SHORTEST_IN_DATA = 6  # below it, a value could be an amount that the judge reads
_DISTINCTIVE = 8  # from this length, a value is replaced even inside a longer word
_SHAPES = r"eyJ[\w-]{8,}+\.[\w-]++\.[\w-]++|(?<=Bearer )[\w.~+/=-]{8,}|(?<=://)[^\s/:@]++:[^\s/@]++(?=@)"
_SHAPE_HINTS = ("eyJ", "Bearer ", "://")
_IDENTITIES = frozenset(
    """type kind event mode verb verdict role action requirement scenario node apiVersion name namespace uid nodeName
    resourceVersion phase status restartPolicy operator effect resources capacity allocatable""".split()  # noqa: SIM905
)
"""Fields whose text the kit or the API server chose. A variable that equals one must not change a verdict."""
_LEFT_IN_URLS = ("", "/", "!*'()", "$&+=:@", "$&+,;=", "$&+,/:;=@", ";,/?:@&=+$!*'()#")
"""What the usual encoders of Python, Go and JavaScript leave as it is."""
_GO_JSON = {ord(each): f"\\u{ord(each):04x}" for each in "<>&"}
_FREE_KEYS = ("labels", "annotations", "data", "nodeSelector", "matchLabels")
_RESERVED_PREFIXES = ("gpuconform.io", "kubernetes.io")
_AMOUNTS = ("resources", "capacity", "allocatable")
_PROSE = ("text", "message", "error", "why")


class _Replacer:
    def __init__(self, shown: Mapping[str, str], *, whole_words_below: float = _DISTINCTIVE) -> None:
        self._shown = dict(shown)
        self._hints = (*_SHAPE_HINTS, *shown)
        values = [
            rf"(?<![\w-]){re.escape(value)}(?![\w-])" if len(value) < whole_words_below else re.escape(value)
            for value in sorted(shown, key=len, reverse=True)
        ]
        kept = "|".join(map(re.escape, {BLANK, *shown.values()}))  # so that a second pass changes nothing
        self._pattern = re.compile("|".join((f"(?P<kept>{kept})", *values, _SHAPES)))

    def __call__(self, text: str) -> str:
        if not any(hint in text for hint in self._hints):
            return text
        return self._pattern.sub(lambda match: match["kept"] or self._shown.get(match[0], BLANK), text)


class Secrets:
    def __init__(self) -> None:
        self._credentials: dict[str, str] = {}
        self._variables: dict[str, str] = {}
        self._known: set[str] = set()
        self._public: set[str] = set()
        self._lock = threading.Lock()
        self._update()

    def add_credential(self, value: str) -> None:
        self._add(self._credentials, value, BLANK)

    def add_variable(self, name: str, value: str) -> None:
        """From now on, the value is shown as `${NAME}`."""
        self._add(self._variables, value, f"${{{name}}}")

    def add_setting(self, name: str, value: str) -> None:
        """A value that stands in the target file itself. A short one is a switch, such as `debug`."""
        if len(value) >= _DISTINCTIVE:
            self.add_variable(name, value)

    def add_public(self, text: str) -> None:
        """What the kit publishes anyway, such as a dialect's names. A variable whose value is in it is no secret."""
        with self._lock:
            self._public.add(text)
            self._update()

    def blank(self, text: str) -> str:
        return self._in_prose(text)

    def blank_environment(self, text: str, environment: Mapping[str, str]) -> str:
        """For the output of a program that was given all of `environment`, any of which may be a secret."""
        shown = {
            spelling: f"${{{name}}}"
            for name, value in environment.items()
            for spelling in _spellings(value)
            if len(spelling) >= _SHORTEST_IN_DATA and spelling in text
        }
        return _Replacer(shown, whole_words_below=2 * _DISTINCTIVE)(self.blank(text))

    def may_be_in(self, json_text: bytes) -> bool:
        """A quick test, so that most entries of a history need no `blank_data`."""
        return any(needle in json_text for needle in self._needles)

    def blank_data(self, data: Any, field: str = "") -> Any:
        """JSON data. It is still judged afterwards, so fields, names and amounts lose only real credentials."""
        if isinstance(data, dict):
            inside = field if field in _AMOUNTS else ""
            return {self._blank_key(key, field): self.blank_data(value, inside or key) for key, value in data.items()}
        if isinstance(data, list):
            return [self.blank_data(each, field) for each in data]
        if not isinstance(data, str):
            return data
        return (self._in_names if field in _IDENTITIES else self._in_prose if field in _PROSE else self._in_data)(data)

    def _blank_key(self, key: str, field: str) -> str:
        """A label's prefix stays, since a scenario may read it and a variable may well hold that domain."""
        prefix, slash, name = self._in_names(key).rpartition("/")
        is_free = field in _FREE_KEYS and not prefix.endswith(_RESERVED_PREFIXES)
        return prefix + slash + (self._in_keys(name) if is_free else name)

    def _add(self, table: dict[str, str], value: str, shown: str) -> None:
        if value not in self._known:
            with self._lock:
                table |= {spelling: shown for spelling in _spellings(value) if len(spelling) >= SHORTEST}
                self._update()
                self._known.add(value)

    def _update(self) -> None:
        hidden = {value: shown for value, shown in self._variables.items() if not self._is_public(value)}
        in_data = {value: shown for value, shown in hidden.items() if len(value) >= _SHORTEST_IN_DATA}
        self._in_names = _Replacer(self._credentials)
        self._in_data = _Replacer(in_data | self._credentials)
        self._in_keys = _Replacer({value: shown for value, shown in hidden.items() if len(value) >= _DISTINCTIVE})
        self._in_prose = _Replacer(hidden | self._credentials)
        hints = (*_SHAPE_HINTS, *hidden, *self._credentials)
        self._needles = [json.dumps(hint, ensure_ascii=False)[1:-1].encode() for hint in hints]

    def _is_public(self, value: str) -> bool:
        return any(value in text for text in self._public)


def _spellings(value: str) -> Iterator[str]:
    """A value as programs print it: plain, quoted, in a URL, in base64, and line by line."""
    raw = os.fsencode(value)
    text = raw.decode(errors="replace")
    yield from (text, json.dumps(value)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1], repr(value)[1:-1])
    yield json.dumps(text, ensure_ascii=False)[1:-1].translate(_GO_JSON)
    yield from (quote_plus(raw), *(quote(raw, safe) for safe in _LEFT_IN_URLS))
    if len(value) >= _DISTINCTIVE:
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(raw).decode()
            # Inside longer text, as in `user:password`: the characters that depend on the value alone.
            yield from (encode(bytes(n) + raw).decode()[(8 * n + 5) // 6 : 8 * (n + len(raw)) // 6] for n in range(3))
        yield from (line.strip() for line in text.splitlines() if len(line.strip()) >= _DISTINCTIVE)


SECRETS = Secrets()
"""Those of this process. Each worker loads the target, and so learns the same variables."""
