"""Turns a learner's events into tokens, for one model and catalogue."""

from collections.abc import Collection
from copy import copy
from dataclasses import dataclass
from hashlib import blake2b
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edformer.errors import EdFormerError
from edformer.model.catalogue import Catalogue
from edformer.model.events import Events, blank_events
from edformer.model.features import scan
from edformer.model.features.attribute_inputs import AttributeInputs, without_values
from edformer.model.features.cells import CELL
from edformer.model.features.contexts import CONTEXT, NO_CONTEXTS, Contexts
from edformer.model.features.inputs import COLUMNS, CONTEXTS
from edformer.model.features.items import item_table
from edformer.model.features.own_inputs import own_columns, sizes_of
from edformer.model.features.scan import State
from edformer.model.features.specification import Specification, Tokens
from edformer.model.features.tags import TagSets
from edformer.model.features.vocabulary import Vocabulary
from edformer.model.ids import code_of

_SERIALS = count(1)


@dataclass(frozen=True)
class FeatureSettings:
    """Fixed at training, and stored with the model."""

    current_gap: bool = True  # whether a token may show its own event's time
    # Whether training saw each signal. If not, it is ignored when it is sent later.
    chosen_options: bool = True
    times: bool = True
    elapsed: bool = True
    explanations: bool = True
    lectures: bool = True
    dates: bool = False  # whether times counted from 1970, so that one in seconds can be detected
    longest_gap: int | None = None  # the most ms between two events of a learner; None in older folders
    pass_mark: float = 0.5  # the score from which an answer that comes with no outcome is right


class Featuriser:
    def __init__(
        self,
        spec: Specification,
        vocabulary: Vocabulary,
        catalogue: Catalogue,
        settings: FeatureSettings,
        contexts: Contexts = NO_CONTEXTS,
    ) -> None:
        items, tag_sets = item_table(vocabulary, catalogue, TagSets(()))
        contexts = np.concatenate([np.zeros(1, CONTEXT), contexts])
        seen = {
            scan.TIMES: settings.times,
            scan.ELAPSED: settings.elapsed,
            scan.EXPLANATIONS: settings.explanations,
            scan.LECTURES: settings.lectures,
        }
        self._items = scan.Items(
            items,
            scan.index_of(items, 2),
            tag_sets.rows,
            2 * (2 + vocabulary.options + len(vocabulary.parts) + len(vocabulary.tags)),
            settings.current_gap,
            vocabulary.options if settings.chosen_options else 0,
            sum(signal for signal in seen if not seen[signal]),
            contexts,
            scan.index_of(contexts, 1),
            sizes_of(spec),
        )
        self._questions = frozenset(key for key in items["key"][2:].tolist() if key >= 0)
        places = {one: at for at, one in enumerate([*COLUMNS, *own_columns(spec.attributes, spec.groups)])}
        self._columns = (
            None if spec.columns == tuple(places) else np.array([places[one] for one in spec.columns])
        )
        self.attributes = AttributeInputs(spec.attributes)
        """Events must pass through this before they are made into tokens."""

        self.spec, self.settings, self.tag_sets = spec, settings, tag_sets
        rule = spec.version, spec.window.length, spec.window.stride, str(CELL.descr), *spec.attributes
        self.stamp = blake2b(repr((rule, self._items[3:7])).encode(), digest_size=8).digest()
        """A scan's state suits any featuriser with the same stamp, and the same `marks` for its events."""
        self.serial = 0
        """It rises with each edit, so that `first_changed` can tell what has changed since another."""

    def edited(
        self, vocabulary: Vocabulary, catalogue: Catalogue, changed: Collection[str], tag_sets: TagSets
    ) -> Self:
        """The same model's featuriser, after changes to some questions. `tag_sets` must include its own."""
        new, trained = copy(self), set(vocabulary.questions).intersection(changed)
        gone = [code_of(id_) for id_ in changed if id_ not in trained and id_ not in catalogue.questions]
        rows, new.tag_sets = item_table(vocabulary, catalogue, tag_sets, changed)
        new.serial, items = next(_SERIALS), self._items.items.copy()
        at = self._rows(rows["key"])
        rows["since"] = np.where(rows["mark"] == items["mark"][at], items["since"][at], new.serial)
        items[at[at > 0]] = rows[at > 0]
        items = np.concatenate([items, rows[at == 0]])
        new._items = self._items._replace(
            items=items, item_index=scan.index_of(items, 2), tag_rows=new.tag_sets.rows
        )
        new._questions = (self._questions | set(rows["key"].tolist())).difference(gone)
        return new

    def first_changed(self, events: Events, serial: int) -> int | None:
        """The index of the first event that the featuriser with that serial may have seen otherwise."""
        changed = self._items.items["since"][scan.rows_of(*self._items[:2], events)] > serial
        return 0 if serial > self.serial else int(changed.argmax()) if changed.any() else None

    def marks(self, events: Events) -> bytes:
        return self._items.items["mark"][scan.rows_of(*self._items[:2], without_values(events))].tobytes()

    def easiness(self, questions: NDArray[np.int64]) -> NDArray[np.float32]:
        return self._items.items["easiness"][self._rows(questions)]

    def _rows(self, questions: NDArray[np.int64]) -> NDArray[np.int32]:
        events = blank_events(len(questions))
        events["content"] = questions
        return scan.rows_of(*self._items[:2], events)

    def warm(self) -> None:
        scan.warm(self._items)

    def knows(self, question: int) -> bool:
        """Whether the question with this code was trained on or is in the catalogue."""
        return question in self._questions

    def history_tokens(self, events: Events) -> Tokens:
        """The tokens of a whole history."""
        return self.tokens_at(events, np.arange(len(events)))

    def tokens_at(self, events: Events, wanted: NDArray[np.int64]) -> Tokens:
        """The tokens of the events at the sorted indices `wanted` in a whole history."""
        tokens = self.scan(State(), events, wanted)
        if not (finite := np.isfinite(tokens)).all():
            names = [self.spec.columns[at].name for at in np.flatnonzero(~finite.all(0))]
            raise EdFormerError(
                f"the model's input is not finite in {', '.join(map(repr, names[:5]))}"
                + f" and {len(names) - 5} more columns" * (len(names) > 5)
                + ": the figures that were measured for its questions or contexts are unsound"
            )
        return tokens

    def context_keys(self, events: Events) -> NDArray[np.int64]:
        """[events, contexts]: the keys that the tokens of a whole history look up."""
        keys = np.zeros((len(events), CONTEXTS), np.int64)
        scan.scan(self._items._replace(sizes=(0, 0, 0)), State(), events, np.arange(len(events)), keys=keys)
        return keys

    def scan(
        self,
        state: State,
        events: Events,
        wanted: NDArray[np.int64],
        source: State | None = None,
        candidates: int = 0,
    ) -> Tokens:
        """Goes on from `state`, and gives the wanted tokens. `scan.scan` explains the arguments."""
        rows = scan.scan(self._items, state, events, wanted, candidates=candidates, source=source)
        return rows if self._columns is None else rows.take(self._columns, 1)

    def tensors(self, tokens: Tokens) -> dict[str, NDArray[Any]]:
        """Tokens of any leading shape, as the network's named inputs."""
        counts, ratios, ids = self.spec.split(self.tag_sets.listed(tokens))
        return {"counts": counts.copy(), "ratios": ratios.copy(), "ids": ids.astype(np.int32)}
