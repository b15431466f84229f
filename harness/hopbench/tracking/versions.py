"""The versions of the protocol, and of the methods that an entry point lists among its capabilities.

Raising a method's starts the asv series that depend on it anew.
"""

from hopsampler.graph import generators

# Of the entry point's messages. Later commits call earlier ones, so what a message means never changes within it.
PROTOCOL = 1
# Raise this with a change to how a cell is timed or judged, or to its seeds.
TIMING = "timing@2"
# Raise this with a change to what is counted, or to how the counting process is set up.
COUNTING = "counting@1"
GENERATORS = f"generators@{generators.VERSION}"
