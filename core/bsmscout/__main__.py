"""`python -m bsmscout`."""

from bsmscout.cli import main

main()
