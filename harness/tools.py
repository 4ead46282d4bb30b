"""The programs that tests and benchmarks run beside EdFormer."""

import subprocess
from functools import cache
from pathlib import Path


@cache
def tool(name: str) -> str:
    """Its path. It is installed if need be, and where that fails this raises `CalledProcessError`."""
    script = Path(__file__).parents[1] / "scripts" / "tool"
    return subprocess.run([script, name], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
