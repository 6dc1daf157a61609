"""What a network can be trained to do. Each objective has its loss and its validation."""
