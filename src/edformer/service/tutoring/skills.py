"""The model's questions by part and by tag, for narrowing a ranking or a choice."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from edformer.errors import EdFormerError
from edformer.model.catalogue import Content
from edformer.model.ids import Id, as_id, code_of


class SkillIndex:
    """Questions are named by their codes."""

    def __init__(self, trained: Iterable[str], listed: Mapping[str, Content]) -> None:
        self.ids = {code_of(text): as_id(text) for text in (*listed, *trained)}
        self.in_use = dict(self.ids)
        self.parts: dict[str, list[int]] = defaultdict(list)
        self.tags: dict[str, list[int]] = defaultdict(list)
        for text in listed:
            if listed[text].retired:
                del self.in_use[code_of(text)]
            if (part := listed[text].part) is not None:
                self.parts[part].append(code_of(text))
            for tag in dict.fromkeys(listed[text].tags):
                self.tags[tag].append(code_of(text))

    def members(self, kind: str, topic: Id) -> list[int]:
        """The questions of a part or a tag."""
        if not (members := (self.parts if kind == "part" else self.tags).get(str(topic))):
            raise EdFormerError(f"no question in the catalogue has the {kind} {topic!r}", kind)
        return members
