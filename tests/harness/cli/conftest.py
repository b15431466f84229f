import signal
import sys

import pytest

from hopbench.cli.main import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `hopbench` in this process and in `tmp_path`, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["hopbench", *arguments])
        with pytest.raises(SystemExit) as caught:
            main()
        return caught.value.code or 0, *capsys.readouterr()

    return command
