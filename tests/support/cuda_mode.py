"""How the tests run the CUDA kernels. Triton settles that as it is imported, so it is chosen before any test is.

- With HOPBENCH_TEST_PTX set to a compute capability, such as 90: compiled, under the driver in `support.ptx`. That
  stands in for a GPU in the whole process, so use it with `-m cuda`.
- Otherwise on the GPU, if there is one.
- Otherwise under Triton's interpreter.
"""

import os
from unittest import mock

from support.paths import ROOT
from support.ptx.driver import PtxDriver

ptx_driver = None


def select():
    global ptx_driver
    if capability := os.environ.get("HOPBENCH_TEST_PTX"):
        os.environ["TRITON_INTERPRET"] = "0"
        ptx_driver = PtxDriver(ROOT / "build" / "ptx", int(capability))
        ptx_driver.install()
        return

    import torch

    if not torch.cuda.is_available():
        # The variable is left to the CUDA tests to set: the others must see a machine with no GPU.
        with mock.patch.dict(os.environ, TRITON_INTERPRET="1"):
            import triton

            triton.knobs.runtime.interpret = True
