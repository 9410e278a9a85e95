"""What every student with a pretrained encoder needs: to load it, compile it, run it and train on it."""
