"""Invented histories, and ways to put them into a store and to watch or harm it."""

import numpy as np

from edformer.events import LECTURE, UNKNOWN, Log, blank_events
from edformer.ids import code_of
from edformer.learners.transfer import import_log
from edformer.stores.store import Write, new_version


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
    assert store.write([Write(key, version, new_version(), {field: change(fields[field])})]) == [True]


class Watched:
    """A real store, whose calls and bytes are counted, and which lets a rival act just before a write."""

    def __init__(self, store):
        self.store, self.keys = store, store.keys
        self.before_write = lambda writes: None
        self.reset()

    def reset(self):
        self.calls, self.bytes = [], 0

    def read(self, reads):
        found = self.store.read(reads)
        self._note("read", [value for one in found for value in one.values])
        return found

    def read_whole(self, keys):
        records = self.store.read_whole(keys)
        self._note("read_whole", [value for record in records for value in record.fields.values()])
        return records

    def write(self, writes):
        self._note("write", [value for write in writes for value in write.fields.values()])
        self.before_write(writes)
        return self.store.write(writes)

    def _note(self, call, values):
        self.calls.append(call)
        self.bytes += sum(len(value or b"") for value in values)
