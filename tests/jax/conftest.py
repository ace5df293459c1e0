import os

# JAX and the plugin read these once. Some tests copy between two devices.
os.environ.setdefault("JAX_PLATFORMS", "halyard")
os.environ.setdefault("HALYARD_DEVICE", "local-task local-task")
