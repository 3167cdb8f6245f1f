from wgslbuild.cli import main

main()
