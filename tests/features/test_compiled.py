import shutil
import subprocess
import sys

from edformer.features import compiled

ENTRY = """
from package.features.compiled import cached
from package.features.helper import helper

@cached
def entry():
    return helper()
"""
HELPER = """
from package.constants import VALUE
from package.features.compiled import compiled

@compiled
def helper():
    return VALUE + {}
"""
RUN = "from package.features.entry import entry; print(entry(), len(entry.stats.cache_hits))"


def test_cached_code_is_reused_until_any_file_that_it_draws_on_changes(tmp_path):
    features = tmp_path / "package" / "features"
    features.mkdir(parents=True)
    shutil.copy(compiled.__file__, features)
    (features / "entry.py").write_text(ENTRY)

    def run(constant, added):
        (features.parent / "constants.py").write_text(f"VALUE = {constant}")
        (features / "helper.py").write_text(HELPER.format(added))
        return subprocess.check_output([sys.executable, "-Bc", RUN], cwd=tmp_path, text=True).strip()

    assert [run(10, 1), run(10, 1), run(10, 2), run(20, 2)] == ["11 0", "11 1", "12 0", "22 0"]
