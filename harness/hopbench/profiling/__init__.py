"""`hopbench profile`: runs a user's script, and times and judges the loaders in it.

`recorder` and `capture` run inside the script's processes, and write into a private folder. The rest reads that
folder once the script has ended, so the script pays for neither the judging nor the comparison.
"""
