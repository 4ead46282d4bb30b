"""Splits a log for fine-tuning, so that no answer that the model has learnt counts again."""

import numpy as np

from edformer.errors import EdFormerError
from edformer.model.dataset import Dataset, blocks
from edformer.model.folder.contents import Export, ModelFolder
from edformer.model.folder.watermarks import read_watermarks
from edformer.training.datasets.notes import Warn
from edformer.training.evaluation.answers import QuestionNumbers
from edformer.training.fit.data.split import SplitDataset, split_learners


def split_new_events(
    base: ModelFolder, dataset: Dataset, share: float | None, force: bool, say: Warn
) -> SplitDataset:
    if base.export == Export.ONLY_ITSELF:
        raise EdFormerError(f"{base.path} is of an early kind that cannot be fine-tuned: leave out --from")
    for name, role in dataset.roles.items():
        if base.spec.roles.get(name) != role.removeprefix("surely-"):
            raise EdFormerError(
                f"{base.path} does not read {name!r} in that way, and fine-tuning keeps a model's inputs: "
                "leave out --from"
            )
    watermarks = read_watermarks(base)
    if not watermarks.complete:
        if not force and _has_as_many_answers(dataset, base):
            raise EdFormerError(
                f"{base.path} does not record what it was trained on, and the log has enough answers to each "
                "question to hold all of that, which would count twice. Train afresh, without --from, or "
                "give --force if these answers are new to it"
            )
        say(f"warning: {base.path} does not record all that it was trained on: any of that here counts twice")
    data = split_learners(dataset, share, watermarks.trained)
    if learnt := dataset.event_count - data.new_events:
        say(f"{base.path} has already learnt {learnt:,} of the log's events, so those are only history")
    return data


def _has_as_many_answers(dataset: Dataset, base: ModelFolder) -> bool:
    numbers, missing = QuestionNumbers(base.vocabulary.questions), np.array(base.vocabulary.support)
    for log in blocks(dataset):
        missing -= np.bincount(numbers.of_listed_answers(log.events)[1], minlength=len(missing))
    return bool((missing <= 0).all())
