"""What to ask and how to check it. Knows no HTTP."""

# Each is a package here, imported only when it is used.
KINDS = ("grammar", "conversation", "netconfig")
