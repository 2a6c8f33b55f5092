// Stands in for ESP-IDF's I2S driver: the microphone's slots come from standard input.
#pragma once

#include <stdio.h>

enum { ESP_OK, I2S_NUM_0, I2S_ROLE_MASTER, I2S_GPIO_UNUSED, I2S_STD_SLOT_LEFT };
typedef int gpio_num_t;
typedef FILE* i2s_chan_handle_t;

struct i2s_chan_config_t {
  int dma_desc_num, dma_frame_num;
};

struct i2s_std_config_t {
  int clk_cfg;
  struct {
    int slot_mask;
  } slot_cfg;
  struct {
    int mclk, bclk, ws, dout, din;
  } gpio_cfg;
};

#define I2S_CHANNEL_DEFAULT_CONFIG(port, role) \
  {                                            \
  }
#define I2S_STD_CLK_DEFAULT_CONFIG(rate) rate
#define I2S_STD_PHILIPS_SLOT_DEFAULT_CONFIG(width, mode) \
  {                                                      \
  }

inline int i2s_new_channel(const i2s_chan_config_t*, i2s_chan_handle_t*, i2s_chan_handle_t* input) {
  *input = stdin;
  return ESP_OK;
}
inline int i2s_channel_init_std_mode(i2s_chan_handle_t, const i2s_std_config_t* config) {
  return config->clk_cfg != 16000;
}
inline int i2s_channel_enable(i2s_chan_handle_t) { return ESP_OK; }
inline int i2s_channel_read(i2s_chan_handle_t input, void* slots, size_t bytes, size_t* got, int) {
  *got = fread(slots, 1, bytes, input);
  return ESP_OK;
}
