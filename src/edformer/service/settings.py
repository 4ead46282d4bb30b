"""Everything that `serve` can be told. Each field is a flag, and an `EDFORMER_*` variable."""

import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from edformer.errors import EdFormerError
from edformer.model.backends.cores import usable_cores
from edformer.model.backends.options import BACKEND_HELP, DEVICE_HELP, BackendName, BackendOptions, Device
from edformer.state.stores.urls import DEFAULT_STORE

_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://[^\s/?#*@]+")
_ROOT_PATH = re.compile(r"(/[\w~-][\w.~-]*)*/?")


def _flag(default: Any, meaning: str, **more: Any) -> Any:
    return Field(default, description=meaning, **more)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    store: str = _flag(DEFAULT_STORE, "Where learners' histories are kept.", repr=False)
    host: str = _flag("127.0.0.1", "The address to listen on.")
    port: int = _flag(8000, "The port to listen on; 0 picks a free one.", ge=0, le=65535)
    root_path: str = _flag("", "The sub-path at which a proxy shows the service, such as /tutor.")
    cors_origins: str = _flag("", "The origins whose pages may call it, with commas between them, or *.")
    workers: int = _flag(1, "Processes, each with its own model and cache.", ge=1, le=256)
    device: Device = _flag("auto", DEVICE_HELP)
    backend: BackendName = _flag("auto", BACKEND_HELP)
    cache_mb: int = _flag(512, "One worker's budget for learners' windows and states, in MiB.", ge=0)
    no_cache: bool = _flag(False, "Compute the full window for every prediction.")
    api_key: str = _flag("", "The bearer key that data routes require.", repr=False)
    second_api_key: str = _flag(
        "", "Another key that opens all, and its tokens, while the key changes.", repr=False
    )
    read_key: str = _flag("", "A bearer key for only the routes that change nothing.", repr=False)
    no_auth: bool = _flag(False, "With no key, let anyone who can reach it read and erase.")
    group_hours: float = _flag(
        24.0, "How long a group can still be given its outcomes.", ge=1e-4, le=24 * 365
    )
    mastery: float = _flag(0.8, "The chance from which a skill counts as mastered.", ge=0.5, le=0.99)
    remeasure_seconds: float = _flag(
        60.0, "How often new answers reach the questions' difficulty; 0 for never.", ge=0, le=1e7
    )
    max_body_bytes: int = _flag(8 << 20, "The largest request body.", ge=1)
    max_rows: int = _flag(10_000, "The most rows, or answers, in a request.", ge=1)
    max_candidates: int = _flag(20_000, "The most ids in a list of /rank or /next.", ge=1)
    max_learners: int = _flag(500, "The most learners in a request for their skills.", ge=1)
    max_id_length: int = _flag(256, "The most characters in an id.", ge=32)
    max_ahead_hours: float = _flag(24.0, "How far a time may lie ahead of the server's clock.", ge=0)
    max_queue: int = _flag(256, "Requests that may wait in a worker before it answers 429.", ge=1)
    max_connections: int = _flag(10_000, "The most open connections in a worker.", ge=1)
    buffer_mb: int = _flag(128, "A worker's MiB for requests, and as many for unread replies.", ge=1)
    client_timeout: float = _flag(
        60.0, "Seconds for a request's headers, and for a pause in a body or in reading a reply.", ge=0.1
    )
    keep_alive_seconds: float = _flag(75.0, "How long an idle connection stays open.", ge=0.1)
    store_timeout: float = _flag(5.0, "Seconds to wait for the store before answering 503.", ge=0.01, le=3600)
    drain_seconds: float = _flag(20.0, "How long requests in flight may take to finish at a stop.", ge=0)
    hang_seconds: float = _flag(30.0, "How long a worker may hang before it is replaced.", ge=1)
    no_watch: bool = _flag(False, "Swap the model only on SIGHUP, not when its folder changes.")
    no_access_log: bool = _flag(False, "Do not log each request.")

    def __init__(self, **given: Any) -> None:
        try:
            super().__init__(**given)
        except ValidationError as error:
            first = error.errors()[0]
            flag, rule = str(first["loc"][0]).replace("_", "-"), first["msg"].removeprefix("Input ")
            raise EdFormerError(f"--{flag} {rule}, not {first['input']}") from None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not _ROOT_PATH.fullmatch(self.root_path):
            raise EdFormerError(f"--root-path must be a path such as /tutor, not {self.root_path}")
        for origin in self.origins:
            if not _ORIGIN.fullmatch(origin):
                raise EdFormerError(
                    f"--cors-origins takes origins such as https://school.example, not {origin}"
                )
        if self.second_api_key and not self.api_key:
            raise EdFormerError("--second-api-key needs --api-key")
        if self.read_key and self.read_key in (self.api_key, self.second_api_key):
            raise EdFormerError("--read-key must differ from --api-key, or its holders could write")
        if BackendOptions(self.device, self.backend, threads=1).device == "tpu" and self.workers > 1:
            raise EdFormerError("a TPU belongs to one process, so --device tpu needs --workers 1")
        return self

    @property
    def root(self) -> str:
        return self.root_path.rstrip("/")

    @property
    def origins(self) -> list[str]:
        """The CORS origins as a browser writes them: in lower case, with no last slash or default port."""
        given = (origin.rstrip("/") for origin in self.cors_origins.lower().replace(",", " ").split())
        return [origin.removesuffix(":443" if origin.startswith("https:") else ":80") for origin in given]

    @property
    def group_bytes(self) -> int:
        """The share of the cache that holds the latest groups."""
        return self._cache_bytes // 64

    @property
    def resident_bytes(self) -> int:
        """The rest, which learners and their windows share. The windows may take 5/6 of the whole."""
        return self._cache_bytes - self.group_bytes

    @property
    def backend_options(self) -> BackendOptions:
        threads = max(1, usable_cores() // self.workers)
        return BackendOptions(self.device, self.backend, self._cache_bytes * 5 // 6, threads)

    @property
    def _cache_bytes(self) -> int:
        return 0 if self.no_cache else self.cache_mb << 20

    @property
    def longest_work(self) -> float:
        """Seconds after which one batch or query counts as hanging. It may wait for the store many times."""
        return 10 * max(self.hang_seconds, self.store_timeout)

    @property
    def group_lifetime(self) -> float:
        return self.group_hours * 3600


DEFAULTS = Settings()


def with_environment(**flags: Any) -> Settings:
    """A flag wins over its variable. A variable that is empty counts as not set."""
    from pydantic_settings import BaseSettings, SettingsConfigDict  # only `serve` needs it

    class Variables(Settings, BaseSettings):
        model_config = SettingsConfigDict(env_prefix="EDFORMER_", env_ignore_empty=True)

    return Settings(**Variables(**flags).model_dump())  # a plain one, which can be sent to a worker
