"""Files in, examples out: labelled turns, a user's table, and rows to label."""
