from xlalab.cli import main

main()
