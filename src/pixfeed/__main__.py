from pixfeed.cli import main

main()
