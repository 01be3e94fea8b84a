from matrec_dist.cli import main

main()
