"""Code that the adapters of third-party frameworks share. Nothing here depends on a particular framework."""
