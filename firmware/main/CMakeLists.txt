get_filename_component(firmware "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
file(GLOB_RECURSE sources
  "${firmware}/main/*.c" "${firmware}/main/*.cpp" "${firmware}/ports/espidf/*.cpp"
  "${firmware}/app/*.cpp" "${firmware}/src/*.cpp")
idf_component_register(SRCS ${sources} INCLUDE_DIRS "${firmware}/include" "${firmware}/src")
target_compile_options(${COMPONENT_LIB} PRIVATE -ffp-contract=off)
target_compile_definitions(${COMPONENT_LIB} PRIVATE EDGEDL_TRACKER=1)
