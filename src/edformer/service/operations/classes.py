"""The work of the routes about stored classes."""

from edformer.errors import NotFound
from edformer.model.ids import Id, as_id
from edformer.model.words import reading_order
from edformer.service.engine.engine import Engine
from edformer.service.operations.changes import check_count
from edformer.service.operations.naming import Naming
from edformer.service.operations.scope import EVERYTHING, Scope
from edformer.service.schemas import course
from edformer.state import classes
from edformer.state.classes import Class


class Classes:
    def __init__(self, engine: Engine) -> None:
        self._store, self._settings, self._naming = engine.store, engine.settings, Naming(engine)

    def put(self, class_id: Id, sent: course.ClassEdit) -> course.StoredClass:
        """A member need have no history yet."""
        check_count(len(sent.user_ids), self._settings.max_learners, "user_ids")
        members = (self._naming.learner(one, f"user_ids[{at}]") for at, one in enumerate(sent.user_ids))
        new = Class(self._naming.new(class_id, "class_id"), sent.name or None, list(dict.fromkeys(members)))
        classes.put_class(self._store, new)
        return _reply(new)

    def get(self, class_id: Id, scope: Scope = EVERYTHING) -> course.StoredClass:
        for found in classes.read_classes(self._store, [self._naming.new(class_id, "class_id")]):
            return _reply(found._replace(members=list(filter(scope.has_learner, found.members))))
        raise NotFound("there is no such class", "class_id")

    def remove(self, class_id: Id) -> None:
        if not classes.remove_class(self._store, self._naming.new(class_id, "class_id")):
            raise NotFound("there is no such class", "class_id")

    def list(self, scope: Scope = EVERYTHING) -> course.ClassesReply:
        found = classes.list_classes(self._store)
        ids = sorted(filter(scope.has_class, found), key=reading_order)
        return {
            "classes": [{"class_id": as_id(id_), "name": found[id_][0], "size": found[id_][1]} for id_ in ids]
        }


def _reply(one: Class) -> course.StoredClass:
    return {"class_id": as_id(one.id), "name": one.name, "user_ids": list(map(as_id, one.members))}
