import json
import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Option

from edformer.cli.log_options import reads_log
from edformer.cli.progress import progress
from edformer.model.attributes import Roles
from edformer.training.datasets.log_files import LogFiles

if TYPE_CHECKING:
    from edformer.client.http import Client


@reads_log
def command(
    log: LogFiles,
    url: Annotated[str, Option("--url", help="The running service.")],
    group_size: Annotated[int, Option(min=1, help="Learners in a group.")] = 30,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Write every prediction to a CSV file.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    api_key: Annotated[str | None, Option(envvar="EDFORMER_API_KEY", help="The service's key.")] = None,
) -> None:
    """Play a log against a running service, which records it, and score the predictions."""
    import numpy as np

    from edformer.client.http import Client
    from edformer.training.datasets.layouts.groups import is_group_file
    from edformer.training.evaluation.scores import score

    with Client(url, api_key) as client:
        client.wait_until_ready()
        play = _play_groups if is_group_file(log.path) else _play_log
        outcomes, predicted, count, seconds = play(client, log, group_size, predictions)
    unscored = {"rows": 0, "auc": None, "log_loss": None, "accuracy": None}
    summary = asdict(score(np.asarray(outcomes), np.asarray(predicted))) if len(outcomes) else unscored
    summary |= {"predictions": count, "seconds": seconds, "predictions_per_second": count / seconds}
    if as_json:
        print(json.dumps(summary))
    else:
        for name, value in summary.items():
            print(f"{name.replace('_', ' '):<24}{round(value, 4) if value is not None else '-'}")


def _play_log(client: "Client", log: LogFiles, size: int, file: Path | None) -> tuple[Any, Any, int, float]:
    """The known outcomes, their predictions, how many predictions there were, and the seconds they took."""
    import numpy as np

    from edformer.client.replay import from_empty_histories, replay
    from edformer.model.dataset import blocks
    from edformer.model.events import QUESTION, UNKNOWN
    from edformer.training.datasets.predictions import PredictionsFile

    roles = client.model()["attribute_roles"]
    dataset = log.expecting(cast(Roles, roles)).open()
    outcomes, predicted, count, seconds = [], [], 0, 0.0
    with ExitStack() as stack:
        rows = stack.enter_context(PredictionsFile(file)) if file else None
        advance = stack.enter_context(progress("Replaying", dataset.event_count))
        for block in blocks(dataset):
            with from_empty_histories(client, block) as played:
                began = time.perf_counter()
                served = replay(client, played, size, advance, roles)
                seconds += time.perf_counter() - began
            if rows:
                rows.add(block, served)
            known = block.events["outcome"] != UNKNOWN
            outcomes.append(block.events["outcome"][known])
            predicted.append(served[known])
            count += int((block.events["kind"] == QUESTION).sum())
    return np.concatenate(outcomes), np.concatenate(predicted), count, seconds


def _play_groups(
    client: "Client", log: LogFiles, _size: int, file: Path | None
) -> tuple[Any, Any, int, float]:
    """Like `_play_log`, for a file of groups. The last group has no outcomes, so the CSV has blanks."""
    from edformer.client.replay import replay_bodies
    from edformer.training.datasets.layouts.groups import read_groups
    from edformer.training.datasets.predictions import PredictionsFile

    bodies = read_groups(log.path)
    with ExitStack() as stack:
        rows = stack.enter_context(PredictionsFile(file)) if file else None
        began = time.perf_counter()
        played = replay_bodies(client, bodies)
        seconds = time.perf_counter() - began
        if rows:
            rows.add_rows(
                (said["row_id"], said["user_id"], row["content_id"], outcome, said["answered_correctly"])
                for row, said, outcome in played
            )
    known = [(outcome, said["answered_correctly"]) for _, said, outcome in played if outcome is not None]
    return [outcome for outcome, _ in known], [said for _, said in known], len(played), seconds
