{
  "variables": { "werror%": "false", "prebuilt%": "false", "addon_api%": "node_modules/node-addon-api" },
  "targets": [
    {
      "target_name": "loopscope",
      "sources": [
        "native/addon.cpp",
        "native/causes.cpp",
        "native/clock.cpp",
        "native/gc_timer.cpp",
        "native/hang_notice.cpp",
        "native/hooks.cpp",
        "native/interrupts.cpp",
        "native/isolate_fields.cpp",
        "native/log_sink.cpp",
        "native/loop_internals.cpp",
        "native/platform.cpp",
        "native/platform_linux.cpp",
        "native/probe.cpp",
        "native/record_stream.cpp",
        "native/sample_store.cpp",
        "native/sampled_contexts.cpp",
        "native/sampler.cpp",
        "native/source_positions.cpp",
        "native/stack_walker.cpp",
        "native/stall.cpp",
        "native/symbolizer.cpp",
        "native/thread_pool.cpp",
        "native/v8_api.cpp",
        "native/v8_heap.cpp",
        "native/watchdog.cpp"
      ],
      "include_dirs": ["<(addon_api)"],
      "defines": [
        "NAPI_VERSION=9",
        "NAPI_DISABLE_CPP_EXCEPTIONS",
        "NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS",
        "NOMINMAX"
      ],
      "cflags_cc": ["-fvisibility=hidden", "-fno-plt", "-Wall", "-Wextra"],
      "xcode_settings": { "GCC_SYMBOLS_PRIVATE_EXTERN": "YES", "MACOSX_DEPLOYMENT_TARGET": "11.0" },
      "conditions": [
        ["OS=='linux'", { "ldflags": ["-Wl,-z,nodelete"] }],
        ["OS=='linux' and prebuilt=='true'", { "sources": ["native/older_linux.cpp"] }],
        ["werror=='true'", { "cflags_cc": ["-Werror"] }]
      ]
    }
  ]
}
