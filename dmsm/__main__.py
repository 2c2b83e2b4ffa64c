from dmsm.cli import main

main()
