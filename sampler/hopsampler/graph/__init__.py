"""`Graph` and `GraphCollection`: building, storing, sharing and generating them."""
