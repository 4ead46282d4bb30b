"""Results go to standard output, as text or as JSON. All else goes to standard error."""

from typing import Annotated, Any

import orjson
from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def print_json(result: dict[str, Any]) -> None:
    print(orjson.dumps(result, option=orjson.OPT_INDENT_2).decode())
