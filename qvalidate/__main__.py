from qvalidate.cli import main

main()
