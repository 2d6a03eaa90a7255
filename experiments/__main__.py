from experiments.command import main

main()
