"""The suite behind `hopbench check`. No check knows which backend it is judging. See docs/reference/checks.md."""
