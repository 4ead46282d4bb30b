"""Redis's memory for each event of a log that was replayed through the service, once groups have expired."""

import argparse
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from edformer.state.exporting import export_logs
from edformer.state.stores.urls import open_store
from tests.harness.redis import Redis, wait_until
from tests.harness.service import Service


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument(
        "replay", nargs=argparse.REMAINDER, help="the log, and any options of edformer replay"
    )
    arguments = parser.parse_args()
    with Redis() as redis, closing(open_store(redis.url)) as store:
        with Service(arguments.model, redis.url, "--group-hours", "0.005", "--no-access-log") as service:
            before = redis.used_memory()
            subprocess.run(
                [sys.executable, "-m", "edformer", "replay", *arguments.replay, "--url", service.url],
                check=True,
            )
            wait_until(lambda: not list(store.keys("g:")), "the groups to expire", 60)
            grown = redis.used_memory() - before
        events = sum(len(log.events) for log in export_logs(store))
    print(f"used_memory grew by {grown:,} bytes for {events:,} events: {grown / events:.1f} bytes an event")


if __name__ == "__main__":
    main()
