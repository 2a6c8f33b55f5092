get_filename_component(firmware "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
file(GLOB sources
  "${firmware}/main/*.c" "${firmware}/main/*.cpp" "${firmware}/ports/espidf/*.cpp"
  "${firmware}/app/*.cpp" "${firmware}/src/*.cpp")

set(features_esp32 "|mac16")
set(features_esp32s3 "|pie")
file(STRINGS "${firmware}/src/kernels.def" rows
  REGEX "^EDGEDL_KERNEL.[a-z0-9_]+, (any${features_${IDF_TARGET}}),")
string(REGEX MATCHALL "kernels/[^\"]+" kernels "${rows}")
list(REMOVE_DUPLICATES kernels)
list(TRANSFORM kernels PREPEND "${firmware}/src/")

idf_component_register(SRCS ${sources} ${kernels}
  INCLUDE_DIRS "${firmware}/include" "${firmware}/src")
target_compile_options(${COMPONENT_LIB} PRIVATE -ffp-contract=off)
target_compile_definitions(${COMPONENT_LIB} PRIVATE EDGEDL_TRACKER=1)
