from rlsuite.cli import main

main()
