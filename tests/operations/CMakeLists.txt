arrayd_pytest_files()
