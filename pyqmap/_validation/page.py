"""The report as one HTML page, without scripts or links to other files."""

import html
import math
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence

from matplotlib.figure import Figure

from pyqmap._validation import summary, verdicts
from pyqmap._validation.findings import Findings, Quantity, TargetFindings
from pyqmap._validation.plots import as_svg
from pyqmap._validation.text import printable
from pyqmap._version import __version__

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1f24; background: #fff;
  max-width: 1120px; margin: 0 auto; padding: 8px 24px 48px; overflow-wrap: anywhere }
h1 { font-size: 26px; margin: 16px 0 4px }
h2 { font-size: 19px; margin: 32px 0 4px; padding-top: 12px; border-top: 1px solid #dcdfe4 }
p { margin: 6px 0; max-width: 90ch }
a { color: #1f66c1 }
nav a { font-size: 14px; margin-right: 10px; white-space: nowrap }
table { border-collapse: collapse; margin: 12px 0; font-variant-numeric: tabular-nums }
th, td { padding: 4px 12px; text-align: left; border-bottom: 1px solid #eceef1 }
thead th { white-space: nowrap; border-bottom: 1px solid #8b939e }
.number { text-align: right; white-space: nowrap }
.pass, .fail { color: #fff; border-radius: 4px; padding: 1px 8px; font-weight: 600;
  white-space: nowrap }
.pass { background: #1b7a3d }
.fail { background: #c62828 }
.beyond { color: #c62828; font-weight: 700 }
.note { background: #fff6dd; border-left: 4px solid #d9a400; padding: 6px 12px }
.aside, figcaption { color: #505862; font-size: 14px }
.figures { display: flex; flex-wrap: wrap; gap: 12px 24px; align-items: flex-start }
figure { margin: 8px 0 0; max-width: 100%; break-inside: avoid }
figcaption { text-align: center; width: 0; min-width: 100% }
img { max-width: 100%; display: block }
* { print-color-adjust: exact }
"""


def page(findings: Findings, figures: Mapping[str, Figure]) -> str:
    sections = {title: body for title, body in _sections(findings, figures).items() if body}
    sim, data = findings.events["sim"].used, findings.events["data"].used
    links = (f'<a href="#s{index}">{title}</a>' for index, title in enumerate(sections))
    return "\n".join(
        [
            '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>Closure report</title><style>{_STYLE}</style></head><body>",
            f"<h1>Closure report {_badge(findings.passed)}</h1>",
            f'<p class="aside">{sim:,} simulated and {data:,} data events.'
            + " Simulation is reweighted to the data&rsquo;s controls." * bool(findings.controls)
            + "</p>",
            _verdicts(findings),
            *(f'<p class="note">{_text(note)}</p>' for note in summary.notes(findings)),
            '<p class="aside">The KS distance is the largest gap between two cumulative '
            "distributions. Chance alone exceeds the noise one time in twenty. The limit is a "
            f"tolerance ({verdicts.WHOLE_TOLERANCE}, or {verdicts.SLICE_TOLERANCE} in a slice, or "
            f"{verdicts.AUC_TOLERANCE} in AUC) plus what chance exceeds one time in "
            f"{1 / verdicts.FALSE_ALARMS:.0f}, allowing for the number of slices.</p>",
            f"<nav>{' '.join(links)}</nav>",
            *(
                f'<h2 id="s{index}">{title}</h2>\n{body}'
                for index, (title, body) in enumerate(sections.items())
            ),
            f'<p class="aside">Made by pyqmap {__version__}.</p></body></html>\n',
        ]
    )


def _verdicts(findings: Findings) -> str:
    groups = [(_text(q.name), q.passed, summary.tests(q)) for q in findings.quantities]
    classifier = findings.classifier
    groups.append(("<i>all&nbsp;inputs</i>", classifier.passed, {summary.CLASSIFIER: classifier}))
    rows = []
    for name, passed, tests in groups:
        span = f'rowspan="{len(tests)}"'
        head = f"<th {span}>{name}</th><td {span}>{_badge(passed)}</td>"
        for test, check in tests.items():
            cells = "".join(
                f'<td class="number{" beyond" * (field == "after" and not check.passed)}">'
                f"{_number(value, '.4f')}</td>"
                for field, value in check._asdict().items()
            )
            rows.append(f"<tr>{head}<td>{_text(test)}</td>{cells}</tr>")
            head = ""
    heads = _heads(["Column", "Verdict", "Test"], ["Before", "After", "Noise", "Limit"])
    return f"<table>{heads}{''.join(rows)}</table>"


def _sections(findings: Findings, figures: Mapping[str, Figure]) -> dict[str, str]:
    def gallery(intro: str, kind: str, captions: Iterable[tuple[Quantity, str]]) -> str:
        shown = [
            _figure(figures[name], name, f"<b>{_text(quantity.name)}</b>{caption}")
            for quantity, caption in captions
            if (name := f"{kind}/{quantity.name}") in figures
        ]
        return f'<p>{intro}</p><div class="figures">{"".join(shown)}</div>' if shown else ""

    targets = findings.targets
    return {
        "Distributions": gallery(
            "Bars are statistical errors, and the grey band is that of the data. Point masses "
            "and events beyond the axis stand in the narrow panel, on its own scale. Arrows mark "
            "ratios off the scale.",
            "distribution",
            ((target, _distances(target)) for target in targets),
        ),
        "Tails": gallery(
            "The share of events beyond each far quantile of the data, at fixed conditions, over "
            "the share that the fit expects there. A tail closes where the corrected sample "
            "follows the data.",
            "tails",
            ((target, "") for target in targets),
        ),
        "Quantile profiles": gallery(
            "The 16%, 50% and 84% quantiles of each target, off any atom, in slices of each "
            "control and earlier target. Below them is each slice&rsquo;s KS distance from the "
            "data at fixed conditions: grey is within the limit, and a red point is beyond it.",
            "profiles",
            ((target, ", against each of its conditions.") for target in targets),
        ),
        "Flatness of the fitted CDFs": gallery(
            "Each sample in its own side&rsquo;s fitted CDF. A good fit is flat at 1. A fault "
            "that both sides share largely cancels in the map.",
            "flatness",
            ((target, _gaps(target)) for target in targets),
        ),
        "Size of the correction": gallery(
            "How far events move, against their original value.",
            "correction",
            ((target, _moves(target)) for target in targets),
        ),
        "Correlations": _correlations(findings, figures),
        "Derived quantities": gallery(
            "Computed from the original and from the corrected targets, where they are finite.",
            "distribution",
            ((derived, _distances(derived)) for derived in findings.derived),
        ),
        "Classifier": _classifier(findings),
        "Controls": gallery(
            "The map leaves the controls alone. These plots check the reweighting, which every "
            "other comparison uses both before and after the correction.",
            "distribution",
            ((control, _distances(control)) for control in findings.controls),
        ),
        "Events and training range": _events(findings),
    }


def _distances(quantity: Quantity) -> str:
    before, after, noise, _ = quantity.check
    return f": KS distance {before:.4f} before and {after:.4f} after; noise {noise:.4f}."


def _gaps(target: TargetFindings) -> str:
    sim, data = (target.flatness[side].gap for side in ("sim", "data"))
    return f": levels are off by at most {sim:.3f} in simulation and {data:.3f} in data."


def _moves(target: TargetFindings) -> str:
    shifts = target.shifts
    text = (
        f": the median shift is {_number(shifts.median, '+.3g')}, "
        f"and its median size {_number(shifts.median_size, '.3g')}."
    )
    if not target.atoms:
        return text
    atoms = " or ".join(f"{atom:g}" for atom in target.atoms)
    return (
        f"{text} Not shown: {shifts.onto_atom:.1%} of events move to {atoms}, "
        f"and {shifts.off_atom:.1%} leave {'it' if len(target.atoms) == 1 else 'them'}."
    )


def _correlations(findings: Findings, figures: Mapping[str, Figure]) -> str:
    if "correlations" not in figures:
        return ""
    noise = math.sqrt(sum(1 / events.effective for events in findings.events.values()))
    return (
        "<p>Differences in rank correlation (Spearman) between each target and its conditions. "
        f"Their statistical error is about {noise:.3f}.</p>"
        + _figure(figures["correlations"], "correlations", "")
    )


def _classifier(findings: Findings) -> str:
    check = findings.classifier
    return (
        "<p>Boosted trees try to tell simulation from data by all the inputs at once, and are "
        "scored on events that they have not seen. An AUC of 0.5 means that they cannot, and 1 "
        f"that they always can. It is <b>{check.before:.3f}</b> before the correction and "
        f"<b>{check.after:.3f}</b> after it; the limit is {check.limit:.3f}.</p>"
    )


def _events(findings: Findings) -> str:
    sides = list(findings.events.values())
    rows = {
        "Events compared": [f"{events.used:,}" for events in sides],
        "Effective events, after all weights": [f"{events.effective:,.0f}" for events in sides],
        "Dropped for a non-finite value": [f"{events.dropped:,}" for events in sides],
        "Left out, where the other sample is sparse": [f"{e.uncovered:.2%}" for e in sides],
    }
    if findings.ranges:
        rows["Outside the training range"] = [_count(e.out_of_range or 0, e.used) for e in sides]
    for name, ends in (findings.ranges or {}).items():
        rows[f"&emsp;{_text(name)}, from {ends[0]:.6g} to {ends[1]:.6g}"] = [
            _count(events.out_of_range_by_control[name], events.used) for events in sides
        ]
    body = "".join(
        f'<tr><td>{label}</td><td class="number">{sim}</td><td class="number">{data}</td></tr>'
        for label, (sim, data) in rows.items()
    )
    table = f"<table>{_heads([''], ['Simulation', 'Data'])}{body}</table>"
    if findings.ranges is None:
        table += "<p>An imported map knows neither its training range nor its training events.</p>"
    return table


def _heads(texts: Sequence[str], numbers: Sequence[str]) -> str:
    cells = [f"<th>{t}</th>" for t in texts] + [f'<th class="number">{n}</th>' for n in numbers]
    return f"<thead><tr>{''.join(cells)}</tr></thead>"


def _figure(figure: Figure, name: str, caption: str) -> str:
    source = f"data:image/svg+xml;base64,{b64encode(as_svg(figure)).decode()}"
    image = f'<img alt="{_text(name)}" src="{source}">'
    return f"<figure>{image}<figcaption>{caption}</figcaption></figure>\n"


def _badge(passed: bool) -> str:
    return f'<span class="{summary.verdict(passed)}">{summary.verdict(passed)}</span>'


def _count(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.2%})"


def _number(value: float, spec: str) -> str:
    return format(value, spec) if math.isfinite(value) else "&ndash;"


def _text(text: str) -> str:
    return html.escape(printable(text))
