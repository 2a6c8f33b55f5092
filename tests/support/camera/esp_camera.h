// Stands in for esp32-camera, with one RGB565 frame of 96x96 that comes from standard input.
// scripts/check_sdk.py compiles the sketch against the driver's own headers.
#pragma once

#include <stdint.h>
#include <stdio.h>

enum { ESP_OK, LEDC_TIMER_0, LEDC_CHANNEL_0, PIXFORMAT_RGB565, FRAMESIZE_96X96 };
enum { CAMERA_FB_IN_PSRAM, CAMERA_FB_IN_DRAM, CAMERA_GRAB_LATEST };

struct camera_config_t {
  int pin_pwdn, pin_reset, pin_xclk, pin_sccb_sda, pin_sccb_scl, pin_vsync, pin_href, pin_pclk;
  int pin_d0, pin_d1, pin_d2, pin_d3, pin_d4, pin_d5, pin_d6, pin_d7;
  int xclk_freq_hz, ledc_timer, ledc_channel, pixel_format, frame_size;
  int fb_count, fb_location, grab_mode;
};

struct camera_fb_t {
  uint8_t buf[96 * 96 * 2];
  size_t len;
};

inline int esp_camera_init(const camera_config_t*) { return ESP_OK; }

inline camera_fb_t* esp_camera_fb_get() {
  static camera_fb_t frame;
  frame.len = fread(frame.buf, 1, sizeof frame.buf, stdin);
  return &frame;
}

inline void esp_camera_fb_return(camera_fb_t* frame) { *frame = camera_fb_t(); }
