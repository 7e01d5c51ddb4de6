find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)

weft_component(framework
  SOURCES catalog.cpp error.cpp log.cpp settings.cpp detail/assignment.cpp detail/config_file.cpp
          detail/inventory.cpp detail/loader.cpp detail/text.cpp detail/value.cpp detail/yaml_tree.cpp
  LIBRARIES Boost::headers spdlog::spdlog ${YAML_CPP_LIBRARIES} ${CMAKE_DL_LIBS})
target_compile_definitions(weft_framework PRIVATE BOOST_DLL_USE_STD_FS)
target_link_libraries(weft_framework_headers INTERFACE fmt::fmt)
