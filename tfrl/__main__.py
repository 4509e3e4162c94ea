"""`python -m tfrl`, which is the same as the `tfrl` command."""

from tfrl.cli.main import main

main()
