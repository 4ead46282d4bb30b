import sys

from edformer.cli.store_options import Skipped, StoreUrl, existing_store
from edformer.state.stores.urls import DEFAULT_STORE


def command(store: StoreUrl = DEFAULT_STORE) -> None:
    """Convert every learner to today's format, and mend Redis's index. A service may run meanwhile."""
    from edformer.state.conversion import convert_all

    skipped = Skipped()
    with existing_store(store) as opened:
        converted = convert_all(opened, skipped)
        opened.rebuild_index()
    skipped.check(f"converted {converted:,} learners, but not all")
    print(f"Converted {converted:,} learners. The store is up to date.", file=sys.stderr)
