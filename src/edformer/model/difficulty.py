"""The difficulties that authors give their questions, as easiness in logits."""

import math
from collections.abc import Mapping

USUAL_EASINESS = 0.6  # where nothing is known: about 65% right
QUESTION_PRIOR = 1.2  # the precision of a normal prior on a question's easiness, around what is suggested
WORDS = {"very easy": -2, "easy": -1, "medium": 0, "moderate": 0, "hard": 1, "very hard": 2}
WORDS |= {"difficult": 1, "very difficult": 2}
_STEP = 0.8  # logits between easy and medium
_FURTHEST = 4.0  # logits from an even chance


def as_easiness(given: Mapping[str, str | float]) -> tuple[str, dict[str, float]]:
    """A description of the scale that the difficulties seem to use, and each question's easiness."""
    numbers = {id_: one for id_, one in given.items() if isinstance(one, float)}
    reading, easiness = _on_their_scale(numbers) if numbers else ("words", {})
    easiness |= {
        id_: USUAL_EASINESS - _STEP * WORDS[one] for id_, one in given.items() if isinstance(one, str)
    }
    return reading, {id_: min(max(value, -_FURTHEST), _FURTHEST) for id_, value in easiness.items()}


def _on_their_scale(numbers: Mapping[str, float]) -> tuple[str, dict[str, float]]:
    low, high = min(numbers.values()), max(numbers.values())
    if low < 0 and max(-low, high) <= 10:
        return "logits, where 0 is an even chance", {id_: -number for id_, number in numbers.items()}
    if low >= 0 and high <= 1 and set(numbers.values()) - {0, 1}:
        chances = {id_: min(max(number, 0.01), 0.99) for id_, number in numbers.items()}
        return "chances of a wrong answer", {id_: math.log(1 / wrong - 1) for id_, wrong in chances.items()}
    middle, step = (low + high) / 2, min(_STEP, 4 * _STEP / (high - low)) if high > low else 0
    scale = f"a scale from {low:g}, the easiest, to {high:g}"
    return scale, {id_: USUAL_EASINESS - step * (number - middle) for id_, number in numbers.items()}
