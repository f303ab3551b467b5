# For cmake-js: compile_commands.json and the sanitizer builds. binding.gyp builds what ships.
cmake_minimum_required(VERSION 3.19)
project(loopscope CXX)

set(SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined or thread")
option(PORTABLE "Leave out the code for Linux, to test what other systems use")
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# binding.gyp is kept to plain JSON, so that its lists serve both builds.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS binding.gyp)
file(READ binding.gyp gyp)

function(read_gyp_list key)
  string(JSON length LENGTH "${gyp}" targets 0 ${key})
  math(EXPR last "${length} - 1")
  foreach(index RANGE ${last})
    string(JSON item GET "${gyp}" targets 0 ${key} ${index})
    list(APPEND items "${item}")
  endforeach()
  set(gyp_${key} "${items}" PARENT_SCOPE)
endfunction()

read_gyp_list(sources)
read_gyp_list(defines)
read_gyp_list(cflags_cc)

add_library(loopscope SHARED ${gyp_sources} ${CMAKE_JS_SRC})
set_target_properties(loopscope PROPERTIES PREFIX "" SUFFIX ".node")
target_include_directories(loopscope SYSTEM PRIVATE ${CMAKE_JS_INC} node_modules/node-addon-api)
target_include_directories(loopscope PRIVATE native)
target_compile_definitions(loopscope PRIVATE ${gyp_defines} $<$<BOOL:${PORTABLE}>:LOOPSCOPE_PORTABLE>)
target_link_libraries(loopscope PRIVATE ${CMAKE_JS_LIB})

if(NOT MSVC)
  # node-gyp adds the last three by itself.
  target_compile_options(loopscope PRIVATE ${gyp_cflags_cc} -fno-exceptions -fno-rtti -Wno-unused-parameter)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(loopscope PRIVATE -Wl,-z,nodelete)
endif()

if(SANITIZE)
  target_compile_options(loopscope PRIVATE -fsanitize=${SANITIZE} -g -O1 -fno-omit-frame-pointer)
  target_link_options(loopscope PRIVATE -fsanitize=${SANITIZE})
  # Node exports its own copy of shared_ptr's code, whose atomics a sanitizer would not see.
  target_link_options(loopscope PRIVATE -Wl,-Bsymbolic-functions)
  # Beside ASan's library, GCC's shared one for UBSan ignores log_path.
  target_link_options(loopscope PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-static-libubsan;-Wl,--exclude-libs=ALL>")
endif()
