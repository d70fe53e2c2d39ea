"""The tables of the page that hold verdicts. Users' text is escaped here."""

import html
from collections.abc import Iterable, Sequence

from pyqmap._validation import summary
from pyqmap._validation.efficiencies import Efficiency
from pyqmap._validation.findings import Findings
from pyqmap._validation.summary import Line
from pyqmap._validation.text import printable

_KINDS = "KS distance", "Worst slice", "Worst tail"


def failures(findings: Findings) -> str:
    """A line for each column, cut or classifier that failed."""
    failed: dict[tuple[str, bool], list[str]] = {}
    for name, line in summary.all_lines(findings):
        if not line.passed:
            words = f"{text(line.title)}, at <b>{line.after}</b> (limit {line.limit})"
            failed.setdefault((name, line.test == "Cut"), []).append(words)
    items = (f"<li><b>{text(name)}</b>. {'. '.join(w)}.</li>" for (name, _), w in failed.items())
    return f'<div class="failed">What failed:<ul>{"".join(items)}</ul></div>' if failed else ""


def overview(findings: Findings) -> str:
    """A row for each column, with the worst check of each kind."""
    rows = []
    for quantity in findings.quantities:
        lines = {line.test: line for line in summary.lines_of(quantity)}
        cells = [_brief(lines[kind]) if kind in lines else "<td></td>" * 2 for kind in _KINDS]
        rows.append([_named(quantity.name, quantity.passed, quantity.has_power), *cells])
    line = summary.check_line("", summary.CLASSIFIER, findings.classifier)
    rest = f'<td colspan="4" class="aside">{summary.CLASSIFIER}</td>'
    rows.append([_named("all inputs", line.passed, line.has_power), _brief(line), rest])
    kinds = "".join(
        f'<th class="number">{kind}</th><th class="aside">limit</th>' for kind in _KINDS
    )
    return _table(f"<thead><tr><th>Column</th><th>Verdict</th>{kinds}</tr></thead>", rows)


def cuts(findings: Findings) -> str:
    rows = [(text(name), cut) for name, cut in findings.cuts.items()]
    return _efficiencies("Cut", rows)


def tails(findings: Findings) -> str:
    """For each column a table, which is folded unless it has a failure."""
    folds = []
    for quantity in findings.quantities:
        rows = []
        for cut, share, fixed in quantity.all_tails:
            value = "" if fixed else f" ({'&ge;' if cut.end == 'high' else '&le;'} {cut.value:.5g})"
            rows.append((summary.tail_words(cut, fixed) + value, share))
        if rows:
            passed = all(share.passed for _, share in rows)
            title = f"<summary><b>{text(quantity.name)}</b> {badge(passed)}</summary>"
            table = _efficiencies("Tail", rows)
            folds.append(f"<details{' open' * (not passed)}>{title}{table}</details>")
    return "".join(folds)


def details(findings: Findings) -> str:
    rows = [
        [
            _named(name, line.passed, line.has_power),
            f"<td>{text(line.title)}</td>",
            *map(_cell, (line.before, _marked(line), line.noise, line.limit)),
        ]
        for name, line in summary.all_lines(findings)
    ]
    return _table(heads(["Column", "Verdict", "Test"], ["Before", "After", "Noise", "Limit"]), rows)


def _efficiencies(title: str, shares: Sequence[tuple[str, Efficiency]]) -> str:
    rows = []
    for label, share in shares:
        line = summary.ratio_line("", "", share)
        before, after, data = map(_percent, share.shares, share.errors)
        after += f" &plusmn; {100 * share.spread:.2g}% (map)" * bool(share.replicas)
        ratio = f"{_marked(line)} &plusmn; {line.noise}" + " of failing" * share.of_failing
        verdict = f"<th>{label}</th><td>{_verdict(share.passed, share.has_power)}</td>"
        rows.append([verdict, *map(_cell, (data, before, after, ratio, line.limit))])
    numbers = ["Data", "Simulation", "Corrected", "Ratio to data", "Limit"]
    return _table(heads([title, "Verdict"], numbers), rows) if rows else ""


def _percent(share: float, error: float) -> str:
    decimals = min(max(1 - int(f"{100 * error:.1e}".partition("e")[2]), 0), 8)
    return f"{100 * share:.{decimals}f} &plusmn; {100 * error:.{decimals}f}%"


def _brief(line: Line) -> str:
    figures = f'<span class="aside">{line.before} &rarr;</span> {_marked(line)}'
    return (
        f'<td class="number" title="{text(line.where)}">{figures}</td>'
        f'<td class="aside limit">{line.limit}</td>'
    )


def _marked(line: Line) -> str:
    return line.after if line.passed else f'<span class="beyond">{line.after}</span>'


def _named(name: str, passed: bool, has_power: bool) -> str:
    return f"<th>{text(name)}</th><td>{_verdict(passed, has_power)}</td>"


def _verdict(passed: bool, has_power: bool) -> str:
    return badge(passed) + ' <span class="aside limit">no power</span>' * (passed > has_power)


def _cell(content: str) -> str:
    return f'<td class="number">{content}</td>'


def _table(head: str, rows: Iterable[Sequence[str]]) -> str:
    return f"<table>{head}{''.join('<tr>' + ''.join(row) + '</tr>' for row in rows)}</table>"


def heads(texts: Sequence[str], numbers: Sequence[str]) -> str:
    cells = [f"<th>{t}</th>" for t in texts] + [f'<th class="number">{n}</th>' for n in numbers]
    return f"<thead><tr>{''.join(cells)}</tr></thead>"


def badge(passed: bool) -> str:
    return f'<span class="{summary.verdict(passed)}">{summary.verdict(passed)}</span>'


def text(words: str) -> str:
    return html.escape(printable(words))
