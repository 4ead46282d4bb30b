"""The model's questions by part and by tag: what can be ranked, and what mastery is measured on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from hashlib import blake2b

from edformer.api.replies import Masteries, Mastery
from edformer.catalogue import Content
from edformer.ids import as_id, code_of

SAMPLE = 16
"""Questions sampled from each part and tag."""


class SkillIndex:
    """Questions are named by their codes."""

    def __init__(self, trained: Iterable[str], listed: Mapping[str, Content]) -> None:
        self.ids = {code_of(text): as_id(text) for text in (*listed, *trained)}
        self.parts: dict[str, list[int]] = defaultdict(list)
        self.tags: dict[str, list[int]] = defaultdict(list)
        # In the order of a hash, the first few are a fair sample, the same for every learner and model.
        for text in sorted(listed, key=lambda text: blake2b(text.encode(), digest_size=8).digest()):
            if (part := listed[text].part) is not None:
                self.parts[part].append(code_of(text))
            for tag in dict.fromkeys(listed[text].tags):
                self.tags[tag].append(code_of(text))
        topics = (*self.parts.values(), *self.tags.values())
        self.sample = sorted({question for questions in topics for question in questions[:SAMPLE]})

    def mastery(self, scores: Mapping[int, float], attempts: Counter[int]) -> Masteries:
        """From the probability of each sampled question, and how often each question was answered."""

        def summary(topics: Mapping[str, list[int]]) -> list[Mastery]:
            return [
                Mastery(
                    id=as_id(name),
                    mastery=sum(scores[question] for question in questions[:SAMPLE])
                    / len(questions[:SAMPLE]),
                    attempts=sum(attempts.get(question, 0) for question in questions),
                )
                for name, questions in sorted(topics.items(), key=lambda topic: _natural(topic[0]))
            ]

        return Masteries(parts=summary(self.parts), tags=summary(self.tags))


def _natural(name: str) -> tuple[bool, int | str]:
    id_ = as_id(name)
    return isinstance(id_, str), id_
