"""hopbench as a wheel, outside the checkout. Its dependencies are lent by the development environment."""

import os
import subprocess
import sys
import sysconfig
import venv

import pytest

from support.paths import ROOT


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    folder, pip = tmp_path_factory.mktemp("installed"), [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv" / "bin" / "python"
    subprocess.run([*pip, "--python", python, "install", "--no-deps", *folder.glob("*.whl")], check=True)
    # The folder that a .pth file names has its own left unread, so the checkout stays out of sight.
    (next(folder.glob("venv/lib/*/site-packages")) / "lent.pth").write_text(sysconfig.get_path("purelib"))

    def run(*arguments, program="hopbench", status=0, cwd=folder, **variables):
        # A pytest that inherits PYTEST_XDIST_WORKER takes itself for a worker, and times no benchmark.
        environment = {
            name: value
            for name, value in (os.environ | variables).items()
            if value and name != "PYTHONPATH" and not name.startswith("PYTEST_")
        }
        command = [python.with_name(program), *arguments]
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    run.folder = folder
    return run
