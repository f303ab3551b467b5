# Builds the addon for every platform and packs one tarball with all of them, to be published by hand.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  # The oldest supported Node: what is built against its headers loads on the later ones.
  NODE_VERSION: 20.19.0
  # The suite runs on the very binary that ships.
  PREBUILD: >-
    npm ci --ignore-scripts && npm run build:lib && npm run build:prebuild &&
    mkdir -p build/Release && cp prebuilds/*/*.node build/Release/loopscope.node &&
    npm test --ignore-scripts && npm run test:collector --ignore-scripts

jobs:
  prebuild:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x64-glibc, runner: ubuntu-24.04 }
          - { name: linux-arm64-glibc, runner: ubuntu-24.04-arm }
          - { name: linux-x64-musl, runner: ubuntu-24.04 }
          - { name: linux-arm64-musl, runner: ubuntu-24.04-arm }
          - { name: darwin-x64, runner: macos-15-intel }
          - { name: darwin-arm64, runner: macos-15 }
          - { name: win32-x64, runner: windows-2022 }
          - { name: win32-arm64, runner: windows-11-arm }
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ env.NODE_VERSION }}
      - name: Build and test the addon
        if: ${{ !endsWith(matrix.name, 'musl') }}
        run: sh -c "$PREBUILD"
      # Not a container job, because actions do not run in Alpine on arm64.
      - name: Build and test the addon in Alpine
        if: ${{ endsWith(matrix.name, 'musl') }}
        run: >-
          docker run --rm --volume "$PWD:/loopscope" --workdir /loopscope "node:$NODE_VERSION-alpine"
          sh -c "apk add --no-cache g++ make procps python3 util-linux && $PREBUILD"
      - name: Check the package, and the library versions that the addon needs
        if: ${{ endsWith(matrix.name, 'glibc') }}
        run: node test/runners/extended-tools.js && npx mocha test/extended/package.test.js
      - uses: actions/upload-artifact@v4
        with:
          name: prebuild-${{ matrix.name }}
          path: prebuilds/
          if-no-files-found: error

  pack:
    needs: prebuild
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ env.NODE_VERSION }}
      - uses: actions/download-artifact@v5
        with:
          pattern: prebuild-*
          path: prebuilds
          merge-multiple: true
      - run: npm ci --ignore-scripts && npm run build:lib
      # npm 10 runs `prepare` even with --ignore-scripts, which would replace this platform's addon.
      - name: Pack
        run: |
          npm pkg delete scripts
          npm pack
          tar -xzf loopscope-*.tgz
          diff --recursive prebuilds package/prebuilds
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: loopscope-*.tgz
          if-no-files-found: error
