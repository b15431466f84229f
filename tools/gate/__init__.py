"""`make gate`: the command, the judging, and the measuring of two trees in turns."""
