{
  "targets": [
    {
      "target_name": "foreign",
      "sources": ["handles.cpp"],
      "include_dirs": ["<!(node -p \"require('node-addon-api').include_dir\")"],
      "defines": ["NAPI_VERSION=9", "NAPI_DISABLE_CPP_EXCEPTIONS"]
    }
  ]
}
