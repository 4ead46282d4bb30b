import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model folder.")],
    to: Annotated[
        str | None, Option(metavar="VERSION", help="Restore this one of its earlier models.")
    ] = None,
    only_list: Annotated[bool, Option("--list", help="Show its earlier models, and change nothing.")] = False,
) -> None:
    """Restore the model that the folder held before. A running service follows."""
    from edformer.model.folder.contents import read_folder
    from edformer.model.folder.earlier import earlier_models
    from edformer.model.folder.files import CONFIG
    from edformer.training.retraining.rollback import roll_back

    if only_list:
        for path in model, *earlier_models(model):
            one = read_folder(path)
            made = f"trained on {sum(one.vocabulary.support):,} answers" if one.scores else "not trained"
            questions = len({*one.catalogue.questions, *one.vocabulary.questions})
            print(
                one.version,
                path,
                time.strftime("%Y-%m-%d %H:%M", time.localtime((path / CONFIG).stat().st_mtime)),
                f"{made}, {questions:,} questions, {len(one.vocabulary.remeasured):,} remeasured",
                sep="\t",
            )
        return
    restored = roll_back(model, to)
    print(
        f"Restored model {restored.version}. The catalogue stays. Another rollback undoes this one.",
        file=sys.stderr,
    )
