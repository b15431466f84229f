"""`python -m hopbench`."""

from hopbench.cli.main import main

if __name__ == "__main__":
    main()
