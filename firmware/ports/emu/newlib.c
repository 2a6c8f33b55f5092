// Espressif's C library leaves this to the operating system.
int* __errno(void) {
  static int number;
  return &number;
}
