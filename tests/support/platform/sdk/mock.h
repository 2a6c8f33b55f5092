// Just the names that the ESP-IDF port uses, so that its logic can run on a PC. That they match the
// real SDK is a separate check, `python -m scripts.check_sdk`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "tasks.h"

#define SOC_USB_SERIAL_JTAG_SUPPORTED 1
#define CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ 1000
#define ESP_ERROR_CHECK(call) ((call) ? std::abort() : void())
#define pdMS_TO_TICKS(ms) (ms)

enum { UART_NUM_0, UART_DATA_8_BITS, UART_PARITY_DISABLE, UART_STOP_BITS_1 };
enum { UART_HW_FLOWCTRL_DISABLE, UART_SCLK_DEFAULT, ESP_LOG_NONE };
enum { MALLOC_CAP_8BIT = 1, MALLOC_CAP_INTERNAL = 2, MALLOC_CAP_SPIRAM = 4 };

struct uart_config_t {
  int baud_rate, data_bits, parity, stop_bits, flow_ctrl, source_clk;
};
struct usb_serial_jtag_driver_config_t {
  uint32_t tx_buffer_size, rx_buffer_size;
};

inline void esp_log_level_set(const char*, int) {}
inline int uart_driver_install(int, int, int, int, void*, int) { return 0; }
inline int uart_param_config(int, const uart_config_t*) { return 0; }
inline int usb_serial_jtag_driver_install(usb_serial_jtag_driver_config_t*) { return 0; }
int uart_read_bytes(int, void* bytes, uint32_t capacity, uint32_t ticks);
int uart_write_bytes(int, const void* bytes, size_t count);
int usb_serial_jtag_read_bytes(void* bytes, uint32_t capacity, uint32_t ticks);
int usb_serial_jtag_write_bytes(const void* bytes, size_t count, uint32_t ticks);
void vTaskDelay(uint32_t ticks);
uint32_t esp_cpu_get_cycle_count();
void* heap_caps_aligned_alloc(size_t alignment, size_t bytes, uint32_t caps);
inline void heap_caps_free(void* block) { std::free(block); }
inline size_t heap_caps_get_free_size(uint32_t) { return 4 << 20; }
