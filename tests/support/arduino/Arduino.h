// Stands in for the ESP32 cores' Arduino.h: the macros that could clash with other code, and
// enough to run a sketch's setup() and loop() until its first long delay.
#pragma once

#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <cmath>
#include <type_traits>

struct {
  void begin(int) {}
  void print(const char* text) { fputs(text, stdout); }
  template <typename T>
  typename std::enable_if<std::is_arithmetic<T>::value>::type print(T number, int = 0) {
    ::printf("%g", static_cast<double>(number));
  }
  template <typename... Arguments>
  void println(Arguments... arguments) {
    print(arguments...);
    println();
  }
  void println() { print("\n"); }
  __attribute__((format(printf, 2, 3))) void printf(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
  }
} static Serial;

inline void delay(int milliseconds) {
  if (milliseconds >= 1000) exit(0);
}
inline unsigned long millis() { return 0; }
inline unsigned long micros() { return 0; }
inline bool psramFound() { return true; }

typedef bool boolean;
typedef uint8_t byte;
typedef unsigned int word;
using std::abs;
using std::max;
using std::min;
using std::round;
void setup();
void loop();

// Of Arduino.h, esp32-hal-gpio.h, binary.h, Print.h and WString.h.
#define PI 3.14
#define HALF_PI 1.57
#define TWO_PI 6.28
#define EULER 2.72
#define SERIAL 0
#define DISPLAY 1
#define DEFAULT 1
#define EXTERNAL 0
#define RISING 1
#define FALLING 2
#define CHANGE 3
#define LOW 0
#define HIGH 1
#define INPUT 1
#define OUTPUT 3
#define PULLUP 4
#define ANALOG 192
#define DISABLED 0
#define B0 0
#define B1 1
#define DEC 10
#define HEX 16
#define OCT 8
#define BIN 2
#define F(text) (text)
#define bit(b) (1UL << (b))
#define word(...) makeWord(__VA_ARGS__)
#define sq(x) ((x) * (x))
#define radians(x) ((x) * PI / 180)
#define degrees(x) ((x) * 180 / PI)
#define constrain(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))
#define lowByte(w) ((w) & 255)
#define highByte(w) ((w) >> 8)
#define interrupts() 0
#define cli() 0
#define sei() 0

#ifdef IDF_VER
extern "C" void app_main() { setup(), loop(); }
#elif defined(KEEP_LOOPING)
int main() {
  for (setup();;) loop();
}
#else
int main() { setup(), loop(); }
#endif
