from pathlib import Path
from typing import Annotated, get_args

from typer import Argument, Option

from edformer.cli.output import AsJson, print_json
from edformer.cli.store_options import Skipped, StoreUrl, existing_store, served_model
from edformer.errors import EdFormerError
from edformer.model.ids import as_id, code_of
from edformer.state.stores.urls import DEFAULT_STORE
from edformer.training.datasets.log_files import warn


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model whose catalogue has the keys.")],
    store: StoreUrl = DEFAULT_STORE,
    question: Annotated[
        list[str] | None, Option(metavar="ID", help="Only this question. Repeatable.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Report what would change, and change nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Mark stored answers again by the model's keys. It is safe to run again, and beside a service."""
    from edformer.state.regrade import Kind, regrade

    listed = served_model(model, store).catalogue.questions.items()
    keys = {id_: one.correct_option for id_, one in listed if one.correct_option is not None}
    lacking = [id_ for id_ in question or () if id_ not in keys]
    if lacking or not keys:
        what = f"the question {lacking[0]!r}" if lacking else "any question"
        raise EdFormerError(
            f"the model has no key for {what}: give `edformer add-questions` a correct_answer"
        )
    keys, skipped = {id_: keys[id_] for id_ in question or keys}, Skipped()
    with existing_store(store) as opened:
        done = regrade(opened, keys, dry_run, skipped)

    counts = {id_: {kind: done.counts[code_of(id_), kind] for kind in get_args(Kind)} for id_ in keys}
    changed = {id_: own for id_, own in counts.items() if own["now_right"] or own["now_wrong"]}
    total = sum(own["now_right"] + own["now_wrong"] for own in changed.values())
    if unmarked := sum(own["without_option"] for own in counts.values()):
        warn(f"answers that came without their chosen option, and stay as they were marked: {unmarked:,}")
    if as_json:
        questions = [{"content_id": as_id(id_), **own} for id_, own in changed.items()]
        print_json({"dry_run": dry_run, "changed": total, "learners": done.learners, "questions": questions})
    else:
        for id_, own in changed.items():
            print(f"question {as_id(id_)!r}: {own['now_right']:,} now right, {own['now_wrong']:,} now wrong")
        print(f"{'Would change' if dry_run else 'Changed'} {total:,} answers of {done.learners:,} learners.")
    skipped.check("not every learner was marked again")
