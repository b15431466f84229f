"""The dashboard, a static site. Python computes and formats every figure; the scripts only filter and draw them."""
