import pytest

from edformer import cli


def fails_with(monkeypatch, cause):
    def app():
        try:
            raise SystemError("inner") from cause
        except SystemError as error:
            raise SystemError("returned a result with an exception set") from error

    monkeypatch.setattr(cli, "app", app)


def test_an_interrupt_inside_compiled_code_ends_quietly_and_other_faults_show(monkeypatch):
    fails_with(monkeypatch, KeyboardInterrupt())
    with pytest.raises(SystemExit, match="130"):
        cli.main()
    fails_with(monkeypatch, ValueError())
    with pytest.raises(SystemError):
        cli.main()
