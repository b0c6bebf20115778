cmake_minimum_required(VERSION 3.21...4.0)
project(pixfeed LANGUAGES CXX)

add_subdirectory(native)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
file(GLOB bindings CONFIGURE_DEPENDS native/bindings/*.cpp)
nanobind_add_module(_native NOSTRIP ${bindings})
target_link_libraries(_native PRIVATE pixfeed_core)
if(NOT APPLE)
  # Pillow, OpenCV and TensorFlow each bring a libjpeg, so nothing but the module's entry point is exported.
  file(WRITE ${CMAKE_BINARY_DIR}/exports.map "{ global: PyInit__native; local: *; };")
  target_link_options(_native PRIVATE -Wl,--version-script=${CMAKE_BINARY_DIR}/exports.map)
endif()
set_target_properties(_native PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS _native LIBRARY DESTINATION pixfeed)
