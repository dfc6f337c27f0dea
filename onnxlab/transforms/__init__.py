"""One file or package for each transform. Each changes a working copy in place, and says what it did."""
