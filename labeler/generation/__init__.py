"""`--rows N`: asks in rounds until N rows are checked and distinct."""
