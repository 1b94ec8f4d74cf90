from agtrace.cli import main

main()
