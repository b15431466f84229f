import os
import subprocess

from hopbench.supervisor.child_environment import packages_folder
from hopkernels.cache import cache_folder
from support.paths import EXAMPLES


def run_under(python, *arguments, **options):
    """What another interpreter prints. It can import our packages and the examples."""
    environment = os.environ | {
        "PYTHONPATH": f"{packages_folder()}:{EXAMPLES}",
        "HOPBENCH_CACHE": str(cache_folder()),
        "DGLBACKEND": "pytorch",
    }
    done = subprocess.run([python, *arguments], env=environment, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
