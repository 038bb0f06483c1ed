from mcp_swarms.cli import main

main()
