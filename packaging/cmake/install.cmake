# `cmake --install` produces a self-contained install tree. The AppImage and the .deb are built from that tree.
set(bundle "${PROJECT_BINARY_DIR}/bundle")
install(CODE "
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND [[${PYTHON}]] -B
        [[${PROJECT_SOURCE_DIR}/packaging/bundle/bundle.py]] [[${bundle}]] [[${ONNXRUNTIME_WHEEL_LIBRARY}]]
        [[$<TARGET_FILE:placelens>]] [[$<TARGET_FILE:placelens-gui>]])")
install(DIRECTORY "${bundle}/" DESTINATION . USE_SOURCE_PERMISSIONS)
install(DIRECTORY "${PLACELENS_RESOURCE_DIRECTORY}" DESTINATION share)

install(FILES LICENSE README.md CHANGELOG.md DESTINATION share/doc/placelens)
install(DIRECTORY docs DESTINATION share/doc/placelens)
# The manual links to the schemas and targets.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/links")
file(CREATE_LINK ../../placelens "${PROJECT_BINARY_DIR}/links/resources" SYMBOLIC)
install(FILES "${PROJECT_BINARY_DIR}/links/resources" DESTINATION share/doc/placelens)

install(FILES packaging/desktop/placelens.desktop DESTINATION share/applications)
install(FILES packaging/desktop/org.placelens.placelens.metainfo.xml DESTINATION share/metainfo)
install(FILES packaging/desktop/placelens.xml DESTINATION share/mime/packages)
install(FILES resources/icons/placelens.svg DESTINATION share/icons/hicolor/scalable/apps)

install(FILES packaging/completion/placelens.bash DESTINATION share/bash-completion/completions RENAME placelens)
install(FILES packaging/completion/placelens.fish DESTINATION share/fish/vendor_completions.d)
install(FILES packaging/completion/_placelens DESTINATION share/zsh/vendor-completions)
