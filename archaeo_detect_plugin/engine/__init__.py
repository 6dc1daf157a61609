"""The child process that runs PyTorch. It sees arrays, never coordinates."""
