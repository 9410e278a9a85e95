"""`labeler compare`: what changed between runs, and whether one is better or only luckier."""
