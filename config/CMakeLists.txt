configure_file(weft.yaml ${PROJECT_BINARY_DIR}/etc/weft/weft.yaml COPYONLY)
install(FILES weft.yaml DESTINATION etc/weft)
install(DIRECTORY ./ DESTINATION share/weft/config FILES_MATCHING PATTERN *.yaml PATTERN weft.yaml EXCLUDE)
