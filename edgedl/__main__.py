from edgedl.cli import main

main()
