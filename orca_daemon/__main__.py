"""`python -I -m orca_daemon`. Without `-I`, a `harness` folder in the current project would be imported instead."""

from orca_daemon.cli import main

if __name__ == "__main__":
    main()
