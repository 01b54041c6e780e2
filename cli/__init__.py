"""The command line: options in, one library call, printing out."""
