"""All the routes' work, on one version of the model and the catalogue."""

from edformer.service.engine.live import Live
from edformer.service.operations.authoring import Authoring
from edformer.service.operations.classes import Classes
from edformer.service.operations.learners import Operations
from edformer.service.operations.lists import Lists
from edformer.service.operations.tutoring import Tutoring


class Routes:
    def __init__(self, live: Live) -> None:
        self.live, self.engine = live, (engine := live.engine)
        self.learners, self.tutoring, self.lists = Operations(engine), Tutoring(engine), Lists(engine)
        self.authoring, self.classes = Authoring(live), Classes(engine)
