from pulse._cli import main

main()
