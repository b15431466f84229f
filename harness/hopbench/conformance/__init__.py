"""The suite behind `hopbench check`. No check knows which backend it is judging. See docs/conformance.md."""
