"""What devices' XML says, in one form for every operating system."""
