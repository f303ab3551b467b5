{
  "variables": { "werror%": "false", "prebuilt%": "false" },
  "targets": [
    {
      "target_name": "loopscope",
      "sources": [
        "native/addon.cpp",
        "native/census.cpp",
        "native/hooks/arrivals.cpp",
        "native/hooks/clock.cpp",
        "native/hooks/gc_timer.cpp",
        "native/hooks/hooks.cpp",
        "native/hooks/loop_internals.cpp",
        "native/hooks/pool_holders.cpp",
        "native/hooks/suspensions.cpp",
        "native/hooks/thread_pool.cpp",
        "native/hooks/usage.cpp",
        "native/platform/child_process.cpp",
        "native/platform/linux_limits.cpp",
        "native/platform/linux_memory.cpp",
        "native/platform/linux_sockets.cpp",
        "native/platform/linux_symbols.cpp",
        "native/platform/linux_thread.cpp",
        "native/platform/nap.cpp",
        "native/platform/platform.cpp",
        "native/platform/shared_file.cpp",
        "native/probe.cpp",
        "native/recording/exports.cpp",
        "native/recording/log_sink.cpp",
        "native/recording/notices.cpp",
        "native/recording/recorder.cpp",
        "native/recording/supervisor.cpp",
        "native/recording/thread_file.cpp",
        "native/sampler/blocks.cpp",
        "native/sampler/causes.cpp",
        "native/sampler/interrupts.cpp",
        "native/sampler/native_names.cpp",
        "native/sampler/sample_store.cpp",
        "native/sampler/sampled_contexts.cpp",
        "native/sampler/sampler.cpp",
        "native/sampler/stall.cpp",
        "native/sampler/stuck_work.cpp",
        "native/sampler/watchdog.cpp",
        "native/v8/inline_maps.cpp",
        "native/v8/isolate_fields.cpp",
        "native/v8/properties.cpp",
        "native/v8/source_positions.cpp",
        "native/v8/stack_walker.cpp",
        "native/v8/symbolizer.cpp",
        "native/v8/v8_api.cpp",
        "native/v8/v8_heap.cpp"
      ],
      "include_dirs": ["native", "node_modules/node-addon-api"],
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
        ["OS=='linux' and prebuilt=='true'", { "sources": ["native/platform/older_linux.cpp"] }],
        ["werror=='true'", { "cflags_cc": ["-Werror"] }]
      ]
    }
  ]
}
