from swar._cli import main

main()
