"""`labeler serve`: jobs over HTTP. It needs the `service` extra."""
