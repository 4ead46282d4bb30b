"""A token names its set of tags by one number, so a question with hundreds of tags widens no token."""

from collections.abc import Iterable

import numpy as np

from edformer.model.features.specification import Tokens

MOST_USUAL_TAGS = 16


class TagSets:
    """The distinct lists of tags in a catalogue, as rows of the tags' embedding. Set 0 is empty."""

    def __init__(self, lists: Iterable[tuple[int, ...]], earlier: Iterable[tuple[int, ...]] = ((),)) -> None:
        """The `earlier` sets keep their numbers."""
        ordered = list(dict.fromkeys([*earlier, *sorted(set(lists))]))
        self.numbers = {tags: number for number, tags in enumerate(ordered)}
        self.counts = np.array([len(tags) for tags in ordered], np.int32)
        self.starts = (np.cumsum(self.counts) - self.counts).astype(np.int32)
        self.rows = np.array([row for tags in ordered for row in tags], np.int32)  # all sets, end to end

        usual = max(1, int(self.counts[self.counts <= MOST_USUAL_TAGS].max()))
        self.widths = sorted({usual, max(usual, int(self.counts.max()))})
        """The numbers of tags to which a batch may pad its tokens. At most two, since each is compiled."""
        self._usual = self._padded(np.arange(len(ordered)), usual)

    def grown(self, lists: Iterable[tuple[int, ...]]) -> "TagSets":
        new = set(lists) - self.numbers.keys()
        return TagSets(new, self.numbers) if new else self

    def listed(self, tokens: Tokens) -> Tokens:
        """Tokens of any leading shape, with their tags, padded with 0, in place of the set's number."""
        sets = tokens[..., -1].astype(np.intp)
        wide = len(self.widths) > 1 and self.counts[sets].max() > self.widths[0]
        tags = self._padded(sets, self.widths[1]) if wide else self._usual[sets]
        return np.concatenate([tokens[..., :-1], tags], -1)

    def _padded(self, sets: np.ndarray, width: int) -> Tokens:
        places = np.arange(width)
        real = places < self.counts[sets][..., None]
        tags = np.zeros(real.shape, np.float32)
        tags[real] = self.rows[(self.starts[sets][..., None] + places)[real]]
        return tags
