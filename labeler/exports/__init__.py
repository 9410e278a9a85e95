"""`labeler export`: a job's finished rows, as reviewed, in the format that their next reader wants."""
