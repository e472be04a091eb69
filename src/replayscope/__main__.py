from replayscope.cli.main import main

main()
