"""This module is the entry point of `python -I -m orca_daemon`. Without `-I`, Python would import a `harness` folder of
the current project in place of our package.
"""

from orca_daemon.cli import main

if __name__ == "__main__":
    main()
