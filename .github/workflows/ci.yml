# What .ci/run cannot do on one offline machine: other systems' wheels, and the real SDKs.
name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  tests:
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm
    steps:
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory "$PWD" && .ci/run

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, windows-11-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: { python-version: "3.12" }
      - run: pip install cibuildwheel==4.4.0 && cibuildwheel
      - uses: actions/upload-artifact@v4
        with: { name: "wheels-${{ matrix.os }}", path: wheelhouse }

  exports:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: { python-version: "3.12" }
      - run: |
          pip install .
          edgedl demo -o demo
          (cd notebooks && python toy_wake_word.py ../demo/word.edl)
          for target in esp32 esp32s3 esp32c3 esp32c6 esp32p4; do
            edgedl export demo/shapes.edl --target "$target" -o "exports/$target/shapes_model"
            edgedl export demo/word.edl --target "$target" -o "exports/$target/word"
          done
          (cd notebooks && python toy_detector.py ../demo/finder.edl)
          for target in esp32 esp32s3; do  # those that esp32-camera drives
            edgedl export demo/finder.edl --target "$target" -o "exports/$target/finder"
          done
      - uses: actions/upload-artifact@v4
        with: { name: exports, path: exports }

  flash:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15]
        target: [esp32, esp32s3, esp32c3, esp32c6, esp32p4]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: { python-version: "3.12" }
      - run: |
          pip install .
          edgedl demo -o "Zoë's models"
          edgedl flash "Zoë's models/shapes.edl" --target ${{ matrix.target }} --build-only

  platformio:
    needs: exports
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: esp32, board: esp32dev }
          - { target: esp32s3, board: esp32-s3-devkitc-1 }
          - { target: esp32c3, board: esp32-c3-devkitm-1 }
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
        with: { name: exports }
      - run: |
          pipx install platformio
          for sketch in ${{ matrix.target }}/*/examples/*/*.ino; do
            library=${sketch%/examples/*}
            pio ci "$sketch" --lib "$library" --board ${{ matrix.board }} \
              -O platform=espressif32@6.13.0 -O framework=arduino
          done

  esp-idf:
    needs: exports
    strategy:
      fail-fast: false
      matrix:
        target: [esp32, esp32s3, esp32c3, esp32c6, esp32p4]
    runs-on: ubuntu-24.04
    container: espressif/idf:v5.5.3
    env:
      IDF_TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v4
        with: { name: exports, path: exports }
      - run: |
          # shellcheck disable=SC1091
          source "$IDF_PATH/export.sh"
          idf.py -C firmware build
          mkdir -p user/main
          cp -r "exports/$IDF_TARGET" user/components
          cp firmware/CMakeLists.txt user
          cp tests/support/arduino/Arduino.h user/main
          cp user/components/shapes_model/examples/Basic/Basic.ino user/main/main.cpp
          echo 'idf_component_register(SRCS main.cpp INCLUDE_DIRS .)' > user/main/CMakeLists.txt
          idf.py -C user build

  arduino:
    needs: exports
    strategy:
      fail-fast: false
      matrix:
        core: [2.0.17, 3.3.11]
        target: [esp32, esp32s3, esp32c3, esp32c6, esp32p4]
        exclude:
          - { core: 2.0.17, target: esp32c6 }
          - { core: 2.0.17, target: esp32p4 }
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
        with: { name: exports }
      - uses: arduino/setup-arduino-cli@v2
        with: { repo-token: "${{ github.token }}" }
      - uses: actions/setup-python@v6
        with: { python-version: "3.12" }
      - run: |
          pip install pyserial  # for core 2's esptool
          arduino-cli core install esp32:esp32@${{ matrix.core }} \
            --additional-urls https://espressif.github.io/arduino-esp32/package_esp32_index.json
          for sketch in ${{ matrix.target }}/*/examples/*/*.ino; do
            library=${sketch%/examples/*}
            arduino-cli compile --fqbn esp32:esp32:${{ matrix.target }} --library "$library" "$sketch"
          done
