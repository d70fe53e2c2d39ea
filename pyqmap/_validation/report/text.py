"""Users' text, as a reader should see it."""


def printable(text: str) -> str:
    """The text with escapes for control characters, which would steer a terminal or break SVG."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
