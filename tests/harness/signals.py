"""A simulated log in which a product's own signals tell what the outcomes alone do not."""

import numpy as np
import polars as pl

FLAGS = "--before", "device", "--question-attribute", "template", "--pass-mark", "0.5"
QUESTIONS, TEMPLATES = 60, 12
_TEMPLATE_EASINESS = np.linspace(-1.5, 1.5, TEMPLATES)


def log_with_signals(learners, length, seed=0):
    """Hints and scores measure a form that drifts, a phone lowers the chance, and templates differ.

    Some steps are still open when the next begins, and some pairs of questions are shown together.
    """
    random, shape = np.random.default_rng(seed), (learners, length)
    form = np.cumsum(random.normal(0, 0.25, shape), 1) % 4 - 2
    question, phone = random.integers(QUESTIONS, size=shape), random.random(shape) < 0.3
    logit = form + _TEMPLATE_EASINESS[question % TEMPLATES] - 1.2 * phone + 0.8
    right = random.random(shape) < 1 / (1 + np.exp(-logit))
    container = np.cumsum(random.random(shape) < 0.85, 1)
    time = 1_700_000_000_000 + 60_000 * container
    credit = (0.25 + form / 10 + random.normal(0, 0.05, shape)).clip(0, 0.49)
    columns = {
        "user_id": np.indices(shape)[0] + 1000 * seed,
        "row_id": np.indices(shape)[1],
        "content_id": question,
        "task_container_id": container,
        "timestamp": time,
        "end_time": time + np.where(random.random(shape) < 0.1, 90_000, 20_000),
        "score": (credit + 0.5 * right).round(2),
        "skill_id": question % 5,
        "hints": random.poisson(np.exp(0.7 - form)),
        "device": np.where(phone, "phone", "laptop"),
        "template": question % TEMPLATES,
        "school": np.where(np.indices(shape)[0] % 3, "north", "<b>south</b>"),
    }
    return pl.DataFrame({name: values.ravel() for name, values in columns.items()})
