"""What edgedl tells of a model, a device or this machine."""
