"""Which figures the closure report has, and their names."""

from matplotlib.figure import Figure

from pyqmap._validation.checks.columns import ColumnsCheck
from pyqmap._validation.checks.controls import ControlsCheck
from pyqmap._validation.checks.correlations import CorrelationsCheck
from pyqmap._validation.checks.findings import ClosureFindings
from pyqmap._validation.report.figures import style
from pyqmap._validation.report.figures.correction import correction_figure
from pyqmap._validation.report.figures.correlations import correlation_figure
from pyqmap._validation.report.figures.distribution import distribution_figure
from pyqmap._validation.report.figures.flatness import flatness_figure
from pyqmap._validation.report.figures.profiles import profile_figure
from pyqmap._validation.report.figures.tails import tail_figure


def draw(findings: ClosureFindings) -> dict[str, Figure]:
    columns, correlations = findings[ColumnsCheck], findings[CorrelationsCheck]
    figures = {}
    with style.applied():
        for target in columns.targets:
            name = target.name
            figures[f"distribution/{name}"] = distribution_figure(name, target.histogram)
            if target.profiles:
                figures[f"profiles/{name}"] = profile_figure(target)
            figures[f"flatness/{name}"] = flatness_figure(target)
            figures[f"correction/{name}"] = correction_figure(name, target.shifts)
        if len(correlations.inputs) > 1:
            figures["correlations"] = correlation_figure(correlations)
        for column in columns.derived:
            name = column.name
            figures[f"distribution/{name}"] = distribution_figure(name, column.histogram)
        for column in columns.judged:
            if column.all_tails:
                figures[f"tails/{column.name}"] = tail_figure(column)
        for name, _, histogram in findings[ControlsCheck].reweighted:
            figure = distribution_figure(name, histogram, style.REWEIGHTING)
            figures[f"distribution/{name}"] = figure
    return figures
