"""What `./with-ros` does. It runs on the machine's own Python, with the standard library only."""
