from hermes_mcp.cli import main

main()
