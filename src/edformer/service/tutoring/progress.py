"""A learner's state in each skill, kept beside their history and brought up to date when it is asked for."""

import numpy as np

from edformer.model.events import Events, answered
from edformer.model.skills.course import answers_of
from edformer.model.skills.curriculum import Curriculum
from edformer.model.skills.tracing import Course, State, trace


class Progress:
    def __init__(self, course: Course) -> None:
        self.state, self.counted = State.new(course), 0
        """`counted` is the index after the last answer that the state has."""

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.state)

    def count(self, curriculum: Curriculum, course: Course, events: Events) -> "Progress":
        """Counts the events from `counted` on. Those pending at the end wait, as their answers may come."""
        if len(answers := answers_of(curriculum, events)):
            pairs, skills = course.first_pairs, self.state.skills
            most = (
                self.state.learner["skills"][0]
                + (pairs[answers["question"] + 1] - pairs[answers["question"]]).sum()
            )
            if (room := min(most, curriculum.size)) > len(skills):
                self.state = self.state._replace(skills=np.resize(skills, room))
            trace(course, self.state, answers)
            self.counted += 1 + int(np.flatnonzero(answered(events))[-1])
        return self
