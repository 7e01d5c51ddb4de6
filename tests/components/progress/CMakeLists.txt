weft_unit_test(progress SOURCES progress_test.cpp LIBRARIES weft::progress LABELS threads)
