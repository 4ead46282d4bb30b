"""Invented histories, and ways to put them into a store and to watch or harm it."""

from itertools import chain

import numpy as np

from edformer.model.events import LECTURE, UNKNOWN, Log, blank_events
from edformer.model.ids import code_of
from edformer.state.importing import import_log
from edformer.state.stores.store import Write, new_version


def invented(count, seed=0, first_row=0):
    """Events with repeats, bundles, lectures and pending answers, and the text of their hashed row ids."""
    random, events = np.random.default_rng(seed), blank_events(count)
    numbers = np.arange(first_row, first_row + count)
    names = {code_of(f'row\n"{number}'): f'row\n"{number}' for number in numbers[numbers % 50 == 7]}
    events["row"] = numbers
    events["row"][numbers % 50 == 7] = list(names)
    events["content"], events["option"] = random.integers(65, size=count), random.integers(4, size=count)
    events["container"], events["time"] = np.cumsum(random.random(count) < 0.6) + first_row, numbers * 9000
    events["outcome"] = random.choice([0, 1, 1, 1, UNKNOWN], count)
    lectures = (random.random(count) < 0.05) & (numbers % 10 > 0)  # every tenth event is a question
    events["kind"][lectures], events["outcome"][lectures] = LECTURE, UNKNOWN
    return events, names


def fill(store, learner_id, events, names, featuriser=None):
    list(import_log(store, Log([learner_id], np.array([0, len(events)]), events, names), featuriser))


def harm(store, key, field, change):
    [(version, fields)] = store.read_whole([key])
    assert store.write([Write(key, version, new_version(), {field: change(fields.get(field))})]) == [True]


class Watched:
    """A real store, whose calls and bytes are counted, and which lets a rival act just before a write."""

    def __init__(self, store):
        self.store, self.keys, self.purge, self.is_atomic = store, store.keys, store.purge, store.is_atomic
        self.before_write = lambda writes: None
        self.reset()

    def reset(self):
        self.calls, self.bytes = [], 0

    def read(self, reads):
        found = self.store.read(reads)
        pairs = zip(reads, found, strict=True)
        self._note("read", [zip(read.fields, one.values, strict=True) for read, one in pairs])
        return found

    def read_whole(self, keys):
        records = self.store.read_whole(keys)
        self._note("read_whole", [record.fields.items() for record in records])
        return records

    def write(self, writes, together=False):
        if not writes:
            return []
        self._note("write", [write.fields.items() for write in writes])
        self.before_write(writes)
        return self.store.write(writes, together)

    def _note(self, call, records):
        self.calls.append(call)
        for _, value in chain(*records):
            self.bytes += len(value or b"")
