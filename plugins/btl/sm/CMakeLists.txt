weft_add_plugin(btl sm SOURCES path.cpp transport.cpp LIBRARIES weft::host)

# Without this, a prefetch for writing is compiled as one for reading. Processors that lack it ignore it.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(btl_sm PRIVATE -mprfchw)
endif()
