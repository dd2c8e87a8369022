from tetherfold.cli.main import main

main()
