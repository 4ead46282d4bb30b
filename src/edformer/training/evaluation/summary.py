"""An evaluation as JSON, and as text for a terminal."""

from dataclasses import asdict
from typing import Any

from edformer.model.folder.contents import ModelFolder
from edformer.training.datasets.notes import aligned
from edformer.training.evaluation.evaluate import Evaluation
from edformer.training.evaluation.groups import GroupScores, Interval
from edformer.training.evaluation.scores import Scores

COLUMNS = ["AUC", "log loss", "accuracy", "calibration error"]
GROUP_COLUMNS = ["answers", "learners", "AUC", "log loss", "predicted less observed", "calibration error"]
BASELINES = {
    "learner_mean": "learner's mean so far",
    "question_mean": "question's mean",
    "elo": "Elo ratings",
}


def json_summary(folder: ModelFolder, result: Evaluation) -> dict[str, Any]:
    by = {
        column: {value: _flat(asdict(group)) for value, group in groups.items()}
        for column, groups in result.by.items()
    }
    return _flat(asdict(result), model_version=folder.version) | {"by": by}


def _flat(fields: dict[str, Any], **more: Any) -> dict[str, Any]:
    """The fields as JSON gives them back, with the scores at the top."""
    fields["calibration"] = [bin_._asdict() for bin_ in fields["calibration"]]
    fields |= {name: list(value) for name, value in fields.items() if isinstance(value, tuple)}
    return {**fields.pop("scores"), **more, **fields}


def text_summary(result: Evaluation) -> str:
    lines = [score_table(beside_baselines(result)), "", *remarks(result)]
    for column, groups in result.by.items():
        table = [[column, *GROUP_COLUMNS], *([value, *group_figures(one)] for value, one in groups.items())]
        lines += ["", aligned(table)]
    return "\n".join(lines)


def group_figures(group: GroupScores) -> list[str]:
    """One for each of GROUP_COLUMNS."""

    def shown(value: float | None, interval: Interval, form: str = ".3f") -> str:
        bounds = f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else ""
        return "n/a" if value is None else f"{value:{form}}{bounds}"

    return [
        f"{group.scores.rows:,}",
        f"{group.learners:,}",
        shown(group.scores.auc, group.auc_interval),
        shown(group.scores.log_loss, group.log_loss_interval),
        shown(group.bias, group.bias_interval, "+.3f"),
        shown(group.scores.calibration_error, None),
    ]


def score_table(rows: dict[str, Scores]) -> str:
    table = {"": COLUMNS} | {name: figures(scores) for name, scores in rows.items()}
    lines = [
        f"{name:<28}"
        + "".join(cell.rjust(max(len(head), 6) + 3) for cell, head in zip(row, COLUMNS, strict=True))
        for name, row in table.items()
    ]
    return "\n".join(lines)


def beside_baselines(result: Evaluation) -> dict[str, Scores]:
    return {"EdFormer": result.scores} | {
        BASELINES[name]: scores for name, scores in result.baselines.items()
    }


def figures(scores: Scores) -> list[str]:
    """One for each of COLUMNS."""
    values = [scores.auc, scores.log_loss, scores.accuracy, scores.calibration_error]
    return ["n/a" if value is None else f"{value:.4f}" for value in values]


def remarks(result: Evaluation) -> list[str]:
    lines = [f"Answers: {result.scores.rows:,}. Learners: {result.learners:,}."]
    if result.auc_interval is not None:
        lines.append("The AUC's 95% interval by learner is {:.4f} to {:.4f}.".format(*result.auc_interval))
    if result.option_accuracy is not None:
        lines.append(f"The likeliest option was the one chosen in {result.option_accuracy:.1%} of answers.")
    if result.score_error is not None:
        lines.append(f"The root mean square error of the expected score is {result.score_error:.4f}.")
    lines += [
        f"The model reads {name!r}, and only {share:.0%} of the answers have a value that it knows."
        for name, share in result.attributes_found.items()
        if share < 0.8
    ]
    if result.unknown_rows:
        lines.append(f"Answers to questions that the model was not trained on: {result.unknown_rows:,}.")
    return lines
