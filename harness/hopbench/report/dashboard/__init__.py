"""The dashboard. Python works out and words every figure; the page's scripts only choose among them and draw."""
