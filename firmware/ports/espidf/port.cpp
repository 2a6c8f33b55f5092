// The port for ESP-IDF 5.5. It listens on UART0 and on USB-Serial-JTAG, and answers where it last
// heard something. It avoids stdio, which would rewrite line endings.
#include "../../app/port.hpp"

#include "../../src/other_core.hpp"
#include "driver/uart.h"
#include "embedded.hpp"
#include "esp_cpu.h"
#include "esp_heap_caps.h"
#include "esp_log.h"
#include "freertos/FreeRTOS.h"
#include "freertos/task.h"
#include "sdkconfig.h"
#include "soc/soc_caps.h"
#if SOC_USB_SERIAL_JTAG_SUPPORTED
#include "driver/usb_serial_jtag.h"
#endif

namespace edgedl::app {
namespace {

constexpr int buffer_bytes = 1024;

#if SOC_USB_SERIAL_JTAG_SUPPORTED
void open_usb() {
  usb_serial_jtag_driver_config_t config = {};
  config.tx_buffer_size = config.rx_buffer_size = buffer_bytes;
  ESP_ERROR_CHECK(usb_serial_jtag_driver_install(&config));
}

int read_usb(uint8_t* bytes, size_t capacity) {
  return usb_serial_jtag_read_bytes(bytes, capacity, 0);
}

// If nobody is listening, the bytes are dropped.
void write_usb(const uint8_t* bytes, size_t count) {
  usb_serial_jtag_write_bytes(bytes, count, pdMS_TO_TICKS(200));
}
#else
void open_usb() {}
int read_usb(uint8_t*, size_t) { return 0; }
void write_usb(const uint8_t*, size_t) {}
#endif

class EspIdfPort final : public Port {
 public:
  EspIdfPort() {
    esp_log_level_set("*", ESP_LOG_NONE);
    uart_config_t config = {};
    config.baud_rate = 115200;
    config.data_bits = UART_DATA_8_BITS;
    config.parity = UART_PARITY_DISABLE;
    config.stop_bits = UART_STOP_BITS_1;
    config.flow_ctrl = UART_HW_FLOWCTRL_DISABLE;
    config.source_clk = UART_SCLK_DEFAULT;
    ESP_ERROR_CHECK(uart_driver_install(UART_NUM_0, buffer_bytes, buffer_bytes, 0, nullptr, 0));
    ESP_ERROR_CHECK(uart_param_config(UART_NUM_0, &config));
    open_usb();
  }

  Identity identity() override {
    return {CONFIG_IDF_TARGET,
            CONFIG_IDF_TARGET,
            true,
            Counter::cycles,
            CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ * 1000000u,
            edgedl_embedded_image,
            edgedl_embedded_image_bytes,
            edgedl_linked_plugins};
  }

  size_t read(uint8_t* bytes, size_t capacity) override {
    const int from_usb = read_usb(bytes, capacity);
    const int count = from_usb > 0 ? from_usb : uart_read_bytes(UART_NUM_0, bytes, capacity, 0);
    if (count <= 0) {
      let_idle_task_run();
      return 0;
    }
    on_usb_ = from_usb > 0;
    return count;
  }

  void write(const uint8_t* bytes, size_t count) override {
    if (on_usb_) {
      write_usb(bytes, count);
    } else {
      uart_write_bytes(UART_NUM_0, bytes, count);
    }
    let_idle_task_run();
  }

  // The chip's counter has 32 bits, which last ten seconds or more.
  uint64_t counter() override {
    cycles_ += static_cast<uint32_t>(esp_cpu_get_cycle_count() - static_cast<uint32_t>(cycles_));
    return cycles_;
  }

  void* allocate(size_t bytes) override {
    void* block = heap_caps_aligned_alloc(16, bytes, MALLOC_CAP_INTERNAL | MALLOC_CAP_8BIT);
    return block ? block : heap_caps_aligned_alloc(16, bytes, MALLOC_CAP_SPIRAM | MALLOC_CAP_8BIT);
  }

  void* allocate_outside(size_t bytes) override {
    void* block = heap_caps_aligned_alloc(16, bytes, MALLOC_CAP_SPIRAM | MALLOC_CAP_8BIT);
    return block ? block : allocate(bytes);
  }

  SecondCore* second_core() override { return other_core_.begin(); }

  void release(void* block) override { heap_caps_free(block); }

  size_t free_bytes() override { return heap_caps_get_free_size(MALLOC_CAP_8BIT); }

 private:
  // It feeds the task watchdog. A long run gets here through its signs of life.
  static void let_idle_task_run() { vTaskDelay(1); }

  detail::OtherCore other_core_;
  bool on_usb_ = false;
  uint64_t cycles_ = 0;
};

}  // namespace
}  // namespace edgedl::app

extern "C" void app_main() {
  edgedl::app::EspIdfPort port;
  edgedl::app::serve(port);
}
