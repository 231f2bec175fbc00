from sjfa_tools.cli import main

main()
