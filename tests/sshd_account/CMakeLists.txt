add_library(sshd_account MODULE)
placelens_sources(sshd_account .)

add_dependencies(placelens_test_support sshd_account)
set_source_files_properties(../support/ssh_server.cpp TARGET_DIRECTORY placelens_test_support PROPERTIES
    COMPILE_DEFINITIONS SSHD_ACCOUNT_LIBRARY="$<TARGET_FILE:sshd_account>")
