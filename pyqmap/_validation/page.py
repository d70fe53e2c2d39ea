"""The report as one HTML page, without scripts or links to other files."""

import math
from base64 import b64encode
from collections.abc import Iterable, Mapping

from matplotlib.figure import Figure

from pyqmap._validation import summary, verdict_tables, verdicts
from pyqmap._validation.findings import Findings, Quantity, TargetFindings
from pyqmap._validation.notes import notes
from pyqmap._validation.plots import as_svg
from pyqmap._validation.verdict_tables import badge, heads, text

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1f24; background: #fff;
  max-width: 1120px; margin: 0 auto; padding: 8px 24px 48px; overflow-wrap: anywhere }
h1 { font-size: 26px; margin: 16px 0 4px }
h2 { font-size: 19px; margin: 32px 0 4px; padding-top: 12px; border-top: 1px solid #dcdfe4 }
p { margin: 6px 0; max-width: 90ch }
a { color: #1f66c1 }
nav a { font-size: 14px; margin-right: 10px; white-space: nowrap }
table { border-collapse: collapse; margin: 12px 0; font-variant-numeric: tabular-nums }
th, td { padding: 3px 10px; text-align: left; border-bottom: 1px solid #eceef1 }
thead th { white-space: nowrap; border-bottom: 1px solid #8b939e }
.number { text-align: right; white-space: nowrap }
.pass, .fail { color: #fff; border-radius: 4px; padding: 1px 8px; font-weight: 600;
  white-space: nowrap }
.pass { background: #1b7a3d }
.fail { background: #c62828 }
.failed { background: #fdecea; border-left: 4px solid #c62828; padding: 6px 12px; margin: 8px 0 }
.failed ul { margin: 2px 0; padding-left: 20px }
.limit, .about th { white-space: nowrap }
summary { cursor: pointer; padding: 2px 0 }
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
    links = (f'<a href="#s{index}">{title}</a>' for index, title in enumerate(sections))
    return "\n".join(
        [
            '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>Closure report</title><style>{_STYLE}</style></head><body>",
            f"<h1>Closure report {badge(findings.passed)}</h1>",
            f'<p class="aside">{summary.counted(findings)}.'
            + " Simulation is reweighted to the data&rsquo;s controls." * bool(findings.controls)
            + " Tails and cuts are ratios to the data.</p>",
            verdict_tables.failures(findings),
            verdict_tables.overview(findings),
            verdict_tables.cuts(findings),
            *(f'<p class="note">{text(note)}</p>' for note in notes(findings)),
            f"<nav>{' '.join(links)}</nav>",
            *(
                f'<h2 id="s{index}">{title}</h2>\n{body}'
                for index, (title, body) in enumerate(sections.items())
            ),
            "</body></html>\n",
        ]
    )


def _about(findings: Findings) -> str:
    rows = (
        f"<tr><th>{text(t)}</th><td>{text(words)}</td></tr>" for t, words in findings.about.items()
    )
    return f'<table class="about">{"".join(rows)}</table>'


def _checks(findings: Findings) -> str:
    return (
        "<p>The KS distance is the largest gap between two cumulative distributions. Chance alone "
        "exceeds its noise one time in twenty. Its limit is a tolerance "
        f"({verdicts.WHOLE_TOLERANCE}, or {verdicts.SLICE_TOLERANCE} in a slice, or "
        f"{verdicts.AUC_TOLERANCE} in AUC) plus what chance exceeds one time in "
        f"{1 / verdicts.FALSE_ALARMS:.0f}, allowing for the number of slices.</p>"
        "<p>The noise of a ratio is its standard error. Its limit adds in quadrature a tolerance "
        f"({verdicts.ratio_tolerance(0.03):.0%} for a share of 3%, and "
        f"{verdicts.ratio_tolerance(0.001):.0%} for 0.1%) and what chance exceeds one time in "
        f"{1 / verdicts.RATIO_FALSE_ALARMS:.0f}, allowing for the number of tails or cuts. A check "
        "has no power if the uncorrected simulation passes it too.</p>"
        + verdict_tables.details(findings)
    )


def _sections(findings: Findings, figures: Mapping[str, Figure]) -> dict[str, str]:
    def gallery(intro: str, kind: str, captions: Iterable[tuple[Quantity, str]]) -> str:
        shown = [
            _figure(figures[name], name, f"<b>{text(quantity.name)}</b>{caption}")
            for quantity, caption in captions
            if (name := f"{kind}/{quantity.name}") in figures
        ]
        return f'<p>{intro}</p><div class="figures">{"".join(shown)}</div>' if shown else ""

    targets = findings.targets
    return {
        "What is compared": _about(findings),
        "Distributions": gallery(
            "Bars are statistical errors, and the grey band is that of the data. Point masses "
            "and events beyond the axis stand in the narrow panel, on its own scale. Arrows mark "
            "ratios off the scale.",
            "distribution",
            ((target, _distances(target)) for target in targets),
        ),
        "Tails": gallery(
            "The share of events beyond the data&rsquo;s 3%, 1%, 0.3% and 0.1% quantiles, and its "
            "ratio to the data&rsquo;s. At fixed conditions, each event is compared with the "
            "quantile at its own controls and earlier targets. Grey is within the limit, and a red "
            "point is beyond it.",
            "tails",
            ((quantity, "") for quantity in findings.quantities),
        )
        + verdict_tables.tails(findings),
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
        "Checks and their limits": _checks(findings),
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
    unit = "Objects" if any(events.is_jagged for events in sides) else "Events"
    rows = {
        "Events given": [f"{events.table_rows:,}" for events in sides],
        f"{unit} compared": [f"{events.used:,}" for events in sides],
        f"Effective {unit.lower()}, after all weights": [
            f"{events.effective:,.0f}" for events in sides
        ],
        "Dropped for a non-finite value": [f"{events.dropped:,}" for events in sides],
        "Left out, where the other sample is sparse": [f"{e.uncovered:.2%}" for e in sides],
    }
    if findings.ranges:
        rows["Outside the training range"] = [_count(e.out_of_range or 0, e.used) for e in sides]
    for name, ends in (findings.ranges or {}).items():
        rows[f"&emsp;{text(name)}, from {ends[0]:.6g} to {ends[1]:.6g}"] = [
            _count(events.out_of_range_by_control[name], events.used) for events in sides
        ]
    body = "".join(
        f'<tr><td>{label}</td><td class="number">{sim}</td><td class="number">{data}</td></tr>'
        for label, (sim, data) in rows.items()
    )
    table = f"<table>{heads([''], ['Simulation', 'Data'])}{body}</table>"
    if findings.ranges is None:
        table += "<p>An imported map knows neither its training range nor its training events.</p>"
    return table


def _figure(figure: Figure, name: str, caption: str) -> str:
    source = f"data:image/svg+xml;base64,{b64encode(as_svg(figure)).decode()}"
    image = f'<img alt="{text(name)}" src="{source}">'
    return f"<figure>{image}<figcaption>{caption}</figcaption></figure>\n"


def _count(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.2%})"


def _number(value: float, spec: str) -> str:
    return format(value, spec) if math.isfinite(value) else "&ndash;"
