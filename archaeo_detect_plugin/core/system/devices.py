"""What the installer and the engine agree on about devices."""

# A file in the engine's environment. While it is there, the device `auto` is the CPU.
GPU_FAILED = "gpu-failed.txt"
