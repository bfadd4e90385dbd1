# cmake -DINPUT=<file> -DOUTPUT=<file> -P BytesToList.cmake: writes a file's bytes as a C++ list.
file(READ ${INPUT} bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(WRITE ${OUTPUT} "${bytes}\n")
