"""What the labeler and the trainer share: settings, files, errors and step stamps. Nothing in it is public."""
