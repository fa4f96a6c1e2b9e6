from crashtriage.cli import main

main()
