"""The command line: one file a command. Commands import their work when they run, so that help is fast."""
