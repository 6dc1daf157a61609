"""What archaeo:train and archaeo:pretrain share."""
