"""What `emu` needs for the ESP32 and the ESP32-S3."""
