"""The code of the hazards' cases. A scenario is a function that takes a `HazardContext` and raises if it fails."""
