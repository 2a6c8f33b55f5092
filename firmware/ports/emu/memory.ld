/* The ESP32-C3's addresses and sizes. edgedl/devices/machine.py maps the same. */
MEMORY {
  CODE (rx) : ORIGIN = 0x42000000, LENGTH = 4M
  RAM (rw) : ORIGIN = 0x3fc80000, LENGTH = 320K
}
