from gridwright.cli import main

main()
