"""The native backend runs in hopbench's own interpreter, so it has no pinned environment."""

from hopbench.backends.framework import BuiltInBackend, Framework

FRAMEWORK = Framework(
    title="hopbench",
    backends=(
        BuiltInBackend(
            "native",
            "native.adapter:Native",
            summary="hopbench's own sampler and loader",
            template="native/program.py.jinja",
        ),
    ),
)
