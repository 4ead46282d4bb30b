"""A learner's state in each skill, kept beside their history and brought up to date when it is asked for."""

import numpy as np

from edformer.model.events import Events, answered
from edformer.model.skills.course import answers_of
from edformer.model.skills.curriculum import Curriculum
from edformer.model.skills.tracing import Course, State, trace


class Progress:
    def __init__(self, curriculum: Curriculum, course: Course) -> None:
        self._curriculum, self._course = curriculum, course
        self.state, self.counted = State.new(course), 0
        """`counted` is the index after the last answer that the state has."""

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.state)

    def rewind(self, index: int) -> None:
        if index < self.counted:
            self.state, self.counted = State.new(self._course), 0

    def count(self, events: Events) -> "Progress":
        """Counts the events from `counted` on. Those pending at the end wait, as their answers may come."""
        if len(answers := answers_of(self._curriculum, events)):
            pairs, skills = self._course.first_pairs, self.state.skills
            most = (
                self.state.learner["skills"][0]
                + (pairs[answers["question"] + 1] - pairs[answers["question"]]).sum()
            )
            if (room := min(most, self._curriculum.size)) > len(skills):
                self.state = self.state._replace(skills=np.resize(skills, room))
            trace(self._course, self.state, answers)
            self.counted += 1 + int(np.flatnonzero(answered(events))[-1])
        return self
