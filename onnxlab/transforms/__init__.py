"""One transform a file. Each changes a working copy in place, and says what it did."""
