# What .ci/run cannot show on Debian: the zip on real Windows, and the tests on Windows and macOS.
name: Windows and macOS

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
  zip:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - run: make windows
      - uses: actions/upload-artifact@v5
        with:
          name: bladderwall-windows
          path: dist/bladderwall-windows.zip
          compression-level: 0

  from-the-zip:
    needs: zip
    runs-on: windows-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v6
        with:
          name: bladderwall-windows
          path: dist
      - run: pip install --editable ".[dev]"
      - run: echo 'C:\Program Files\Google\Chrome\Application' >>"$GITHUB_PATH"
      - run: pytest tests/windows --basetemp "$RUNNER_TEMP/t"
        env:
          BLADDERWALL_ZIP: dist/bladderwall-windows.zip

  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - system: windows-latest
            chrome: C:\Program Files\Google\Chrome\Application
          - system: macos-latest
            chrome: /Applications/Google Chrome.app/Contents/MacOS
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install torch==2.13.0 --editable ".[dev,train,cluster,dicom,live]"
      - run: echo '${{ matrix.chrome }}' >>"$GITHUB_PATH"
      # With CI set a skip fails, and these machines lack some of Debian's programs.
      - run: CI='' pytest -n auto --ignore tests/windows
