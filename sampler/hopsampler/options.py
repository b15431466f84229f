"""The choices and limits of options that the command line names too. Importing this loads nothing heavy."""

PROCESS_START_METHODS = ("fork", "spawn", "forkserver")
START_METHODS = (*PROCESS_START_METHODS, "thread")

MAX_WORKERS = 1024
MAX_THREADS = 1024
MAX_PARTS = 4096

# What `hopbench compile` can compile.
KERNEL_SETS = ("neighbor", "int32", "links", "weighted", "temporal", "subgraphs", "labor", "walks", "graphs")
