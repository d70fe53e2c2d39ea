"""The parts of a URL, each as it was typed."""

import re
from typing import NamedTuple
from urllib.parse import unquote

_START = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")
_PARTS = re.compile(r"(.*?)://([^/?]*@)?([^/?]*)([^?]*)(.*)", re.DOTALL)
_BAD_PORT = re.compile(r":(?!\d*$)[^:\]]*$")


def is_url(text: str) -> bool:
    return bool(_START.match(text))


class Url(NamedTuple):
    scheme: str
    login: str  # with its "@", or empty
    host: str  # with its port
    path: str
    query: str  # with its "?", or empty

    @classmethod
    def of(cls, text: str) -> "Url":
        parts = _PARTS.fullmatch(text)
        assert parts is not None
        url = cls(*parts.groups(""))
        if _BAD_PORT.search(url.host):  # which may be the start of a password, so it is not shown
            raise ValueError(
                f"a URL that starts with {url.scheme}:// has a port that is not a number; "
                "in a password, write / as %2F and ? as %3F"
            )
        return url._replace(scheme=url.scheme.lower())

    @property
    def whole(self) -> str:
        return f"{self.scheme}://{self.login}{self.host}{self.path}{self.query}"

    def __str__(self) -> str:
        """Without the password and the query, which belong in no message, map or report."""
        return f"{self.scheme}://{self.host}{self.path}"

    def without_secrets(self, text: str) -> str:
        """A library's or a server's words, without this URL's query or any URL's password."""
        if len(self.query) > 1:
            text = text.replace(self.query, "").replace(unquote(self.query), "")
        return re.sub(r"\?\S+|(?<=://)[^/\s]*@", "", text)
