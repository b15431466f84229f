"""The matrix, and measuring each of its cells in a supervised child."""
