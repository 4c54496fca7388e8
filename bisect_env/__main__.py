from bisect_env.cli import main

main()
