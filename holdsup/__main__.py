from holdsup.cli import main

main()
