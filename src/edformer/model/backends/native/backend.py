"""Cuts work into passes of the compiled network, and shares them between threads where that pays."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

import numpy as np

from edformer.model.backends.backend import Step
from edformer.model.backends.cache import SPARE, slots_within
from edformer.model.backends.native.attention import CANDIDATES, RUN, STEP, WINDOW
from edformer.model.backends.native.blas import ONE_THREAD, link
from edformer.model.backends.native.network import AttentionCache, forward
from edformer.model.backends.native.parameters import load_parameters
from edformer.model.backends.options import BackendOptions
from edformer.model.features.packing import Scores
from edformer.model.features.specification import Tokens
from edformer.model.features.tags import TagSets
from edformer.model.folder.contents import ModelFolder
from edformer.model.network.constants import COORDINATES

PASS_TOKENS = 256  # the most tokens in a pass: more would not stay in the processor's cache
WORTH_A_THREAD = 40_000_000  # multiplications: about a millisecond
STEP_TOKENS = 8  # with more new tokens than this, it pays to make keys and values
STEP_COST = 2.5  # the cost of a step's token, which reads its slot from memory, if a window's costs 1


class NativeBackend:
    def __init__(self, folder: ModelFolder, tag_sets: TagSets, options: BackendOptions) -> None:
        link()
        self._parameters, self._tags = load_parameters(folder)
        self.tag_sets = TagSets(())
        self.use(tag_sets)
        self._columns, self._planes = len(folder.spec.columns), folder.preset.sources
        length, width = folder.spec.window.length, folder.preset.width
        self.attends = self._parameters.heads.matter
        self.slot_bytes = 4 * length * (self._planes * width + COORDINATES)
        self.slots = slots_within(options.cache_bytes if self.attends else 0, self.slot_bytes)
        self._cache = AttentionCache(
            np.zeros((self.slots * self._planes, length, width), np.float32),
            np.zeros((self.slots, length, COORDINATES), np.float32),
        )
        self._threads, self._helpers = options.threads, ThreadPoolExecutor(options.threads, "network")
        self._least_shared = WORTH_A_THREAD / sum(layer.size for layer in self._parameters.layers)  # tokens

    def use(self, tag_sets: TagSets) -> None:
        embedding, known = self._parameters.embedding, len(self.tag_sets.numbers)
        means = [self._tags[list(rows)].sum(0) / len(rows) for rows in islice(tag_sets.numbers, known, None)]
        if means:
            embedding = embedding._replace(tags=np.vstack([embedding.tags, *means]))
            self._parameters, self.tag_sets = self._parameters._replace(embedding=embedding), tag_sets

    def warm(self) -> None:
        self.windows([np.zeros((1, self._columns), np.float32)])

    def windows(self, windows: Sequence[Tokens]) -> list[Scores]:
        return self.steps([Step(tokens, SPARE, 0, len(tokens)) for tokens in windows])

    def steps(self, steps: Sequence[Step]) -> list[Scores]:
        kinds = [STEP if step.known and len(step.tokens) <= STEP_TOKENS else WINDOW for step in steps]
        return self._run(steps, kinds)

    def candidates(self, tokens: Tokens, slot: int, known: int) -> Scores:
        parts = np.array_split(tokens, math.ceil(len(tokens) / PASS_TOKENS))
        steps = [Step(part, slot, known, len(part)) for part in parts]
        return np.concatenate(self._run(steps, [CANDIDATES] * len(steps)))

    def clear(self, slot: int) -> None:
        self._cache.sources[slot * self._planes : (slot + 1) * self._planes] = 0
        self._cache.coordinates[slot] = 0

    def _run(self, steps: Sequence[Step], kinds: Sequence[int]) -> list[Scores]:
        results: dict[int, Scores] = {}

        def run_pass(members: list[int]) -> None:
            runs, start, ends = [], 0, [0]
            for at in members:
                tokens, slot, known, wanted = steps[at]
                stop = start + len(tokens)
                first = start if kinds[at] == STEP else stop - wanted
                runs.append((kinds[at], start, first, stop, slot, known))
                ends.append(ends[-1] + stop - first)
                start = stop
            tokens = np.concatenate([steps[at].tokens for at in members])
            scores = forward(self._parameters, self._cache, np.array(runs, RUN), tokens)
            for at, end in zip(members, ends[1:], strict=True):
                results[at] = scores[end - steps[at].wanted : end]

        costs = [
            len(step.tokens) * (STEP_COST if kind == STEP else 1)
            for step, kind in zip(steps, kinds, strict=True)
        ]
        threads = max(1, min(self._threads, int(sum(costs) / self._least_shared)))
        passes = _passes(costs, threads * math.ceil(sum(costs) / PASS_TOKENS / threads))
        calls = [partial(run_pass, sorted(one, key=kinds.__getitem__)) for one in passes]
        with ONE_THREAD:
            if len(calls) == 1:
                calls[0]()
            else:
                self._share(calls, threads)
        return [results[at] for at in range(len(steps))]

    def _share(self, calls: Sequence[Callable[[], None]], threads: int) -> None:
        """Runs the calls on this thread and on helpers, but waits for no helper busy for another caller."""
        left = deque(calls)

        def work() -> None:
            while True:
                try:
                    call = left.popleft()
                except IndexError:
                    return
                call()

        helpers = [self._helpers.submit(work) for _ in range(min(threads, len(calls)) - 1)]
        try:
            work()
        finally:  # no helper may go on writing to a slot that its caller has given back
            left.clear()
            failures = [helper.exception() for helper in helpers if not helper.cancel()]
        for failure in filter(None, failures):
            raise failure


def _passes(costs: Sequence[float], count: int) -> list[list[int]]:
    """Deals the indices of `costs` into `count` lists of about equal cost: largest first, to the cheapest."""
    if count == 1:
        return [list(range(len(costs)))]
    passes: list[tuple[float, list[int]]] = [(0.0, []) for _ in range(min(count, len(costs)))]
    for at in sorted(range(len(costs)), key=costs.__getitem__, reverse=True):
        total, members = passes[0]
        heapq.heapreplace(passes, (total + costs[at], [*members, at]))
    return [members for _, members in passes]
