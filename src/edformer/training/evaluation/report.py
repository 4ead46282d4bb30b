"""An evaluation as one HTML page that needs no other file, and no script."""

import io
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from itertools import islice

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from edformer.model.folder.contents import ModelFolder
from edformer.training.evaluation.evaluate import Evaluation
from edformer.training.evaluation.groups import GroupScores
from edformer.training.evaluation.record import TrainingRecord
from edformer.training.evaluation.scores import CalibrationBin
from edformer.training.evaluation.summary import (
    COLUMNS,
    GROUP_COLUMNS,
    beside_baselines,
    figures,
    group_figures,
    remarks,
)

_MOST_DRAWN = 6


def report_page(folder: ModelFolder, record: TrainingRecord, result: Evaluation, log_name: str) -> str:
    def curves(measure: str, label: str) -> Callable[[Axes], None]:
        return lambda axes: _draw_curves(axes, record, folder.scores["epoch"], measure, label)

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    return template.render(
        folder=folder,
        log_name=log_name,
        result=result,
        columns=COLUMNS,
        figures=figures,
        overall=beside_baselines(result),
        remarks=remarks(result),
        loss_chart=_chart(curves("log_loss", "log loss")),
        auc_chart=_chart(curves("auc", "AUC")),
        calibration_chart=_chart(lambda axes: _draw_calibration(axes, {"EdFormer": result.calibration})),
        group_columns=GROUP_COLUMNS,
        group_figures=group_figures,
        group_charts={column: _chart(partial(_draw_groups, groups)) for column, groups in result.by.items()},
        most_drawn=_MOST_DRAWN,
    )


def _chart(draw: Callable[[Axes], None]) -> str:
    """An SVG image, as a data URL."""
    figure = Figure(figsize=(4.6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    draw(axes)
    axes.legend(frameon=False)
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"


def _draw_curves(axes: Axes, record: TrainingRecord, kept: int, measure: str, label: str) -> None:
    numbers = [epoch.number for epoch in record.epochs]
    for name, style in [("new_learners", "o-"), ("known_learners", "s-")]:
        values = [getattr(getattr(epoch.validation, name), measure, None) for epoch in record.epochs]
        if None not in values:
            axes.plot(numbers, np.array(values), style, markersize=4, label=name.replace("_", " "))
    if measure == "log_loss":
        losses = [epoch.training_loss or float("nan") for epoch in record.epochs]
        axes.plot(numbers, losses, "^-", markersize=4, color="0.4", label="training")
    axes.axvline(kept, color="0.6", linestyle=":", label="epoch kept")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="epoch", ylabel=label)


def _draw_groups(groups: dict[str, GroupScores], axes: Axes) -> None:
    """Lines are named after the table's rows, since a value may be in a script that the font lacks."""
    largest = islice(groups.values(), _MOST_DRAWN)
    _draw_calibration(axes, {f"row {number}": one.calibration for number, one in enumerate(largest, 1)})


def _draw_calibration(axes: Axes, lines: dict[str, list[CalibrationBin]]) -> None:
    axes.plot([0, 1], [0, 1], ":", color="0.6", label="perfect")
    for label, bins in lines.items():
        _, predicted, observed = zip(*bins, strict=True)
        axes.plot(predicted, observed, "o-", markersize=4, label=label)
    axes.set(xlabel="mean prediction", ylabel="share of right answers", xlim=(0, 1), ylim=(0, 1))
